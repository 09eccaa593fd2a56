"""Readiness and metrics."""

import httpx

from tests.support.servers import serving


def test_readiness_and_metrics_need_a_token_and_count_every_process(catalog, location):
    headers = {"Authorization": f"Bearer {catalog.create_token('probe', 'reader').token}"}

    with serving(location, workers=2) as url:

        def get(path, **options):
            return httpx.get(f"{url}/api/v1/{path}", timeout=300, **options)

        assert get("ready").status_code == get("metrics").status_code == 401
        for _ in range(8):
            assert set(get("ready", headers=headers).json()["faults"].values()) == {None}
        metrics = get("metrics", headers=headers).text

    assert 'ground_request_seconds_count{route="ready",status="200"} 8.0' in metrics
    assert 'ground_up{dependency="store"} 1.0' in metrics
    assert "ground_index_lag 0.0" in metrics
    assert ("ground_queue_lag 0.0" in metrics) == (location.suffix == ".toml")


def test_the_commands_say_what_an_embedded_catalog_has(cli):
    assert cli("ready") == "store: ready\nindex: ready\n"
    assert "Only a cluster" in cli("worker", status=1)
