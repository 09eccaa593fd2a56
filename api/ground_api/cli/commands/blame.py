"""Root cause and impact: where a discrepancy came from, and what it has reached."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from ground_api.cli.common import TIME, catalog, limit_option, main, prints, show_command, suggest
from ground_api.text import (
    at_line,
    bold,
    cell,
    clipped,
    counted,
    dim,
    more,
    safe,
    table,
    unified,
)

if TYPE_CHECKING:
    from ground.model.blame import Blame, Dependent, Impact, UpstreamChange
    from ground.model.dataset import DatasetDiscrepancy

WIDTH = 96
HOLDS = {True: "yes", False: "no", None: ""}
NEW = click.style("new", fg="yellow")


def _paragraph(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(safe(text), WIDTH, break_long_words=False, break_on_hyphens=False)
    return [indent + line for line in lines]


def verdict_line(blame: "Blame") -> str:
    if blame.origin is None:
        return bold("unknown")
    if blame.verdict == "transform":
        return f"{bold('transform')}: {at_line(blame.origin.name, blame.line)}"
    return f"{bold('source')}: {safe(blame.origin)}" + (f", row {blame.row:,}" if blame.row else "")


def blame_lines(blame: "Blame") -> Iterator[str]:
    yield verdict_line(blame) + "\n"
    yield from _paragraph(blame.reason)
    if blame.path:
        yield f"\n  {safe(blame.path[0].source)}"
    for edge in blame.path:
        via = at_line(edge.via.name, edge.line) if edge.via else edge.how
        yield dim(f"    │ {via}  {clipped(edge.expression)}")
        yield f"  {safe(edge.target)}"
    if blame.diff:
        yield ""
        yield from unified(blame.diff)


def _blame(blame: "Blame") -> Iterator[str]:
    yield from blame_lines(blame)
    if blame.origin and blame.origin.version:
        yield f"\nNext: {suggest('impact', blame.origin.name, '--version', blame.origin.version)}"


@main.command()
@click.argument("discrepancy_id")
@click.option("--run", is_flag=True, help="If unknown, run old and new scripts here to find out.")
@prints(_blame)
def blame(discrepancy_id: str, run: bool) -> "Blame":
    """Trace a discrepancy to the data or the code that caused it."""
    if run:
        return catalog().blame_by_running(discrepancy_id, progress=show_command)
    return catalog().blame(discrepancy_id)


def discrepancy_line(found: "DatasetDiscrepancy") -> str:
    """A discrepancy, and the size of its group."""
    place = safe(".".join(filter(None, (found.dataset, found.column))))
    if found.value is not None and found.row:
        others = f" and {found.count - 1:,} more" if found.count > 1 else ""
        place += f' "{clipped(found.value, 30)}"{others}'
    elif found.row or found.count > 1:
        place += f", {counted(found.count, 'row')}"
    return f"{place}: {safe(found.reason)}"


def _upstream_changes(changes: list["UpstreamChange"]) -> Iterator[str]:
    for rank, change in enumerate(changes, 1):
        place = ".".join(filter(None, (change.name, change.column)))
        when = f"{change.kind.replace('_', ' ')}, {cell(change.time)}"
        yield f"{rank:2}. {bold(place)}  {dim(when)}"
        yield from _paragraph(change.reason, "    ")
        if rank == 1 and change.diff:
            yield from (f"    {line}" for line in unified(change.diff))
    if not changes:
        yield "Nothing upstream has changed in that time. Try an earlier --since."


@main.command()
@click.argument("name")
@click.option("--column", help="The column that looks off.")
@click.option("--since", type=TIME, help="When it was last right. [default: 7d]")
@limit_option(20)
@prints(_upstream_changes)
def why(**arguments: Any) -> list["UpstreamChange"]:
    """Rank the upstream changes that could explain a metric that looks off."""
    return catalog().why(**arguments)


def _columns(dependent: "Dependent", impact: "Impact") -> str:
    named = clipped(dependent.columns, 40)
    if impact.start.column is None or not dependent.any_column:
        return named
    return f"{named}, and any other" if named else "any"


def _impact(impact: "Impact") -> Iterator[str]:
    if not impact.dependents:
        yield f"Nothing depends on {safe(impact.start)}."
        return
    yield f"What depends on {bold(impact.start)}, in the order in which to rebuild it:\n"
    rows = (
        (d.name, _columns(d, impact), d.via, "yes" * d.tainted, HOLDS[d.holds], "yes" * d.stale)
        for d in impact.dependents
    )
    header = "dataset", "columns", "made by", "from this version", "holds the value", "stale"
    yield from table(header, rows)
    yield from more(impact)


@main.command()
@click.argument("name")
@click.option("--column", help="Only what this column reaches.")
@click.option("--version", help="A bad version of the dataset or script. [default: the newest]")
@click.option("--value", help="A bad value, to tell which of them hold it.")
@limit_option(10_000)
@prints(_impact)
def impact(**arguments: Any) -> "Impact":
    """List what depends on a dataset, a column or a script, and what of it is stale."""
    return catalog().impact(**arguments)
