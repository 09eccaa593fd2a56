"""What it costs to know which rows changed: `python -m benchmarks.row_changes`."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

import ground
from benchmarks import inputs
from benchmarks.timing import report, seconds

PAIRS = 3
Edit = Callable[[pa.Table], tuple[pa.Table, pa.Table]]


def appended(rows: pa.Table) -> tuple[pa.Table, pa.Table]:
    return rows.slice(0, len(rows) * 99 // 100), rows


def rewritten(rows: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Every other row gets another number in the last column of integers."""
    at = max(n for n, kind in enumerate(rows.schema.types) if pa.types.is_integer(kind))
    cells = pc.add(rows.column(at), pa.array(np.arange(len(rows)) % 2))
    return rows, rows.set_column(at, rows.column_names[at], cells)


def compare(name: str, rows: pa.Table, edit: Edit) -> None:
    """Time a first crawl and the crawl of a changed version, and measure the row index."""
    walls, cpus = [], []
    for _ in range(PAIRS):
        with tempfile.TemporaryDirectory() as folder, ground.connect(Path(folder, "c")) as catalog:
            (lake := Path(folder, "lake")).mkdir()
            timed = []
            for version in edit(rows):
                csv.write_csv(version, lake / "table.csv", csv.WriteOptions(quoting_style="needed"))
                began = time.process_time()
                timed.append((seconds(lambda: catalog.crawl(lake)), time.process_time() - began))
            walls.append(timed[1][0] / timed[0][0])
            cpus.append(timed[1][1] / timed[0][1])
            change = catalog.diff("table.csv").rows
            size = sum(len(x) for x in catalog.export_lines() if b'"space":"row_indexes"' in x)
    detail = f"CPU {median(cpus):.2f}, {size / len(rows):.1f} bytes a row: {change}"
    report(f"{name}, {edit.__name__} / first crawl", median(walls), at_most=1.3, detail=detail)


if __name__ == "__main__":
    flights = csv.read_csv(inputs.flights())
    for name, table in (("flights", flights), ("20,000 flights", flights.slice(0, 20_000))):
        for edit in (appended, rewritten):
            compare(name, table, edit)
