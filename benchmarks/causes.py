"""Listing causes on a chain of tables with two faults, against a chain a tenth as long."""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import ground


def table(day: int, odd: str | None) -> str:
    codes = [f"AB-{1000 + 100 * day + n}" for n in range(100)]
    codes[7] = odd or codes[7]
    return "id,code\n" + "".join(f"{n},{code}\n" for n, code in enumerate(codes))


def measure(folder: Path, length: int) -> str:
    """The chain is in two halves, and the first table of each gets a bad value."""
    lake, half = folder / "lake", length // 2
    lake.mkdir()
    for n in range(1, length):
        if n != half:
            (lake / f"t{n}.sql").write_text(f"COPY (FROM 't{n - 1}.csv') TO 't{n}.csv'")
            os.utime(lake / f"t{n}.sql", (1, 1))
    with ground.connect(folder / "catalog") as catalog:
        for day, odd in enumerate((None, "oops")):
            for n in range(length):
                (lake / f"t{n}.csv").write_text(table(day + 2 * (n // half), odd))
            began = perf_counter()
            catalog.crawl(lake)
            crawled = perf_counter()
        causes = catalog.causes()
        listed = perf_counter()
    effects = sum(len(cause.effects) for cause in causes)
    return (
        f"{length:,} tables: {len(causes)} causes with {effects:,} effects in "
        f"{listed - crawled:.3f} s, after a crawl of {crawled - began:.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=int, nargs="?", default=1000)
    longest = parser.parse_args().tables
    for length in (longest // 10, longest):
        with TemporaryDirectory() as scratch:
            print(measure(Path(scratch), length))
