"""Following the change log. The index, links, labels, alerts and exports all read it from here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from more_itertools import chunked

from ground.model.graph import Commit, Item, Version
from ground.storage.ports import GraphStore

IDS_PER_BATCH = 2000
MAX_FETCHED_COMMITS, MAX_FETCHED_IDS = 1000, 50_000  # in memory at once
FETCH_STEP = 16  # fetches grow slowly, since large commits may follow small ones


@dataclass(frozen=True)
class LogBatch:
    """Successive commits. The items and versions that they name are fetched on first use."""

    store: GraphStore
    commits: list[Commit]

    @property
    def position(self) -> int:
        """The cursor that a consumer stores once it has processed this batch."""
        return self.commits[-1].number

    @cached_property
    def item_ids(self) -> list[str]:
        return list(dict.fromkeys(id for commit in self.commits for id in commit.items))

    @cached_property
    def items(self) -> dict[str, Item]:
        return self.store.items(self.item_ids)

    @cached_property
    def versions(self) -> dict[str, Version]:
        return self.store.versions([id for commit in self.commits for id in commit.versions])


def follow_log(
    store: GraphStore, after: int = 0, until: int | None = None, size: int = IDS_PER_BATCH
) -> Iterator[LogBatch]:
    """The commits after one number, up to and including another, in batches of about `size` ids.

    A commit is never split, so a batch with a large one has more.
    """
    commits: list[Commit] = []
    ids = 0
    for commit in _commits(store, after, until):
        commits.append(commit)
        ids += max(1, len(commit.items), len(commit.versions))
        if ids >= size:
            yield LogBatch(store, commits)
            commits, ids = [], 0
    if commits:
        yield LogBatch(store, commits)


def changed_items(store: GraphStore, after: int, until: int | None = None) -> Iterator[list[Item]]:
    """The items that those commits name, in lists of bounded length. An item may come twice."""
    for batch in follow_log(store, after, until):
        for ids in chunked(batch.item_ids, IDS_PER_BATCH):
            yield list(store.items(ids).values())


def _commits(store: GraphStore, after: int, until: int | None) -> Iterator[Commit]:
    limit = FETCH_STEP
    while commits := store.log(after, limit if until is None else min(limit, until - after)):
        yield from commits
        largest = max(1, *(len(commit.items) for commit in commits))
        after = commits[-1].number
        limit = max(1, min(limit + FETCH_STEP, MAX_FETCHED_COMMITS, MAX_FETCHED_IDS // largest))
