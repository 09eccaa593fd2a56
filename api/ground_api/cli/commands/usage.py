"""Who uses a dataset."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ground_api.cli.common import catalog, limit_option, main, prints
from ground_api.cli.text import cell, counted, table

if TYPE_CHECKING:
    from ground.model.usage import Counted, Usage


@main.group()
def usage() -> None:
    """Load query logs, and see who uses a dataset."""


def _counted(found: "Counted") -> Iterator[str]:
    yield f"Counted {counted(found.counted, 'use')}."
    if found.unmatched:
        yield f"{counted(found.unmatched, 'row')} named no known dataset."


@usage.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option("--dialect", help="Of the queries, by sqlglot's name for it.")
@prints(_counted)
def load(file: str, dialect: str | None) -> "Counted":
    """Count the uses in a file: its rows have a user, and a query or a dataset."""
    return catalog().load_usage(file, dialect)


def _usage(found: "Usage") -> Iterator[str]:
    yield f"{counted(found.count, 'use')}." + (f" Ask {cell(found.ask)}." if found.ask else "")
    for title, counts in (
        ("user", found.users),
        ("script", found.scripts),
        ("query", found.queries),
    ):
        if counts:
            yield ""
            yield from table(("uses", "last", title), ((t.count, t.last, t.name) for t in counts))


@usage.command()
@click.argument("name")
@limit_option(10)
@prints(_usage)
def show(name: str, limit: int) -> "Usage":
    """Show who uses a dataset, with which scripts and queries, and whom to ask."""
    return catalog().usage(name, limit)
