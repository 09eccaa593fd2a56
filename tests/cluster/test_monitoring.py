"""Readiness and metrics."""

import re
import shutil

import httpx
import pytest

import ground
from ground.catalog.admin.health import health
from ground.catalog.catalog import client_of
from ground.model.errors import GroundError
from tests.support.cluster import eventually
from tests.support.servers import serving


def test_readiness_and_metrics_need_a_token_and_count_every_process(catalog, location):
    headers = {"Authorization": f"Bearer {catalog.create_token('probe', 'reader').token}"}

    with serving(location, workers=2) as url:

        def get(path, **options):
            return httpx.get(f"{url}/api/v1/{path}", timeout=300, **options)

        assert get("ready").status_code == get("metrics").status_code == 401
        if location.suffix == ".toml":
            eventually(lambda: catalog.queue_status().workers)
        for _ in range(8):
            assert set(get("ready", headers=headers).json()["faults"].values()) == {None}
        metrics = get("metrics", headers=headers).text

    assert 'ground_request_seconds_count{route="ready",status="200"} 8.0' in metrics
    assert 'ground_up{dependency="store"} 1.0' in metrics
    assert "ground_index_lag 0.0" in metrics
    assert ("ground_queue_lag 0.0" in metrics) == (location.suffix == ".toml")


def test_each_source_has_its_last_good_crawl_and_its_failed_tables(embedded, lake, tmp_path):
    (lake / "good.csv").write_text("id\n1\n")
    (lake / "cut.parquet").write_bytes(b"PAR1")
    embedded.crawl(lake)
    embedded.restrict("source", "lake", deny=["bob"])
    ann, bob = (embedded.create_token(name, "reader").token for name in ("ann", "bob"))

    with serving(tmp_path / "catalog") as url:

        def metrics(token):
            headers = {"Authorization": f"Bearer {token}"}
            text = httpx.get(f"{url}/api/v1/metrics", headers=headers).text
            return dict(re.findall(r'^ground_source_(\w+){source="lake"} (.*)', text, re.M))

        before = metrics(ann)
        shutil.rmtree(lake)
        with pytest.raises(GroundError):
            embedded.crawl(lake)
        after, barred = metrics(ann), metrics(bob)

    success = "last_success_timestamp_seconds"
    assert (before["failed_tables"], barred) == ("1.0", {})
    assert float(after[success]) == float(before[success]) > 0


def test_a_queue_with_no_worker_is_not_ready(cluster):
    with ground.connect(cluster) as catalog:
        [fault] = health(client_of(catalog).connection).failing

    assert "No worker is running" in fault


def test_the_commands_say_what_an_embedded_catalog_has(cli):
    assert cli("ready") == "store: ready\nindex: ready\n"
    assert "Only a cluster" in cli("worker", status=1)
