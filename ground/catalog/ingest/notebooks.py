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
from ground.model.names import checked_name
from ground.model.observation import Code, Content
from ground.model.workflow import CellRun


@operation("POST /cells", "writer", status=201, body="run")
def record_cell(ctx: Context, run: CellRun) -> str:
    """Record one run of a notebook's cell, as `%load_ext ground` does. Returns the cell's id."""
    quarantine = QuarantineKey.new(rewires=True)
    id = ctx.write(lambda tx: _record_cell(tx, run, quarantine))
    run_closing_steps(ctx, "", quarantine.key)
    return id


def _record_cell(tx: Transaction, run: CellRun, quarantine: QuarantineKey) -> str:
    cell = _record_item(tx, run.name, script_content(Code(run.text, "python")))
    references = References(tx, tx.version(cell.version or ""), of_run=True)

    def datasets(name: str) -> list[VersionRef]:
        exact = identify(tx, "dataset", checked_name(name), None)
        return [_current_version(tx, id) for id in ([exact] if exact else references.ids(name))]

    # Sources are picked first: `orders = orders.dropna()` reads one version and makes the next.
    sources = {flow.source: datasets(flow.source) for flow in run.feeds}
    frames = {
        name: _record_item(tx, name, content, quarantine) for name, content in run.frames.items()
    }
    edges = set()
    for flow in run.feeds:
        frame = frames.get(flow.target)  # a file's new version is not known until it is crawled
        for target in [frame] if frame else map(VersionRef, references.ids(flow.target)):
            edges |= {
                put_edge(tx, source, target, cell, "observed", flow.links, fed=frame is not None)
                for source in sources[flow.source]
            }
    for edge, head in tx.store.edges("lineage_edge", "target", [p.id for p in frames.values()]):
        if head.tags.get(VIA) == cell.id and edge.id not in edges:
            drop_edge(tx, edge.id)
    return cell.id


def _record_item(
    tx: Transaction, name: str, content: Content, quarantine: QuarantineKey | None = None
) -> VersionRef:
    id = identify(tx, content.type, checked_name(name), None)
    return _current_version(tx, record_content(tx, id, Arrival(content, name, seal=quarantine))[0])


def _current_version(tx: Transaction, id: str) -> VersionRef:
    head = tx.latest(id)
    return VersionRef(id, content_version(head) if head else None)
