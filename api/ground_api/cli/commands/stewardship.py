"""Describing columns, certifying and deprecating, editing in bulk, the glossary, and usage."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from ground_api.cli.common import catalog, limit_option, main, prints
from ground_api.text import bold, cell, clipped, counted, safe, table

if TYPE_CHECKING:
    from ground.model.glossary import Term, TermUses
    from ground.model.usage import RecordedUses, Usage


def _edited(names: list[str]) -> list[str]:
    return [f"Changed {safe(name)}." for name in names] or ["Nothing changed."]


def _edit(**fields: Any) -> list[str]:
    from ground.model.glossary import Edit

    return catalog().edit([Edit(**fields)])


@main.command()
@click.argument("name")
@click.argument("column")
@click.argument("description", required=False)
@click.option("--term", "terms", multiple=True, help="A term of the glossary that explains it.")
@prints(_edited)
def describe(terms: tuple[str, ...], **fields: Any) -> list[str]:
    """Describe a column in Markdown, or link it to the glossary."""
    return _edit(terms=terms or None, **fields)


@main.command()
@click.argument("name")
@click.argument("status", type=click.Choice(["certified", "deprecated", "none"]))
@click.option("--note", help="Why, or what to use instead.")
@prints(_edited)
def mark(**fields: Any) -> list[str]:
    """Certify or deprecate a dataset or a script."""
    return _edit(**fields)


@main.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@prints(_edited)
def edit(file: str) -> list[str]:
    """Make the edits in a CSV or YAML file: all of them, or none."""
    return catalog().edit_from(file)


@main.group()
def glossary() -> None:
    """Define the terms that explain columns."""


@glossary.command()
@click.argument("term")
@click.argument("definition")
@prints(lambda term: [f"Defined {bold(term.name)}."])
def define(term: str, definition: str) -> "Term":
    """Add a term, or redefine it."""
    return catalog().define(term, definition)


@glossary.command("list")
@prints(lambda found: table(("term", "means"), ((t.name, clipped(t.definition)) for t in found)))
def list_terms() -> list["Term"]:
    """List the terms."""
    return catalog().terms()


def _uses(term: "TermUses") -> Iterator[str]:
    yield f"{bold(term.name)}: {safe(term.definition, lines=True)}"
    yield from (f"  {safe(column)}" for column in term.columns)


@glossary.command()
@click.argument("term")
@prints(_uses)
def show(term: str) -> "TermUses":
    """Show a term, with the columns that it explains."""
    return catalog().term(term)


@glossary.command()
@click.argument("term")
@prints(lambda term: [f"Removed {bold(term.name)}."])
def remove(term: str) -> "Term":
    """Take a term out."""
    return catalog().undefine(term)


@main.group()
def usage() -> None:
    """Load query logs, and see who uses a dataset."""


def _counted(found: "RecordedUses") -> Iterator[str]:
    yield f"Counted {counted(found.counted, 'use')}."
    if found.unmatched:
        yield f"{counted(found.unmatched, 'row')} named no known dataset."


@usage.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option("--dialect", help="Of the queries, by sqlglot's name for it.")
@prints(_counted)
def load(file: str, dialect: str | None) -> "RecordedUses":
    """Count the uses in a file: its rows have a user, and a query or a dataset."""
    return catalog().load_usage(file, dialect)


def _usage(found: "Usage") -> Iterator[str]:
    yield f"{counted(found.count, 'use')}." + (f" Ask {cell(found.ask)}." if found.ask else "")
    sections = {"user": found.users, "script": found.scripts, "query": found.queries}
    sections["join"] = found.joins
    for title, counts in sections.items():
        if counts:
            yield ""
            yield from table(("uses", "last", title), ((t.count, t.last, t.name) for t in counts))


@usage.command("show")
@click.argument("name")
@limit_option(10)
@prints(_usage)
def show_usage(name: str, limit: int) -> "Usage":
    """Show who uses a dataset, with which scripts and queries, and whom to ask."""
    return catalog().usage(name, limit)
