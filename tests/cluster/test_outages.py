"""Workers and servers that go away, and come back."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from unittest.mock import patch

import httpx
import pytest

import ground
from ground.catalog.catalog import client_of
from ground.model.errors import Unavailable
from ground.model.settings import Settings
from tests.support.cluster import amend, eventually, worker_process
from tests.support.servers import serving

TABLES = 1000


def test_a_crawl_outlasts_a_killed_worker_and_a_restart_of_each_server(
    servers, cluster, lake, tmp_path
):
    for number in range(TABLES):
        (lake / f"t{number}.csv").write_text(f"n{number}\n{number}.5\n")
    (tmp_path / "extra.csv").write_text("id\n1\n")

    with ExitStack() as stack:
        catalog = stack.enter_context(ground.connect(cluster))
        token = catalog.create_token("tester", "writer").token
        url = stack.enter_context(serving(cluster))
        headers = {"Authorization": f"Bearer {token}"}
        api = stack.enter_context(
            httpx.Client(base_url=f"{url}/api/v1", headers=headers, timeout=300)
        )
        victim, survivor = (
            stack.enter_context(worker_process(cluster, tmp_path / f"{name}.log"))
            for name in ("victim", "survivor")
        )
        eventually(lambda: catalog.queue_status().workers == 2)
        crawl = ThreadPoolExecutor(1).submit(catalog.crawl, lake)

        def unready():
            reply = api.get("/ready")
            assert reply.status_code == 503
            return reply.json()["detail"]

        eventually(client_of(catalog).connection.store.last_commit)
        victim.kill()
        with servers.without("neo4j"):
            assert "Neo4j" in unready()
        with servers.without("kafka"):
            assert "Kafka" in unready()
        with servers.without("elasticsearch"):
            assert "Elasticsearch" in unready()
            catalog.register(tmp_path / "extra.csv", "extra", inputs=["upstream"])
            assert [edge.source.name for edge in catalog.lineage("extra").edges] == ["upstream"]
            search = api.get("/search", params={"q": "extra"})
            assert (search.status_code, search.json()["detail"][:21]) == (
                503,
                "Search is unavailable",
            )
        report = crawl.result(timeout=600)

        assert (len(report.added), report.failed) == (TABLES, [])
        store = client_of(catalog).connection.store
        datasets = [item for item in store.scan("node", "dataset", "", 2 * TABLES) if item.heads]
        assert [len(store.history(item.id)) for item in datasets] == [1] * (TABLES + 1)
        assert catalog.verify().faults == ()
        assert catalog.search("extra")[0].name == "extra"
        assert api.get("/ready").json()["queue"]["dead"] == 0

        survivor.terminate()
        assert survivor.wait(timeout=300) == 0
    lines = [json.loads(line) for line in (tmp_path / "survivor.log").read_text().splitlines()]
    assert any(line["message"] == "Committed" and line["messages"] for line in lines)


@pytest.mark.parametrize("wrong", ["password", "ca"])
def test_a_wrong_password_or_certificate_is_named_by_server(cluster, monkeypatch, wrong):
    from ground.catalog.admin.health import health

    monkeypatch.setenv("WRONG", "not-the-password")
    change = {"password": "env:WRONG"} if wrong == "password" else {"ca": ""}
    amend(cluster, neo4j=change, kafka={**change, "timeout": 1}, elasticsearch=change)

    with ground.connect(cluster) as catalog:
        faults = health(client_of(catalog).connection).faults
        with pytest.raises(Unavailable, match="Neo4j"):
            catalog.datasets()

    assert "Elasticsearch" in faults["index"]
    assert "Kafka" in faults["queue"]
    assert "not-the-password" not in str(faults)


def test_elasticsearch_is_trusted_on_the_word_of_the_named_authority_alone(cluster):
    from ground.storage.cluster.elasticsearch_connection import ElasticsearchConnection
    from ground.storage.cluster.settings import ElasticsearchServer

    server = ElasticsearchServer.of(Settings.load(cluster))
    context = server.tls_context()

    with patch.object(ElasticsearchServer, "tls_context", return_value=context):
        elastic = ElasticsearchConnection(server)
    with closing(elastic), elastic.client() as client:
        client.cluster.health()

    assert context.cert_store_stats()["x509"] == 1


def test_a_read_waits_for_an_index_that_another_process_is_creating(cluster):
    from ground.storage.cluster.elasticsearch_connection import ElasticsearchConnection
    from ground.storage.cluster.index import ElasticsearchIndex
    from ground.storage.cluster.settings import ElasticsearchServer

    server = ElasticsearchServer.of(Settings.load(cluster))
    name, allocation = f"{server.prefix}.starting", "routing.allocation.enable"

    with closing(ElasticsearchConnection(server)) as elastic, elastic.client() as client:
        client.indices.create(index=name, settings={allocation: "none"}, wait_for_active_shards=0)
        with ThreadPoolExecutor(1) as pool:
            position = pool.submit(ElasticsearchIndex(elastic, name).position)
            time.sleep(1)
            client.indices.put_settings(index=name, settings={allocation: "all"})

    assert position.result() == 0
