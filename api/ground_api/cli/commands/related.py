"""Tables that join with, extend or clean one another."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from ground_api.cli.common import all_clear, catalog, limit_option, main, param, prints
from ground_api.text import LINKS, bold, dim, safe, table

if TYPE_CHECKING:
    from ground.model.match import Holder, JoinPath, Match, StrongLink


def path(found: "JoinPath") -> Iterator[str]:
    for step in found.steps:
        yield f"{step.score:.2f}  {safe(step.source)} -> {bold(step.target)}"
        yield from (f"      {safe(reason)}" for reason in step.reasons)
    yield f"\n{safe(found.sql, lines=True)}"


def matches(found: "Sequence[Match] | JoinPath") -> Iterator[str]:
    if not isinstance(found, Sequence):
        yield from path(found)
        return
    language = param("code")
    if not found:
        yield all_clear("No table is related closely enough.")
    for match in found:
        place = f"{match.name}.{match.column}" if match.column else match.name
        yield f"{match.score:.2f}  {bold(place)}"
        yield from (f"      {safe(reason)}" for reason in match.reasons)
        if language:
            yield f"\n{safe(getattr(match, language), lines=True)}\n"
    if found and not language:
        yield dim("Add --code sql or --code pandas for code that uses each.")


@main.command()
@click.argument("name")
@click.option(
    "--task",
    default="join",
    show_default=True,
    help="join, keys, union, augment, features, cleaning, contains, or one of your own.",
)
@click.option("--column", help="The column to join on. [default: the best for each table]")
@click.option("--to", help="Give the best path of joins to this dataset, with its SQL.")
@limit_option(10)
@click.option("--code", type=click.Choice(["sql", "pandas"]), help="Print code for each match.")
@prints(matches)
def related(code: str | None, to: str | None, **arguments: Any) -> "Sequence[Match] | JoinPath":
    """Find the tables that join with, extend or clean a dataset or a file."""
    if to is None:
        return catalog().related(**arguments)
    if arguments["column"] or arguments["task"] != "join" or code == "pandas":
        raise click.UsageError("--to chooses the joins and gives SQL. Leave the other options out.")
    return catalog().join_path(arguments["name"], to)


def holders(found: Sequence["Holder"]) -> Iterator[str]:
    if not found:
        yield all_clear("No column is known to hold that value. Masked columns are not searched.")
    rows = ((h.name, h.column, "perhaps" if h.rows is None else h.rows) for h in found)
    yield from table(("dataset", "column", "rows"), rows)


@main.command()
@click.argument("value")
@limit_option(20)
@prints(holders)
def holding(value: str, limit: int) -> Sequence["Holder"]:
    """Find the columns that hold a value."""
    return catalog().holding(value, limit)


def statements(found: Sequence["StrongLink"]) -> Iterator[str]:
    if not found:
        yield "No foreign key, copy or subset is known. `ground related` finds looser matches."
    for link in found:
        yield f"{safe(link.source)} {dim(LINKS[link.kind])} {safe(link.target)}"


@main.command()
@click.argument("name")
@prints(statements)
def links(name: str) -> Sequence["StrongLink"]:
    """Show a dataset's likely foreign keys, copies and subsets."""
    return catalog().links(name)
