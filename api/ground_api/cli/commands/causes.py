"""Listing causes, and assigning, annotating and accepting one."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from ground_api.cli.commands.blame import NEW, blame_lines, discrepancy_line, verdict_line
from ground_api.cli.common import all_clear, catalog, limit_option, main, param, prints, suggest
from ground_api.text import bold, cell, counted, dim, more, safe, table

if TYPE_CHECKING:
    from ground.model.causes import Cause, Unchecked

SHOWN = 8  # effects of each cause in a list, or things that were not checked


def nothing_wrong(name: str | None = None) -> Iterator[str]:
    """The all-clear, which names whatever it does not cover."""
    if skipped := catalog().unchecked(name, SHOWN):
        yield "Nothing looks wrong in what was checked."
        yield from unchecked_lines(skipped)
    else:
        yield all_clear("Nothing looks wrong.")


def unchecked_lines(skipped: list["Unchecked"]) -> Iterator[str]:
    if skipped:
        yield "Not checked:"
    yield from (f"  {safe(one.name)}: {safe(one.reason)}" for one in skipped)
    if getattr(skipped, "next", None):
        yield dim(f"  and more: {suggest('unchecked')}")


def _status(cause: "Cause") -> str:
    when = f"since {cell(cause.began)}"
    if cause.ended:
        when = f"from {cell(cause.began)} to {cell(cause.ended)}"
    assignee = f", assigned to {safe(cause.assignee)}" if cause.assignee else ""
    return f"cause {cause.id}, {cause.state}, {when}{assignee}"


def _summary(cause: "Cause") -> Iterator[str]:
    tables = len({found.dataset for found in cause.effects})
    reach = dim(f"  (seen in {tables:,} tables)") if tables > 1 else ""
    is_new = cause.state == "open" and not cause.standing and cause.effects[0].new
    yield verdict_line(cause.blame) + reach + (f"  {NEW}" if is_new else "")
    yield from (f"  {dim(one.id)}  {discrepancy_line(one)}" for one in cause.effects[:SHOWN])
    if rest := cause.effects[SHOWN:]:
        yield dim(f"  and {counted(len(rest), 'more effect')}")
    yield dim(f"  {_status(cause)}")


def cause_lines(causes: list["Cause"]) -> Iterator[str]:
    """Each cause once, with its effects. Standing problems are listed apart."""
    for at, (standing, group) in enumerate(groupby(causes, lambda cause: cause.standing)):
        if standing:
            yield "\n" * bool(at) + bold("There since Ground first checked:")
        for cause in group:
            yield from _summary(cause)
    yield from more(causes)
    if causes:
        yield f"\nNext: {suggest('blame', causes[0].effects[-1].id)}"
        yield f"      {suggest('cause', causes[0].id)}"
    elif click.get_current_context().params.get("state", "open") == "open":
        yield from nothing_wrong(param("name"))


@main.command()
@click.argument("name", required=False)
@click.option(
    "--state",
    type=click.Choice(["open", "resolved", "accepted", "all"]),
    default="open",
    show_default=True,
    help="Which to list.",
)
@click.option("--assignee", help="List only this person's.")
@limit_option()
@prints(cause_lines)
def causes(**arguments: Any) -> list["Cause"]:
    """List the incidents in the catalog, or in one dataset, and then the standing problems."""
    return catalog().causes(**arguments)


def _cause(cause: "Cause") -> Iterator[str]:
    yield bold(_status(cause))
    yield from blame_lines(cause.blame)
    yield "\nEffects:"
    yield from (f"  {dim(one.id)}  {discrepancy_line(one)}" for one in cause.effects)
    if (origin := cause.blame.origin) and origin.version and cause.state == "open":
        yield from _downstream(cause, origin.id, origin.column, origin.version)
    for note in cause.notes:
        yield f"\n{bold(note.author)} {dim(cell(note.time))}\n{safe(note.text, lines=True)}"


def _downstream(cause: "Cause", origin: str, column: str | None, version: str) -> Iterator[str]:
    """The tables that were made from the origin, and show no effect."""
    column = column if cause.blame.verdict == "source" else None
    flagged = {one.dataset for one in cause.effects}
    impact = catalog().impact(origin, column, version, value=cause.effects[0].value)
    others = [one for one in impact.dependents if one.tainted and one.name not in flagged]
    if others:
        yield "\nAlso made from it:"
    labels = {True: "holds the value", False: "only downstream", None: "downstream"}
    yield from (f"  {safe(one.name)}  {dim(labels[one.holds])}" for one in others)


@main.command()
@click.argument("id")
@click.option("--assign", "assignee", metavar="USER", help='Who is to fix it, or "" for nobody.')
@click.option("--note", help="Add a note.")
@click.option("--accept", is_flag=True, help="Call what it shows now fine. The checks stay on.")
@click.option("--reopen", is_flag=True, help="Undo --accept.")
@prints(_cause)
def cause(id: str, assignee: str | None, note: str | None, accept: bool, reopen: bool) -> "Cause":
    """Show a cause, or assign it, add a note to it, or accept it."""
    if accept and reopen:
        raise click.UsageError("Give --accept or --reopen, and not both.")
    if assignee is None and note is None and not (accept or reopen):
        return catalog().cause(id)
    state = "accepted" if accept else "open" if reopen else None
    return catalog().update_cause(id, state, assignee, note)  # type: ignore[arg-type]


def _unchecked(skipped: list["Unchecked"]) -> Iterator[str]:
    yield from table(("name", "not checked"), ((one.name, one.reason) for one in skipped))
    yield from more(skipped)


@main.command()
@click.argument("name", required=False)
@limit_option(100)
@prints(_unchecked)
def unchecked(**arguments: Any) -> list["Unchecked"]:
    """List what was sampled, muted, unreadable or never crawled."""
    return catalog().unchecked(**arguments)
