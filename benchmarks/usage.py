"""What a million usage events cost the other reads: `python -m benchmarks.usage`."""

import random
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ground
from benchmarks import warehouse
from benchmarks.timing import race, report, seconds
from ground.catalog.catalog import Catalog
from ground.catalog.stewardship.usage import MAX_USES
from ground.model.usage import Use

DATASETS, USERS, EVENTS = 2000, 200, 1_000_000
TARGET = 1.2
TABLES = [warehouse.table(number) for number in range(DATASETS)]
SAMPLE = TABLES[::17]
COMMON = ["id", *warehouse.SOURCES.split(), *warehouse.ENTITIES.split()] * 4

READS: dict[str, Callable[[Catalog], object]] = {
    "search for a name": lambda catalog: [catalog.search(table.name) for table in SAMPLE],
    "search for a common word": lambda catalog: [catalog.search(word) for word in COMMON],
    "dataset read": lambda catalog: [catalog.dataset(table.name) for table in SAMPLE * 5],
}


def uses(draw: random.Random) -> list[Use]:
    """One in ten is a query, and the rest are access events. A few tables get most of them."""
    events, weights = [], [1 / rank for rank in range(10, DATASETS + 10)]
    for n, table in enumerate(draw.choices(TABLES, weights, k=MAX_USES)):
        user = f"user{draw.randrange(USERS)}"
        query = f"SELECT created_at FROM {table.name.replace('/', '.')} WHERE id = {n}"
        events.append(Use(user, dataset=table.name) if n % 10 else Use(user, query=query))
    return events


def main(scratch: Path) -> None:
    with ground.connect(scratch / "unused") as catalog:
        warehouse.grow(catalog, range(DATASETS))
    shutil.copytree(scratch / "unused", scratch / "used")
    draw = random.Random(0)
    with ground.connect(scratch / "used") as used, ground.connect(scratch / "unused") as unused:
        batches = (uses(draw) for _ in range(EVENTS // MAX_USES))
        loading = sum(seconds(partial(used.record_usage, batch)) for batch in batches)
        report("thousands of events loaded in a second", EVENTS / loading / 1000)
        assert sum(used.usage(table.name).count for table in TABLES) == EVENTS
        report("the first search after that, in ms", 1000 * seconds(partial(used.search, "id")))
        for name, read in READS.items():
            timed = race(partial(read, used), partial(read, unused), pairs=9)
            report(f"{name}, with usage / none", 1 / timed.ratio, at_most=TARGET, detail=timed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
