"""The measures of relatedness. A plugin adds its own through the entry point `ground.measures`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points

from ground.model.words import stems
from ground.related.comparison import Comparison
from ground.related.joins import is_key, match_rate
from ground.related.provenance import provenance_similarity
from ground.related.sketch_view import ColumnView

# Costs, by what a measure has to work out. Only their order matters.
NAMES, LINKS, COLUMNS, ROWS = 1, 10, 100, 200
# With fewer values than this and no key, a join pairs nearly every row with every other.
CATEGORIES = 10
BEARABLE_GROWTH = 10  # times the rows, in a join of many to many


@dataclass(frozen=True, slots=True)
class Measure:
    """`score` is from 0 to 1. `bound` is quick, and never below it."""

    name: str
    cost: float
    score: Callable[[Comparison], float]
    bound: Callable[[Comparison], float] = lambda _: 1.0


def column_similarity(pair: Comparison) -> float:
    """The mapped columns, each counted by its similarity, as a share of both tables' columns."""
    return sum(pair.alignment.noticed.values()) / _mean_width(pair)


def column_order(pair: Comparison) -> float:
    """As `column_similarity`, but of columns that come in the same order."""
    return pair.alignment.in_order() / _mean_width(pair)


def row_similarity(pair: Comparison) -> float:
    """The Jaccard similarity of the two sets of rows."""
    return pair.shared_rows / max(1, pair.query.rows + pair.other.rows - pair.shared_rows)


def containment(pair: Comparison) -> float:
    """The share of the query's rows that the other table holds."""
    return pair.shared_rows / max(1, pair.query.rows)


def new_rows(pair: Comparison) -> float:
    """The share of the other table's rows that the query lacks."""
    return 1 - pair.shared_rows / pair.other.rows if pair.other.rows else 0.0


def new_columns(pair: Comparison) -> float:
    """Half for one column that the query lacks, and nearer to 1 for more."""
    return len(pair.adds) / (len(pair.adds) + 1)


def null_decrement(pair: Comparison) -> float:
    """The share of the query's nulls, in mapped columns, that the other table does not have."""
    return _decrement(pair, lambda column: column.null_share)


def fault_decrement(pair: Comparison) -> float:
    """Like `null_decrement`, but it also counts flagged values and variant spellings."""
    return _decrement(pair, _error_share)


def provenance(pair: Comparison) -> float:
    """How alike the workflows that made the two tables are."""
    return provenance_similarity(pair.query.provenance, pair.other.provenance)


def description(pair: Comparison) -> float:
    """The cosine of the words in the two tables' own names and descriptions."""
    ours, theirs = (
        {word for word in stems(" ".join([*table.words, table.description])) if len(word) > 3}
        for table in (pair.query, pair.other)
    )
    return len(ours & theirs) / math.sqrt(max(1, len(ours) * len(theirs)))


def vocabulary(pair: Comparison) -> float:
    """How alike the words of the headers and values are, rare words counting most."""
    return pair.pool.topics[pair.other][0]


def company(pair: Comparison) -> float:
    """Shared nearest neighbours: how far the two tables resemble the same other tables."""
    return pair.pool.topics[pair.other][1]


def link(pair: Comparison) -> float:
    """The chance that the columns to join on identify the same things."""
    return max(pair.links.values(), default=0.0)


def key_quality(pair: Comparison) -> float:
    """1 for a join to a key, less for a composite key, and less again if rows are repeated."""
    if not pair.on:
        return 0.0
    ours, theirs = zip(*pair.on, strict=True)
    if is_key(theirs) or pair.lead in pair.pool.known.joins:
        return 1.0 if len(theirs) == 1 else 0.75
    if is_key(ours):
        return 0.5
    if min(column.sketch.distinct for column in pair.on[0]) < CATEGORIES:
        return 0.0
    return 0.25 * min(1, BEARABLE_GROWTH / theirs[0].rows_per_value)


def matched_rows(pair: Comparison) -> float:
    """The share of the query's rows that a join finds a partner for."""
    return match_rate(pair.on).estimate if pair.on else 0.0


def _mean_width(pair: Comparison) -> float:
    return math.sqrt(len(pair.query.sketch.columns) * len(pair.other.sketch.columns))


def _width_bound(pair: Comparison) -> float:
    return min(len(pair.query.sketch.columns), len(pair.other.sketch.columns)) / _mean_width(pair)


def _row_count_bound(pair: Comparison) -> float:
    few, many = sorted((pair.query.rows, pair.other.rows))
    return few / max(1, many)


def _decrement(pair: Comparison, share_of: Callable[[ColumnView], float]) -> float:
    before = sum(share_of(ours) for ours, _ in pair.alignment.mapped)
    after = sum(share_of(theirs) for _, theirs in pair.alignment.mapped)
    return max(0.0, 1 - after / before) if before else 0.0


def _error_share(column: ColumnView) -> float:
    sketch = column.sketch
    return (sketch.nulls + sketch.flagged + sketch.variants) / max(1, column.table.rows)


def _has_nulls(pair: Comparison) -> float:
    return float(any(column.nulls for column in pair.query.sketch.columns))


MEASURES = (
    Measure("description", NAMES, description),
    Measure("vocabulary", NAMES, vocabulary),
    Measure("company", NAMES, company),
    Measure("provenance", LINKS, provenance, lambda pair: float(bool(pair.query.provenance))),
    Measure("link", LINKS, link, link),
    Measure("column_similarity", COLUMNS, column_similarity, _width_bound),
    Measure("column_order", COLUMNS, column_order, _width_bound),
    Measure("new_columns", COLUMNS, new_columns),
    Measure("null_decrement", COLUMNS, null_decrement, _has_nulls),
    Measure("fault_decrement", COLUMNS, fault_decrement),
    Measure("key_quality", COLUMNS, key_quality),
    Measure("matched_rows", ROWS, matched_rows),
    Measure("row_similarity", ROWS, row_similarity, _row_count_bound),
    Measure("containment", ROWS, containment),
    Measure("new_rows", ROWS, new_rows),
)


@cache
def installed_measures() -> dict[str, Measure]:
    """Ours and every plugin's, by name."""
    points = sorted(entry_points(group="ground.measures"), key=lambda point: point.name)
    return {measure.name: measure for point in points for measure in point.load()}
