"""The results of `ground preview`, as text and as a pull-request comment."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from ground_api.reports import markdown as md
from ground_api.text import at_line, bold, counted, dim, safe

if TYPE_CHECKING:
    from ground.model.preview import Consequence, Preview, TableDiff

SHOWN = 40  # of each section, in a terminal
MAX_NAMES = 30


def _summary(preview: Preview) -> str:
    if not (preview.edited or preview.breaking or preview.unchecked):
        return "Nothing differs from the catalog."
    broken = len({one.name for one in preview.breaking})
    verdict = "Nothing that could be checked breaks" if preview.unchecked else "Nothing breaks"
    if broken:
        verdict = f"Merging would break {counted(broken, 'thing')}"
    reached = len({one.name for one in preview.changed})
    edits = counted(len(preview.edited), "edited file")
    return f"{verdict}. {edits}, {counted(reached, 'dataset')} affected."


def _sections(preview: Preview) -> dict[str, list[Consequence]]:
    return {
        "Breaks": list(preview.breaking),
        "Personal data flows to": list(preview.personal),
        "Changes": [one for one in preview.changed if one.type == "table"],
        "Reaches": [one for one in preview.changed if one.type != "table"],
        "Not checked": list(preview.unchecked),
    }


def _subject(one: Consequence) -> str:
    is_data = one.type not in ("script", "test", "contract")
    return f"{one.name}.{one.column}" if one.column and is_data else at_line(one.name, one.line)


def _owners(preview: Preview) -> list[str]:
    return sorted({one.owner for one in (*preview.breaking, *preview.changed) if one.owner})


def _difference(table: TableDiff) -> str:
    diff = table.diff
    counts = {"added": diff.added, "removed": diff.removed, "changed": diff.changed}
    rows = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    parts = [f"Rows: {rows}." if rows else "No row differs.", *diff.explanations[:3]]
    for what, names in (("added", diff.added_columns), ("removed", diff.removed_columns)):
        parts += [f"Columns {what}: {', '.join(names)}."] * bool(names)
    return " ".join(parts)


def text(preview: Preview) -> Iterator[str]:
    for title, found in _sections(preview).items():
        if found:
            yield click.style(title, bold=True, fg="red" if title == "Breaks" else None)
            for one in found[:SHOWN]:
                yield f"  {safe(_subject(one))}  {dim(safe(_from(one.edits)))}".rstrip()
                yield f"    {safe(one.reason)}"
            yield from [f"  And {len(found) - SHOWN:,} more. --json lists all."] * (
                len(found) > SHOWN
            )
            yield ""
    if preview.diffs:
        yield bold("Data")
        for table in preview.diffs:
            yield f"  {safe(table.name)}  {dim(safe(_from(table.edits)))}"
            yield f"    {safe(_difference(table))}"
        yield ""
    for title, names in (("No effect", preview.no_effect), ("Owners", _owners(preview))):
        yield from [f"{bold(title)}  {safe(', '.join(names))}"] * bool(names)
    yield _summary(preview)


def _from(edits: Iterable[str]) -> str:
    return f"from {listed}" if (listed := ", ".join(edits)) else ""


def markdown(preview: Preview) -> Iterator[str]:
    yield f"### {_summary(preview)}"
    for title, found in _sections(preview).items():
        rows = [(_subject(one), one.reason, ", ".join(one.edits), one.owner) for one in found]
        yield from ["", f"**{title}**"] * bool(rows)
        yield from md.table(("what", "why", "edit", "owner"), rows)
    yield from ["", "**Data**"] * bool(preview.diffs)
    diffs = ((one.name, _difference(one), ", ".join(one.edits)) for one in preview.diffs)
    yield from md.table(("table", "difference", "edit"), diffs)
    for title, names in (("No effect", preview.no_effect), ("Owners", _owners(preview))):
        more = f" and {len(names) - MAX_NAMES:,} more" * (len(names) > MAX_NAMES)
        listed = ", ".join(md.code(name[-100:]) for name in names[:MAX_NAMES])
        yield from ["", f"**{title}:** {listed}{more}"] * bool(names)
