"""Edits that reach a script from elsewhere: a macro, a variable, a package or a Python module."""

from collections.abc import Iterator
from typing import NamedTuple

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.model.lineage import MODULE_VERSIONS
from ground.model.projects import CHANGED_BY, MACRO_LINES


class SharedEdit(NamedTuple):
    """Two versions of a shared file. If `lines` are given, only those of the new one matter."""

    before: str | None
    after: str
    lines: range | None = None


def compiled_from(
    history: HistoryLoader, version: str | None, line: int | None
) -> SharedEdit | None:
    """The edit that changed a line of a dbt model's SQL, if it was not to the model's own file."""
    script = history.versions.get(version)
    if script and line not in script.tags.get(MACRO_LINES, [line]):
        return None
    id, *lines = (script.tags.get(CHANGED_BY, "") if script else "").split(" ")
    if (after := history.versions.get(id)) is None:
        return None
    before, within = (
        history.previous(after),
        range(int(lines[0]), int(lines[1]) + 1) if lines else None,
    )
    return SharedEdit(before.id if before else None, id, within)


def edited_modules(history: HistoryLoader, good: RunInput, bad: RunInput) -> Iterator[SharedEdit]:
    """The modules that both runs of a script imported, in different versions."""
    old, new = (run.edge_version.tags.get(MODULE_VERSIONS, ()) for run in (good, bad))
    before = {version.item: version.id for version in filter(None, map(history.versions.get, old))}
    for after in filter(None, map(history.versions.get, new)):
        if before.get(after.item, after.id) != after.id:
            yield SharedEdit(before[after.item], after.id)
