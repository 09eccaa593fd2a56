"""A worker's membership of the consumer group."""

from collections.abc import Sequence
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition

from ground.model.messages import Message
from ground.storage.cluster.kafka_clients import KafkaClients

NO_EPOCH = -1
OPTIONS = {
    "session_timeout_ms": 10_000,  # how soon a dead worker's partitions are handed on
    "heartbeat_interval_ms": 1000,
    "max_poll_interval_ms": 3600_000,  # a very large table may take this long
    "fetch_max_wait_ms": 100,  # a commit waits behind a fetch on the same connection
    "max_partition_fetch_bytes": 4 << 20,  # enough for a whole batch of small tables
}


class _RejoinListener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Works around kafka-python 3.0 leaving a rebalance unfinished.

    A rebalance caused by new topic metadata is dropped if a poll ends first. The consumer then
    never sends a heartbeat or receives a message again.
    """

    def __init__(self, consumer: KafkaConsumer) -> None:
        self._consumer = consumer

    def on_partitions_revoked(self, revoked: object) -> None:
        self._consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: object) -> None:
        """Nothing is kept between batches, so there is nothing to set up."""


class KafkaGroupConsumer:
    """Implements Consumer.

    Before it returns messages, it records them as in flight in the committed offset's metadata. If
    the worker dies, the next one takes those messages singly, to find out which one killed it.
    """

    def __init__(self, clients: KafkaClients, consumer: KafkaConsumer) -> None:
        self._clients = clients
        self._consumer = consumer
        self._done: dict[TopicPartition, OffsetAndMetadata] = {}
        self._before: dict[TopicPartition, OffsetAndMetadata] = {}
        consumer.subscribe([clients.observations], listener=_RejoinListener(consumer))

    def receive(self, limit: int, seconds: float) -> list[Message]:
        with self._clients.translating_errors():
            polled = self._consumer.poll(int(1000 * seconds), limit)
            checkpoints = {partition: self._read_checkpoint(partition) for partition in polled}
            for partition, records in polled.items():
                if records[0].offset < checkpoints[partition][0]:
                    polled = self._keep_first(polled, partition)
                    break
            taken, self._done, self._before, messages = {}, {}, {}, []
            for partition, records in polled.items():
                (in_flight_until, deliveries), end = checkpoints[partition], records[-1].offset + 1
                taken[partition] = _checkpoint(
                    records[0].offset, max(end, in_flight_until), deliveries + 1
                )
                self._before[partition] = _checkpoint(records[0].offset, *checkpoints[partition])
                self._done[partition] = _checkpoint(end, in_flight_until, 0)
                messages += [self._message(record, deliveries + 1) for record in records]
            self._commit(taken)
        return messages

    def acknowledge(self) -> None:
        with self._clients.translating_errors():
            self._commit(self._done)

    def release(self) -> None:
        with self._clients.translating_errors():
            self._commit(self._before)
            for partition, checkpoint in self._before.items():
                self._consumer.seek(partition, checkpoint.offset)

    def is_leader(self) -> bool:
        return TopicPartition(self._clients.observations, 0) in self._consumer.assignment()

    def _read_checkpoint(self, partition: TopicPartition) -> tuple[int, int]:
        """The offset up to which messages were in flight, and how often the first was delivered."""
        committed = self._consumer.committed(partition, True, self._clients.timeout_ms)
        until, deliveries = ((committed and committed.metadata) or "0 0").split()
        return int(until), int(deliveries)

    def _keep_first(
        self, polled: dict[TopicPartition, Sequence[Any]], chosen: TopicPartition
    ) -> dict[TopicPartition, Sequence[Any]]:
        """Put back all but the first record of one partition."""
        for partition, records in polled.items():
            self._consumer.seek(partition, records[0].offset + (partition == chosen))
        return {chosen: polled[chosen][:1]}

    def _commit(self, offsets: dict[TopicPartition, OffsetAndMetadata]) -> None:
        if offsets:
            self._consumer.commit(offsets, self._clients.timeout_ms)

    def _message(self, record: Any, deliveries: int) -> Message:
        key = (record.key or b"").decode(errors="replace")
        count = self._clients.partition_count()
        return Message(key, record.value or b"", record.partition, count, record.offset, deliveries)


def _checkpoint(offset: int, until: int, deliveries: int) -> OffsetAndMetadata:
    return OffsetAndMetadata(offset, f"{until} {deliveries}", NO_EPOCH)
