"""The queue on Kafka."""

import random
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaTimeoutError
from more_itertools import chunked

from ground.model.codec import decode, encode
from ground.model.errors import Unavailable, Unreadable
from ground.model.messages import Chunks, DeadLetter, Message, QueueStatus
from ground.storage.cluster.kafka_clients import CLOSE_SECONDS, KafkaClients
from ground.storage.cluster.kafka_consumer import OPTIONS, KafkaGroupConsumer
from ground.storage.cluster.settings import KafkaServer

MAX_CAUSE_CHARACTERS = 4000
POLL_MS = 200
CHUNKS_IN_FLIGHT = 16


class _DeadLetterRecord(msgspec.Struct):
    """Points to a failed message. It is not a copy, so that rows expire with their message."""

    partition: int
    offset: int
    cause: str


class KafkaBroker:
    """Implements Broker. Tasks go through the topic of observations."""

    def __init__(self, server: KafkaServer) -> None:
        self._clients = KafkaClients(server)
        self._producer: KafkaProducer | None = None
        self._lock = threading.Lock()

    def send(self, messages: Iterable[tuple[str, bytes]]) -> None:
        sent = [{"key": key.encode(), "value": value} for key, value in messages]
        self._produce(self._clients.observations, sent)

    def send_to_all(self, value: bytes) -> None:
        sent = [{"value": value, "partition": n} for n in range(self._clients.partition_count())]
        self._produce(self._clients.observations, sent)

    def put_chunks(self, chunks: Iterable[bytes]) -> Chunks:
        partition, offsets = random.randrange(self._clients.partition_count(self._clients.rows)), []
        for some in chunked(chunks, CHUNKS_IN_FLIGHT):
            sent = [{"value": chunk, "partition": partition} for chunk in some]
            offsets += self._produce(self._clients.rows, sent)
        return Chunks(partition, tuple(offsets))

    def get_chunks(self, chunks: Chunks) -> Iterator[bytes]:
        partition = TopicPartition(self._clients.rows, chunks.partition)
        with self._reading(partition) as consumer:
            consumer.seek(partition, chunks.offsets[0])
            records = self._read_to_end(consumer)  # another crawl's may lie between them
            for offset in chunks.offsets:
                record = next((each for each in records if each.offset >= offset), None)
                if record is None or record.offset != offset:
                    raise Unreadable("Its rows have expired from Kafka. Crawl again.")
                yield record.value

    @contextmanager
    def subscribe(self) -> Iterator[KafkaGroupConsumer]:
        clients = self._clients
        with clients.consumer(clients.workers, **OPTIONS) as consumer:
            yield KafkaGroupConsumer(clients, consumer)

    def dead_letter(self, message: Message, cause: str) -> None:
        cause = cause[:MAX_CAUSE_CHARACTERS].encode(errors="replace").decode()
        pointer = _DeadLetterRecord(message.partition, message.offset, cause)
        letter = {"key": message.key.encode(), "value": encode(pointer)}
        self._produce(self._clients.dead_letters.topic, [letter])

    def dead_letters(self) -> list[DeadLetter]:
        with self._reading(self._clients.dead_letters, self._clients.replayers) as consumer:
            return [_letter(record) for record in self._read_to_end(consumer)]

    def replay(self) -> list[DeadLetter]:
        letters = []
        with self._reading(self._clients.dead_letters, self._clients.replayers) as consumer:
            for record in self._read_to_end(consumer):
                if (
                    value := self._original_value(decode(record.value, _DeadLetterRecord))
                ) is not None:
                    letters.append(_letter(record))
                    self.send([(letters[-1].key, value)])
            consumer.commit(timeout_ms=self._clients.timeout_ms)
        return letters

    def publish(self, entries: Iterable[tuple[int, bytes]]) -> None:
        sent = [{"key": b"%d" % position, "value": value} for position, value in entries]
        self._produce(self._clients.changes.topic, sent)

    def published(self) -> int:
        changes = self._clients.changes
        with self._reading(changes) as consumer:
            consumer.seek(changes, max(0, self._end_offset(consumer) - 1))
            return max((int(record.key) for record in self._read_to_end(consumer)), default=0)

    def status(self) -> QueueStatus:
        clients = self._clients
        count = clients.partition_count()
        partitions = [TopicPartition(clients.observations, number) for number in range(count)]

        def ask(admin: KafkaAdminClient) -> QueueStatus:
            group = admin.describe_groups([clients.workers])[clients.workers]
            return QueueStatus(
                workers=len(group["members"]),
                waiting=_lag(admin, clients.workers, partitions),
                dead=_lag(admin, clients.replayers, [clients.dead_letters]),
            )

        return clients.administer(ask)

    def close(self) -> None:
        with self._lock:
            producer, self._producer = self._producer, None
        if producer:
            producer.close(CLOSE_SECONDS)

    def _produce(self, topic: str, records: list[dict[str, Any]]) -> list[int]:
        """Returns their offsets."""
        try:
            with self._clients.translating_errors():
                with self._lock:
                    producer = self._producer = self._producer or self._clients.producer()
                futures = [producer.send(topic, **record) for record in records]
                return [each.get(2 * self._clients.server.timeout).offset for each in futures]
        except Unavailable:
            self.close()  # an idempotent producer that has failed may never send again
            raise

    def _original_value(self, pointer: _DeadLetterRecord) -> bytes | None:
        """The message's value, unless it has expired."""
        partition = TopicPartition(self._clients.observations, pointer.partition)
        with self._reading(partition) as consumer:
            consumer.seek(partition, pointer.offset)
            record = next(self._read_to_end(consumer), None)
        return record.value if record and record.offset == pointer.offset else None

    @contextmanager
    def _reading(
        self, partition: TopicPartition, group: str | None = None
    ) -> Iterator[KafkaConsumer]:
        """A consumer of one partition, from where `group` last committed."""
        with self._clients.translating_errors(), self._clients.consumer(group) as consumer:
            consumer.assign([partition])
            yield consumer

    def _end_offset(self, consumer: KafkaConsumer) -> int:
        [end] = consumer.end_offsets([*consumer.assignment()], self._clients.timeout_ms).values()
        return int(end)

    def _read_to_end(self, consumer: KafkaConsumer) -> Iterator[Any]:
        [partition], end = consumer.assignment(), self._end_offset(consumer)
        last_record_at = time.monotonic()
        while (consumer.position(partition, self._clients.timeout_ms) or 0) < end:
            for record in consumer.poll(POLL_MS).get(partition, ()):
                yield record
                last_record_at = time.monotonic()
            if time.monotonic() - last_record_at > self._clients.server.timeout:
                raise KafkaTimeoutError


def _lag(admin: KafkaAdminClient, group: str, partitions: list[TopicPartition]) -> int:
    """How many messages a group has yet to commit."""
    committed = admin.list_group_offsets({group: partitions})[group]
    first, end = (
        admin.list_partition_offsets(dict.fromkeys(partitions, spec))
        for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
    )
    return sum(
        end[p].offset - max(first[p].offset, committed[p].offset if p in committed else 0)
        for p in partitions
    )


def _letter(record: Any) -> DeadLetter:
    sent = datetime.fromtimestamp(record.timestamp / 1000, UTC)
    return DeadLetter(record.key.decode(), decode(record.value, _DeadLetterRecord).cause, sent)
