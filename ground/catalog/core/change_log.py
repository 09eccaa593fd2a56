"""The change log with all that it names, fetched in a few trips to the store."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ground.catalog.metamodel.diff import log
from ground.model.graph import Commit, Item, Version
from ground.storage.ports import GraphStore

IDS_AT_ONCE = 2000


@dataclass(frozen=True, slots=True)
class LogBatch:
    """Successive commits, with their items and versions by id."""

    commits: list[Commit]
    items: dict[str, Item]
    versions: dict[str, Version]


def log_batches(store: GraphStore) -> Iterator[LogBatch]:
    """The whole log, in order."""
    commits: list[Commit] = []
    size = 0
    for commit in log(store):
        commits.append(commit)
        size += len(commit.items) + len(commit.versions)
        if size >= IDS_AT_ONCE:
            yield _fetched(store, commits)
            commits, size = [], 0
    yield _fetched(store, commits)


def touched(store: GraphStore, after: int, until: int) -> Iterator[list[Item]]:
    """The items that a span of the log names, a few at a time. One may come again."""
    ids = (id for commit in log(store, after, until) for id in commit.items)
    while some := set(islice(ids, IDS_AT_ONCE)):
        yield list(store.items(some).values())


def _fetched(store: GraphStore, commits: list[Commit]) -> LogBatch:
    items = store.items({id for commit in commits for id in commit.items})
    versions = store.versions([id for commit in commits for id in commit.versions])
    return LogBatch(commits, items, versions)
