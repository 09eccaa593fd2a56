"""Three years of daily crawls of 200 tables: the last month's times against the first month's.

Half of the `--daily` tables are made from the other half by scripts. The rest change once a month.
Every 50 days, one delivery has a fault. Times are those of the processor, in this process.
"""

import argparse
import os
import random
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

import time_machine

import ground
from benchmarks.timing import report
from ground.catalog.catalog import Catalog

Step = Callable[[Catalog], object]

TABLES, ROWS = 200, 60
MONTH, TIMED_DAYS, FAULT_EVERY = 30, 15, 50
TARGET = 1.5
READS: dict[str, Step] = {
    "dataset": lambda catalog: catalog.dataset("t0.csv"),
    "search": lambda catalog: catalog.search("amount by region"),
    "lineage": lambda catalog: catalog.lineage("t0.csv"),
    "impact": lambda catalog: catalog.impact("t0.csv"),
    "why": lambda catalog: catalog.why("copy0.csv"),
    "causes": lambda catalog: catalog.causes(),
    "discrepancies": lambda catalog: catalog.discrepancies(),
    "history": lambda catalog: catalog.history("t0.csv", limit=10),
    "series": lambda catalog: catalog.series("t0.csv", limit=10),
    "diff": lambda catalog: catalog.diff("t0.csv"),
    "related": lambda catalog: catalog.related("t0.csv"),
    "alerts": lambda catalog: catalog.alerts(limit=5),
}


def deliver(lake: Path, day: int, daily: int) -> None:
    now, pairs = datetime.now(UTC).timestamp(), daily // 2

    def write(name: str, text: str, time: float) -> None:
        (lake / name).write_text(text)
        os.utime(lake / name, (time, time))

    for table in range(TABLES - pairs):
        if day and table >= pairs and (day + table) % MONTH:
            continue
        draw = random.Random(f"{table} {day}")
        amounts = [f"{draw.uniform(20, 70):.2f}" for _ in range(ROWS)]
        if table == 1 and day % FAULT_EVERY == FAULT_EVERY - 1:
            amounts[7] = "#REF!"
        first = table * 10**6 + day * ROWS
        rows = (f"{first + n},{'NESW'[n % 4]},{amount}\n" for n, amount in enumerate(amounts))
        write(f"t{table}.csv", text := "id,region,amount\n" + "".join(rows), now - 60)
        if table < pairs:
            write(f"copy{table}.csv", text.replace("amount", "total"), now - 30)
        if table < pairs and not day:
            query = f"SELECT id, region, amount AS total FROM 't{table}.csv'"
            write(f"copy{table}.sql", f"COPY ({query}) TO 'copy{table}.csv'", now - 90)


class Simulation:
    """A lake and its catalog, which live through one day at a time."""

    def __init__(self, folder: Path, daily: int, days: int) -> None:
        self._lake, self._daily = folder / "lake", daily
        self._lake.mkdir(parents=True)
        self._began, self._day = datetime.now(UTC), 0
        self.catalog = ground.connect(folder / "catalog")
        for _ in range(days):
            self.next_day({})

    def next_day(self, reads: Mapping[str, Step]) -> dict[str, float]:
        """The seconds that the day's crawl and each read took."""
        crawl: dict[str, Step] = {"crawl": lambda catalog: catalog.crawl(self._lake)}
        times = {}
        with time_machine.travel(self._began + timedelta(self._day)):
            deliver(self._lake, self._day, self._daily)
            for name, step in {**crawl, **reads}.items():
                start = process_time()
                step(self.catalog)
                times[name] = process_time() - start
            if not self._day:
                self.catalog.subscribe("copy1.csv")
        self._day += 1
        return times


def measure(folder: Path, days: int, daily: int) -> None:
    """An old catalog's last days are timed in turn with the end of a new one's first month."""
    old = Simulation(folder / "old", daily, days - TIMED_DAYS)
    new = Simulation(folder / "new", daily, MONTH - TIMED_DAYS)
    with old.catalog, new.catalog:
        timed = [(new.next_day(READS), old.next_day(READS)) for _ in range(TIMED_DAYS)]
        for name in ("crawl", *READS):
            first, last = (1000 * median(day[side][name] for day in timed) for side in (0, 1))
            report(name, last / first, at_most=TARGET, detail=f"{first:.1f} ms, then {last:.1f} ms")
        print(*(f"{one.name} {one.bytes / 1e6:.0f} MB" for one in old.catalog.status()), sep=", ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=3 * 365)
    parser.add_argument("--daily", type=int, default=20, help="tables that change every day")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        measure(Path(scratch), options.days, options.daily)
