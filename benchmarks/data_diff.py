"""`ground.compare` beside datacompy on Polars: `python -m benchmarks.data_diff [SCALE]`.

datacompy pins other libraries, so give it an environment of its own and name that one's Python in
DATACOMPY_PYTHON. Each side runs in a new process, and times itself from reading the two Parquet
files to having the counts. The later table is shuffled, and 1% of its rows have changed.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from benchmarks import inputs
from benchmarks.timing import peak_megabytes, report
from ground.tables import open_table

KEY = ["l_orderkey", "l_linenumber"]
OURS = f"""
import sys, time, ground, ground.catalog.data_diff.locations
began = time.perf_counter()
diff = ground.compare(*sys.argv[1:], {KEY})
print(time.perf_counter() - began, diff.added, diff.removed, diff.changed)"""
PEER = f"""
import sys, time, datacompy, polars
began = time.perf_counter()
diff = datacompy.PolarsCompare(*map(polars.read_parquet, sys.argv[1:]), join_columns={KEY})
changed = len(diff.intersect_rows) - diff.count_matching_rows()
print(time.perf_counter() - began, len(diff.df2_unq_rows), len(diff.df1_unq_rows), changed)"""


def edited(original: Path, path: Path) -> None:
    draw, rows = np.random.default_rng(0), parquet.read_table(original)
    rows = rows.cast(open_table(original).schema)  # Arrow cannot take rows of string views
    rows = rows.take(draw.permutation(len(rows))[len(rows) // 1000 :])
    edits = (("l_suppkey", 0.01, 1), ("l_orderkey", 0.001, 10**9))  # a new key is a new row
    for name, share, step in edits:
        cells = pc.add(rows[name], pa.array((draw.random(len(rows)) < share) * step))
        rows = rows.set_column(rows.column_names.index(name), name, cells)
    parquet.write_table(rows, path, row_group_size=1 << 17)


def timed(python: str, code: str, files: list[Path]) -> tuple[float, list[str]]:
    seconds, *counts = subprocess.check_output([python, "-c", code, *files], text=True).split()
    return float(seconds), counts


def main(scale: float = 1) -> None:
    before = inputs.lineitem("parquet", scale)
    files = [before, inputs.made(f"edited-{before.name}", lambda path: edited(before, path))]
    ours, counts = timed(sys.executable, OURS, files)
    peer, expected = timed(os.environ["DATACOMPY_PYTHON"], PEER, files)
    assert counts == expected, (counts, expected)
    report("datacompy / compare", peer / ours, at_least=2, detail=f"{ours:.1f} s, {peer:.1f} s")
    report("peak MB", peak_megabytes(OURS, *files), at_most=1000)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
