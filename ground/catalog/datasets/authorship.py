"""Who wrote a version of a script, according to git."""

from collections.abc import Iterator
from datetime import timedelta

from ground.catalog.core.entries import modified
from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.records.integrations import GIT_AUTHORS, GIT_EDITS
from ground.model.dataset import URI, content_version
from ground.model.graph import Draft
from ground.model.names import PART
from ground.model.projects import (
    AUTHOR,
    COMMIT,
    EDIT_AUTHOR,
    EDIT_COMMIT,
    WRITTEN_AS,
    Authorship,
    LineEdit,
    text_key,
)
from ground.storage.ports import GraphStore

GIT_CLOCK = timedelta(seconds=1)  # git drops the fraction
MAX_EDITS = 200  # to one file, between two runs


def authorship(store: GraphStore, version: Draft) -> Authorship | None:
    """The commit that gave a script its code, or a dbt seed its data, even if made after the crawl.

    A later commit that only changed comments or layout does not count.
    """
    tags, written = version.tags, modified(version)
    if written is None or URI not in tags or tags.get(EDIT_COMMIT) == "":
        return None
    if (code := CODE.get(store, content_version(version))) is None:
        return GIT_AUTHORS.get(store, f"{tags[URI]}\nsaved {written.isoformat()}")
    for commit, author in ((EDIT_COMMIT, EDIT_AUTHOR), (COMMIT, AUTHOR)):
        if commit in tags:
            return Authorship(tags[commit], tags[author], written)
    by = GIT_AUTHORS.get(store, f"{tags[URI]}\n{tags.get(WRITTEN_AS) or text_key(code.text)}")
    return by if by and by.time + GIT_CLOCK >= written else None


def line_authorship(
    store: GraphStore, version: Draft, before: Draft | None, line: int | None
) -> Authorship | None:
    """Of the commits since `before`, the last that changed a line's code, as `git blame` finds.

    If none did, it is the `authorship` of the version.
    """
    last = authorship(store, version)
    if not (last and line):
        return last
    for edit in edits_since(store, version, before):
        if not (line := edit.origins[line - 1] if line <= len(edit.origins) else 0):
            return edit.by
    return last


def edits_since(store: GraphStore, version: Draft, before: Draft | None) -> Iterator[LineEdit]:
    """The commits that led from `before` to a later version of a script, newest first."""
    if before is None or URI not in version.tags:
        return
    uri = version.tags[URI].partition(PART)[0]
    key, first = _text_key(store, version), _text_key(store, before)
    seen = {first}
    while key not in seen and len(seen) <= MAX_EDITS:
        seen.add(key)
        if (edit := GIT_EDITS.get(store, f"{uri}\n{key}")) is None:
            return
        yield edit
        key = edit.before


def _text_key(store: GraphStore, version: Draft) -> str:
    code = CODE.get(store, content_version(version))
    return version.tags.get(WRITTEN_AS) or text_key(code.text if code else "")
