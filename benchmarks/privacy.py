"""Recall and precision of masking: `python -m benchmarks.privacy LAKE LABELS`.

LABELS is a CSV file with the columns table, column and sensitive (0 or 1). The baseline flags each
column whose name contains one of a few words.
"""

import csv
import shutil
import sys
import tempfile
from pathlib import Path

import ground

KEYWORDS = ("name", "mail", "phone", "fax", "address", "birth", "password", "ssn")


def report(method, flagged, sensitive):
    right = len(flagged & sensitive)
    print(f"{method}: recall {right / len(sensitive):.3f}, precision {right / len(flagged):.3f}")


def main(lake, labels):
    rows = list(csv.DictReader(Path(labels).read_text().splitlines()))
    columns = {(row["table"], row["column"]) for row in rows}
    sensitive = {(row["table"], row["column"]) for row in rows if row["sensitive"] == "1"}
    tables = {table for table, _ in columns}
    with tempfile.TemporaryDirectory() as folder, ground.connect(f"{folder}/catalog") as catalog:
        (copy := Path(folder, "lake")).mkdir()
        for table in tables:
            shutil.copy(Path(lake, table), copy)
        catalog.crawl(copy)
        masked = {(t, c.name) for t in tables for c in catalog.dataset(t).columns if c.label}
    masked &= columns
    print(f"{len(columns)} columns, {len(sensitive)} sensitive")
    report("Ground", masked, sensitive)
    report("keywords", {c for c in columns if any(w in c[1].lower() for w in KEYWORDS)}, sensitive)
    print("missed:", sorted(sensitive - masked))
    print("masked wrongly:", sorted(masked - sensitive))


if __name__ == "__main__":
    main(*sys.argv[1:])
