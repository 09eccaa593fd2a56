"""Finding and reading datasets and scripts."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from ground_api.cli.common import (
    as_of_option,
    catalog,
    connection,
    description_option,
    empty_catalog_note,
    gc_paused,
    limit_option,
    main,
    owner_option,
    prints,
    suggest,
    tag_option,
)
from ground_api.text import bold, cell, clipped, counted, dim, exact, more, safe, table

if TYPE_CHECKING:
    from ground.catalog.datasets.reads import Listed
    from ground.model.dataset import Dataset, Script
    from ground.model.graph import Version
    from ground.model.search import Hit

STATISTICS = ("nulls", "distinct", "min", "max", "avg")
COLUMN_HEADER = ("column", "type", "masked", *STATISTICS, "structure", "comment")


def _search(text: str = "", **arguments: Any) -> list["Hit"]:
    with gc_paused():
        from ground.catalog.core.operation import Client
        from ground.catalog.search.ranking import search as ranked

    return Client(connection()).call(ranked, text, **arguments)


def _hits(hits: list["Hit"]) -> Iterator[str]:
    rows = (
        (h.name, h.kind, clipped(h.columns), clipped("; ".join(h.reasons)), clipped(h.description))
        for h in hits
    )
    yield from table(("name", "kind", "matching columns", "why", "description"), rows)
    yield from more(hits)
    if not hits:
        yield "Nothing matches." if _search(kind="dataset", limit=1) else empty_catalog_note()


@main.command()
@click.argument("words", nargs=-1)
@click.option("--tag", "tags", multiple=True, help="A condition: gold, tier=2, or 'accuracy>=0.9'.")
@click.option("--kind", help="Such as dataset or script.")
@click.option("--downstream-of", metavar="NAME", help="Only what is made from it.")
@click.option("--upstream-of", metavar="NAME", help="Only what it is made from.")
@limit_option(20)
@prints(_hits)
def search(words: tuple[str, ...], tags: tuple[str, ...], **rest: Any) -> list["Hit"]:
    """Find things by a name, some words or a question."""
    return _search(" ".join(words), tags=list(tags), **rest)


def _listing(found: list["Listed"]) -> Iterator[str]:
    rows = ((entry.name, entry.time, clipped(entry.description)) for entry in found)
    yield from table(("name", "last version", "description"), rows)
    yield from more(found) if found else [f"There are none. Try: {suggest('crawl', 'FOLDER')}"]


@main.command()
@click.option("--scripts", is_flag=True, help="List the scripts instead.")
@as_of_option
@limit_option()
@prints(_listing)
def datasets(scripts: bool, as_of: datetime | None, limit: int | None) -> list["Listed"]:
    """List the datasets."""
    return catalog().datasets(type="script" if scripts else "dataset", as_of=as_of, limit=limit)


def _entry(entry: "Dataset | Script") -> Iterator[str]:
    from ground.model.dataset import Script

    yield bold(entry.name) + (" (removed)" if entry.removed else "")
    if entry.description:
        yield safe(entry.description, lines=True)
    version = (
        f"{entry.version}, {cell(entry.time)}" if entry.version else "none: only code names it"
    )
    tags = tag_list(entry.tags)
    yield from _facts({"version": version, "at": entry.uri, "owner": entry.owner, "tags": tags})
    yield from (f"{bold('warning ')} {safe(warning)}" for warning in entry.warnings)
    yield from _script(entry) if isinstance(entry, Script) else _dataset(entry)


def _script(script: "Script") -> Iterator[str]:
    yield from _facts({"reads": script.inputs, "writes": script.outputs})
    yield from (f"{dim('unknown'):8} {safe(problem)}" for problem in script.unresolved)
    yield "\n" + safe(script.text.rstrip(), lines=True)


def _dataset(dataset: "Dataset") -> Iterator[str]:
    rows = cell(dataset.rows)
    if any(column.estimated for column in dataset.columns):
        rows += " (distinct counts, frequent values and the extremes of text are from a sample)"
    elif dataset.rows_seen != dataset.rows:
        rows += f" (the statistics are from a sample of {dataset.rows_seen:,})"
    keys = [dataset.primary_key] if dataset.primary_key else dataset.keys[:3]
    key_names = [" + ".join(key) for key in keys]
    yield from _facts({"rows": rows, "keys": key_names, "refers": dataset.foreign_keys})
    yield from (f"{dim('note    ')} {safe(note)}" for note in dataset.notes)
    yield ""
    statistics = (
        (c.null_count, c.distinct_count, *(clipped(exact(x), 20) for x in (c.min, c.max)), c.avg)
        if c.total
        else [None] * 5
        for c in dataset.columns
    )
    yield from table(
        COLUMN_HEADER,
        (
            (
                column.name,
                column.data_type,
                column.label,
                *some,
                clipped(column.structure),
                clipped(column.description or column.comment),
            )
            for column, some in zip(dataset.columns, statistics, strict=True)
        ),
    )
    terms = {term.name: term.definition for column in dataset.columns for term in column.terms}
    yield from (f"{bold(name)}: {clipped(meaning, 200)}" for name, meaning in terms.items())
    if dataset.flagged:
        found = counted(dataset.flagged, "discrepancy", "discrepancies")
        yield f"\n{found}: {suggest('discrepancies', dataset.name)}"


def _facts(facts: Mapping[str, object]) -> Iterator[str]:
    return (f"{dim(f'{name:8}')} {cell(value)}" for name, value in facts.items() if value)


def tag_list(tags: Any) -> list[str]:
    """Tags as the command line takes them."""
    return [key if value is True else f"{key}={exact(value)}" for key, value in tags.items()]


@main.command()
@click.argument("name")
@as_of_option
@click.option("--version", help="The id of a past version.")
@click.option("--purpose", help="What you want a dataset for, to be warned if that is forbidden.")
@prints(_entry)
def show(
    name: str, as_of: datetime | None, version: str | None, purpose: str | None
) -> "Dataset | Script":
    """Show a dataset with its profile, or a script with its text."""
    if purpose:
        return catalog().dataset(name, as_of, version, purpose)
    return catalog().show(name, as_of, version)


@main.command()
@click.argument("name")
@description_option
@owner_option
@tag_option
@click.option("--untag", metavar="KEY", multiple=True, help="Take a tag off.")
@prints(lambda version: [f"Recorded as version {version.id}."])
def annotate(name: str, tags: tuple[Any, ...], untag: tuple[str, ...], **rest: Any) -> "Version":
    """Describe, tag or set the owner of anything. No crawl erases it."""
    return catalog().annotate(name, tags=dict(tags), untag=list(untag), **rest)
