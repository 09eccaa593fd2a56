"""Real producers, against a real server."""

import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pytest
from openlineage.client import OpenLineageClient
from openlineage.client import event_v2 as ol
from openlineage.client.facet_v2 import column_lineage_dataset, schema_dataset
from openlineage.client.uuid import generate_new_uuid

from tests.support.events import arrows, dataset, event, schema
from tests.support.servers import GROUND


def client_of(remote, **options):
    auth = {"type": "api_key", "apiKey": remote.token}
    transport = {"type": "http", "url": remote.url, "auth": auth, **options}
    return OpenLineageClient(config={"transport": transport})


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}])
def test_the_python_client_reports_each_kind_of_event(remote, options):
    client, now = client_of(remote, **options), datetime.now(UTC).isoformat()
    source = column_lineage_dataset.InputField("dw", "raw", "cents")
    made = {"amount": column_lineage_dataset.Fields([source])}
    facets = {"columnLineage": column_lineage_dataset.ColumnLineageDatasetFacet(made)}
    raw, orders = ol.InputDataset("dw", "raw"), ol.OutputDataset("dw", "orders", facets=facets)
    run = {"run": ol.Run(str(generate_new_uuid())), "job": ol.Job("etl", "load"), "eventTime": now}
    columns = schema_dataset.SchemaDatasetFacet([schema_dataset.SchemaDatasetFacetFields("cents")])

    client.emit(ol.RunEvent(eventType=ol.RunState.START, inputs=[raw], **run))
    client.emit(ol.RunEvent(eventType=ol.RunState.COMPLETE, outputs=[orders], **run))
    client.emit(
        ol.JobEvent(
            eventTime=now,
            job=ol.Job("etl", "report"),
            inputs=[ol.InputDataset("dw", "orders")],
            outputs=[ol.OutputDataset("dw", "report")],
        )
    )
    described = ol.StaticDataset("dw", "raw", facets={"schema": columns})
    client.emit(ol.DatasetEvent(eventTime=now, dataset=described))

    assert arrows(remote, "dw:report") == ["orders > report", "raw > orders"]
    assert arrows(remote, "dw:orders", column="amount") == ["raw.cents > orders.amount"]
    assert [column.name for column in remote.dataset("dw:raw").columns] == ["cents"]
    assert [found.state for found in remote.runs("etl:load")] == ["complete"]


def test_a_batch_is_answered_as_the_specification_says(remote):
    reader = remote.create_token("reader").token
    batch = [event(inputs=["a"], outputs=["b"]), {"eventTime": 3}]

    def post(token):
        headers = {"Authorization": f"Bearer {token}"}
        url = f"{remote.url}/api/v1/lineage/batch"
        return httpx.post(url, json=batch, headers=headers, timeout=60)

    assert post(reader).status_code == 403
    reply = post(remote.token).json()
    assert reply["status"] == "partial_success"
    assert reply["summary"] == {"received": 2, "successful": 1, "failed": 1}
    assert "eventTime" in reply["failed_events"][0]["reason"]


def test_every_acknowledged_event_of_many_clients_outlives_a_killed_server(embedded, tmp_path):
    headers = {"Authorization": f"Bearer {embedded.create_token('etl', 'writer').token}"}
    shared = dataset("shared", schema=schema("id"))
    events = [event(inputs=[f"in{n:02}"], outputs=[shared], at=n) for n in range(40)]
    command = [*GROUND, "--catalog", tmp_path / "catalog", "serve", "--port=0", "--workers=2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as server:
        try:
            url = re.search(r"http://[\d.]+:\d+", server.stdout.readline().decode())[0]
            with httpx.Client(headers=headers, timeout=60) as http, ThreadPoolExecutor(8) as pool:
                replies = list(
                    pool.map(lambda e: http.post(f"{url}/api/v1/lineage", json=e), events)
                )
        finally:
            os.killpg(server.pid, signal.SIGKILL)

    assert {reply.status_code for reply in replies} == {201}
    assert arrows(embedded, "dw:shared") == [f"in{n:02} > shared" for n in range(40)]
    assert embedded.verify().faults == ()
