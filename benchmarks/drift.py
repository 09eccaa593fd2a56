"""Faults planted in daily deliveries of real flights: `python -m benchmarks.drift`.

The table gains one airport's flights each day of February 2013, which had a blizzard. Each fault is
planted alone on three of the days. It is caught if it raises a new discrepancy in its column that
the untouched day does not. `histories` plants the same faults in other tables.
"""

import csv
import io
import random
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from statistics import fmean, mode
from typing import Protocol

import ground
from benchmarks import inputs
from benchmarks.planted import NUMBER
from benchmarks.timing import report

DAYS, WARM_UP, PLANTED_ON = 28, 7, (13, 19, 27)
COLUMNS = ["time_hour", "carrier", "flight", "tailnum", "dest", "dep_delay", "air_time", "distance"]

Row = tuple[str, ...]
Edit = Callable[[list[str]], list[str]]
Alarms = set[tuple[str | None, str]]  # a column, and what is wrong with it


@dataclass(frozen=True)
class Delivery:
    """A version's rows. `new` numbers those that it added or changed, and `old` the others."""

    rows: list[Row]
    old: list[int]
    new: list[int]

    @classmethod
    def since(cls, before: list[Row], rows: list[Row]) -> "Delivery":
        known = set(before)
        old = [at for at, row in enumerate(rows) if row in known]
        return cls(rows, old, [at for at, row in enumerate(rows) if row not in known])

    def without(self, lost: list[int]) -> list[Row]:
        return [self.rows[at] for at in sorted({*range(len(self.rows))} - {*lost})]

    def edited(self, places: list[int], column: int, edit: Edit) -> list[Row]:
        """Empty cells stay empty."""
        rows, filled = list(self.rows), [at for at in places if self.rows[at][column]]
        cells = edit([rows[at][column] for at in filled]) if filled else []
        for at, cell in zip(filled, cells, strict=True):
            rows[at] = (*rows[at][:column], cell, *rows[at][column + 1 :])
        return rows


@dataclass(frozen=True)
class Fault:
    """`suits` judges a column by its filled cells. It is None for a fault in whole rows."""

    plant: Callable[[Delivery, int], list[Row]]
    suits: Callable[[list[str]], bool] | None = None


def is_number(cells: list[str]) -> bool:
    return all(map(NUMBER.fullmatch, set(cells)))


def is_text(cells: list[str]) -> bool:
    return all(re.search("[A-Za-z]", cell) for cell in set(cells))


def is_category(cells: list[str]) -> bool:
    return is_text(cells) and len(set(cells)) <= len(cells) / 10


def in_new(edit: Edit, suits: Callable[[list[str]], bool] = any, every: int = 1) -> Fault:
    return Fault(lambda its, column: its.edited(its.new[::every], column, edit), suits)


def in_old(edit: Edit, every: int = 1) -> Fault:
    return Fault(lambda its, column: its.edited(its.old[::every], column, edit), any)


def times(factor: float) -> Edit:
    """Each number keeps its decimal places, so that only its size gives it away."""
    return lambda cells: [f"{(n * Decimal(factor)).quantize(n) + 0:f}" for n in map(Decimal, cells)]


def blank(cells: list[str]) -> list[str]:
    return [""] * len(cells)


def rename_commonest(cells: list[str]) -> list[str]:
    commonest = mode(cells)
    return [f"{cell[:-1]}X" if cell == commonest else cell for cell in cells]


FAULTS = {
    "a third of the rows arrive": Fault(lambda its, _: its.without(its.new[len(its.new) // 3 :])),
    "the first rows vanish": Fault(lambda its, _: its.without(its.old[: len(its.new) * 2])),
    "old rows arrive again": Fault(
        lambda its, _: its.rows + [its.rows[at] for at in its.old[: len(its.new)]]
    ),
    "only the new rows are left": Fault(lambda its, _: its.without(its.old)),
    "minutes become hours": in_new(times(1 / 60), is_number),
    "a fifth of the rows in another unit": in_new(times(1609), is_number, every=5),
    "signs flip": in_new(times(-1), is_number),
    "half become zero": in_new(times(0), is_number, every=2),
    "a third become null": in_new(blank, every=3),
    "a code is renamed": in_new(rename_commonest, is_category),
    "codes in lower case": in_new(lambda cells: [cell.lower() for cell in cells], is_text),
    "text is cut short": in_new(lambda cells: [cell[:3] for cell in cells], is_text),
    "miles become kilometres": in_new(times(1.61), is_number),
    "an old column is shuffled": in_old(lambda cells: cells[-1:] + cells[:-1]),
    "old values are blanked": in_old(blank, every=10),
}
FLIGHT_TARGETS = {
    "minutes become hours": "air_time",
    "a fifth of the rows in another unit": "distance",
    "signs flip": "distance",
    "half become zero": "air_time",
    "a third become null": "dest",
    "a code is renamed": "carrier",
    "codes in lower case": "tailnum",
    "text is cut short": "tailnum",
    "miles become kilometres": "distance",
    "an old column is shuffled": "dest",
    "old values are blanked": "air_time",
}


@dataclass(frozen=True)
class Version:
    """A file's text. `columns` are Ground's names for them, since a header may lack some."""

    text: str
    columns: Sequence[str]
    rows: list[Row]
    delimiter: str = ","

    def with_rows(self, rows: list[Row]) -> "Version":
        body = io.StringIO()
        csv.writer(body, delimiter=self.delimiter, lineterminator="\n").writerows(rows)
        header = self.text.splitlines()[0]
        return Version(f"{header}\n{body.getvalue()}", self.columns, rows, self.delimiter)

    def filled(self, column: int) -> list[str]:
        return [row[column] for row in self.rows if row[column]]


def planted(
    before: Version, version: Version, targets: Mapping[str, str], dice: random.Random
) -> Iterator[tuple[str, str | None, Version]]:
    """Each fault that can be planted, with its column: its target, or any that suits it.

    A fault is left out if it changes nothing, or if it only makes the version before again.
    """
    delivery, columns = Delivery.since(before.rows, version.rows), version.columns
    for name, fault in FAULTS.items():
        places = dice.sample(range(len(columns)), len(columns))
        if name in targets:
            places = [columns.index(targets[name])]
        elif fault.suits:
            places = [at for at in places if fault.suits(version.filled(at))]
        for at in places:
            if (rows := fault.plant(delivery, at)) not in (version.rows, before.rows):
                yield name, columns[at] if fault.suits else None, version.with_rows(rows)
                break


class Monitor(Protocol):
    def trial(self, version: Version) -> Alarms:
        """The alarms that this version would raise, if it came next."""

    def receive(self, version: Version) -> Alarms:
        """The same, and the version becomes part of the history."""


class Crawls:
    """Ground, with its default settings. The versions come too fast to judge lateness."""

    def __init__(self, scratch: Path, name: str) -> None:
        self._home, self._file = scratch / "catalog", scratch / "lake" / name
        self._file.parent.mkdir()

    def trial(self, version: Version) -> Alarms:
        with tempfile.TemporaryDirectory() as copy:
            return self._crawl(shutil.copytree(self._home, Path(copy, "catalog")), version)

    def receive(self, version: Version) -> Alarms:
        return self._crawl(self._home, version)

    def _crawl(self, home: Path, version: Version) -> Alarms:
        self._file.write_bytes(version.text.encode())
        with ground.connect(home) as catalog:
            if failed := catalog.crawl(self._file.parent).failed:
                raise RuntimeError(f"The crawl failed: {failed}")
            new = (d for d in catalog.discrepancies() if d.new and d.kind != "late")
            return {(d.column, f"{d.kind} {d.cause}".strip()) for d in new}


@dataclass
class Score:
    """Whether each planted fault was caught, and the alarms of each untouched version."""

    faults: list[tuple[str, bool]] = field(default_factory=list)
    untouched: list[Alarms] = field(default_factory=list)

    def caught(self, fault: str | None = None) -> list[bool]:
        return [caught for name, caught in self.faults if fault in (None, name)]

    def alarmed(self) -> list[bool]:
        return [bool(alarms) for alarms in self.untouched]


def replay(
    versions: Sequence[Version],
    monitor: Monitor,
    planted_on: Collection[int],
    targets: Mapping[str, str],
) -> Score:
    """Every monitor meets the same faults. Its first `WARM_UP` versions are not scored."""
    score, dice = Score(), random.Random(0)
    for at, version in enumerate(versions):
        faulty = planted(versions[at - 1], version, targets, dice) if at in planted_on else ()
        trials = [(name, column, monitor.trial(spoilt)) for name, column, spoilt in faulty]
        usual = monitor.receive(version)
        if at >= WARM_UP:
            score.untouched.append(usual)
        for name, column, alarms in trials:
            score.faults.append((name, any(column in (None, c) for c, _ in alarms - usual)))
    return score


def daily_flights() -> list[Version]:
    with inputs.flights().open(newline="") as file:
        month = [
            (int(row["day"]), tuple("" if row[name] == "NA" else row[name] for name in COLUMNS))
            for row in csv.DictReader(file)
            if (row["month"], row["origin"]) == ("2", "LGA")
        ]
    empty = Version(",".join(COLUMNS), COLUMNS, [])
    return [empty.with_rows([row for day, row in month if day <= at + 1]) for at in range(DAYS)]


def main(scratch: Path) -> None:
    score = replay(daily_flights(), Crawls(scratch, "flights.csv"), PLANTED_ON, FLIGHT_TARGETS)
    for name in FAULTS:
        report(name, fmean(score.caught(name)))
    report("caught", fmean(score.caught()))
    noisy = {day: found for day, found in enumerate(score.untouched, WARM_UP + 1) if found}
    report("untouched days with an alarm", fmean(score.alarmed()), detail=noisy)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
