"""Reads over REST among 100,000 datasets and a million edges, against a tenth of that.

`python -m benchmarks.scale [embedded | cluster]`. The first run builds the catalogs and keeps them,
which takes some minutes for each set-up. Every run measures copies.
"""

import os
import random
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory
from unittest.mock import patch
from urllib.parse import quote, urlencode

import ground
from benchmarks import inputs, warehouse
from benchmarks.cluster import FULL_COMPILER, running, store_of, up
from benchmarks.timing import report, seconds
from tests.support.cluster import worker_process
from tests.support.pipelines import FAULTS, Pipeline
from tests.support.servers import GROUND, serving

FEW, MANY = 10_000, 100_000
WARM_UP = 20
ROUNDS = {"embedded": 300, "cluster": 100}
GROWTH_TARGET, HEALTH_TARGET, CRAWL_TARGET = 1.5, 50, 3
ROUTES = ("search", "facets", "dataset", "history", "lineage", "blame")

Times = dict[str, list[float]]


class Reader:
    """One client of one server, which never asks twice for the same dataset if it can help it."""

    def __init__(self, http: HTTPConnection, token: str, size: int, flags: list[str]) -> None:
        self._http, self._size, self._flags = http, size, flags
        self._headers = {"Authorization": f"Bearer {token}"}
        self._draw = random.Random(0)

    def round(self, times: Times) -> None:
        """Ask for one of everything."""
        for name, path in self._paths():
            taken = seconds(lambda path=path: self._get(path))
            for key in {name, name.partition(":")[0]}:
                times[key].append(taken)

    def _paths(self) -> Iterator[tuple[str, str]]:
        draw = self._draw
        table = warehouse.table(draw.randrange(self._size))
        searches = self._searches(table)
        for kind, query in searches.items():
            yield f"search: {kind}", f"/search?{urlencode(query)}"
        yield "facets", f"/search/facets?{urlencode(draw.choice(list(searches.values())))}"
        dataset = f"/datasets/{quote(table.name, safe='')}"
        yield "dataset", dataset
        yield "history", f"{dataset}/versions"
        yield "lineage", f"{dataset}/lineage?depth=2"
        yield "blame", f"/discrepancies/{draw.choice(self._flags)}/blame"
        yield "health", "/health"

    def _searches(self, table: warehouse.Table) -> dict[str, dict[str, str]]:
        source, layer, own = table.name.split("/")
        entity, coined, grain, _ = own.split("_")
        texts = {
            "a name": own,
            "a rare word": coined,
            "a word in a tenth": source,
            "a word in all": self._draw.choice(["id", "created"]),
            "a beginning": entity[: self._draw.randint(1, len(entity) - 1)],
            "several words": f"{layer} {entity} {grain}",
            "a slip in a common word": self._slipped(entity),
            "a slip in a rare word": f"{entity} {self._slipped(coined)}",
        }
        tagged = {"q": entity, "tags": f"owner={table.written['owner']}", "kind": "dataset"}
        return {kind: {"q": text} for kind, text in texts.items()} | {"a word and a tag": tagged}

    def _slipped(self, word: str) -> str:
        at = self._draw.randrange(len(word) - 1)
        return word[:at] + word[at + 1] + word[at] + word[at + 2 :]

    def _get(self, path: str) -> None:
        self._http.request("GET", f"/api/v1{path}", headers=self._headers)
        reply = self._http.getresponse()
        body = reply.read()
        assert reply.status == 200, (path, body)


def fill(location: Path, numbers: range) -> None:
    """Add made-up tables and, before the first, real pipelines with a fault each."""
    with ground.connect(location) as catalog, TemporaryDirectory() as folder:
        for seed, fault in enumerate(() if numbers.start else FAULTS):
            Pipeline(Path(folder, f"pipeline{seed}"), fault, seed).play(catalog)
        warehouse.grow(catalog, numbers)


@contextmanager
def reading(location: Path, size: int) -> Iterator[Reader]:
    with ground.connect(location) as catalog:
        token = catalog.create_token(f"reader{size}", "reader").token
        flags = [flag.id for cause in catalog.causes() for flag in cause.effects]
        catalog.search()
    with serving(location) as url, closing(HTTPConnection(url.removeprefix("http://"))) as http:
        yield Reader(http, token, size, flags)


def at_rest(readers: list[Reader], rounds: int) -> list[Times]:
    """The readers take turns, so that all meet the same machine."""
    times: list[Times] = [defaultdict(list) for _ in readers]
    for round in range(WARM_UP + rounds):
        for reader, own in zip(readers, times, strict=True):
            reader.round(own if round >= WARM_UP else defaultdict(list))
    return times


def during_crawl(reader: Reader, location: Path) -> Times:
    times: Times = defaultdict(list)
    command = [*GROUND, "--catalog", location, "crawl", inputs.lake()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as crawl:
        while crawl.poll() is None:
            reader.round(times)
    assert crawl.returncode == 0
    return times


def kept_catalog(size: int) -> Path:
    """The large one is the small one, grown."""

    def build(path: Path) -> None:
        if size > FEW:
            shutil.copytree(kept_catalog(FEW), path)
        fill(path, range(FEW if size > FEW else 0, size))

    return inputs.made(f"catalog-{size}", build)


def kept_cluster(kept: Path) -> Path:
    """The same catalog, imported. An import is all or nothing, so one that is stopped is redone."""
    name = f"cluster-{kept.name}"

    def build(mark: Path) -> None:
        with ground.connect(kept) as source:
            source.export(export := mark.with_suffix(".jsonl"))
        with (
            patch.dict(os.environ, FULL_COMPILER),
            running(name) as cluster,
            ground.connect(cluster.folder / "ground.toml") as catalog,
        ):
            if not store_of(catalog).last_commit():
                catalog.import_(export)
            catalog.search()
        mark.touch()

    return inputs.made(f"{name}.built", build).with_name(name)


@contextmanager
def copied(kept: Path) -> Iterator[Path]:
    with TemporaryDirectory(dir=kept.parent) as scratch:
        copy = shutil.copytree(kept, Path(scratch, kept.name))
        os.sync()
        yield copy


def embedded(size: int) -> AbstractContextManager[Path]:
    return copied(kept_catalog(size))


@contextmanager
def clustered(size: int) -> Iterator[Path]:
    with copied(kept_cluster(kept_catalog(size))) as folder, up(folder):
        settings = folder / "ground.toml"
        with worker_process(settings, folder / "worker.log"):
            yield settings


def measure(set_up: str) -> tuple[Times, Times, Times]:
    """At rest among few and among many, and among many during a crawl."""
    located = {"embedded": embedded, "cluster": clustered}[set_up]
    with located(MANY) as large, reading(large, MANY) as reader:
        with located(FEW) as small, reading(small, FEW) as other:
            few, many = at_rest([other, reader], ROUNDS[set_up])
        return few, many, during_crawl(reader, large)


def main(set_up: str) -> None:
    few, many, crawling = (
        {name: 1000 * quantiles(taken, n=20)[-1] for name, taken in times.items()}
        for times in measure(set_up)
    )
    print(set_up)

    def compare(name: str, ours: float, theirs: float, target: float | None) -> None:
        report(name, ours / theirs, at_most=target, detail=f"{ours:.3g} ms, {theirs:.3g} ms")

    for route in ROUTES:
        compare(f"{route}, p95: ten times the size", many[route], few[route], GROWTH_TARGET)
        compare(f"{route}, p95: against health", many[route], many["health"], HEALTH_TARGET)
        compare(f"{route}, p95: during a crawl", crawling[route], many[route], CRAWL_TARGET)
    for kind in sorted(name for name in many if ":" in name):
        compare(f"{kind}, ten times the size", many[kind], few[kind], None)


if __name__ == "__main__":
    for set_up in sys.argv[1:] or ROUNDS:
        main(set_up)
