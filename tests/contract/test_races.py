"""Many writers on one head."""

import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Barrier

import httpx

from tests.support.servers import serving

WRITERS = 16
WRITER = """
import sys, ground
from ground.model.errors import StaleHead

location, writer, *parents = sys.argv[1:]
with ground.connect(location) as catalog:
    print("ready", flush=True)
    sys.stdin.readline()
    try:
        catalog.add_version("prize", {"writer": writer}, parents=parents)
        print("won")
    except StaleHead:
        print("lost")
    catalog.add_version("tally", {"writer": writer})
"""


def test_of_sixteen_processes_one_wins_a_head_and_no_other_write_is_lost(catalog, location):
    catalog.create_item("prize")
    catalog.create_item("tally")
    head = catalog.add_version("prize")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    with ExitStack() as stack:
        commands = (
            [sys.executable, "-c", WRITER, location, str(n), head.id] for n in range(WRITERS)
        )
        writers = [stack.enter_context(subprocess.Popen(command, **pipes)) for command in commands]
        assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * WRITERS
        for writer in writers:
            writer.stdin.close()
        said = [writer.stdout.read().strip() for writer in writers]

    assert Counter(said) == {"won": 1, "lost": WRITERS - 1}
    assert [v.tags.get("writer") for v in catalog.versions("prize")] == [
        str(said.index("won")),
        None,
    ]
    assert sorted(int(v.tags["writer"]) for v in catalog.versions("tally")) == list(range(WRITERS))
    assert len(catalog.heads("tally")) == 1
    assert catalog.verify().faults == ()


def test_of_sixteen_requests_one_wins_and_a_repeated_one_adds_nothing(catalog, location):
    node = catalog.create_item("prize")
    head = catalog.add_version("prize")
    token = {"Authorization": f"Bearer {catalog.create_token('racer', 'writer').token}"}
    together = Barrier(WRITERS)

    with serving(location, workers=2) as url, ThreadPoolExecutor(WRITERS) as pool:

        def post(body, headers=None):
            together.wait()
            route = f"{url}/api/v1/nodes/{node.id}/versions"
            return httpx.post(route, json=body, headers=token | (headers or {}), timeout=120)

        bodies = [{"tags": {"writer": n}, "parents": [head.id]} for n in range(WRITERS)]
        raced = list(pool.map(post, bodies))
        repeated = list(
            pool.map(post, [{"tags": {}}] * WRITERS, [{"Idempotency-Key": "k"}] * WRITERS)
        )

    assert Counter(reply.status_code for reply in raced) == {201: 1, 409: WRITERS - 1}
    assert {(reply.status_code, reply.text) for reply in repeated} == {(201, repeated[0].text)}
    assert len(catalog.versions("prize")) == 3
