"""One set of real servers for a whole run, on which each test gets an empty catalog.

GROUND_TEST_CLUSTER=1 asks for them. With the value `keep`, they stay up for the next run.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
import tomllib
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from ground.catalog.local import open_local
from ground.model.settings import Settings
from tests.support.servers import GROUND

ASKED = os.environ.get("GROUND_TEST_CLUSTER", "")
SET_UPS = ["embedded", "cluster"] if ASKED else ["embedded"]
SCRIPT = Path(__file__).parents[2] / "deploy" / "cluster"
PROGRAMS = ("java", "mvn", "openssl", "ps")
INSTALL = "apt-get install default-jre-headless maven openssl procps"
PATIENCE_SECONDS = 300  # only a test that is about to fail waits this long

WIPE = (
    "MATCH (n) WHERE NOT n:Log CALL (n) { DETACH DELETE n } IN TRANSACTIONS",
    "MATCH (log:Log) SET log.number = 0, log.micros = 0",
)


class Cluster:
    """Servers that ask for passwords."""

    def __init__(self, folder, *, tls=True):
        self.folder, self._tls = folder, ["--tls"] * tls

    def up(self, *options):
        self._run("up", *self._tls, *options)

    def down(self, *options):
        self._run("down", *options)

    @contextmanager
    def running(self, *options):
        try:
            self.up(*options)
            yield self
        finally:
            self.down(*options)

    @contextmanager
    def without(self, server):
        self.down("--only", server)
        try:
            yield
        finally:
            self.up("--only", server)

    @contextmanager
    def catalog(self, folder):
        """The settings file of an empty catalog, with topics and an index of its own."""
        from ground.storage.cluster.elasticsearch_connection import ElasticsearchConnection
        from ground.storage.cluster.neo4j_connection import Neo4jConnection
        from ground.storage.cluster.settings import ElasticsearchServer, Neo4jServer

        prefix = f"test-{uuid.uuid4().hex}"
        path = folder / "cluster.toml"
        shutil.copy(self.folder / "ground.toml", path)
        amend(path, kafka={"prefix": prefix, "partitions": 2}, elasticsearch={"prefix": prefix})
        settings = Settings.load(path)
        with closing(Neo4jConnection(Neo4jServer.of(settings))) as bolt:
            for statement in WIPE:
                bolt.run(statement)
        elastic = ElasticsearchConnection(ElasticsearchServer.of(settings))
        yield path
        with closing(elastic), elastic.client() as client:
            for index in client.indices.get_alias(index=f"{prefix}*"):
                client.indices.delete(index=index)

    def _run(self, command, *options):
        subprocess.run([sys.executable, SCRIPT, command, self.folder, *options], check=True)


@contextmanager
def started(config, temporary):
    """Skips the test if the servers are not asked for, or cannot be run."""
    if not ASKED:
        pytest.skip("The cluster's tests run with GROUND_TEST_CLUSTER=1, as in `make test`.")
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        pytest.skip(f"The cluster needs {' and '.join(missing)}: {INSTALL}")
    if ASKED == "keep":
        (cluster := Cluster(config.cache.mkdir("cluster"))).up()
        yield cluster
    else:
        with Cluster(temporary).running() as cluster:
            yield cluster


def amend(path, **sections):
    """Add to the sections of a settings file, or change them."""
    settings = tomllib.loads(path.read_text())
    lines = []
    for name in settings | sections:
        values = settings.get(name, {}) | sections.get(name, {})
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in values.items())]
    path.write_text("\n".join([*lines, ""]))


@contextmanager
def working(location):
    """A worker on a thread, which starts much sooner than a process."""
    from ground.catalog.ingest.workers.worker import Worker

    with closing(open_local(location)) as connection:
        worker = Worker(connection)
        thread = threading.Thread(target=worker.run, daemon=True)
        thread.start()
        try:
            yield worker
        finally:
            worker.stop()
            thread.join()


@contextmanager
def worker_process(location, log):
    command = [*GROUND, "--catalog", location, "worker"]
    with log.open("w") as out, subprocess.Popen(command, stderr=out) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_workers(location, count):
    """Wait until so many workers have shared out the partitions."""
    from ground.storage.cluster.kafka_clients import KafkaClients
    from ground.storage.cluster.settings import KafkaServer

    clients = KafkaClients(KafkaServer.of(Settings.load(location)))

    def have_settled(admin):
        group = admin.describe_groups([clients.workers])[clients.workers]
        return len(group["members"]) == count and group["group_state"] == "Stable"

    eventually(lambda: clients.administer(have_settled))


def eventually(ask):
    """The first true answer."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (answer := ask()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return answer


def next_batch(subscription):
    return eventually(lambda: subscription.receive(99, 0.2))
