"""Each script's graph of operations, stored as a workflow.

As in Juneau, the nodes are the variables, tables and files of the script, and an operation labels
the edges from what it uses to what it makes. The script itself stands in for a missing end.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import groupby, islice, product

from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.lineage import WORKFLOWS
from ground.catalog.core.transaction import Transaction
from ground.catalog.metamodel.items import version_at
from ground.model.dataset import content_version
from ground.model.errors import NotFound
from ground.model.graph import Draft, Version
from ground.model.names import without_credentials
from ground.model.script_lineage import ScriptLineage, WorkflowStep
from ground.model.workflow import Workflow
from ground.storage.ports import GraphStore

MAX_EDGES = 5_000  # of one workflow; the rest of a longer script is left out
MAX_LABEL = 500
ENDS = ("uses", "makes")


@operation("GET /scripts/{name}/workflow")
def workflow(ctx: Context, name: str, version: str | None = None) -> Workflow:
    """A script's operations, with the variables, tables and files that each uses and makes."""
    named = resolve(ctx.store, name, "script")
    text = content_version(version_at(ctx, named.id, named.name, None, version))
    if (graph := _graphs(ctx.store, [text]).get(text)) is None:
        raise NotFound(f"{named.name} has no workflow yet. Crawl its source again.")
    operations = _operations(graph, ctx.store.versions(graph.members))
    return Workflow(graph.item, named.name, text, tuple(operations))


def operations_of(store: GraphStore, texts: Collection[str]) -> dict[str, list[WorkflowStep]]:
    """The operations of some scripts, by the version in which each one's text arrived."""
    graphs = _graphs(store, texts)
    versions = store.versions({id for graph in graphs.values() for id in graph.members})
    return {text: list(_operations(graph, versions)) for text, graph in graphs.items()}


def _graphs(store: GraphStore, texts: Collection[str]) -> dict[str, Version]:
    ids = WORKFLOWS.many(store, texts)
    graphs = store.versions(ids.values())
    return {text: graphs[id] for text, id in ids.items() if id in graphs}


def _operations(graph: Version, versions: Mapping[str, Version]) -> Iterator[WorkflowStep]:
    for _, group in groupby((versions[id].tags for id in graph.members), lambda t: t["step"]):
        edges = list(group)
        uses, makes = (
            tuple(dict.fromkeys(tags[end] for tags in edges if end in tags)) for end in ENDS
        )
        first = edges[0]
        yield WorkflowStep(first["operation"], first["line"], uses, makes, first.get("cell"))


def store_workflow(tx: Transaction, script: Draft, flow: ScriptLineage) -> None:
    """Give the script's workflow a version for this text, unless it has one."""
    text = content_version(script)
    if tx.get(WORKFLOWS, text):
        return
    key = f"ground.workflow:{script.item}"
    graph = tx.find_or_create("graph", key, "workflow")
    labels = list(islice(_edge_tags(flow), MAX_EDGES))
    names = {tags[end] for tags in labels for end in ENDS if end in tags}
    tx.load_keys("node", [f"{key}:{name}" for name in names])
    ends = [[_node(tx, key, tags.get(end)) or script.item for end in ENDS] for tags in labels]
    keys = [f"{key}:{tags['step']}:{':'.join(ids)}" for tags, ids in zip(labels, ends, strict=True)]
    tx.load_keys("edge", keys)
    members = tuple(map(partial(_edge, tx), keys, ends, labels))
    tx.put(WORKFLOWS, text, tx.add(graph.id, {"ground.script": text}, members=members).id)


def _edge_tags(flow: ScriptLineage) -> Iterator[dict[str, str | int]]:
    for number, step in enumerate(flow.workflow, 1):
        for used, made in product(step.uses or [None], step.makes or [None]):
            tags = {"step": number, "operation": step.name, "line": step.line, "cell": step.cell}
            tags |= {"uses": used and _safe_label(used), "makes": made and _safe_label(made)}
            yield {key: value for key, value in tags.items() if isinstance(value, str | int)}


def _safe_label(name: str) -> str:
    """Drop a URL's credentials and its query, which may hold a signature."""
    shown = without_credentials(name).partition("?")[0] if "://" in name else name
    return "".join(filter(str.isprintable, shown))[:MAX_LABEL]


def _edge(tx: Transaction, key: str, ends: list[str], tags: dict[str, str | int]) -> str:
    """The version of the edge that has these tags."""
    edge = tx.find_or_create("edge", key, "ground.operation", *ends)
    head = tx.latest(edge.id)
    return (head if head and head.tags == tags else tx.add(edge.id, tags)).id


def _node(tx: Transaction, workflow: str, name: str | int | None) -> str | None:
    if name is None:
        return None
    key = f"{workflow}:{name}"
    return tx.find_or_create("node", key, "ground.data").id
