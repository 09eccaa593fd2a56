"""The lineage of a dataset or a column, and what a script reads and writes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from ground_api.cli.common import as_of_option, catalog, main, param, prints
from ground_api.text import at_line, bold, clipped, dim, safe, table

if TYPE_CHECKING:
    from ground.model.lineage import Lineage, LineageEdge, Place
    from ground.model.script_lineage import ScriptLineage
    from ground.model.workflow import Workflow

Key = tuple[str, str | None]

ANY_COLUMN = "*"  # the key of a filtering edge, shown under the first column met of its table


def tree(lineage: "Lineage") -> Iterator[str]:
    """An indented tree, in which a dataset or a column is expanded only where it first appears."""
    upstream = lineage.direction == "upstream"
    branches: dict[Key, list[LineageEdge]] = defaultdict(list)
    for edge in lineage.edges:
        near = edge.target if upstream else edge.source
        for_any_column = edge.indirect and near.column is None
        branches[(near.id, ANY_COLUMN) if for_any_column else _key(near)].append(edge)
    with_branches = set(branches)

    def subtree(root: "Place") -> Iterator[str]:
        stack = _pop_children(branches, root, "")
        while stack:
            edge, indent, last = stack.pop()
            far = edge.source if upstream else edge.target
            again = "  (see above)" * (_key(far) in with_branches and _key(far) not in branches)
            yield f"{indent}{'└─' if last else '├─'} {safe(far)}  {dim(_how(edge) + again)}"
            stack += _pop_children(branches, far, indent + ("   " if last else "│  "))

    yield bold(lineage.start)
    yield from subtree(lineage.start)
    while branches:  # the outputs of a script or a job
        first = next(iter(branches.values()))[0]
        root = first.target if upstream else first.source
        yield safe(root)
        yield from subtree(root)
    if not lineage.edges:
        yield dim(f"Nothing is known {lineage.direction} of it.")
    if lineage.partial:
        yield dim("A limit cut this short. Raise --limit, or set --depth.")


def _pop_children(
    branches: dict[Key, list["LineageEdge"]], place: "Place", indent: str
) -> list[tuple["LineageEdge", str, bool]]:
    """Remove and return the edges that lead on from a place, last first."""
    edges = branches.pop(_key(place), []) + branches.pop((place.id, ANY_COLUMN), [])
    return [(edge, indent, at == 0) for at, edge in enumerate(reversed(edges))]


def _key(place: "Place") -> Key:
    return place.id, place.column and place.column.casefold()


def _how(edge: "LineageEdge") -> str:
    via = f"via {at_line(edge.via.name, edge.line)}" if edge.via else ""
    notes = [via, clipped(edge.expression), "(picks rows)" * edge.indirect]
    known = "" if edge.how == "inferred" else f"({edge.caveat or edge.how})"
    return "  ".join(filter(None, [*notes, known]))


def _drawn(lineage: "Lineage") -> Iterable[str]:
    from ground.model.diagrams import to_dot, to_mermaid

    draw = {"dot": to_dot, "mermaid": to_mermaid}.get(param("format"))
    return [draw(lineage)] if draw else tree(lineage)


@main.command()
@click.argument("name")
@click.option("--column", help="Follow one column.")
@click.option(
    "--direction",
    type=click.Choice(["upstream", "downstream"]),
    default="upstream",
    help="What it was made from, or what it went into.",
    show_default=True,
)
@click.option("--depth", type=int, help="How many steps to take. [default: all]")
@click.option("--indirect", is_flag=True, help="Also follow the columns that only choose rows.")
@as_of_option
@click.option("--limit", default=10_000, show_default=True, help="The most edges to give.")
@click.option(
    "--format",
    type=click.Choice(["tree", "dot", "mermaid"]),
    default="tree",
    show_default=True,
    help="How to draw it.",
)
@prints(_drawn)
def lineage(format: str, **arguments: Any) -> "Lineage":
    """Show what a dataset or a column was made from, or went into."""
    return catalog().lineage(**arguments)


def _operations(workflow: "Workflow") -> Iterator[str]:
    yield bold(workflow.script)
    rows = [(op.cell, op.line, op.name, op.uses, op.makes) for op in workflow.operations]
    yield from table(["cell", "line", "operation", "uses", "makes"], rows)
    if not rows:
        yield dim("It reads and writes nothing that could be followed.")


@main.command()
@click.argument("name")
@click.option("--version", help="The id of a past version of the script.")
@prints(_operations)
def workflow(**arguments: Any) -> "Workflow":
    """Show a cataloged script's operations, with what each uses and makes."""
    return catalog().workflow(**arguments)


def _flow(flow: "ScriptLineage") -> Iterator[str]:
    yield from (f"reads   {safe(name)}" for name in flow.inputs)
    yield from (f"writes  {safe(name)}" for name in flow.outputs)
    if not (flow.inputs or flow.outputs):
        yield dim("It reads and writes nothing that could be followed.")
    rows = [
        (
            f"{m.target_table}.{m.target_column}",
            f"{m.source_table}.{m.source_column}",
            step.line,
            clipped("" if m.copies else step.expression),
        )
        for m in flow.mappings
        # A column may choose rows in several clauses.
        for step in (m.steps if m.indirect and m.target_column == "*" else ()) or (m,)
    ]
    if rows:
        yield ""
    yield from table(["column", "from", "line", "through"], rows)
    yield from (dim(f"unresolved  {safe(problem)}") for problem in flow.unresolved)


@main.command()
@click.argument("script")
@click.option("--dialect", help="Of its SQL, by sqlglot's name. [default: found by trying]")
@prints(_flow)
def flow(script: str, dialect: str | None) -> "ScriptLineage":
    """Show what a .sql, .py or .ipynb file reads and writes, with no catalog."""
    from ground.lineage import script_lineage

    return script_lineage(script, dialect)
