"""From a pair of columns to a join: its whole key, its cardinality and its match rate."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ground.model.match import Cardinality
from ground.model.sketch import NO_LIMIT
from ground.related.overlap import MIN_SAMPLE, normalised, overlap
from ground.related.row_overlap import RowCheck
from ground.related.sketch_view import ROWS_PER_KEY, ColumnView, Pair
from ground.tables.buffers import Integers

MAX_KEY_COLUMNS, MEMBERS_TRIED = 5, 8
# A pair joins a composite key only if this share of one column's values is in the other.
LEAST_INCLUSION = 0.5
# Columns whose combinations outnumber the rows by more than this look unique in any small sample.
DENSE_GRID = 2
# Otherwise the sample must be large enough to show this many duplicates, if every row had one.
MIN_EXPECTED_DUPLICATES = 2
# Columns restate each other if each has this many values for each pair. Real codes get reused.
ONE_TO_ONE = 0.9
DEVIATIONS = 2.6  # a range holds the true rate 99 times in 100


class MatchRate(NamedTuple):
    """The share of the query's rows that find a partner."""

    estimate: float
    low: float
    high: float
    exact: bool = False


def complete_key(lead: Pair, mapped: Iterable[Pair]) -> tuple[Pair, ...]:
    """`lead`, with the fewest mapped pairs that make it a key of either table, if any do."""
    members = [pair for pair in mapped if {*pair}.isdisjoint(lead) and _can_complete(lead, pair)]
    members.sort(key=lambda pair: (not pair[1].named_as_key, pair[1].index))
    anchor = lead[1].table.sketch.sample.anchor
    members.sort(key=lambda pair: pair[1].index != anchor)  # a key with it can be checked best
    for side in (1, 0):
        # A unique column makes a key of any lead, so its rows must be seen to agree in the lead.
        usable = [pair for pair in members if not pair[side].unique or repeats([pair], lead)]
        for size in range(1, MAX_KEY_COLUMNS):
            for rest in combinations(usable[:MEMBERS_TRIED], size):
                on = tuple(sorted((lead, *rest), key=lambda pair: pair[1].index))
                if is_key([pair[side] for pair in on]) and match_rate(on).estimate:
                    return on
    return (lead,)


def _can_complete(lead: Pair, pair: Pair) -> bool:
    """Whether `pair` could be the rest of a key. That its values overlap is not enough."""
    ours, theirs = pair
    if not can_join(pair):
        return False
    if ours.is_declared and theirs.is_declared and ours.subject != theirs.subject:
        return False
    # A team's code restates its id. Beside the id of another team, it is another attribute.
    restated = {_restates(lead[side], pair[side]) for side in (0, 1)}
    return restated != {True, False}


def _restates(column: ColumnView, other: ColumnView) -> bool | None:
    """Whether two columns of a table pair their values one to one. None if too few repeat."""
    rows = [tuple(row) for row in column.table.cells[[column.index, other.index]].T.tolist()]
    pairs = {row for row in rows if all(row)}
    if any(len({pair[side] for pair in pairs}) < ONE_TO_ONE * len(pairs) for side in (0, 1)):
        return False
    return True if min(len(pairs), sum(map(all, rows)) - len(pairs)) >= MIN_SAMPLE else None


def is_key(columns: Sequence[ColumnView]) -> bool:
    """Whether these columns look like a key. This chooses a join, and is never stated as fact."""
    if any(column.unique for column in columns):
        return True
    table = columns[0].table
    grid = math.prod(column.sketch.distinct for column in columns)
    if len(columns) == 1 or grid * ROWS_PER_KEY < table.rows or not table.cells.size:
        return False
    rows = table.cells[[column.index for column in columns]].T.tolist()
    different = len({*map(tuple, rows)})
    if shows_duplicates(columns) or grid <= DENSE_GRID * table.rows:
        return len(rows) <= ROWS_PER_KEY * different
    return len(rows) == different and len(rows) ** 2 / 2 >= MIN_EXPECTED_DUPLICATES * table.rows


def shows_duplicates(columns: Sequence[ColumnView]) -> bool:
    """Whether rows that agree in these columns are sampled together, as they are by the anchor."""
    sample = columns[0].table.sketch.sample
    return sample.limit == NO_LIMIT or any(column.index == sample.anchor for column in columns)


def cardinality(on: Sequence[Pair]) -> Cardinality:
    """A side is "one" only if it is proven unique."""
    loosely = any(normalised(*pair) for pair in on)
    ours, theirs = (_is_unique(columns, loosely) for columns in zip(*on, strict=True))
    return "unknown" if theirs is None else cardinality_of(bool(ours), theirs)


def cardinality_of(ours_unique: bool, theirs_unique: bool) -> Cardinality:
    if theirs_unique:
        return "one-to-one" if ours_unique else "many-to-one"
    return "one-to-many" if ours_unique else "many-to-many"


def _is_unique(columns: Sequence[ColumnView], loosely: bool) -> bool | None:
    """None if the sketch cannot tell. Values that are compared `loosely` may become equal."""
    table = columns[0].table
    rows = [row for row in table.cells[[c.index for c in columns]].T.tolist() if all(row)]
    repeats = len(columns) == 1 and columns[0].counts.max(initial=0) > 1
    if repeats or len({*map(tuple, rows)}) < len(rows):
        return False
    steady = [c for c in columns if c.sketch.complete or not (loosely and c.sketch.spellings)]
    if table.primary_key and {c.name for c in steady}.issuperset(table.primary_key):
        return True
    # A sketch that was merged from two has only an estimate of `distinct`, and always has counts.
    counted = [c for c in steady if c.sketch.complete or not c.sketch.counts]
    if not table.sampled and (
        table.cells.shape[1] == table.rows or any(c.rows_per_value == 1 for c in counted)
    ):
        return True
    combinations = math.prod(column.sketch.distinct for column in columns)
    return False if combinations < table.rows - sum(c.sketch.nulls for c in columns) else None


def match_rate(on: Sequence[Pair]) -> MatchRate:
    query, other = (column.table for column in on[0])
    rates = [*map(_rate_of_column, on)]
    if len(on) == 1:
        return rates[0]
    check = RowCheck(on)
    keys = {*map(tuple, check.theirs.T.tolist())}
    found = sum(all(key) and tuple(key) in keys for key in check.ours.T.tolist())
    checked = check.ours.shape[1] if other.cells.size else 0
    if check.exact and checked and not (query.sampled or other.sampled):
        rate = found / query.rows
        return MatchRate(rate, rate, rate, exact=True)
    # Values that each have a partner may never occur together, so the columns give only a ceiling.
    at_most, low, high = min(r.estimate for r in rates), 0.0, min(r.high for r in rates)
    if checked:
        # Rows are sampled by their anchors: the query's own, and then the other table's.
        own = query.sketch.sample.anchor
        anchors = [(query.columns[own], query.cells[own])]
        if check.anchor is not None and other.sketch.sample.limit != NO_LIMIT:
            anchors.append((on[check.anchor][0], check.ours[check.anchor]))
        lows, highs = zip(
            *(_range(found / checked, c, np.unique_counts(cells).counts) for c, cells in anchors),
            strict=True,
        )
        low = min(lows) * min(1 - ours.null_share for ours, _ in on)
        high = min(high, max(highs)) if check.fraction == 1 and not other.sampled else high
    density = other.rows / math.prod(theirs.sketch.distinct for _, theirs in on)
    estimate = check.share(found, at_most) if check.conclusive else at_most * min(1, density)
    return MatchRate(min(max(low, estimate), high), min(low, high), high)


def _rate_of_column(pair: Pair) -> MatchRate:
    ours, theirs = pair
    seen, filled = overlap(ours, theirs), ours.filled / max(1, ours.table.rows)
    rate = seen.rows * filled
    if ours.sketch.complete and theirs.sketch.complete:
        return MatchRate(rate, rate, rate, exact=True)
    if not seen.shared and seen.checked < MIN_SAMPLE:
        return MatchRate(rate, 0, filled)
    low, high = _range(seen.rows, ours, ours.counts[: seen.checked])
    return MatchRate(rate, low * filled, filled if theirs.table.sampled else high * filled)


def _range(share: float, column: ColumnView, counts: Integers) -> tuple[float, float]:
    """Where a share of all rows lies, if it was measured on some values with `counts` rows each."""
    rows = counts.astype(float)
    # Wilson's interval, in which the rows of one value count as one observation.
    weight = DEVIATIONS**2 * (rows @ rows) / rows.sum() ** 2
    middle, spread = share + weight / 2, math.sqrt(weight * (share * (1 - share) + weight / 4))
    low, high = max(0, (middle - spread) / (1 + weight)), min(1, (middle + spread) / (1 + weight))
    # The rows that such values do not account for belong to a few frequent ones, which went unseen.
    typical = min(1, rows.mean() / column.rows_per_value)
    seen = min(typical, rows.sum() / column.filled)
    known, rest = seen * share, typical - seen
    return float(known + rest * low), float(known + rest * high + 1 - typical)


def growth(ours: ColumnView, theirs: ColumnView) -> float | None:
    """The rows of a left join on two columns for each of our rows, by the values in both."""
    _, here, there = np.intersect1d(ours.hashes, theirs.hashes, True, return_indices=True)
    checked = ours.counts[: overlap(ours, theirs).checked].sum()
    if not checked or theirs.table.sampled:
        return None
    return float(
        1 + ours.counts[here] @ (theirs.counts[there] - 1) / checked * (1 - ours.null_share)
    )


def repeats(on: Sequence[Pair], pair: Pair) -> bool:
    """Whether the sampled rows that join `on` these pairs also agree in the columns of `pair`."""
    check = RowCheck([*on, pair])
    theirs = {tuple(key): cell for *key, cell in check.theirs.T.tolist() if all(key) and cell}
    ours = {tuple(key): cell for *key, cell in check.ours.T.tolist()}
    both = ours.keys() & theirs.keys()
    return len(both) >= MIN_SAMPLE and all(ours[key] == theirs[key] for key in both)


def can_join(pair: Pair) -> bool:
    """Whether two columns that hold the same attribute could be part of a key."""
    ours, theirs = pair
    return (
        ours.joinable
        and theirs.joinable
        and max(overlap(ours, theirs).values, overlap(theirs, ours).values) >= LEAST_INCLUSION
    )
