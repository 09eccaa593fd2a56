"""From a pair of columns to a join: its whole key, its cardinality and its match rate."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations

from ground.model.match import Cardinality
from ground.model.sketch import NO_LIMIT
from ground.related.overlap import MIN_SAMPLE, overlap
from ground.related.row_overlap import RowCheck
from ground.related.sketch_view import ROWS_PER_KEY, ColumnView, Pair

MAX_KEY_COLUMNS, MEMBERS_TRIED = 5, 8
# A pair joins a composite key only if this share of one column's values is in the other.
LEAST_INCLUSION = 0.5
# Columns whose combinations outnumber the rows by more than this look unique in any small sample.
DENSE_GRID = 2
# Otherwise the sample must be large enough to show this many duplicates, if every row had one.
MIN_EXPECTED_DUPLICATES = 2


def complete_key(lead: Pair, mapped: Iterable[Pair]) -> tuple[Pair, ...]:
    """`lead`, with the fewest mapped pairs that make it a key of either table, if any do."""
    members = [pair for pair in mapped if can_join(pair) and {*pair}.isdisjoint(lead)]
    members.sort(key=lambda pair: (not pair[1].named_as_key, pair[1].index))
    anchor = lead[1].table.sketch.sample.anchor
    members.sort(key=lambda pair: pair[1].index != anchor)  # a key with it can be checked best
    for side in (1, 0):
        for size in range(1, MAX_KEY_COLUMNS):
            for rest in combinations(members[:MEMBERS_TRIED], size):
                on = tuple(sorted((lead, *rest), key=lambda pair: pair[1].index))
                if is_key([pair[side] for pair in on]) and match_rate(on)[0]:
                    return on
    return (lead,)


def is_key(columns: Sequence[ColumnView]) -> bool:
    """Whether hardly any two rows agree in all of these columns."""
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
    """A key may have a few duplicates, but a join is one to one only if the query's has none."""
    ours, theirs = (is_key(columns) for columns in zip(*on, strict=True))
    if theirs:
        ours &= len(on) > 1 or on[0][0].rows_per_value == 1
        return "one-to-one" if ours else "many-to-one"
    return "one-to-many" if ours else "many-to-many"


def match_rate(on: Sequence[Pair]) -> tuple[float, bool]:
    """The share of the query's rows that find a partner, and whether it is exact."""
    query, other = (column.table for column in on[0])
    rates = [overlap(*pair).rows * pair[0].filled / max(1, query.rows) for pair in on]
    if len(on) == 1:
        return rates[0], all(column.sketch.complete for column in on[0])
    check = RowCheck(on)
    keys = {*map(tuple, check.theirs.T.tolist())}
    found = sum(all(key) and tuple(key) in keys for key in check.ours.T.tolist())
    if check.exact and found:
        return found / query.rows, True
    # The columns' own rates rest on thousands of values, so the few sampled rows can only lower it.
    at_most = min(rates)
    if is_key([ours for ours, _ in on]):
        at_most = min(at_most, other.rows / query.rows)
    rate = check.share(found, at_most) if check.conclusive else min(at_most, math.prod(rates))
    return rate, False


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
