"""Mixed load on a real `ground serve`: no request may fail, and its memory must stay flat."""

import random
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import psutil

import ground
from benchmarks import setups
from benchmarks.timing import report
from ground.catalog.catalog import Catalog
from ground.catalog.core.operation import Upload
from ground.model.errors import GroundError, NotFound, Unavailable
from ground.model.writes import NewItem, NewVersion
from tests.support.cluster import worker_process
from tests.support.events import event
from tests.support.servers import serving

CLIENTS = 32
TABLES, ROWS = 12, 200
SHARED_ITEMS = 4  # few, so that writers meet
JOBS = 200
WORDS = ("orders", "customers", "amount", "region", "nightly", "custmers", "model")
SAMPLE_SECONDS = 5
MAX_GROWTH = 1.1


@dataclass
class Result:
    """The seconds that each kind of request took, the errors met, and the server's memory."""

    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    errors: Counter[str] = field(default_factory=Counter)
    megabytes: list[float] = field(default_factory=list)


class Client:
    """One user, who does at random what MIX names."""

    def __init__(self, catalog: Catalog, lake: Path, seed: str) -> None:
        self.catalog, self.lake, self.name = catalog, lake, seed
        self.draw = random.Random(seed)
        self.file = lake.parent / f"upload-{seed}.csv"

    def dataset(self) -> None:
        self.catalog.dataset(self._table())

    def history(self) -> None:
        self.catalog.history(self._table(), limit=20)

    def lineage(self) -> None:
        self.catalog.lineage(self._table(), direction="downstream")

    def search(self) -> None:
        self.catalog.search(self.draw.choice(WORDS))

    def related(self) -> None:
        self.catalog.related(self._table())

    def blame(self) -> None:
        for found in self.catalog.discrepancies(self._table(), limit=1):
            with suppress(NotFound):  # a crawl may have put new data in its place
                self.catalog.blame(found.id)

    def annotate(self) -> None:
        self.catalog.annotate(self._table(), description=f"nightly {self._token()}")

    def version(self) -> None:
        self.catalog.add_version(f"model/{self.draw.randrange(SHARED_ITEMS)}", {"by": self.name})

    def batch(self) -> None:
        keys = [f"part/{self._token()}" for _ in range(20)]
        versions = [NewVersion(key, {"by": self.name}) for key in keys]
        self.catalog.once(self._token()).batch([NewItem(key) for key in keys], versions)

    def event(self) -> None:
        job, run = self.draw.randrange(1, JOBS), self._token()
        ends = [f"table_{job // 2}"], [f"table_{job}"]
        for type in ("START", "COMPLETE"):
            sent = event(type, *ends, job=f"job_{job}", run=run, at=datetime.now(UTC))
            self.catalog.record_event(sent)

    def upload(self) -> None:
        write_table(self.file, self.draw)
        self.catalog.register_dataset(f"uploads/{self.name}", file=Upload(str(self.file)))

    def crawl(self) -> None:
        write_table(self.lake / self._table(), self.draw)
        run = self.catalog.start_crawl("lake")
        while run.state == "running":
            time.sleep(0.25)
            run = self.catalog.crawl_run(run.id)
        # A file that another client replaced in mid-read is rightly left for the next crawl.
        if run.report is None or any("changed" not in f.cause for f in run.report.failed):
            raise Unavailable(run.error or run.report)

    def _table(self) -> str:
        return f"orders_{self.draw.randrange(TABLES)}.csv"

    def _token(self) -> str:
        return self.draw.randbytes(8).hex()


Action = Callable[[Client], None]

MIX: dict[Action, float] = {
    Client.dataset: 20,
    Client.history: 10,
    Client.lineage: 10,
    Client.search: 20,
    Client.related: 2,
    Client.blame: 3,
    Client.annotate: 6,
    Client.version: 14,
    Client.batch: 3,
    Client.event: 10,
    Client.upload: 1.5,
    Client.crawl: 0.5,
}


def write_table(path: Path, draw: random.Random) -> None:
    """New orders, one of which has a faulty amount, in the place of any old."""
    rows = [
        f"{n},C{draw.randrange(50):03},{draw.choice(['north', 'south'])},{draw.uniform(5, 90):.2f}"
        for n in range(ROWS)
    ]
    draft = path.with_name(f".{draw.random()}")
    draft.write_text("\n".join(["id,customer,region,amount", *rows, f"{ROWS},C001,north,12 EUR\n"]))
    draft.replace(path)


def run(
    location: Path,
    folder: Path,
    actions: Callable[[random.Random], Iterable[Action]],
    *,
    clients: int = CLIENTS,
    pause: float = 0,
    seed: int = 0,
) -> Result:
    """Serve an empty catalog to clients who each draw their `actions`, and then verify it."""
    lake, result, done = folder / "lake", Result(), threading.Event()
    token = _prepare(location, lake, random.Random(seed))

    def use(number: int) -> None:
        with ground.connect(url, token) as catalog:
            client = Client(catalog, lake, f"{seed}-{number}")
            for action in actions(client.draw):
                time.sleep(client.draw.uniform(0, 2 * pause))
                began = time.monotonic()
                try:
                    action(client)
                except GroundError as error:
                    result.errors[f"{action.__name__}: {error!r}"] += 1
                result.seconds[action.__name__].append(time.monotonic() - began)

    with ExitStack() as stack:
        if location.is_file():
            stack.enter_context(worker_process(location, folder / "worker.log"))
        url = stack.enter_context(serving(location, workers=2))
        stack.enter_context(ground.connect(url, token)).crawl("lake")
        pool = stack.enter_context(ThreadPoolExecutor(clients + 1))
        stack.callback(done.set)
        pool.submit(_watch_memory, result.megabytes, done)
        list(pool.map(use, range(clients)))
    with ground.connect(location) as catalog:
        result.errors.update(catalog.verify().faults)
    return result


def _prepare(location: Path, lake: Path, draw: random.Random) -> str:
    """Make a small lake, name it in the settings, and return a writer's token."""
    lake.mkdir()
    for number in range(TABLES):
        write_table(lake / f"orders_{number}.csv", draw)
    for number in range(1, TABLES):
        copy = f"COPY (SELECT * FROM 'orders_{number // 2}.csv') TO 'orders_{number}.csv'"
        (lake / f"step_{number}.sql").write_text(copy)
    with ground.connect(location) as catalog:
        keys = [f"model/{number}" for number in range(SHARED_ITEMS)]
        catalog.batch([NewItem(key) for key in keys])
        token = catalog.create_token("load", "writer").token
    with (location / "ground.toml" if location.is_dir() else location).open("a") as settings:
        settings.write(f'\n[sources.lake]\nuri = "{lake}"\n')
    return token


def _watch_memory(megabytes: list[float], done: threading.Event) -> None:
    while not done.wait(SAMPLE_SECONDS):
        with suppress(psutil.NoSuchProcess):
            server = psutil.Process().children(recursive=True)
            megabytes.append(sum(process.memory_info().rss for process in server) / 1e6)


def main() -> None:
    parser = setups.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--pause", type=float, default=1, help="a client's mean, in seconds")
    options = parser.parse_args()
    end = time.monotonic() + 60 * options.minutes

    def actions(draw: random.Random) -> Iterator[Action]:
        while time.monotonic() < end:
            yield from draw.choices(list(MIX), list(MIX.values()))

    with setups.chosen(options) as (set_up, folder), set_up(folder) as location:
        result = run(location, folder, actions, pause=options.pause, seed=options.seed)
    for name, times in sorted(result.seconds.items()):
        print(
            f"{name:10} {len(times):7,}  median {median(times):.3f} s, slowest {max(times):.1f} s"
        )
    for error, count in result.errors.most_common():
        print(f"{count} times: {error}")
    total, size = sum(map(len, result.seconds.values())), len(result.megabytes)
    fifths = [median(result.megabytes[n * size // 5 : (n + 1) * size // 5]) for n in range(5)]
    report("errors", result.errors.total(), at_most=0, detail=f"in {total:,} actions")
    growth, detail = fifths[-1] / fifths[1], ", ".join(f"{fifth:.0f}" for fifth in fifths) + " MB"
    report("memory in the last fifth / in the second", growth, at_most=MAX_GROWTH, detail=detail)
    sys.exit(bool(result.errors) or growth > MAX_GROWTH)


if __name__ == "__main__":
    main()
