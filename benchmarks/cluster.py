"""The cluster: its crawl against the embedded one, a shared table, and lineage among many edges.

`python -m benchmarks.cluster [crawl | crawl-tls | sharing | lineage]`. It starts servers of its
own, and keeps their data beside the other inputs. `lineage` first writes a million edges, and can
be stopped and resumed.
"""

import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import psutil

import ground
from benchmarks import inputs
from benchmarks.crawl import HUGE_SCALE
from benchmarks.timing import report, seconds
from ground.catalog.catalog import Catalog, client_of
from ground.catalog.core.local_connection import LocalConnection
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.edges import VersionRef, edge_key, put_edge
from ground.storage.ports import GraphStore
from tests.support.cluster import Cluster, amend, wait_for_workers, worker_process

CRAWL_TARGET, SHARE_TARGET, LINEAGE_TARGET = 2, 0.6, 1.5
FEW_EDGES, MANY_EDGES = 100_000, 1_000_000
DEPTH, WIDTH, FAN_IN = 10, 25, 3  # an answer of some 500 edges
FAMILIES_A_COMMIT = 8
EDGES_A_COMMIT = FAMILIES_A_COMMIT * DEPTH * WIDTH * FAN_IN
QUERIES, PAIRS = 100, 3
# deploy/cluster favours a quick start. Java's full compiler nearly halves a long load.
FULL_COMPILER = {"_JAVA_OPTIONS": "-XX:TieredStopAtLevel=4"}


@contextmanager
def up(folder: Path, *options: str, tls: bool = True) -> Iterator[Cluster]:
    """The cluster in a folder. It is taken down however the benchmark ends."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Cluster(folder, tls=tls).running(*options) as cluster:
        yield cluster


def running(name: str, *options: str, tls: bool = True) -> AbstractContextManager[Cluster]:
    """The cluster that is kept under this name."""
    return up(inputs.made(name, Path.mkdir), *options, tls=tls)


@contextmanager
def staffed(cluster: Cluster, workers: int, **worker: object) -> Iterator[Path]:
    """The settings of an empty catalog, whose workers are ready."""
    with cluster.catalog(cluster.folder) as location, ExitStack() as stack:
        amend(location, worker=worker)
        for number in range(workers):
            stack.enter_context(worker_process(location, cluster.folder / f"worker{number}.log"))
        if workers:  # an empty group never settles
            wait_for_workers(location, workers)
        yield location


def time_crawl(location: str | Path, lake: Path) -> float:
    with ground.connect(location) as catalog:
        return seconds(partial(catalog.crawl, lake))


def compare_crawls(*, tls: bool) -> None:
    """Two workers against the embedded pool. The development servers are slow at TLS."""
    lake = inputs.lake()

    def embedded() -> float:
        with tempfile.TemporaryDirectory() as home:
            return time_crawl(home, lake)

    def clustered() -> float:
        with staffed(cluster, 2) as location:
            return time_crawl(location, lake)

    with running("cluster" if tls else "plain", tls=tls) as cluster:
        # In the first pair, the pool starts and the servers compile their code.
        pairs = [(clustered(), embedded()) for _ in range(1 + PAIRS)][1:]
    ratio = median(taken / alone for taken, alone in pairs)
    detail = ", ".join(f"{taken:.3g} s to {alone:.3g} s" for taken, alone in pairs)
    report(f"lake{', TLS' * tls}: cluster / embedded", ratio, at_most=CRAWL_TARGET, detail=detail)


def compare_sharing() -> None:
    """A 4 GB table, sent through Kafka and then under `reach`, against one process's answers."""
    table = inputs.lineitem(scale=HUGE_SCALE)

    def answers(location: str | Path) -> object:
        with ground.connect(location) as catalog:
            [name] = catalog.crawl(table).added
            flags = [(f.row, f.column, f.value, f.reason) for f in catalog.discrepancies(name)]
            return catalog.dataset(name).columns, flags

    with tempfile.TemporaryDirectory() as home:
        expected = answers(home)
    with running("plain", tls=False) as cluster:
        for name, reach in (("sent", []), ("under reach", [table.as_uri()])):
            with staffed(cluster, 2, reach=reach) as location:
                workers = [p for p in psutil.Process().children() if "worker" in p.cmdline()]
                if answers(location) != expected:
                    raise SystemExit(f"{name}: the answers differ from the embedded ones")
                used = [sum(worker.cpu_times()[:2]) for worker in workers]
            title = f"4 GB table, {name}: the busier worker's share of CPU time"
            detail = " and ".join(f"{each:.0f} s" for each in used)
            report(title, max(used) / sum(used), at_most=SHARE_TARGET, detail=detail)


def add_family(tx: Transaction, family: int) -> None:
    """Layers of tables, each made from three in the layer above."""
    above: list[VersionRef] = []
    for layer in range(DEPTH + 1):
        nodes = [tx.create("node", f"{family}/{layer}/{n}", "table") for n in range(WIDTH)]
        picks = [VersionRef(node.id, tx.add(node.id, {}).id) for node in nodes]
        pairs = [
            (above[(FAN_IN * n + step) % WIDTH], pick)
            for n, pick in enumerate(picks if above else ())
            for step in range(FAN_IN)
        ]
        tx.load_keys("lineage_edge", [edge_key(a.id, b.id, None) for a, b in pairs])
        for source, target in pairs:
            put_edge(tx, source, target, None, "declared", (), fed=False)
        above = picks


def store_of(catalog: Catalog) -> GraphStore:
    assert isinstance(client_of(catalog).connection, LocalConnection)
    return client_of(catalog).connection.store


@contextmanager
def graph(edges: int) -> Iterator[Catalog]:
    """The catalog that is kept for this many edges. Lineage needs no server but Neo4j."""
    with (
        running(f"cluster-{edges}-edges", "--only", "neo4j") as cluster,
        ground.connect(cluster.folder / "ground.toml") as catalog,
    ):
        yield catalog


def build(edges: int, mark: Path) -> None:
    """Write whichever of the edges an earlier run has not, and then a mark."""
    with patch.dict(os.environ, FULL_COMPILER), graph(edges) as catalog:
        store = store_of(catalog)
        while (done := store.last_commit()) * EDGES_A_COMMIT < edges:
            print(f"{done * EDGES_A_COMMIT:,} of {edges:,} edges", end="\r", file=sys.stderr)
            tx = Transaction(store, "benchmark")
            for family in range(FAMILIES_A_COMMIT):
                add_family(tx, done * FAMILIES_A_COMMIT + family)
            store.commit([*filter(None, [tx.change()])])
    mark.touch()


def time_lineage(catalog: Catalog, query: int) -> float:
    """The queries are spread evenly over the families."""
    families = store_of(catalog).last_commit() * FAMILIES_A_COMMIT
    id = catalog.item(f"{query * families // QUERIES}/{DEPTH}/0").id
    return seconds(partial(catalog.lineage, id, depth=DEPTH))


def compare_lineage() -> None:
    for edges in (FEW_EDGES, MANY_EDGES):
        inputs.made(f"cluster-{edges}-edges.built", partial(build, edges))
    with graph(FEW_EDGES) as small, graph(MANY_EDGES) as large:
        for name in ("first asked", "asked again"):
            pairs = [(time_lineage(small, n), time_lineage(large, n)) for n in range(QUERIES)]
            few, many = map(median, zip(*pairs, strict=True))
            report(
                f"depth-10 lineage, {name}: 1M edges / 100,000",
                many / few,
                at_most=LINEAGE_TARGET,
                detail=f"{1000 * many:.3g} ms, {1000 * few:.3g} ms",
            )


if __name__ == "__main__":
    comparisons = {
        "crawl": partial(compare_crawls, tls=False),
        "crawl-tls": partial(compare_crawls, tls=True),
        "sharing": compare_sharing,
        "lineage": compare_lineage,
    }
    for name in sys.argv[1:] or comparisons:
        comparisons[name]()
