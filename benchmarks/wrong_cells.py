"""Find the wrong cells of public dirty tables: `python -m benchmarks.wrong_cells CLONES`.

CLONES holds a clone, bare or not, of each GitHub repository named below, under the name that
`git clone` gives it. A cell is wrong if it differs from the same cell of the clean table.

The score is the mean of the tables' F1 over cells that hold a value, since an audit does not flag
missing ones. The score over all cells is printed too.

Ground was not tuned on `OTHERS`. It was tuned on 42 of Matelda's tables, and the names of 38 were
not kept. So the samples leave out every table of Matelda's small collections, and are drawn by
hash from its two largest. If you tune on these tables, choose others.
"""

import csv
import hashlib
import io
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from statistics import fmean, pstdev

import pyarrow.csv

import ground
from benchmarks.histories import Repository
from benchmarks.planted import NUMBER

MATELDA = Repository("LUH-DBS/Matelda", "d180052c80614c57831a42950550d47b00eb513f")
SAMPLED = ["datasets/DGov-subsets/dgov-1173", "datasets/GitTables-subsets/subset_1000"]
SAMPLE = 50
ZEROED = Repository("WelkinNi/ZeroED", "49678b8470180ab17e9c40bcedd2c00ac49de6ff")
EFFIED = Repository("montpelllier/EffiED-LLM", "aeb6d8b742e182ab8edec49691a34192f777ccd6")
ADULTS = Repository("deweydbb/data_clean_datasets", "df64a30cb9ad1376ee42dec5a6e2cd2ee66f5ec8")
OTHERS = [
    (ZEROED, "data/billionaire_error-01.csv", "data/billionaire_clean.csv"),
    (ZEROED, "data/tax50k_error-01.csv", "data/tax50k_clean.csv"),
    (EFFIED, "datasets/spotify/dirty.csv", "datasets/spotify/clean.csv"),
    (ADULTS, "datasets/adults/adults_dirty.csv", "datasets/adults/adults_clean.csv"),
]
NULLS = frozenset(pyarrow.csv.ConvertOptions().null_values)

Place = tuple[int, int]  # a row from 1, and a column from 0
Cells = dict[Place, str]


def cells_of(text: str) -> Cells:
    _, *rows = filter(None, csv.reader(io.StringIO(text, newline="")))
    return {(row, at): cell for row, cells in enumerate(rows, 1) for at, cell in enumerate(cells)}


def same(dirty: str, clean: str) -> bool:
    """The tools that spoil tables also trim cells, and write 5 as 5.0, and NA as nothing."""
    try:
        return (
            dirty in (clean, clean.strip())
            or {dirty, clean} <= NULLS
            or (dirty == dirty.strip() and float(dirty) == float(clean))
        )
    except ValueError:
        return False


@dataclass(frozen=True)
class Pair:
    """A dirty table, and where it is wrong."""

    name: str
    text: str
    cells: Cells
    wrong: set[Place]

    @classmethod
    def of(cls, name: str, dirty: str, clean: str) -> "Pair":
        """Tables of different shapes cannot be compared, and have no wrong cells."""
        cells, truth = cells_of(dirty), cells_of(clean)
        compared = cells if cells.keys() == truth.keys() else {}
        return cls(name, dirty, cells, {at for at in compared if not same(cells[at], truth[at])})

    def filled(self, places: set[Place]) -> set[Place]:
        return {at for at in places if self.cells.get(at) not in NULLS}


def audited(pair: Pair) -> set[Place]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        file.write_bytes(pair.text.encode())
        columns = ground.read(file).column_names
        return {(d.row, columns.index(d.column)) for d in ground.audit(file) if d.row and d.column}


def baseline(pair: Pair) -> set[Place]:
    """Numbers over three standard deviations from the mean, and categories that are seen once."""
    columns: defaultdict[int, Cells] = defaultdict(dict)
    for at in pair.filled(set(pair.cells)):
        columns[at[1]][at] = pair.cells[at]
    flagged = set()
    for cells in columns.values():
        numbers = {at: float(cell) for at, cell in cells.items() if NUMBER.fullmatch(cell)}
        counts = Counter(cells.values())
        if len(numbers) > len(cells) / 2:
            mean, deviation = fmean(numbers.values()), pstdev(numbers.values())
            flagged |= {at for at, number in numbers.items() if abs(number - mean) > 3 * deviation}
        if len(counts) <= len(cells) / 2:
            flagged |= {at for at in cells.keys() - numbers.keys() if counts[cells[at]] == 1}
    return flagged


def f1(flagged: set[Place], wrong: set[Place]) -> float:
    return 2 * len(flagged & wrong) / (len(flagged) + len(wrong))


def scores(pair: Pair) -> dict[str, float]:
    ours, plain, wrong = audited(pair), baseline(pair), pair.filled(pair.wrong)
    flagged = pair.filled(ours)
    return {
        "precision": len(flagged & wrong) / max(1, len(flagged)),
        "recall": len(flagged & wrong) / len(wrong),
        "F1": f1(flagged, wrong),
        "baseline": f1(plain, wrong),
        "all cells": f1(ours, pair.wrong),
        "its baseline": f1(plain, pair.wrong),
    }


def matelda(clones: Path, collection: str) -> Iterator[Pair]:
    """The tables that can be scored, in the order of the hashes of their names."""
    listing = MATELDA.git(clones, "ls-tree", "-rz", "--name-only", MATELDA.commit, "datasets")
    files = map(PurePosixPath, listing.decode().split("\0"))
    tables = [file.parent for file in files if file.name == "dirty.csv"]
    small = {table.name for table in tables if "subsets" not in table.parts[1]}
    pool = [table for table in tables if str(table.parent) == collection]
    pool = [table for table in pool if table.name not in small]
    print(f"{collection}, {SAMPLE} of {len(pool)} tables")
    for table in sorted(pool, key=lambda table: hashlib.sha256(table.name.encode()).digest()):
        dirty, clean = (MATELDA.read(clones, f"{table}/{n}.csv") for n in ("dirty", "clean"))
        pair = Pair.of(table.name, dirty, clean)
        if pair.filled(pair.wrong):
            yield pair


def others(clones: Path) -> Iterator[Pair]:
    print("Other publishers")
    for repository, dirty, clean in OTHERS:
        yield Pair.of(dirty, repository.read(clones, dirty), repository.read(clones, clean))


def show(title: str, figures: dict[str, float]) -> None:
    print(f"  {title:34.34}", *(f" {name} {n:.2f}" for name, n in figures.items()), flush=True)


def score(pairs: Iterable[Pair]) -> list[dict[str, float]]:
    tables = []
    for pair in pairs:
        tables.append(scores(pair))
        show(pair.name, tables[-1])
    show_mean(tables)
    return tables


def show_mean(tables: list[dict[str, float]]) -> None:
    show(f"mean of {len(tables)}", {name: fmean(t[name] for t in tables) for name in tables[0]})


def main(clones: Path) -> None:
    tables = score(others(clones))
    for collection in SAMPLED:
        tables += score(islice(matelda(clones, collection), SAMPLE))
    print("All")
    show_mean(tables)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
