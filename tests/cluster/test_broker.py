"""What the workers rely on from Kafka."""

from contextlib import closing

import pytest

from ground.catalog.local import open_local
from ground.model.messages import MAX_MESSAGE_BYTES, QueueStatus
from ground.model.settings import Settings
from tests.support.cluster import eventually, next_batch


@pytest.fixture
def broker(cluster):
    with closing(open_local(cluster)) as connection:
        yield connection.broker


def test_what_was_not_acknowledged_comes_again_one_at_a_time(broker):
    broker.send([("key", b"1"), ("key", b"2")])
    assert broker.status() == QueueStatus(workers=0, waiting=2, dead=0)

    def take(subscription):
        return [(message.value, message.deliveries) for message in next_batch(subscription)]

    with broker.subscribe() as first:
        assert take(first) == [(b"1", 1), (b"2", 1)]
        assert first.is_leader()
        assert broker.status().workers == 1
    with broker.subscribe() as second:
        assert take(second) == [(b"1", 2)]
        second.acknowledge()
        assert take(second) == [(b"2", 1)]
        second.acknowledge()

    assert broker.status() == QueueStatus(workers=0, waiting=0, dead=0)


def test_the_largest_message_can_be_buried_and_replayed(broker):
    key, value = "\U0001f600" * 2000, b"x" * MAX_MESSAGE_BYTES
    broker.send([(key, value)])

    with broker.subscribe() as subscription:
        [message] = next_batch(subscription)
        broker.dead_letter(message, "why " * 100_000)
        subscription.acknowledge()
        [letter] = broker.dead_letters()
        assert (letter.key, letter.cause[:4], broker.status().dead) == (key, "why ", 1)

        assert broker.replay() == [letter]
        assert [(again.key, again.value) for again in next_batch(subscription)] == [(key, value)]
    assert broker.dead_letters() == broker.replay() == []


def test_a_dead_letter_whose_message_has_expired_is_not_replayed(cluster, broker):
    from ground.storage.cluster.kafka_clients import KafkaClients
    from ground.storage.cluster.settings import KafkaServer

    clients = KafkaClients(KafkaServer.of(Settings.load(cluster)))
    broker.send([("key", b"old"), ("key", b"new")])
    with broker.subscribe() as subscription:
        old = next_batch(subscription)[0]
    broker.dead_letter(old, "why")
    lane = clients.changes._replace(topic=clients.observations, partition=old.partition)
    clients.administer(lambda admin: admin.delete_records({lane: old.offset + 1}))

    assert broker.replay() == broker.dead_letters() == []


def test_the_feed_knows_how_far_it_has_come(broker):
    assert broker.published() == 0
    broker.publish([(1, b"a"), (2, b"b")])
    assert broker.published() == 2


def test_a_rebalance_that_outlasts_a_poll_is_seen_through(cluster, broker):
    from ground.storage.cluster.kafka_clients import KafkaClients
    from ground.storage.cluster.kafka_consumer import OPTIONS, KafkaGroupConsumer
    from ground.storage.cluster.settings import KafkaServer

    clients = KafkaClients(KafkaServer.of(Settings.load(cluster)))
    with clients.consumer(clients.workers, metadata_max_age_ms=100, **OPTIONS) as consumer:
        subscription = KafkaGroupConsumer(clients, consumer)
        eventually(lambda: subscription.receive(1, 0.2) or subscription.is_leader())
        generation = consumer.group_metadata().generation_id

        clients.administer(lambda admin: admin.create_partitions({clients.observations: 3}))
        eventually(
            lambda: (
                subscription.receive(1, 0.001)
                or consumer.group_metadata().generation_id > generation
            )
        )

        eventually(lambda: subscription.receive(1, 0.2) or len(consumer.assignment()) == 3)
