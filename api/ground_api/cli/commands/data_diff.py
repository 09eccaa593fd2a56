"""Comparing the rows of two tables."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import click

from ground.connection import require_catalog
from ground.model.errors import NotFound
from ground_api.cli.common import catalog, main, options, param, prints
from ground_api.text import bold, clipped, dim, safe, table

if TYPE_CHECKING:
    from ground.model.data_diff import DataDiff, RowDiff


def data_diff_lines(diff: "DataDiff") -> Iterator[str]:
    counts = {"added": diff.added, "removed": diff.removed, "changed": diff.changed}
    shown = [f"{count:,} {what}" for what, count in counts.items() if count]
    if shown:
        yield bold(f"Rows: {', '.join(shown)}, {diff.unchanged:,} unchanged")
        key = ", ".join(diff.key) or "none, so an edited row counts as removed and added"
        yield f"{dim('key')} {safe(key)}"
    else:
        yield bold(f"No row differs, of {diff.unchanged:,}.")
    for what, names in (("added", diff.added_columns), ("removed", diff.removed_columns)):
        if names:
            yield f"Columns {what}, and not compared: {safe(', '.join(names))}"
    yield from (f"{dim('note')} {safe(note)}" for note in diff.notes)
    sections = (
        [*map(safe, diff.explanations)],
        [*table(("column", "cells changed"), diff.columns.items())],
        [*table(("example", "key", "cells"), map(_example, diff.examples))],
    )
    for lines in filter(None, sections):
        yield from ("", *lines)


def _example(row: "RowDiff") -> tuple[str, str, str]:
    def listed(cells: Mapping[str, str | None]) -> str:
        return ", ".join(f"{name}={_value(value)}" for name, value in cells.items())

    if row.kind != "changed":
        return row.kind, listed(row.key), clipped(listed(row.before or row.after), 100)
    edits = (f"{n}: {_value(row.before[n])} → {_value(row.after[n])}" for n in row.before)
    return row.kind, listed(row.key), ", ".join(edits)


def _value(text: str | None) -> str:
    return (
        "null" if text is None else clipped(text if text and text == text.strip() else f'"{text}"')
    )


def _tolerance(_ctx: object, _option: object, text: str) -> dict[str, float]:
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        raise click.BadParameter("Give a number, such as 0.01, or a share, such as 1%.") from None
    return {"relative_tolerance": amount / 100} if text.endswith("%") else {"tolerance": amount}


@main.command()
@click.argument("before")
@click.argument("after")
@click.option("--key", metavar="A,B", help='The columns that identify a row, or "" for none.')
@click.option("--tolerance", default="0", callback=_tolerance, help="Such as 0.01, or 1%.")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if anything differs.")
@prints(data_diff_lines, failed=lambda diff: diff and param("exit_code"))
def compare(
    before: str, after: str, key: str | None, tolerance: dict[str, float], exit_code: bool
) -> "DataDiff":
    """Show the rows added, removed and changed between two files, tables or snapshots."""
    names = None if key is None else [name.strip() for name in key.split(",") if name]
    try:
        require_catalog(options().location)
    except NotFound:
        import ground

        return ground.compare(before, after, names, **tolerance)
    return catalog().compare(before, after, names, **tolerance)
