"""A repeated value in a column that is plainly meant to tell rows apart."""

import math
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from ground.model.column_names import is_identifier
from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values
from ground.structure.columns import DistinctValues
from ground.structure.domains.base import Mask

MIN_VALUES = 20
# A key has at least this many distinct values for each row.
UNIQUENESS = 0.95
# Repeats look random within a factor BY_CHANCE of the number that chance gives. A column is unique
# by design if it has BY_DESIGN times fewer.
BY_CHANCE, BY_DESIGN = 4, 10
# With more repeats than a key has, this share of the rows must still hold a value of their own, and
# at most MAX_PAIRS values may occur twice for each that occurs once.
MOSTLY_UNIQUE, MAX_PAIRS = 0.5, 0.1
# A value is overused if chance would give fewer than this many values so many repeats.
EXPECTED_BY_CHANCE = 0.1

_OVERUSED = DiscrepancyReason(
    "duplicate_key", "overused", "Is in many rows of a column whose values are mostly unique.", 0.6
)
_REPEATED = DiscrepancyReason("duplicate_key", "", "Is repeated in a column of unique ids.", 0.8)


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    values, rows = column.whole.distinct_count, column.whole.total - column.whole.null_count
    if max(MIN_VALUES, UNIQUENESS * rows) <= values < rows and _is_key(column, rows):
        repeated = column.counts > 1
        if column.data_type == "string":
            repeated &= ~column.blank
        yield from flag_values(column, repeated, _REPEATED)
    elif values >= MOSTLY_UNIQUE * rows and _may_identify_rows(column):
        yield from flag_values(column, overused(column), _OVERUSED)


def overused(column: DistinctValues) -> Mask:
    """In a column of mostly unique values, those that repeat far more than the others explain.

    Where repeats are natural, each further one is rarer by about the same factor. That factor is
    estimated from how many values occur twice, against how many occur once.
    """
    once, twice = (int((column.counts == times).sum()) for times in (1, 2))
    if once < max(MIN_VALUES, MOSTLY_UNIQUE * column.rows) or twice > MAX_PAIRS * once:
        return np.zeros(len(column.counts), bool)
    least = 1 + math.log(EXPECTED_BY_CHANCE / once) / math.log((twice + 1) / once)
    chosen = column.counts >= max(3, least)
    return chosen & ~column.blank if column.data_type == "string" and chosen.any() else chosen


def _may_identify_rows(column: DistinctValues) -> bool:
    """An id, or a first column that is not a measurement, such as the day of a daily series."""
    if not (is_identifier(column.whole.name) or column.table.columns[0] is column.whole):
        return False
    if column.data_type == "float":
        return bool((column.numbers == np.floor(column.numbers)).all())
    return column.data_type in ("string", "integer", "date", "timestamp")


def _is_key(column: DistinctValues, rows: int) -> bool:
    """Measurements and names are nearly unique by chance, and a key is so by design."""
    if column.data_type not in ("string", "integer"):
        return False
    columns = column.table.columns
    first = columns[0] is column.whole
    if is_identifier(column.whole.name):
        # After the table's own key, it refers to another table and may well repeat.
        earlier = takewhile(lambda other: other is not column.whole, columns)
        if any(is_identifier(o.name) and o.distinct_count == o.total for o in earlier):
            return False
        return not _is_drawn_from_a_key(column, rows)
    if column.data_type == "string":
        pattern = column.patterns[0]
        return str(pattern) == "UUID" or (first and pattern.is_rigid)
    return first and _repeats_over_chance(column, rows) <= 1 / BY_DESIGN


def _is_drawn_from_a_key(column: DistinctValues, rows: int) -> bool:
    """Whether it is part of a composite key: it has random repeats, and there is another id."""
    names = (other.name for other in column.table.columns if other is not column.whole)
    if column.data_type != "integer" or not any(map(is_identifier, names)):
        return False
    return 1 / BY_CHANCE < _repeats_over_chance(column, rows) < BY_CHANCE


def _repeats_over_chance(column: DistinctValues, rows: int) -> float:
    """Its repeats, divided by those of as many integers drawn at random from its range."""
    span = float(column.sample.values[-1] - column.sample.values[0] + 1)
    return (rows - column.whole.distinct_count) / (rows**2 / (2 * span))
