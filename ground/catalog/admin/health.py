"""Whether the store, the index and the queue answer, what is queued, and how crawls end."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypeVar

from ground.catalog.causes.missed_crawls import crawl_deadlines
from ground.catalog.core.context import Context
from ground.catalog.core.local_connection import LocalConnection
from ground.catalog.core.operation import Client, operation
from ground.catalog.core.records.ingest import CRAWL_TIMES, FAILED_READS
from ground.catalog.core.settings import crawled_names
from ground.catalog.ingest.sources import sources
from ground.catalog.ingest.workers.dispatch import NO_WORKER, broker_of
from ground.catalog.ingest.workers.messages import EndOfCrawl
from ground.catalog.quality.queues import source_of
from ground.model.codec import encode
from ground.model.errors import GroundError
from ground.model.messages import DeadLetter, QueueStatus
from ground.model.sources import named_sources, source_uri

if TYPE_CHECKING:
    from ground.catalog.ingest.workers.encryption import QueueCipher

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Health:
    """`faults` maps "store", "index", "queue" and "workers" to why each is unusable, or to None.

    `index_lag` is the number of commits that are not yet indexed.
    """

    faults: dict[str, str | None]
    index_lag: int | None
    queue: QueueStatus | None

    @property
    def failing(self) -> list[str]:
        return [fault for fault in self.faults.values() if fault]


def health(connection: LocalConnection) -> Health:
    """Probe the store, the index and, on a cluster, the queue."""
    faults: dict[str, str | None] = {}

    def probe(name: str, check: Callable[[], T]) -> T | None:
        faults[name] = None
        try:
            return check()
        except GroundError as error:
            faults[name] = str(error)
            return None

    last = probe("store", connection.store.last_commit)
    indexed = probe("index", connection.index.position)
    queue = probe("queue", connection.broker.status) if connection.broker else None
    if queue:
        faults["workers"] = None if queue.workers else NO_WORKER
    lag = None if last is None or indexed is None else max(0, last - indexed)
    return Health(faults, lag, queue)


@dataclass(frozen=True, slots=True)
class SourceHealth:
    """When a crawl last listed a source, and how many of its tables cannot be read.

    `setting` is its name in the settings, which may differ from the one that it was crawled under.
    """

    name: str
    uri: str
    setting: str | None
    schedule: str
    succeeded: datetime | None
    next_crawl: datetime | None
    is_overdue: bool
    failed_tables: int


@operation("GET /source-health")
def source_health(ctx: Context) -> list[SourceHealth]:
    """The health of each source that was crawled, or that the settings name.

    The web app and the metrics call this. REST does not serve it.
    """
    named, crawled_as = named_sources(ctx.settings), crawled_names(ctx)
    settings = {crawled_as[setting]: setting for setting in named}
    uris = {name: source_uri(named[setting].uri) for name, setting in settings.items()}
    uris = {source.name: source.uri for source in sources(ctx)} | uris
    times, now = CRAWL_TIMES.many(ctx.store, uris), datetime.now(UTC)
    failed = Counter(source_of(name) for name, _ in FAILED_READS.scan(ctx.store))

    def describe(name: str) -> SourceHealth:
        setting, last = settings.get(name), times.get(name)
        schedule = named[setting].schedule if setting else ""
        due, overdue = crawl_deadlines(schedule, last) if schedule and last else (None, None)
        succeeded, is_overdue = last.succeeded if last else None, bool(overdue and overdue < now)
        return SourceHealth(
            name, uris[name], setting, schedule, succeeded, due, is_overdue, failed[name]
        )

    return [*map(describe, sorted(uris))]


def queue_status(client: Client) -> QueueStatus:
    """How a cluster's workers are doing."""
    return broker_of(client.connection).status()


def dead_letters(client: Client) -> list[DeadLetter]:
    """The messages that a cluster's workers gave up on, oldest first."""
    letters = broker_of(client.connection).dead_letters()
    return _decrypted(letters, _cipher(client)) if letters else []


def replay_dead_letters(client: Client) -> list[DeadLetter]:
    """Give the workers every dead letter again, and return them."""
    broker = broker_of(client.connection)
    if not (letters := broker.replay()):
        return []
    cipher = _cipher(client)
    broker.send_to_all(cipher.encrypt(encode(EndOfCrawl(None))))
    return _decrypted(letters, cipher)


def _cipher(client: Client) -> "QueueCipher":
    from ground.catalog.ingest.workers.encryption import QueueCipher

    assert isinstance(client.connection, LocalConnection)
    return QueueCipher(client.connection.own_context())


def _decrypted(letters: list[DeadLetter], cipher: "QueueCipher") -> list[DeadLetter]:
    text = cipher.decrypt_text
    return [DeadLetter(text(letter.key), text(letter.cause), letter.time) for letter in letters]
