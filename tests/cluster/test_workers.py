"""Crawls, the queue and the workers, when messages are late, lost or cannot be handled."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import ground
from ground.catalog.catalog import client_of
from ground.catalog.ingest.workers import encryption
from ground.catalog.ingest.workers.worker import MAX_ATTEMPTS
from ground.model.errors import Invalid, Unavailable
from tests.governance.acting import acting
from tests.support.cluster import amend, eventually, next_batch, working


@pytest.fixture
def clustered(cluster):
    with ground.connect(cluster) as catalog:
        yield catalog


def drained(catalog):
    eventually(lambda: catalog.queue_status().waiting == 0)


def test_a_crawl_need_not_wait_and_says_that_no_worker_runs(cluster, clustered, lake, caplog):
    (lake / "old.csv").write_text("id\n1\n")
    first = clustered.crawl(lake, wait=False)
    assert (first.queued, first.added) == (["lake/old.csv"], [])
    assert "No worker is running" in caplog.text

    with working(cluster):
        drained(clustered)
        (lake / "old.csv").unlink()
        (lake / "new.csv").write_text("name\nann\n")
        clustered.crawl(lake, wait=False)
        drained(clustered)

    assert [hit.name for hit in clustered.search()] == ["lake/new.csv"]
    assert not {"handovers", "receipts"} & {*client_of(clustered).connection.store.spaces()}


def test_a_crawl_that_no_worker_takes_up_fails_and_stays_queued(cluster, lake):
    (lake / "a.csv").write_text("id\n1\n")
    amend(cluster, worker={"patience": 0.1})

    with ground.connect(cluster) as catalog:
        with pytest.raises(Unavailable, match="ground worker"):
            catalog.crawl(lake)
        with working(cluster):
            drained(catalog)

        assert catalog.dataset("a.csv").rows == 1


def test_a_crawl_whose_messages_are_lost_does_not_wait_for_ever(clustered, lake):
    (lake / "a.csv").write_text("id\n1\n")

    with client_of(clustered).connection.broker.subscribe() as thief, ThreadPoolExecutor(1) as pool:
        crawl = pool.submit(clustered.crawl, lake)
        while not crawl.done():
            thief.receive(99, 0.2)
            thief.acknowledge()

    with pytest.raises(Unavailable, match="could not finish"):
        crawl.result()


def test_a_late_or_repeated_message_moves_nothing_back(cluster, clustered, lake):
    broker = client_of(clustered).connection.broker
    (lake / "a.csv").write_text("id\n1\n")
    clustered.crawl(lake, wait=False)
    with broker.subscribe() as subscription:
        [old] = eventually(lambda: [(m.key, m.value) for m in next_batch(subscription) if m.key])

    with working(cluster):
        broker.send([old])
        (lake / "a.csv").write_text("id\n1\n2\n")
        clustered.crawl(lake)
        broker.send([old])
        drained(clustered)

    assert (clustered.dataset("a.csv").rows, len(clustered.history("a.csv"))) == (2, 2)


def test_a_crawl_that_a_server_is_asked_for_goes_to_the_workers(cluster, lake):
    (lake / "a.csv").write_text("id\n1\n")
    amend(cluster, **{"sources.lake": {"uri": str(lake)}})
    with ground.connect(cluster) as catalog:
        run = acting(catalog, "ann", "writer").start_crawl("lake")
        eventually(lambda: catalog.queue_status().waiting)

        with working(cluster):
            report = eventually(lambda: catalog.crawl_run(run.id).report)

        assert report.added == ["lake/a.csv"]
        assert catalog.history("a.csv")[0].author == "ann"


def test_a_message_that_keeps_ending_workers_is_buried_and_can_be_replayed(cluster, lake):
    amend(cluster, kafka={"partitions": 1})
    (lake / "a.csv").write_text("id\n1\n")
    with ground.connect(cluster) as catalog:
        catalog.crawl(lake, wait=False)
        client_of(catalog).connection.broker.send([("junk", b"not a parcel")])
        for _ in range(3):
            with client_of(catalog).connection.broker.subscribe() as subscription:
                next_batch(subscription)

        with working(cluster):
            drained(catalog)
            deadly, junk = catalog.dead_letters()
            assert (deadly.key, deadly.cause[:16]) == (f"file://{lake}/a.csv", "A worker stopped")
            assert "not valid" in junk.cause
            assert list(catalog.search()) == []

            assert catalog.replay_dead_letters() == [deadly, junk]
            drained(catalog)

        assert catalog.dataset("a.csv").rows == 1
        assert [letter.key for letter in catalog.dead_letters()] == ["junk"]


def test_a_worker_leaves_a_message_that_is_too_new_for_it(cluster, clustered, lake, monkeypatch):
    (lake / "a.csv").write_text("id\n1\n")
    with monkeypatch.context() as upgraded:
        upgraded.setattr(encryption, "MESSAGE_FORMAT", encryption.MESSAGE_FORMAT + 1)
        clustered.crawl(lake, wait=False)

    for _ in range(MAX_ATTEMPTS + 1):
        with working(cluster) as old:
            eventually(lambda: old.counts["too_new"])
    monkeypatch.setattr(encryption, "MESSAGE_FORMAT", encryption.MESSAGE_FORMAT + 1)
    with working(cluster):
        drained(clustered)

    assert (clustered.dataset("a.csv").rows, clustered.dead_letters()) == (1, [])


def test_the_change_log_is_published_and_the_index_follows_it(cluster, clustered):
    from ground.storage.cluster.kafka_clients import KafkaClients
    from ground.storage.cluster.settings import KafkaServer

    connection = client_of(clustered).connection
    for key in ("first", "second"):
        clustered.create_item(key)
        last = connection.store.last_commit()
        with working(cluster):
            eventually(lambda last=last: connection.index.position() == last)

    clients = KafkaClients(KafkaServer.of(connection.settings))
    published = []
    with clients.consumer(None) as consumer:
        consumer.assign([clients.changes])
        while len(published) < last:
            published += [json.loads(r.value) for rs in consumer.poll(200).values() for r in rs]
    assert [entry["number"] for entry in published] == list(range(1, last + 1))
    assert published[0]["created"] == [clustered.item("first").id]


def test_only_a_cluster_has_a_queue(embedded):
    with pytest.raises(Invalid, match="Only a cluster"):
        embedded.queue_status()
