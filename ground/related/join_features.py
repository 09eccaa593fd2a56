"""What the join model is told about two columns. It learns what each fact is worth.

Shared values alone prove little, because every column of small integers lies inside every longer
one. After any change here, train the model again with `benchmarks.join_model.training`.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from ground.related.headers import Words, name_similarity, subject
from ground.related.overlap import Overlap, overlap
from ground.related.sketch_view import ColumnView, Pair, TableView
from ground.tables.buffers import Floats

UNKNOWN = math.nan
# A sign says that the chance of a join can only rise (+) or fall (-) with the feature.
OF_COLUMN = """integer text distinct rows_per_value null_share position named_as_key own_key
    named_for_table has_header has_subject low density unevenness length row_number width
    describes text_share first_is_key skew"""
OF_VALUES = """+included +rows_included contains shared checked size_ratio
    +same_top +same_bottom span_ratio ends_missed outside +gaps_avoided distinct_of_expected
    +letters_shared"""
OF_HEADERS = """+same_header +subjects +names_table +names_topic +names_any +tables_alike
    named_by_table -better_header -better_header_back same_style same_key_style"""
OF_TABLES = "same_table +same_folder +shared_headers +shared_words +styles +cases -years_apart"
FEATURES = f"{OF_VALUES} {OF_HEADERS} {OF_TABLES}".split() + [
    f"{name}_{side}" for side in ("from", "to") for name in OF_COLUMN.split()
]
YEAR = 365 * 86400


class JoinFeatures:
    """Computes the features of pairs, and keeps what one search needs again."""

    def __init__(self) -> None:
        self.overlap = cache(overlap)
        self._column, self._tables = cache(_of_column), cache(_of_tables)

    def can_match(self, column: ColumnView, other: ColumnView) -> bool:
        return self.overlap(column, other).values > 0

    def of(self, pairs: Sequence[Pair]) -> Floats:
        """A row of FEATURES for each column and the column that it may draw its values from."""
        rows = [
            _of_values(one, other, self.overlap(one, other))
            + _of_headers(one, other)
            + self._tables(one.table, other.table)
            + self._column(one)
            + self._column(other)
            for one, other in pairs
        ]
        return np.array(rows, float).reshape(len(pairs), len(FEATURES))


def _of_column(column: ColumnView) -> tuple[float, ...]:
    sketch, table = column.sketch, column.table
    return (
        sketch.kind == "integer",
        sketch.kind == "text",
        sketch.distinct,
        column.rows_per_value,
        column.null_share,
        column.index,
        column.named_as_key,
        column.identifies,
        name_similarity(column.subject, table.words),
        bool(column.words),
        bool(column.subject),
        column.extent[0] if column.extent else UNKNOWN,
        column.density if column.extent else UNKNOWN,
        column.unevenness if sketch.quantiles else UNKNOWN,
        sketch.length,
        sketch.numbers_rows,
        len(table.columns),
        table.describes,
        table.text_share,
        table.columns[0].unique and table.columns[0].named_as_key,
        column.counts.max(initial=1) / column.rows_per_value,
    )


def _of_values(column: ColumnView, key: ColumnView, inside: Overlap) -> tuple[float, ...]:
    ours, theirs = column.sketch.distinct, key.sketch.distinct
    contains = min(1, inside.values * ours / theirs)
    shared = inside.values, inside.rows, contains, inside.shared, inside.checked, ours / theirs
    # So many rows, drawn evenly from the key, would hold about this many of its values.
    expected = ours / (theirs * -math.expm1(-column.filled / theirs))
    if not (column.extent and key.extent):
        return (*shared, *[UNKNOWN] * 6, expected, inside.shared * column.sketch.length or UNKNOWN)
    (low, high), (key_low, key_high) = column.extent, key.extent
    span = key_high - key_low + 1
    # Integers are evidence where the key has gaps that they avoid. A run of them counts once.
    runs = 1 + max(0, inside.shared - 1) * (1 - column.density)
    return (
        *shared,
        high == key_high,
        low == key_low,
        (high - low + 1) / span,
        (abs(key_high - high) + abs(low - key_low)) / (1 + span / (column.filled + 1)),
        (max(0, high - key_high) + max(0, key_low - low)) / span,
        runs * math.log(max(1, inside.values / key.density)),
        expected,
        UNKNOWN,
    )


def _of_headers(column: ColumnView, key: ColumnView) -> tuple[float, ...]:
    own = column.table.identifier
    table, topics = (subject(key.table.words), key.table.topics) if key.unique else ((), ())
    return (
        _if_both(column.subject, key.subject, column.words == key.words),
        _alike(column.subject, key.subject),
        _alike(column.subject, table),
        _alike(column.subject, *topics),
        _alike(column.subject, key.subject, table, *(() if key.subject else topics)),
        _alike(subject(column.table.words), key.subject or subject(key.table.words)),
        _alike(key.subject, subject(column.table.words)) if column.unique else UNKNOWN,
        _has_namesake_beside(column, key),
        _has_namesake_beside(key, column),
        _if_both(column.style, key.style, column.style == key.style),
        # A design that calls one table's key plain `id` calls them all so.
        bool(own.subject) == bool(key.subject) if own and own.words and key.words else UNKNOWN,
    )


def _of_tables(one: TableView, other: TableView) -> tuple[float, ...]:
    """Whether two tables were designed together."""
    apart = (abs(ours - theirs) / YEAR for ours in one.dates for theirs in other.dates)
    return (
        one is other,
        one.folder == other.folder or not (one.folder and other.folder),
        len(one.headers & other.headers),
        _jaccard(one.header_words, other.header_words),
        _jaccard(one.styles, other.styles),
        _jaccard(one.cases, other.cases),
        min(apart, default=UNKNOWN),
    )


def _has_namesake_beside(column: ColumnView, other: ColumnView) -> bool:
    rivalled = column.name != other.name and column.name in other.table.headers
    return rivalled and bool(column.subject) and column.table is not other.table


def _alike(name: Words, *others: Words) -> float:
    scores = [name_similarity(name, other) for other in others if name and other]
    return max(scores, default=UNKNOWN)


def _jaccard(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / len(one | other) if one and other else UNKNOWN


def _if_both(one: object, other: object, value: float) -> float:
    return value if one and other else UNKNOWN
