"""Find the wrong cells of public dirty tables: `python -m benchmarks.wrong_cells CLONES`.

CLONES holds a clone, bare or not, of each GitHub repository named below, under the name that
`git clone` gives it. A cell is wrong if it differs from the same cell of the clean table.

The score is the mean of the tables' F1 over cells that hold a value, since an audit does not flag
missing ones. The score over all cells is printed too.

Ground was not tuned on the tables in `UNSEEN`. If you tune it on one, replace that one. Matelda's
score is not held out: Ground was tuned on 38 of that benchmark's tables, whose names were not kept.
The errors in all these tables were made by programs.
"""

import csv
import io
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, pstdev

import pyarrow.csv

import ground
from benchmarks.drift import is_number
from benchmarks.histories import Repository
from benchmarks.planted import NUMBER

MATELDA = Repository("LUH-DBS/Matelda", "d180052c80614c57831a42950550d47b00eb513f")
MATELDA_TABLES, TUNED = "datasets/DGov_NTR", "Wastewater_Treatment_Plants"
ZEROED = Repository("WelkinNi/ZeroED", "49678b8470180ab17e9c40bcedd2c00ac49de6ff")
EFFIED = Repository("montpelllier/EffiED-LLM", "aeb6d8b742e182ab8edec49691a34192f777ccd6")
ADULTS = Repository("deweydbb/data_clean_datasets", "df64a30cb9ad1376ee42dec5a6e2cd2ee66f5ec8")
UNSEEN = [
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
    """The programs that spoil tables also trim cells, and write 5 as 5.0 and NA as nothing."""
    if dirty in (clean, clean.strip()) or {dirty, clean} <= NULLS:
        return True
    return is_number([dirty, clean]) and float(dirty) == float(clean)


@dataclass(frozen=True)
class Pair:
    """A dirty table, and where it is wrong."""

    name: str
    text: str
    cells: Cells
    wrong: set[Place]

    @classmethod
    def of(cls, name: str, dirty: str, clean: str) -> "Pair":
        cells, truth = cells_of(dirty), cells_of(clean)
        if cells.keys() != truth.keys():
            raise ValueError(f"The dirty and the clean {name} differ in shape.")
        return cls(name, dirty, cells, {at for at in cells if not same(cells[at], truth[at])})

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


def matelda(clones: Path) -> Iterator[Pair]:
    folder = f"{MATELDA.commit}:{MATELDA_TABLES}"
    for name in MATELDA.git(clones, "ls-tree", "-z", "--name-only", folder).decode().split("\0"):
        if name not in ("", TUNED):
            paths = (f"{MATELDA_TABLES}/{name}/{file}" for file in ("dirty.csv", "clean.csv"))
            yield Pair.of(name, *(MATELDA.read(clones, path) for path in paths))


def unseen(clones: Path) -> Iterator[Pair]:
    for repository, dirty, clean in UNSEEN:
        yield Pair.of(dirty, repository.read(clones, dirty), repository.read(clones, clean))


def show(title: str, figures: dict[str, float]) -> None:
    print(f"{title:34.34}", *(f" {name} {n:.2f}" for name, n in figures.items()), flush=True)


def score(title: str, pairs: Iterable[Pair]) -> None:
    tables = []
    for pair in pairs:
        if pair.filled(pair.wrong):
            tables.append(scores(pair))
            show(f"  {pair.name}", tables[-1])
        else:
            print(f"  {pair.name} has no wrong value, and is left out")
    means = {name: fmean(table[name] for table in tables) for name in tables[0]}
    show(f"{title}, mean of {len(tables)}", means)


if __name__ == "__main__":
    score("Unseen", unseen(Path(sys.argv[1])))
    score("Matelda", matelda(Path(sys.argv[1])))
