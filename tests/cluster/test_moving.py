"""The same catalog on both set-ups, and what the cluster's looks like in Neo4j."""

import re
from contextlib import closing
from itertools import product
from pathlib import Path

import pytest

import ground
from ground.model.errors import Conflict, Invalid
from ground_api.demo.lake import deliveries
from tests.support.cluster import working

PAGE = Path(__file__).parents[2] / "docs" / "cluster.md"


@pytest.fixture
def shop(lake):
    codes = [f"C-{n:03}" for n in range(60)]
    orders = [f"{n},{codes[n % 60]},{'n/a?' if n == 77 else n * 1.5}" for n in range(300)]
    (lake / "orders.csv").write_text("\n".join(["id,customer,total", *orders]))
    (lake / "customers.csv").write_text("\n".join(["customer,city", *(f"{c},Oslo" for c in codes)]))
    (lake / "totals.csv").write_text("total\n5\n")
    (lake / "sum.sql").write_text("CREATE TABLE totals AS SELECT sum(total) AS total FROM orders")
    return lake


@pytest.fixture
def neo4j(cluster):
    from ground.model.settings import Settings
    from ground.storage.cluster.neo4j_connection import Neo4jConnection
    from ground.storage.cluster.settings import Neo4jServer

    with closing(Neo4jConnection(Neo4jServer.of(Settings.load(cluster)))) as bolt:
        yield bolt


def answers(catalog, searches=("customer", "ordrs", "tot")):
    """All that a user can learn of a catalog's tables, less ids and times."""
    datasets = [catalog.dataset(entry.name) for entry in catalog.datasets()]
    return (
        [(d.name, d.rows, d.rows_seen, d.columns, d.keys, d.notes) for d in datasets],
        [(f.dataset, f.row, f.column, f.value, f.reason) for f in catalog.discrepancies()],
        [(e.source.name, e.target.name) for d in datasets for e in catalog.lineage(d.id).edges],
        [[hit.name for hit in catalog.search(text)] for text in searches],
        [
            (d.name, task, match.name, match.column, match.score)
            for d, task in product(datasets, ("join", "union"))
            for match in catalog.related(d.id, task)
        ],
    )


def test_the_demo_lake_gives_the_same_answers_on_both(embedded, cluster, lake):
    with working(cluster), ground.connect(cluster) as clustered:
        for _ in deliveries(lake):
            embedded.crawl(lake)
            clustered.crawl(lake)

        expected = answers(embedded, searches := ("dep delay", "tailnum", "wether"))
        assert all(expected)
        assert answers(clustered, searches) == expected


def test_an_embedded_catalog_moves_to_the_cluster_whole(embedded, cluster, shop, tmp_path):
    embedded.crawl(shop)
    embedded.annotate("orders.csv", description="What was sold")
    embedded.export(tmp_path / "before.jsonl")

    with ground.connect(cluster) as clustered:
        clustered.import_(tmp_path / "before.jsonl")
        clustered.export(tmp_path / "after.jsonl")
        clustered.reindex()

        assert answers(clustered) == answers(embedded)
        assert clustered.verify().faults == ()
    assert (tmp_path / "after.jsonl").read_bytes() == (tmp_path / "before.jsonl").read_bytes()


@pytest.mark.parametrize("dies", [False, True])
def test_an_import_of_many_transactions_that_fails_leaves_nothing(
    embedded, cluster, neo4j, shop, tmp_path, monkeypatch, dies
):
    monkeypatch.setattr("ground.storage.cluster.neo4j_writer.BATCH_KILOBYTES", 1)
    monkeypatch.setattr("ground.catalog.admin.export_import.RECORD_BYTES_AT_ONCE", 5000)
    embedded.crawl(shop)
    *lines, end = embedded.export_lines()
    (file := tmp_path / "export.jsonl").write_bytes(b"".join(lines))

    with ground.connect(cluster) as clustered, monkeypatch.context() as patch:
        clustered.create_token("ann")
        before = list(clustered.export_lines())
        if dies:
            patch.setattr(type(neo4j), "await_writer", lambda _: None)
        with pytest.raises(Invalid, match="cut short"):
            clustered.import_(file)
        assert neo4j._run_autocommit("RETURN EXISTS { (:Item) }", {}) == dies

    with ground.connect(cluster) as clustered:
        assert not clustered.datasets()
        assert list(clustered.export_lines()) == before
        file.write_bytes(b"".join([*lines, end]))
        clustered.import_(file)
        assert answers(clustered) == answers(embedded)


def test_the_documented_queries_answer_and_verify_notices_tampering(cluster, neo4j, shop):
    with working(cluster), ground.connect(cluster) as clustered:
        clustered.crawl(shop)
        queries = re.findall("```cypher(.*?)```", PAGE.read_text(), re.S)

        time, fed, busiest = (neo4j.run(query) for query in queries)

        assert time == clustered.history("orders.csv")[0].time.isoformat()
        assert (fed, busiest[:5]) == ("lake/totals.csv", "lake/")
        neo4j.run("MATCH ()-[link:LINEAGE]->() DELETE link")
        assert "has no relationship" in clustered.verify().faults[0]


def test_a_catalog_from_a_newer_release_is_refused(cluster, neo4j):
    neo4j.run("MATCH (log:Log) SET log.format = log.format + 1")
    try:
        with ground.connect(cluster) as clustered, pytest.raises(Conflict, match="upgrade"):
            clustered.create_item("key")
    finally:
        neo4j.run("MATCH (log:Log) SET log.format = log.format - 1")
