"""Score joins and keys: `python -m benchmarks.join_model.scoring CLONES`.

CLONES holds a clone, bare or not, of each GitHub repository in `DATABASES`, under the name that
`git clone` gives it. These SQLite databases played no part in training or choosing the model.
If you tune it on one, replace that one.

They are dealt into lakes with unrelated tables, under names that say nothing. Their declared keys
are hidden, and are the answers, so a true join that is not declared counts as wrong.
The databases and their sketches are cached in GROUND_BENCH_DATA: empty it after changing them.
"""

import random
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from more_itertools import distribute

from benchmarks import inputs
from benchmarks.histories import Repository
from benchmarks.join_model.databases import Database, public, strangers
from benchmarks.join_model.lakes import Lake, mixed
from benchmarks.ranking import average_precision, jaccard
from ground.related.join_model import WEIGHTS
from ground.related.overlap import overlap
from ground.related.search import find_related
from ground.related.sketch_view import ColumnView, TableView
from ground.related.tasks import TASKS
from ground.storage.embedded.postings import Postings

TOP, DATABASES_IN_LAKE, STRANGERS_IN_LAKE = 5, 5, 30
LARGE = 1000  # rows in a database. Most smaller ones were written by hand, with 15 rows a table.

MYSTERY = Repository("NUKnightLab/sql-mysteries", "52c8427da76c23242b2faaac5dcaa76a8a501d48")
ELEMENTS = Repository("lmmentel/mendeleev", "580e34010f5c90cf0a025d365948fd343670e9d2")
MARKET = Repository("UofT-DSI/sql", "af6cd96a4622eebe7178badaecc60188d5738d5a")
CARS = Repository("dtaivpp/car_company_database", "929bbf80cb1f7062cc357916c9d9247fd7d8892a")
ASSAYS = Repository("gvwilson/sql-tutorial", "d563da5492829cb1bb96900dfe3fcda3794e05ef")
BICYCLES = Repository(
    "martinandersen3d/AdventureWorks-for-SQLite", "302d5a8e5a69698fc6434a0497e3047c5c3ef27c"
)
METALS = Repository(
    "thomasnield/oreilly_getting_started_with_sql", "8c5bcc45eb679c6a1002ce3a3aa1b92559e772ff"
)
DATABASES = [
    (MYSTERY, "sql-murder-mystery.db"),
    (ELEMENTS, "mendeleev/elements.db"),
    (MARKET, "05_src/sql/farmersmarket.db"),
    (CARS, "Car_Database.db"),
    (ASSAYS, "db/assays.db"),
    (BICYCLES, "AdventureWorks-sqlite.db"),
    (METALS, "rexon_metals.db"),
]


def unseen(clones: Path, sources: Sequence[tuple[Repository, str]]) -> list[Database]:
    """A database is refused if the model's file lists its name."""

    def extract(folder: Path) -> None:
        folder.mkdir()
        for repository, path in sources:
            content = repository.git(clones, "cat-file", "blob", f"{repository.commit}:{path}")
            (folder / f"{Path(path).stem.lower()}.sqlite").write_bytes(content)

    databases, learnt = public(inputs.made("unseen", extract)), np.load(WEIGHTS)["databases"]
    if seen := [database.name for database in databases if database.name in learnt]:
        sys.exit(f"The model was trained on {', '.join(seen)}. Score it on other databases.")
    return databases


class LakeIndex:
    def __init__(self, lake: Lake, folder: Path) -> None:
        self._tables, postings = {table.id: table for table in lake.tables}, Postings(folder)
        postings.update({t.id: (t.name, t.sketch.postings(t.name)) for t in lake.tables})
        self.overlaps = postings.overlaps

    def tables(self, ids: Sequence[str]) -> list[TableView]:
        return [self._tables[id] for id in ids]


def baseline(lake: Lake, column: ColumnView, task: str) -> list[ColumnView]:
    """Half for the Jaccard similarity of the values, and half for that of the headers' words."""

    def score(other: ColumnView) -> float:
        shared = overlap(column, other).values * column.sketch.distinct
        values = shared / max(1, column.sketch.distinct + other.sketch.distinct - shared)
        return values and values + jaccard(set(column.words), set(other.words))

    others = (c for table in lake.tables if table is not column.table for c in table.columns)
    return sorted((c for c in others if c.unique or task == "join"), key=score, reverse=True)[:TOP]


def score(title: str, databases: Sequence[Database], renamed_share: float) -> None:
    draw, precisions, chances = random.Random(0), defaultdict(list), []
    for some in distribute(-(-len(databases) // DATABASES_IN_LAKE), databases):
        unrelated = draw.sample(strangers()[1::2], STRANGERS_IN_LAKE)
        lake = mixed([*some, *unrelated], draw, renamed_share)
        places = {(t.id, c.name): c for t in lake.tables for c in t.columns}
        with tempfile.TemporaryDirectory() as folder:
            index = LakeIndex(lake, Path(folder))
            for task, answers in (("join", lake.partners), ("keys", lake.keys)):
                for column in (c for c in places.values() if answers(c)):
                    wanted = answers(column)
                    matches = find_related(column.table, index, TASKS[task], column.name, TOP)
                    found = [places[match.id, match.column] for match in matches]
                    both = found, baseline(lake, column, task)
                    precisions[task].append([average_precision(each, wanted, TOP) for each in both])
                    chances += [(m.score, c in wanted) for m, c in zip(matches, found, strict=True)]
    for task, rows in precisions.items():
        ours, plain = map(fmean, zip(*rows, strict=True))
        print(f"{title}, {task}: MAP@5 {ours:.3f}, baseline {plain:.3f}, {len(rows)} queries")
    scores, right = np.array(chances).T
    bins = [np.minimum(scores * 5, 4).astype(int) == each for each in range(5)]
    shown = (f"{scores[b].mean():.2f} is right {right[b].mean():.0%}" for b in bins if b.any())
    print(f"  a score of {', '.join(shown)}", flush=True)


if __name__ == "__main__":
    by_size = defaultdict(list)
    for database in unseen(Path(sys.argv[1]), DATABASES):
        rows = sum(table.rows for table in database.tables.values())
        by_size["large" if rows >= LARGE else "small"].append(database)
    for size in ("large", "small"):
        for headers, share in (("own headers", 0), ("half renamed", 0.5)):
            score(f"{len(by_size[size])} {size} databases, {headers}", by_size[size], share)
