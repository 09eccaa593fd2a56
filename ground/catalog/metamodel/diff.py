"""What changed: between two versions, between two times, and in the change log."""

import difflib
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from ground.catalog.core.change_log import follow_log
from ground.catalog.core.context import Context
from ground.catalog.core.entries import content_history
from ground.catalog.core.names import names_of
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import ANALYSES, CODE
from ground.catalog.metamodel.items import locate, version_at
from ground.model.changes import ColumnChange, Diff, ItemChange, MetricDiff, State, TagChanges
from ground.model.dataset import COLUMNS, COMMENT, DATA_TYPES, NAME, ON_COLUMNS, content_version
from ground.model.errors import Invalid
from ground.model.graph import Commit, Kind, Version
from ground.model.page import Limit, Page, cursor_offset, page_of
from ground.model.row_changes import RowChange
from ground.model.tags import NO_TAGS, Tags
from ground.storage.ports import GraphStore

METRICS = ("null_count", "distinct_count", "min", "max", "avg", "std_dev")


@operation("GET /datasets/{name}/diff", also="/{kind}/{name}/diff")
def diff(
    ctx: Context,
    name: str,
    before: str | None = None,
    after: str | None = None,
    kind: Kind = "node",
) -> Diff:
    """How two versions of an item differ: by default, its newest and the one before."""
    item = locate(ctx.store, name, kind)
    new = version_at(ctx, item.id, name, None, after)
    before = before or next(iter(new.parents), None)
    old = version_at(ctx, item.id, name, None, before) if before else None
    return Diff(
        name=new.tags.get(NAME, item.key),
        before=old.id if old else None,
        after=new.id,
        removed=new.removed and not (old and old.removed),
        tags=_tag_changes(old.tags if old else NO_TAGS, new.tags),
        columns=tuple(column_changes(old, new)),
        figures=tuple(_metric_changes(ctx.store, old, new)) if old else (),
        text=text_diff(ctx.store, old, new),
        rows=_row_change(ctx.store, old, new) if old else None,
    )


@operation("GET /diff")
def diff_catalog(
    ctx: Context,
    since: datetime,
    until: datetime | None = None,
    limit: Limit | None = None,
    cursor: str | None = None,
) -> Page[ItemChange]:
    """What was added, changed and removed between two times, in order of name."""
    start, end = ctx.store.last_commit(since), ctx.store.last_commit(until)
    if until is not None and until < since:
        raise Invalid("until is earlier than since.")
    ids = {id for batch in follow_log(ctx.store, start, end) for id in batch.item_ids}
    items = {id: item for id, item in ctx.store.items(ids).items() if not item.is_internal}
    before, after = ctx.store.latest(items, start), ctx.store.latest(items, end)
    names = names_of(ctx.store, after)
    found = []
    for id, new in after.items():
        old = before.get(id)
        was_there = old is not None and not old.removed
        if old != new and (was_there or not new.removed):
            state: State = "removed" if new.removed else "changed" if was_there else "added"
            kind = items[id].type or items[id].kind
            name = str(new.tags.get("name" if kind == "principal" else NAME, names[id]))
            found.append(ItemChange(id, name, kind, state, old.id if old else None, new.id))
    return page_of(sorted(found, key=lambda change: (change.name, change.id)), limit, cursor)


@operation("GET /changes")
def changes(ctx: Context, cursor: str | None = None, limit: Limit = 1000) -> Page[Commit]:
    """The change log, oldest first. Pass `next` as `cursor` later, to get only what is new."""
    after = cursor_offset(cursor)
    commits = ctx.store.log(after, limit)
    if not commits and after > ctx.store.last_commit():
        raise Invalid("cursor is past the end of the log. Was this catalog restored from a backup?")
    return Page(commits, str(commits[-1].number if commits else after))


def column_changes(old: Version | None, new: Version) -> Iterator[ColumnChange]:
    """The columns that were added, dropped or given another type."""
    before, after = _schema(old), _schema(new)
    for name in {**before, **after}:
        if before.get(name) != after.get(name):
            yield ColumnChange(name, before.get(name), after.get(name))


def text_diff(store: GraphStore, old: Version | None, new: Version) -> str | None:
    """The edit between two versions of a script, as a unified diff."""
    ids = [old and content_version(old), content_version(new)]
    code = CODE.many(store, [id for id in ids if id])
    before, after = (code[id].text.splitlines() if id in code else [] for id in ids)
    labels = old.id if old else "nothing", new.id
    return "\n".join(difflib.unified_diff(before, after, *labels, lineterm="")) or None


def _schema(version: Version | None) -> dict[str, str]:
    tags = version.tags if version else NO_TAGS
    return dict(zip(tags.get(COLUMNS, ()), tags.get(DATA_TYPES, ()), strict=True))


def _tag_changes(old: Tags, new: Tags) -> TagChanges:
    def shown(tags: Tags) -> dict[str, Any]:
        hidden = () if NAME not in tags else set(tags.seen()) - {NAME, COMMENT}
        return {
            key: value
            for key, value in tags.items()
            if key not in hidden or key.startswith(ON_COLUMNS)
        }

    def only(these: Mapping[str, Any], those: Mapping[str, Any]) -> Tags:
        return Tags({k: v for k, v in these.items() if repr(v) != repr(those.get(k))})

    before, after = shown(old), shown(new)
    return TagChanges(only(before, after), only(after, before))


def _row_change(store: GraphStore, old: Version, new: Version) -> RowChange | None:
    """Only the newest rows are indexed, so each version knows its change from the last alone."""
    content = content_version(new)
    previous = next(content_history(store, new.item, content), None)
    if previous is None or previous.id != content_version(old):
        return None
    analysis = ANALYSES.get(store, content)
    return analysis.change if analysis else None


def _metric_changes(store: GraphStore, old: Version, new: Version) -> Iterator[MetricDiff]:
    analyses = ANALYSES.many(store, {content_version(old), content_version(new)})
    if len(analyses) < 2:
        return
    before, after = analyses[content_version(old)], analyses[content_version(new)]
    if before.profile.rows != after.profile.rows:
        yield MetricDiff(None, "rows", before.profile.rows, after.profile.rows)
    earlier = {column.name: column for column in before.profile.columns}
    for column in after.profile.columns:
        if column.name not in earlier:
            continue
        pairs = {m: (getattr(earlier[column.name], m), getattr(column, m)) for m in METRICS}
        structures = (a.findings.structures.get(column.name) for a in (before, after))
        was, now = (structure and structure.pattern for structure in structures)
        for metric, values in (pairs | {"structure": (was, now)}).items():
            if values[0] != values[1]:
                yield MetricDiff(column.name, metric, *values)
