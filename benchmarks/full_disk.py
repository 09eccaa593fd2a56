"""A full disk under each server: a clear error or the right result, and then nothing is lost."""

import argparse
import random
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import ground
from benchmarks.victims import Batches, Crawls, Work
from ground.catalog.catalog import Catalog
from ground.model.errors import Unavailable
from tests.support.cluster import Cluster, amend, eventually, worker_process

SERVERS = ("neo4j", "kafka", "elasticsearch")
# Neo4j is stopped before there is room: given some, it ends by writing its torn log entry again.
RESTARTED = ("neo4j", "kafka")
LARGEST_DISK = 1 << 30  # a larger one is probably the machine's own
PATIENCE_SECONDS = 20


@contextmanager
def filled(folder: Path) -> Iterator[None]:
    if shutil.disk_usage(folder).total > LARGEST_DISK:
        raise SystemExit(f"Mount a file system of at most 1 GiB on {folder}.")
    ballast = folder / "ballast"
    try:
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        yield
    finally:
        ballast.unlink()


def refusal(ask: Callable[[], object]) -> str:
    """The clear error that something gives, if any. Any other is a fault."""
    try:
        ask()
    except Unavailable as error:
        return str(error)
    return ""


def attempt(work: Work, catalog: Catalog) -> tuple[int, str]:
    """One round: the steps that were acknowledged, and the error that ended it, if any."""
    work.prepare()
    done: list[object] = []
    error = refusal(lambda: done.extend(work.do(catalog)))
    return len(done), error


def fill_up(cluster: Cluster, server: str, folder: Path) -> None:
    """Raises AssertionError at the first fault."""
    crawls, batches = (
        kind(Path(mkdtemp(dir=folder)), random.Random(0)) for kind in (Crawls, Batches)
    )
    with cluster.catalog(folder) as location:
        amend(location, worker={"patience": PATIENCE_SECONDS}, kafka={"timeout": PATIENCE_SECONDS})
        with worker_process(location, folder / "worker.log"), ground.connect(location) as catalog:
            for work in (crawls, batches):
                work.check(catalog, attempt(work, catalog)[0])
            with filled(cluster.folder / server / "data"):
                for work in (crawls, crawls, batches):  # a server may have had room set aside
                    steps, error = attempt(work, catalog)
                    print(f"  full: {type(work).__name__}: {error or 'done'}", flush=True)
                print(f"  full: a search: {refusal(lambda: catalog.search('amount')) or 'done'}")
                if server in RESTARTED:
                    cluster.down("--only", server)
            cluster.up("--only", server)
            eventually(lambda: not catalog.queue_status().waiting)
            batches.check(catalog, steps)
            for work in (crawls, batches):
                steps, error = attempt(work, catalog)
                assert not error, error
                work.check(catalog, steps)
            assert not (faults := catalog.verify().faults), faults
            assert not catalog.dead_letters()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cluster", metavar="DIR", type=Path, help="its catalog is ERASED")
    parser.add_argument("--only", nargs="+", choices=SERVERS, default=SERVERS)
    options = parser.parse_args()
    for server in options.only:
        print(server, flush=True)
        with TemporaryDirectory() as folder:
            fill_up(Cluster(options.cluster.resolve()), server, Path(folder))
        print("  freed: nothing lost, and no fault", flush=True)


if __name__ == "__main__":
    main()
