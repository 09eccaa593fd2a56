"""Between batches, the leading worker publishes the change log and updates the index."""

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

INTERVAL_SECONDS = 1
# After a long turn it rests this many times as long, since one large update costs less than many.
REST_FACTOR, MAX_INTERVAL_SECONDS = 5, 5
IDS_PER_MESSAGE = 4000  # of each of a commit's three lists, so that an entry fits in one message

log = logging.getLogger(__name__)


class LogPublisher:
    """Publishes new commits and indexes them. After a failure, it retries at the next interval."""

    def __init__(self, ctx: Context, broker: Broker) -> None:
        self._ctx, self._broker = ctx, broker
        self._due = time.monotonic() + INTERVAL_SECONDS
        self._position: int | None = None
        self._index_was_down = False
        self._last_error = ""

    def run_if_due(self) -> None:
        if (began := time.monotonic()) < self._due:
            return
        try:
            self._publish()
            self._update_index()
        except GroundError as error:
            if not self._last_error:
                log.warning("%s", error)
            self._last_error = str(error)
            self._index_was_down |= isinstance(error, IndexDown)
        else:
            self._last_error = ""
        rest = min(REST_FACTOR * (time.monotonic() - began), MAX_INTERVAL_SECONDS)
        self._due = time.monotonic() + max(rest, INTERVAL_SECONDS)

    def _publish(self) -> None:
        if self._position is None:
            self._position = self._broker.published()
        for batch in follow_log(self._ctx.store, self._position):
            self._broker.publish([entry for commit in batch.commits for entry in _entries(commit)])
            self._position = batch.position

    def _update_index(self) -> None:
        catch_up(self._ctx.store, self._ctx.index)
        if self._index_was_down:  # so crawls have been finished without their links
            link_related(self._ctx)
            self._index_was_down = False


def _entries(commit: Commit) -> Iterator[tuple[int, bytes]]:
    """Split a commit to fit in messages. Only the last piece advances the log position."""
    longest = max(len(commit.items), len(commit.versions))
    for start in range(0, longest, IDS_PER_MESSAGE):
        window = slice(start, start + IDS_PER_MESSAGE)
        piece = replace(
            commit,
            items=commit.items[window],
            created=commit.created[window],
            versions=commit.versions[window],
        )
        yield commit.number - (window.stop < longest), encode(piece)
