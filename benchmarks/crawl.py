"""The crawl against DuckDB's SUMMARIZE, the profile against Polars, and the crawl's memory.

`--unusual` runs wide, long-text and mostly-distinct tables instead, and `--huge` a 4 GB CSV.
`--command` times `ground crawl` in a new process, against DuckDB started from Python.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

import ground
from benchmarks import inputs
from benchmarks.timing import peak_megabytes, race, report
from tests.support.servers import GROUND

CRAWL_TARGET = 2.0
PROFILE_TARGETS = {"CSV": 1.5, "Parquet": 2.0, "lake": 2.0}
MEGABYTES_TARGET = 500
HUGE_SCALE = 5.2  # 4 GB of lineitem
CRAWL_SCRIPT = """
import sys, tempfile, ground
with tempfile.TemporaryDirectory() as home, ground.connect(home) as catalog:
    sys.exit(bool(catalog.crawl(sys.argv[1]).failed))
"""
SUMMARIZE_SCRIPT = """
import sys, duckdb
duckdb.read_csv(sys.argv[1]).query("data", "SUMMARIZE data").fetchall()
"""


def crawl(path: Path) -> None:
    with tempfile.TemporaryDirectory() as home, ground.connect(home) as catalog:
        if failed := catalog.crawl(path).failed:
            raise SystemExit(f"not crawled: {failed}")


def describe(file: Path) -> object:
    try:
        frame = pl.read_parquet(file) if file.suffix == ".parquet" else pl.read_csv(file)
    except pl.exceptions.ComputeError:  # a type changed after the rows that Polars looks at
        frame = pl.read_csv(file, infer_schema_length=None)
    return frame.describe(), frame.select(pl.all().n_unique())


def compare(name: str, path: Path, pairs: int) -> None:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")

    def summarize(file: Path) -> object:
        reader = "read_parquet" if file.suffix == ".parquet" else "read_csv"
        return database.execute(f"SUMMARIZE FROM {reader}(?)", [str(file)]).fetchall()

    result = race(lambda: crawl(path), lambda: [*map(summarize, files)], pairs=pairs)
    report(f"{name}: crawl against DuckDB", result.ratio, at_least=CRAWL_TARGET, detail=result)
    result = race(
        lambda: [*map(ground.profile, files)], lambda: [*map(describe, files)], pairs=pairs
    )
    target = PROFILE_TARGETS.get(name.split()[-1])
    report(f"{name}: profile against Polars", result.ratio, at_least=target, detail=result)
    weigh(name, path)


def compare_commands(pairs: int) -> None:
    path, run = (
        inputs.tpch("orders", "csv", 0.2),
        partial(subprocess.run, check=True, capture_output=True),
    )

    def ours() -> None:
        with tempfile.TemporaryDirectory() as home:
            run([*GROUND, "--catalog", home, "crawl", path])

    result = race(ours, partial(run, [sys.executable, "-c", SUMMARIZE_SCRIPT, path]), pairs=pairs)
    report("35 MB: the command against DuckDB", result.ratio, at_least=1, detail=result)


def weigh(name: str, path: Path) -> None:
    peak = peak_megabytes(CRAWL_SCRIPT, path)
    report(f"{name}: crawl's peak MB a process", peak, at_most=MEGABYTES_TARGET)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=3, help="timed pairs for each ratio")
    parser.add_argument("--unusual", action="store_true")
    parser.add_argument("--huge", action="store_true")
    parser.add_argument("--command", action="store_true")
    options = parser.parse_args()
    if options.command:
        compare_commands(options.pairs)
        return
    if options.huge:
        weigh("4 GB CSV", inputs.lineitem(scale=HUGE_SCALE))
        return
    for name, make in (inputs.UNUSUAL if options.unusual else inputs.STANDARD).items():
        compare(name, make(), options.pairs)


if __name__ == "__main__":
    main()
