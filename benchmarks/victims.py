"""The kinds of work that `kills` cuts short, and what must be true after each."""

import random
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import ground
from ground.catalog.catalog import Catalog
from ground.model.errors import NotFound
from ground.model.writes import NewItem, NewVersion
from ground.storage.embedded.pool import POOL_FROM, TASK_BYTES
from tests.support.tables import table


class Work(ABC):
    """A copy of it is sent to each victim, which does one round."""

    steps = 1
    needs_a_worker = False
    needs_a_new_catalog = False

    def __init__(self, folder: Path, draw: random.Random) -> None:
        self.lake, self.draw = folder / "lake", draw
        self.lake.mkdir()
        self.rows = 20  # one more in each round, so that a table's size tells when it was written
        self._sizes: dict[str, int] = {}

    def prepare(self) -> None:
        """Set up the next round."""
        self.rows += 1

    @abstractmethod
    def do(self, catalog: Catalog) -> Iterator[object]:
        """Yield as each of its `steps` is acknowledged."""

    @abstractmethod
    def check(self, catalog: Catalog, acknowledged: int) -> None:
        """Raises AssertionError if anything from this round or an earlier one is amiss."""

    def sizes(self, catalog: Catalog, name: str) -> list[int]:
        """The rows in each version of a dataset, oldest first. Without an analysis it has none."""
        try:
            ids = [version.id for version in catalog.history(name)[::-1] if not version.removed]
        except NotFound:
            return []
        for id in set(ids) - set(self._sizes):
            self._sizes[id] = catalog.dataset(name, version=id).rows or 0
        return [self._sizes[id] for id in ids]


class Crawls(Work):
    """Of a lake in which tables come, change and go, each made from the one before."""

    needs_a_worker = True
    TABLES, CHANGED = 6, 3

    def __init__(self, folder: Path, draw: random.Random) -> None:
        super().__init__(folder, draw)
        self.present: dict[str, int] = {}
        self.written: dict[str, set[int]] = defaultdict(set)
        self.promised: dict[str, set[int]] = defaultdict(set)
        for n in range(1, self.TABLES):
            (self.lake / f"s{n}.sql").write_text(f"COPY (FROM 't{n - 1}.csv') TO 't{n}.csv'")

    def prepare(self) -> None:
        super().prepare()
        gone, *changed = (
            f"t{n}.csv" for n in self.draw.sample(range(self.TABLES), self.CHANGED + 1)
        )
        (self.lake / gone).unlink(missing_ok=True)
        self.present.pop(f"lake/{gone}", None)
        for name in changed:
            (self.lake / name).write_text(table(self.rows, name))
            self.present[f"lake/{name}"] = self.rows
            self.written[f"lake/{name}"].add(self.rows)

    def do(self, catalog: Catalog) -> Iterator[object]:
        assert not (failed := catalog.crawl(self.lake).failed), failed
        yield

    def check(self, catalog: Catalog, acknowledged: int) -> None:
        if acknowledged:
            hits = catalog.search("amount", limit=self.TABLES)
            assert {hit.name for hit in hits} == set(self.present)
            for name, rows in self.present.items():
                assert catalog.dataset(name).rows == rows
                self.promised[name].add(rows)
                if f"lake/t{int(Path(name).stem[1:]) - 1}.csv" in self.present:
                    assert catalog.lineage(name, depth=1).edges
        for name, written in self.written.items():
            sizes = self.sizes(catalog, name)
            assert sizes == sorted(sizes) and self.promised[name] <= set(sizes) <= written, name


class Pooled(Crawls):
    """Crawls with enough to read that they start the process pool."""

    TABLES, CHANGED = 60, POOL_FROM // TASK_BYTES


class Batches(Work):
    """Each of which makes an item, and adds many versions to items that all share."""

    steps = 4
    SHARED = tuple(f"shared/{n}" for n in range(10))
    VERSIONS = 5  # of each

    def __init__(self, folder: Path, draw: random.Random) -> None:
        super().__init__(folder, draw)
        self.stored: list[str] = []

    def do(self, catalog: Catalog) -> Iterator[object]:
        shared = [] if self.stored else list(self.SHARED)
        for key in self._keys():
            versions = [NewVersion(item, {"batch": key}) for item in self.SHARED * self.VERSIONS]
            yield catalog.batch([NewItem(key, type="batch"), *map(NewItem, shared)], versions)
            shared = []

    def check(self, catalog: Catalog, acknowledged: int) -> None:
        found = [item.key for item in catalog.items(type="batch")]
        assert found in [self.stored + self._keys()[: acknowledged + extra] for extra in (0, 1)]
        self.stored, newest_first = (
            found,
            [key for key in found[::-1] for _ in range(self.VERSIONS)],
        )
        for item in self.SHARED:
            assert [version.tags["batch"] for version in catalog.versions(item)] == newest_first

    def _keys(self) -> list[str]:
        return [f"batch/{self.rows:06}/{step}" for step in range(self.steps)]


class Imports(Work):
    """Of one export, which is tried again on the same catalog until that has it."""

    def __init__(self, folder: Path, draw: random.Random) -> None:
        super().__init__(folder, draw)
        self.file = folder / "export.jsonl"
        with ground.connect(folder / "exported") as catalog:
            for n in range(4):
                (self.lake / f"t{n}.csv").write_text(table(self.rows + n))
            catalog.crawl(self.lake)
            for n in range(20):
                catalog.batch([NewItem(f"m{n}")], [NewVersion(f"m{n}", {"n": n})] * 20)
            catalog.export(self.file)

    def do(self, catalog: Catalog) -> Iterator[object]:
        yield catalog.import_(self.file)

    def check(self, catalog: Catalog, acknowledged: int) -> None:
        lines = list(catalog.export_lines())
        self.needs_a_new_catalog = is_whole = b"".join(lines) == self.file.read_bytes()
        assert is_whole or (len(lines) == 2 and not acknowledged)  # only a header and an end
        assert len(catalog.search("amount")) == (4 if is_whole else 0)


class Recipes(Work):
    """Which drop a column of a table that keeps changing, always into the same file."""

    needs_a_worker = True
    REPEATS = 100  # of each row, so that a good part of a run goes into writing its output

    def __init__(self, folder: Path, draw: random.Random) -> None:
        super().__init__(folder, draw)
        self.recipe, self.source, self.output = (
            self.lake / name for name in ("tidy.recipe", "raw.csv", "clean.csv")
        )
        self.recipe.write_text('[[step]]\ndo = "drop"\ncolumn = "note"\n')
        self.promised: dict[str, int] = {}  # the rows in each acknowledged version of the output

    def prepare(self) -> None:
        super().prepare()
        self.source.write_text(table(self.rows * self.REPEATS))

    def do(self, catalog: Catalog) -> Iterator[object]:
        yield catalog.run_recipe(self.recipe, self.source, self.output)

    def check(self, catalog: Catalog, acknowledged: int) -> None:
        text, name = self.output.read_text(), self.output.name
        rows = text.count("\n") - 1
        assert text == table(rows).replace(",note", "") and rows % self.REPEATS == 0
        if acknowledged:
            assert rows == self.rows * self.REPEATS
            self.promised[catalog.dataset(name).version] = rows
        sizes = self.sizes(catalog, name)
        assert sizes == sorted(sizes) and not any(size % self.REPEATS for size in sizes)
        assert set(self.promised.values()) <= set(sizes) and rows >= sizes[-1]
        for version, size in list(self.promised.items())[-2:]:
            source = catalog.recipe_run(name, version).source
            assert catalog.dataset(source.id, version=source.version).rows == size


WORKS: tuple[type[Work], ...] = (Crawls, Batches, Imports, Recipes)
