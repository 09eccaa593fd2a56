"""Kafka's admin, producer and consumer clients, with shared settings, and Ground's topics."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import (
    BrokerResponseError,
    KafkaError,
    KafkaTimeoutError,
    RetriableError,
    TopicAlreadyExistsError,
)

from ground.model.errors import Unavailable
from ground.storage.cluster.settings import CONNECT_SECONDS, KafkaServer

T = TypeVar("T")

RETRY_SECONDS = 0.1
FOR_EVER = {"retention.ms": "-1"}
DEAD_LETTER_SECONDS = 7 * 24 * 3600  # time for an operator to notice
CLOSE_SECONDS = 5


class KafkaClients:
    """The topics are made on first use, with the broker's own number of replicas."""

    def __init__(self, server: KafkaServer) -> None:
        self.server = server
        self.observations = f"{server.prefix}.observations"
        self.dead_letters = TopicPartition(f"{server.prefix}.dead-letters", 0)
        self.changes = TopicPartition(f"{server.prefix}.changes", 0)
        self.workers = f"{server.prefix}.workers"
        self.replayers = f"{server.prefix}.replayers"
        self.timeout_ms = int(1000 * server.timeout)
        self._options = _options(server) | {"request_timeout_ms": self.timeout_ms}
        self._partition_count = 0

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Turn the driver's errors in the block into Unavailable."""
        try:
            yield
        except KafkaTimeoutError as error:
            cause = "it did not answer in time, or refused the password or the certificate"
            raise Unavailable(self.server.error_message(cause)) from error
        except (KafkaError, OSError) as error:
            raise Unavailable(self.server.error_message(error)) from error

    def partition_count(self) -> int:
        """How many partitions the topic of observations has. The first call creates the topics."""
        self._partition_count = self._partition_count or self.administer(self._make_topics)
        return self._partition_count

    def administer(self, ask: Callable[[KafkaAdminClient], T]) -> T:
        """Call `ask` with a new admin client, which fails quickly if the broker is down.

        It is retried while the broker is still setting up a new topic or group.
        """
        deadline = time.monotonic() + self.server.timeout
        with self.translating_errors(), closing(KafkaAdminClient(**self._options)) as admin:
            while True:
                try:
                    return ask(admin)
                except BrokerResponseError as error:
                    if not isinstance(error, RetriableError) or time.monotonic() > deadline:
                        raise
                time.sleep(RETRY_SECONDS)

    def producer(self) -> KafkaProducer:
        self.partition_count()
        return KafkaProducer(
            enable_idempotence=True,
            linger_ms=5,
            batch_size=256 << 10,
            max_block_ms=self.timeout_ms,
            delivery_timeout_ms=self.timeout_ms + 1000,
            allow_auto_create_topics=False,
            **self._options,
        )

    @contextmanager
    def consumer(self, group: str | None, **options: Any) -> Iterator[KafkaConsumer]:
        """A consumer that never auto-commits, and starts from the earliest offset."""
        self.partition_count()
        with self.translating_errors():
            consumer = KafkaConsumer(
                group_id=group,
                enable_auto_commit=False,
                auto_offset_reset="earliest",
                allow_auto_create_topics=False,
                **self._options | options,
            )
        try:
            yield consumer
        finally:
            with self.translating_errors():
                consumer.close(autocommit=False, timeout_ms=1000 * CLOSE_SECONDS)

    def _make_topics(self, admin: KafkaAdminClient) -> int:
        wanted = {
            self.observations: _topic(self.server.partitions, self.server.retention),
            self.dead_letters.topic: _topic(1, DEAD_LETTER_SECONDS),
            self.changes.topic: {"num_partitions": 1, "configs": FOR_EVER},
        }
        found = {topic["name"]: topic["partitions"] for topic in admin.describe_topics([*wanted])}
        for name, options in wanted.items():
            if not found[name]:
                with suppress(TopicAlreadyExistsError):
                    admin.create_topics({name: options})
        return len(found[self.observations]) or self.server.partitions


def _topic(partitions: int, seconds: float) -> dict[str, Any]:
    """A topic's settings. Kafka deletes only whole segments, so those roll as messages expire."""
    millis = str(int(1000 * seconds))
    return {"num_partitions": partitions, "configs": {"retention.ms": millis, "segment.ms": millis}}


def _options(server: KafkaServer) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap_servers": server.addresses,
        "bootstrap_timeout_ms": 1000 * min(CONNECT_SECONDS, server.timeout),
        "reconnect_backoff_max_ms": 2000,
        "security_protocol": "SSL" if server.tls else "PLAINTEXT",
        "ssl_context": server.tls_context(),
    }
    if login := server.login():
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": server.mechanism,
            "sasl_plain_username": login[0],
            "sasl_plain_password": login[1],
        }
    return options
