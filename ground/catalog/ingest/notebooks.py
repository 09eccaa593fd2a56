"""What a running notebook reports: each cell is a script, and each dataframe a dataset."""

from ground.catalog.core.context import Context
from ground.catalog.core.entries import identify
from ground.catalog.core.operation import operation
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.contents import script_content
from ground.catalog.datasets.recording import Arrival, record_content
from ground.catalog.ingest.closing_steps import run_closing_steps
from ground.catalog.lineage.edges import VersionRef, drop_edge, put_edge
from ground.catalog.lineage.name_resolution import References
from ground.model.dataset import content_version
from ground.model.labels import QuarantineKey
from ground.model.lineage import VIA
from ground.model.names import checked
from ground.model.observation import Code, Content
from ground.model.workflow import CellRun


@operation("POST /cells", "writer", status=201, body="run")
def record_cell(ctx: Context, run: CellRun) -> str:
    """Record one run of a notebook's cell, as `%load_ext ground` does. Returns the cell's id."""
    seal = QuarantineKey.new(rewires=True)
    id = ctx.write(lambda tx: _record(tx, run, seal))
    run_closing_steps(ctx, "", seal.key)
    return id


def _record(tx: Transaction, run: CellRun, seal: QuarantineKey) -> str:
    cell = _keep(tx, run.name, script_content(Code(run.text, "python")))
    references = References(tx, tx.version(cell.version or ""), of_run=True)

    def datasets(name: str) -> list[VersionRef]:
        exact = identify(tx, "dataset", checked(name), None)
        return [_present(tx, id) for id in ([exact] if exact else references.ids(name))]

    # Sources are picked first: `orders = orders.dropna()` reads one version and makes the next.
    sources = {feed.source: datasets(feed.source) for feed in run.feeds}
    made = {name: _keep(tx, name, content, seal) for name, content in run.frames.items()}
    edges = set()
    for feed in run.feeds:
        frame = made.get(feed.target)  # a file's new version is not known until it is crawled
        for target in [frame] if frame else map(VersionRef, references.ids(feed.target)):
            edges |= {
                put_edge(tx, source, target, cell, "observed", feed.links, fed=frame is not None)
                for source in sources[feed.source]
            }
    for edge, head in tx.store.edges("lineage_edge", "target", [p.id for p in made.values()]):
        if head.tags.get(VIA) == cell.id and edge.id not in edges:
            drop_edge(tx, edge.id)
    return cell.id


def _keep(
    tx: Transaction, name: str, content: Content, seal: QuarantineKey | None = None
) -> VersionRef:
    id = identify(tx, content.type, checked(name), None)
    return _present(tx, record_content(tx, id, Arrival(content, name, seal=seal))[0])


def _present(tx: Transaction, id: str) -> VersionRef:
    head = tx.latest(id)
    return VersionRef(id, content_version(head) if head else None)
