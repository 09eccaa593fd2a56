"""What one of a cluster's workers does between batches: follow the change log."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace

from ground.catalog.core.change_log import follow_log
from ground.catalog.core.context import Context
from ground.catalog.related.links import link_related
from ground.catalog.search.indexing import catch_up
from ground.model.codec import encode
from ground.model.errors import GroundError
from ground.model.graph import Commit
from ground.storage.ports import Broker, IndexDown

EVERY_SECONDS = 1
IDS_AT_ONCE = 4000  # of each of a commit's three lists, so that an entry fits in one message

log = logging.getLogger(__name__)


class LogPublisher:
    """Publishes the log and keeps the index level with it. A failure waits for the next turn."""

    def __init__(self, ctx: Context, broker: Broker) -> None:
        self._ctx, self._broker = ctx, broker
        self._due = time.monotonic() + EVERY_SECONDS
        self._announced: int | None = None
        self._index_was_down = False
        self._fault = ""

    def do(self) -> None:
        """Do them, if they are due."""
        if time.monotonic() < self._due:
            return
        try:
            self._announce()
            self._index()
        except GroundError as error:
            if not self._fault:
                log.warning("%s", error)
            self._fault = str(error)
            self._index_was_down |= isinstance(error, IndexDown)
        else:
            self._fault = ""
        self._due = time.monotonic() + EVERY_SECONDS

    def _announce(self) -> None:
        if self._announced is None:
            self._announced = self._broker.announced()
        for batch in follow_log(self._ctx.store, self._announced):
            self._broker.announce([entry for commit in batch.commits for entry in _entries(commit)])
            self._announced = batch.position

    def _index(self) -> None:
        catch_up(self._ctx.store, self._ctx.index)
        if self._index_was_down:  # so crawls have been finished without their links
            link_related(self._ctx)
            self._index_was_down = False


def _entries(commit: Commit) -> Iterator[tuple[int, bytes]]:
    """A commit in pieces that each fit a message. Only the last has its number as position."""
    longest = max(len(commit.items), len(commit.versions))
    for start in range(0, longest, IDS_AT_ONCE):
        some = slice(start, start + IDS_AT_ONCE)
        piece = replace(
            commit,
            items=commit.items[some],
            created=commit.created[some],
            versions=commit.versions[some],
        )
        yield commit.number - (some.stop < longest), encode(piece)
