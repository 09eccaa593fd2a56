"""Workers that cannot reach a source give the embedded answers, and Kafka reveals no value."""

import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from kafka import TopicPartition

import ground
from ground.model.settings import Settings
from ground.storage.cluster.kafka_clients import KafkaClients
from ground.storage.cluster.settings import KafkaServer
from tests.support.cluster import amend, eventually, working

ROWS = 80_000  # with random text, which no one message can hold


def orders(first, count, **replaced):
    draw = random.Random(first)
    for id in range(first, first + count):
        row = {"id": id, "code": f"AB-{id % 9}", "amount": draw.randrange(20, 90)}
        row["ref"] = draw.randbytes(16).hex() + "x"
        yield ",".join(map(str, (row | replaced).values())) + "\n"


def write_orders(path, *deliveries):
    path.write_text("id,code,amount,ref\n" + "".join(line for rows in deliveries for line in rows))


def answers(catalog, name):
    flags = catalog.discrepancies(name)
    return catalog.dataset(name).columns, [
        (f.row, f.key, f.column, f.value, f.reason) for f in flags
    ]


def topic_bytes(cluster):
    clients, found = KafkaClients(KafkaServer.of(Settings.load(cluster))), {}
    for topic in (clients.observations, clients.rows, clients.dead_letters.topic):
        with clients.consumer(None) as consumer:
            count = clients.partition_count(topic)
            consumer.assign(partitions := [TopicPartition(topic, n) for n in range(count)])
            records, total = [], sum(consumer.end_offsets(partitions).values())
            while len(records) < total:
                records += [each for some in consumer.poll(200).values() for each in some]
        found[topic.rpartition(".")[2]] = b"".join((r.key or b"") + r.value for r in records)
    return found


@pytest.fixture
def clustered(cluster):
    with working(cluster) as worker, ground.connect(cluster) as catalog:
        catalog.worker = worker
        yield catalog


def test_a_bad_delivery_to_a_large_table_gets_the_embedded_answers(clustered, embedded, lake):
    deliveries = [[*orders(0, ROWS)]]
    for day, fault in enumerate([{}, {}, {"amount": ""}]):
        deliveries.append([*orders(ROWS + 1500 * day, 1500, **fault)])
        if fault:
            deliveries.append([*orders(2 * ROWS, 1, code="#REF!", amount=99999)])
        write_orders(lake / "orders.csv", *deliveries)
        assert clustered.crawl(lake) == embedded.crawl(lake)

    profile, flags = answers(clustered, "orders.csv")
    assert (profile, flags) == answers(embedded, "orders.csv")
    assert {"#REF!", "99999"} <= {value for _, _, _, value, _ in flags}
    assert any("new rows" in reason for *_, reason in flags)
    assert clustered.worker.counts["recorded"] == 3


def test_large_tables_with_the_same_keys_join(clustered, embedded, lake):
    keys = [random.Random(number).randbytes(8).hex() + "k" for number in range(200_000)]
    pq.write_table(pa.table({"account": keys}), lake / "accounts.parquet")
    pq.write_table(pa.table({"account": sorted(keys)}), lake / "balances.parquet")

    matches = []
    for catalog in (clustered, embedded):
        catalog.crawl(lake)
        matches += [(m.name, m.score) for m in catalog.related("accounts.parquet", task="join")]

    assert len(matches) == 2 and matches[0] == matches[1]


def test_a_flagged_row_keeps_its_primary_key_or_its_file(clustered, lake, tmp_path):
    rows = [(1000 + n, "#REF!" if n == 70 else f"AB-{n % 9}") for n in range(200)]
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, code TEXT)")
        database.executemany("INSERT INTO items VALUES (?, ?)", rows)
    for day, some in enumerate([rows[:50], rows[50:]]):
        (folder := lake / "events" / f"day={day}").mkdir(parents=True)
        (folder / "part.csv").write_text("id,code\n" + "".join(f"{n},{c}\n" for n, c in some))

    clustered.crawl(tmp_path / "shop.db")
    clustered.crawl(lake)

    keys = [flag.key for name in ("items", "events") for flag in clustered.discrepancies(name)]
    assert keys == ["id=1070", "events/day=1/part.csv, row 21"]
    assert clustered.worker.counts["recorded"] == 2


def test_a_very_wide_table_and_a_huge_cell_arrive_whole(clustered, lake):
    draw = random.Random(0)
    wide = {f"column {number}": [draw.random() for _ in range(40)] for number in range(3000)}
    pq.write_table(pa.table(wide), lake / "wide.parquet")
    pq.write_table(
        pa.table({"text": ["a", draw.randbytes(3_000_000).hex()]}), lake / "cell.parquet"
    )

    report = clustered.crawl(lake)

    wide, cell = clustered.dataset("wide.parquet"), clustered.dataset("cell.parquet")
    assert (report.failed, report.sampled, clustered.worker.counts["recorded"]) == ([], [], 2)
    assert (len(wide.columns), wide.rows_seen, cell.rows_seen) == (3000, 40, 2)


def test_no_value_or_name_is_readable_in_kafka(cluster, clustered, lake):
    write_orders(lake / "planted.csv", orders(0, ROWS, code="planted"))
    (lake / "small.csv").write_text("password\nplanted\n")

    clustered.crawl(lake)

    topics = topic_bytes(cluster)
    assert topics["observations"] and topics["rows"]
    for data in topics.values():  # nor in base64, JSON's form of bytes, or under zstd's signature
        assert not any(mark in data for mark in (b"planted", b"KLUv/", b"\x28\xb5\x2f\xfd\x00"))


def test_a_reader_of_the_change_log_can_read_no_other_topic(cluster, clustered, servers):
    clustered.create_item("first")
    ours = KafkaClients(KafkaServer.of(Settings.load(cluster)))
    password = f"file:{servers.folder / 'changes.password'}"
    theirs = KafkaClients(replace(ours.server, user="changes", password=password))
    theirs.partition_count = ours.partition_count

    with theirs.consumer("changes.audit") as consumer:
        consumer.subscribe([ours.changes.topic])
        assert consumer.poll(20_000)
    allowed = theirs.administer(lambda admin: admin.list_topics())
    assert {topic.rpartition(".")[2] for topic in allowed} == {"changes"}


@pytest.mark.parametrize("setting", [{"samples": False}, {"max_bytes": 10}])
def test_the_crawl_analyses_what_it_may_not_send(cluster, lake, setting):
    for folder in ("near", "far"):
        (lake / folder).mkdir()
        write_orders(lake / folder / "a.csv", orders(0, 5))
    amend(cluster, worker={"reach": [f"file://{lake}/near"], **setting})

    with ground.connect(cluster) as catalog:
        report = catalog.crawl(lake, wait=False)
        with working(cluster):
            eventually(lambda: catalog.queue_status().waiting == 0)

        assert (report.queued, report.added) == (["lake/near/a.csv"], ["lake/far/a.csv"])
        assert catalog.dataset("near/a.csv").rows == catalog.dataset("far/a.csv").rows == 5


def test_a_worker_that_should_reach_a_source_and_cannot_fails_it(cluster, lake, monkeypatch):
    (lake / "a.csv").write_text("id\n1\n")
    with working(cluster) as unmounted:
        monkeypatch.setenv("GROUND__WORKER__REACH", f"s3://other/, file://{lake}")
        with ground.connect(cluster) as catalog:
            [failure] = catalog.crawl(lake).failed

    with working(cluster), ground.connect(cluster) as catalog:
        assert catalog.crawl(lake).added == ["lake/a.csv"]
    assert failure.cause.startswith("A worker could not read it")
    assert unmounted.counts["failed_reads"] == 1


def test_what_rests_on_a_sample_says_so(cluster, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE items (code TEXT)")
        codes = [("#REF!" if n % 50 == 0 else f"AB-{n % 9}",) for n in range(2000)]
        database.executemany("INSERT INTO items VALUES (?)", codes)
    amend(cluster, **{"sources.shop": {"uri": str(tmp_path / "shop.db"), "sample_rows": 500}})

    with working(cluster), ground.connect(cluster) as catalog:
        [name] = catalog.crawl("shop").sampled

        assert {flag.sampled for flag in catalog.discrepancies(name)} == {True}
