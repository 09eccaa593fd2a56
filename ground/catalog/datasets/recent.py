"""The items that changed most recently."""

from collections.abc import Iterator
from itertools import islice

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.model.browsing import Update
from ground.model.changes import State
from ground.model.dataset import NAME
from ground.model.graph import Version
from ground.model.page import Page, SmallLimit

RECENT_COMMITS = 200  # how far back in the change log to look


@operation("GET /recent")
def recent(ctx: Context, limit: SmallLimit = 10) -> Page[Update]:
    """The items that were last added, changed or removed, newest first."""
    return Page(islice(_updates(ctx), limit))


def _updates(ctx: Context) -> Iterator[Update]:
    seen: set[str] = set()
    after = max(0, ctx.store.last_commit() - RECENT_COMMITS)
    for commit in reversed(ctx.store.log(after, RECENT_COMMITS)):
        versions = ctx.store.versions(commit.versions).values()
        items = ctx.store.items({version.item for version in versions} - seen)
        for version in versions:
            if (item := items.pop(version.item, None)) and not item.is_own:
                seen.add(item.id)
                name, kind = version.tags.get(NAME, item.key), item.type or item.kind
                yield Update(item.id, name, kind, _state(version), version.time, version.author)


def _state(version: Version) -> State:
    return "removed" if version.removed else "changed" if version.parents else "added"
