"""Kafka's admin, producer and consumer clients, with shared settings, and Ground's topics."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)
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
BROKERS_DEFAULT = -1
CLOSE_SECONDS = 5


class KafkaClients:
    """The topics are made on first use."""

    def __init__(self, server: KafkaServer) -> None:
        self.server = server
        self.observations = f"{server.prefix}.observations"
        self.rows = f"{server.prefix}.rows"
        self.dead_letters = TopicPartition(f"{server.prefix}.dead-letters", 0)
        self.changes = TopicPartition(f"{server.prefix}.changes", 0)
        self.workers = f"{server.prefix}.workers"
        self.replayers = f"{server.prefix}.replayers"
        self.timeout_ms = int(1000 * server.timeout)
        self._options = _options(server) | {"request_timeout_ms": self.timeout_ms}
        self._partition_counts: dict[str, int] = {}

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

    def partition_count(self, topic: str | None = None) -> int:
        """Of a topic, or else of the observations. The first call creates the topics."""
        self._partition_counts = self._partition_counts or self.administer(self._make_topics)
        return self._partition_counts[topic or self.observations]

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

    def _make_topics(self, admin: KafkaAdminClient) -> dict[str, int]:
        server = self.server
        wanted = {
            self.observations: _topic(server, server.partitions, server.retention),
            self.rows: _topic(server, server.partitions, server.retention),
            self.dead_letters.topic: _topic(server, 1, server.dead_letter_retention),
            self.changes.topic: _topic(server, 1, None),
        }
        found = {topic["name"]: topic["partitions"] for topic in admin.describe_topics([*wanted])}
        for name, options in wanted.items():
            if not found[name]:
                with suppress(TopicAlreadyExistsError):
                    admin.create_topics({name: options})
        if grants := [acl for user in server.change_readers for acl in self._reader_acls(user)]:
            for error in admin.create_acls(grants)["failed"]:
                raise error
        return {name: len(found[name]) or wanted[name]["num_partitions"] for name in wanted}

    def _reader_acls(self, user: str) -> Iterator[ACL]:
        """Let a user read the change log alone, in groups whose names start with `USER.`."""
        for resource in (
            ResourcePattern(ResourceType.TOPIC, self.changes.topic),
            ResourcePattern(ResourceType.GROUP, f"{user}.", ACLResourcePatternType.PREFIXED),
        ):
            yield ACL(f"User:{user}", "*", ACLOperation.READ, ACLPermissionType.ALLOW, resource)


def _topic(server: KafkaServer, partitions: int, seconds: float | None) -> dict[str, Any]:
    """A topic's settings. Kafka deletes only whole segments, so those roll as messages expire."""
    millis = str(int(1000 * seconds)) if seconds else None
    configs = {"retention.ms": millis, "segment.ms": millis} if millis else {"retention.ms": "-1"}
    if server.replicas:  # a write then survives the loss of a broker, and does not wait for it
        configs["min.insync.replicas"] = str(max(1, server.replicas - 1))
    replicas = server.replicas or BROKERS_DEFAULT
    return {"num_partitions": partitions, "replication_factor": replicas, "configs": configs}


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
