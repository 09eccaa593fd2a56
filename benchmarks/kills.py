"""SIGKILL at random moments: all that was acknowledged must be there, and nothing half there."""

import multiprocessing
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import mkdtemp

import ground
from benchmarks import setups
from benchmarks.victims import WORKS, Pooled, Work
from ground.catalog.ingest.workers.worker import Worker
from ground.catalog.local import open_local
from tests.support.cluster import eventually

KILLS = 200
WORKER_KILLS = 0.2  # how often a cluster's worker is killed too, for which Kafka waits 10 seconds
STRETCH = 1.1  # each kill widens the span of the next, until some work ends before its kill

# Victims are forked from one process, which has paid for the imports and has no thread or driver.
forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(["benchmarks.setups", "benchmarks.victims", "benchmarks.warm"])


def kill_often(
    kind: type[Work],
    set_up: setups.SetUp,
    folder: Path,
    kills: int,
    *,
    seed: int = 0,
    worker_kills: float = 0,
) -> int:
    """Do a kind of work until that many kills have landed in it. Returns the writes acknowledged.

    Raises AssertionError at the first fault.
    """
    draw, acknowledged = random.Random(seed), 0
    work, span = kind(folder, draw), None
    with ExitStack() as current, ExitStack() as workers:
        for round in count():
            if round == 0 or work.needs_a_new_catalog:
                current.close()
                location = current.enter_context(set_up(Path(mkdtemp(dir=folder))))
                if has_worker := work.needs_a_worker and location.is_file():
                    workers.enter_context(_worker(location))
            work.prepare()
            # The first and the last are let finish: one is timed, and one shows that all is well.
            delay = draw.uniform(0, span) if span and kills else None
            steps, seconds = _attempt(work, location, delay)
            if has_worker and draw.random() < worker_kills:
                workers.close()
                workers.enter_context(_worker(location))
            with ground.connect(location) as catalog:
                if has_worker:  # what a killed crawl had sent is still recorded
                    eventually(lambda: not catalog.queue_status().waiting)
                # This first, since it waits for any commit that the victim had just asked for.
                assert not (faults := catalog.verify().faults), faults
                work.check(catalog, steps)
            acknowledged += steps
            if not kills:
                break
            kills -= steps < work.steps
            span = span * STRETCH if span and steps < work.steps else seconds
    return acknowledged


def _attempt(work: Work, location: Path, delay: float | None) -> tuple[int, float]:
    """Kill a process `delay` seconds into its work, or once it ends. Returns its steps and time."""
    hearing, telling = forks.Pipe(duplex=False)
    victim = forks.Process(target=_victim, args=(work, location, telling))
    victim.start()
    telling.close()
    try:
        steps, began = hearing.recv(), time.monotonic()
        while steps < work.steps and hearing.poll(delay and began + delay - time.monotonic()):
            steps = hearing.recv()  # raises EOFError if the victim has failed by itself
        seconds = time.monotonic() - began
    finally:
        victim.kill()
        victim.join()
    with hearing, suppress(EOFError):
        while True:
            steps = hearing.recv()
    return steps, seconds


def _victim(work: Work, location: Path, telling: Connection) -> None:
    catalog = ground.connect(location)
    catalog.changes(limit=1)  # so that no kill is wasted on a driver's start
    telling.send(0)
    for steps, _ in enumerate(work.do(catalog), 1):
        telling.send(steps)
    time.sleep(3600)  # it never closes the catalog


@contextmanager
def _worker(location: Path) -> Iterator[None]:
    """A cluster's worker, which is killed as the block ends."""
    process = forks.Process(target=_work, args=(location,))
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def _work(location: Path) -> None:
    Worker(open_local(location)).run()


def main() -> None:
    parser = setups.parser(__doc__)
    parser.add_argument("--kills", type=int, default=KILLS)
    kinds = {kind.__name__.lower(): kind for kind in (*WORKS, Pooled)}
    parser.add_argument("--only", nargs="+", choices=kinds, default=list(kinds))
    options = parser.parse_args()
    each = options.kills // len(kinds)
    for name in options.only:
        with setups.chosen(options) as (set_up, folder):
            done = kill_often(
                kinds[name], set_up, folder, each, seed=options.seed, worker_kills=WORKER_KILLS
            )
        print(f"{name:8} {each} kills, {done} writes acknowledged, no fault", flush=True)


if __name__ == "__main__":
    main()
