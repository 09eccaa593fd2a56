"""Faults planted in daily deliveries of real flights: `python -m benchmarks.drift`.

The table gains one airport's flights each day of February 2013, which had a blizzard. Each fault is
planted alone on three of the days. It is caught if it raises a new discrepancy in its column that
the untouched day does not.
"""

import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

import ground
from benchmarks import inputs
from benchmarks.timing import report

DAYS, WARM_UP, PLANTED_ON = 28, 7, (13, 19, 27)
COLUMNS = ["time_hour", "carrier", "flight", "tailnum", "dest", "dep_delay", "air_time", "distance"]
Fault = Callable[[pa.Table, pa.Table], list[pa.Table]]  # from the old rows and the new
Alarms = set[tuple[str | None, str, str]]


def edited(rows: pa.Table, name: str, edit: Callable[[pa.Array], pa.Array], every: int) -> pa.Table:
    cells = rows[name].combine_chunks()
    mixed = pc.if_else(np.arange(len(rows)) % every == 0, edit(cells).cast(cells.type), cells)
    return rows.set_column(rows.column_names.index(name), name, mixed)


def in_new(name: str, edit: Callable[[pa.Array], pa.Array], every: int = 1) -> tuple[str, Fault]:
    return name, lambda old, new: [old, edited(new, name, edit, every)]


def in_old(name: str, edit: Callable[[pa.Array], pa.Array], every: int = 1) -> tuple[str, Fault]:
    return name, lambda old, new: [edited(old, name, edit, every), new]


FAULTS: dict[str, tuple[str | None, Fault]] = {
    "a third of the day arrives": (None, lambda old, new: [old, new.slice(0, len(new) // 3)]),
    "the first day vanishes": (None, lambda old, new: [old.slice(len(new) * 2), new]),
    "an old day arrives again": (None, lambda old, new: [old, new, old.slice(0, len(new))]),
    "only the new day is left": (None, lambda _, new: [new]),
    "minutes become hours": in_new("air_time", lambda c: pc.divide(c, 60)),
    "a fifth of the rows in another unit": in_new("distance", lambda c: pc.multiply(c, 1609), 5),
    "signs flip": in_new("distance", pc.negate),
    "half become zero": in_new("air_time", lambda c: pc.multiply(c, 0), 2),
    "a third become null": in_new("dest", lambda c: pa.nulls(len(c)), 3),
    "a code is renamed": in_new("carrier", lambda c: pc.replace_substring(c, "DL", "DX")),
    "codes in lower case": in_new("tailnum", pc.utf8_lower),
    "text is cut short": in_new("tailnum", lambda c: pc.utf8_slice_codeunits(c, 0, 3)),
    "miles become kilometres": in_new("distance", lambda c: pc.divide(pc.multiply(c, 161), 100)),
    "an old column is shuffled": in_old("dest", lambda c: c.take(np.roll(np.arange(len(c)), 1))),
    "old values are blanked": in_old("air_time", lambda c: pa.nulls(len(c)), 10),
}


def alarms(home: Path, lake: Path, parts: list[pa.Table]) -> Alarms:
    csv.write_csv(pa.concat_tables(parts), lake / "flights.csv")
    with ground.connect(home) as catalog:
        catalog.crawl(lake)
        return {(d.column, d.kind, d.cause) for d in catalog.discrepancies() if d.new}


def main(scratch: Path) -> None:
    options = csv.ConvertOptions(strings_can_be_null=True)
    flights = csv.read_csv(inputs.flights(), convert_options=options)
    month = flights.filter((pc.field("month") == 2) & (pc.field("origin") == "LGA"))
    days = [month.filter(pc.field("day") == day + 1).select(COLUMNS) for day in range(DAYS)]
    home, trial, lake = scratch / "catalog", scratch / "trial", scratch / "lake"
    lake.mkdir()
    caught: Counter[str] = Counter()
    noisy = {}
    for day, new in enumerate(days):
        raised = {}
        for name, (_, fault) in FAULTS.items() if day in PLANTED_ON else ():
            shutil.copytree(home, trial)
            raised[name] = alarms(trial, lake, fault(pa.concat_tables(days[:day]), new))
            shutil.rmtree(trial)
        if (usual := alarms(home, lake, days[: day + 1])) and day >= WARM_UP:
            noisy[day + 1] = sorted(map(str, usual))
        for name, found in raised.items():
            caught[name] += any(FAULTS[name][0] in (None, at) for at, _, _ in found - usual)
    for name, count in caught.items():
        report(name, count / len(PLANTED_ON))
    report("caught", caught.total() / len(FAULTS) / len(PLANTED_ON))
    report("untouched days with an alarm", len(noisy) / (DAYS - WARM_UP), detail=noisy)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
