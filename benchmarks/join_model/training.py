"""Train the join model: `python -m benchmarks.join_model.training FOLDER`. It needs lightgbm.

FOLDER holds SQLite databases that declare foreign keys, as `*.sqlite`. They are mixed into lakes
with generated databases and unrelated tables, under their own headers and under spoilt ones.
Sketches are cached in GROUND_BENCH_DATA: empty it after changing the generator or the databases.
The model's file also names its features, and the databases that it learnt from.
"""

import random
import sys
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path

import lightgbm
import numpy as np

from benchmarks.join_model.databases import Database, public, strangers
from benchmarks.join_model.generating import generated
from benchmarks.join_model.lakes import Lake, mixed
from benchmarks.join_model.naming import RENAMINGS
from ground.related.entities import CONTEXT, Entities
from ground.related.join_features import FEATURES, JoinFeatures
from ground.related.join_model import MISSING, WEIGHTS, Trees
from ground.related.overlap import overlap
from ground.related.sketch_view import ColumnView

GENERATED, LAKES, DEPTH, TREES = 300, 96, 5, 170
NEGATIVES = 30  # of each column, for the model of pairs
QUERIES, OTHER_QUERIES = 70, 25  # of each lake: columns that join, and columns that do not
LARGE = 1000  # rows in a public database. There are few such, and they are used more often.
# No database declares that two lists of towns join, and yet they do, less surely than a key.
UNDECLARED = 0.65


def lakes(real: Sequence[Database], made: Sequence[Database], seed: int) -> Iterator[Lake]:
    draw, unrelated = random.Random(seed), strangers()[::2]  # scoring has the other half
    large = [each for each in real if sum(t.rows for t in each.tables.values()) >= LARGE]
    small = [each for each in real if each not in large]
    for number in range(LAKES // 2):
        parts = [*draw.sample(large, 2), *draw.sample(small, 2), *draw.sample(made, 4)]
        parts = draw.sample(parts, draw.choice([1, 2, 4, 8, 8, 8]))
        yield mixed(
            parts + draw.sample(unrelated, draw.choice([0, 10, 25])),
            draw,
            renamed_share=(0, 0.5, 0, 0.5, 0.15, 0.5, 0, 0.9)[number % 8],
            renamings=draw.choice([RENAMINGS, draw.sample(RENAMINGS, 2)]),
            named=draw.random() < 0.5,
            folders=draw.random() < 0.25,
            lost_share=draw.choice([0, 0, 0.2]),
            masked_share=0.01,
        )


def same_entity(lake: Lake, column: ColumnView, other: ColumnView) -> float:
    if other in lake.entities.get(column, ()):
        return 1
    kinds, found = {column.sketch.kind, other.sketch.kind}, overlap(column, other)
    share = max(found.values, overlap(other, column).values)
    namesakes = lake.headers[column].lower() == lake.headers[other].lower()
    if column.table is other.table or share < 0.5 or kinds != {"text"}:
        return 0
    return UNDECLARED * (found.shared >= (3 if namesakes else 10))


def draws_from(lake: Lake, column: ColumnView, other: ColumnView) -> float:
    """The label of a pair alone: the same entity, and of two keys, `other` is the one above."""
    if column.unique and other.unique and other in lake.entities.get(column, ()):
        return float(other in _ancestors(lake, column))
    return same_entity(lake, column, other)


def _ancestors(lake: Lake, column: ColumnView) -> list[ColumnView]:
    found = list(lake.parents.get(column, ()))
    for key in found:
        found += [parent for parent in lake.parents.get(key, ()) if parent not in found]
    return found


def is_key_of(lake: Lake, column: ColumnView, key: ColumnView) -> float:
    if column in lake.entities:
        return float(key in lake.parents.get(column, ()))
    return same_entity(lake, column, key) * (overlap(column, key).values >= 0.5)


def joinable(lake: Lake) -> list[ColumnView]:
    return [column for table in lake.tables for column in table.columns if column.joinable]


def pair_examples(lake: Lake, draw: random.Random) -> np.ndarray:
    """Rows of features, a label and a weight. The weights make up for the pairs left out."""
    columns, features, pairs, weights = joinable(lake), JoinFeatures(), [], []
    for column in columns:
        entity = lake.entities.get(column, ())
        sure = [c for c in columns if c in entity or (c.subject and c.subject == column.subject)]
        taken = set(sure)
        rest = [c for c in columns if c.sketch.kind == column.sketch.kind and c not in taken]
        keys, others = [c for c in rest if c.unique], [c for c in rest if not c.unique]
        wanted = NEGATIVES if entity else NEGATIVES // 4
        for group, count in ((sure, len(sure)), (keys, wanted), (others, wanted // 2)):
            chosen = draw.sample(group, min(count, len(group)))
            kept = [c for c in chosen if c is not column and features.can_match(column, c)]
            pairs += [(column, other) for other in kept]
            weights += [len(group) / max(1, len(chosen))] * len(kept)
    labels = [draws_from(lake, *pair) for pair in pairs]
    return np.column_stack([features.of(pairs), labels, weights])


def context_examples(lake: Lake, model: Trees, draw: random.Random) -> Iterator[np.ndarray]:
    """Rows of features, whether the other column is unique, and the labels "same" and "key"."""
    columns = joinable(lake)
    entities = Entities(columns, pair_model=model)
    for joins, count in ((True, QUERIES), (False, OTHER_QUERIES)):
        group = [column for column in columns if (column in lake.entities) == joins]
        for column in draw.sample(group, min(len(group), count, len(columns) // 3)):
            others, rows = entities.in_context(column)
            labels = [
                (c.unique, same_entity(lake, column, c), is_key_of(lake, column, c)) for c in others
            ]
            yield np.column_stack([rows, np.reshape(labels, (len(others), 3))])


def fit(names: list[str], rows: np.ndarray, labels: np.ndarray, weights=None) -> Trees:
    options = {
        "objective": "cross_entropy",
        "monotone_constraints": [{"+": 1, "-": -1}.get(name[0], 0) for name in names],
        "max_depth": DEPTH,
        "num_leaves": 2**DEPTH,
        "learning_rate": 0.13,
        "max_bin": 63,
        "min_data_in_leaf": 40,
        "lambda_l2": 10,
        "feature_fraction": 0.5,
        "max_delta_step": 3,
        "use_missing": False,
        "num_threads": 1,
        "seed": 0,
        "verbose": -1,
    }
    cells = np.nan_to_num(rows[:, : len(names)].astype(np.float32), nan=MISSING)
    booster = lightgbm.train(options, lightgbm.Dataset(cells, labels, weight=weights), TREES)
    dumped, splits = booster.dump_model()["tree_info"], 2**DEPTH - 1
    features = np.zeros((len(dumped), splits), np.uint8)
    thresholds = np.zeros((len(dumped), splits), np.float32)
    leaves = np.zeros((len(dumped), splits + 1), np.float16)

    def place(tree: int, at: int, node: dict) -> None:
        """A leaf above the last level is copied to all the places below it."""
        if at >= splits:
            leaves[tree, at - splits] = node["leaf_value"]
            return
        features[tree, at] = node.get("split_feature", 0)
        thresholds[tree, at] = node.get("threshold", 0)
        place(tree, 2 * at + 1, node.get("left_child", node))
        place(tree, 2 * at + 2, node.get("right_child", node))

    for tree, each in enumerate(dumped):
        place(tree, 0, each["tree_structure"])
    return Trees(features, thresholds, leaves)


def train(folder: Path) -> dict[str, Trees]:
    """The second stage learns from odds that the first gave to databases that it had not seen."""
    real, made, draw = public(folder), generated(GENERATED), random.Random(0)
    halves = [list(lakes(real[half::2], made[half::2], half)) for half in (0, 1)]
    pairs = [np.vstack([pair_examples(lake, draw) for lake in half]) for half in halves]
    *of_halves, pair = (
        fit(FEATURES, rows, rows[:, -2], rows[:, -1]) for rows in (*pairs, np.vstack(pairs))
    )
    rows = np.vstack(
        [
            examples
            for half, model in zip(halves, reversed(of_halves), strict=True)
            for lake in half
            for examples in context_examples(lake, model, draw)
        ]
    )
    print(f"{sum(map(len, pairs)):,} pairs, and {len(rows):,} in context")
    keys, names = rows[rows[:, -3] == 1], FEATURES + CONTEXT
    return {
        "pair": pair,
        "same": fit(names, rows, rows[:, -2]),
        "key": fit(names, keys, keys[:, -1]),
    }


if __name__ == "__main__":
    arrays = {
        f"{question}.{part}": array
        for question, trees in train(Path(sys.argv[1])).items()
        for part, array in zip(Trees.__match_args__, astuple(trees), strict=True)
    }
    names = [database.name for database in public(Path(sys.argv[1]))]
    np.savez_compressed(WEIGHTS, **arrays, features=FEATURES + CONTEXT, databases=names)
