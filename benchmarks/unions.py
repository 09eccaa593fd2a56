"""Score unions beside a plain baseline: `python -m benchmarks.unions FOLDER`.

FOLDER has CSV files in `lake`, and `truth.csv`. After its header, each row of that names a query
and a table that can be unioned with it.
"""

import csv
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import ground
from benchmarks.ranking import average_precision, jaccard
from ground.model.words import split_words

TOP = 10


def words_and_values(path: Path) -> tuple[set[str], set[str]]:
    table = ground.read(path, as_text=True)
    cells = (cell for column in table.columns for cell in column.drop_null().to_pylist())
    words = {word for name in table.column_names for word in split_words(name)}
    return words, {cell.strip().lower() for cell in cells}


def main(folder: Path, home: str) -> None:
    wanted = defaultdict(set)
    with (folder / "truth.csv").open(encoding="utf-8", newline="") as file:
        for query, answer in list(csv.reader(file))[1:]:
            wanted[query].add(answer)
    with ground.connect(home) as catalog:
        unread = {Path(each.name).name for each in catalog.crawl(folder / "lake").failed}
        paths = (path for path in sorted((folder / "lake").iterdir()) if path.name not in unread)
        sets = {path.name: words_and_values(path) for path in paths}

        def ours(query: str) -> list[str]:
            return [Path(match.name).name for match in catalog.related(query, "union", limit=TOP)]

        def baseline(query: str) -> list[str]:
            """Half for the Jaccard similarity of the headers' words, and half for the values'."""
            others = (name for name in sets if name != query)
            return sorted(others, key=lambda name: -sum(map(jaccard, sets[query], sets[name])))

        for search in (ours, baseline):
            scores = [
                average_precision(search(query), answers, TOP) if query in sets else 0
                for query, answers in wanted.items()
            ]
            print(f"{search.__name__}: MAP@{TOP} {fmean(scores):.3f}, {len(scores)} queries")
    print(f"{len(sets)} tables were read, and {len(unread)} were not")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), scratch)
