"""What two tables' samples of rows say about the rows that they share."""

import math
from collections.abc import Sequence

import numpy as np

from ground.model.sketch import NO_LIMIT
from ground.related.overlap import MIN_SAMPLE, overlap
from ground.related.row_sample import Cells
from ground.related.sketch_view import ColumnView, Pair

# Two rows are the same if this share of their information agrees: cleaning changes some cells.
SAME_ROW = 0.7
# A count this many standard deviations below its expectation is still put down to chance.
LEEWAY = 2.5
LEFT_BY_CHANCE = 0.1  # the share of its values that a rescaled column keeps by chance


class RowCheck:
    """The first table's sampled rows that the second's sample would show, if it held them.

    `ours` and `theirs` have the cells of the paired columns, by column and then row.
    """

    def __init__(self, pairs: Sequence[Pair]) -> None:
        table, other = (column.table for column in pairs[0])
        sample = other.sketch.sample
        self.ours: Cells = table.cells[[ours.index for ours, _ in pairs]]
        self.theirs: Cells = other.cells[[theirs.index for _, theirs in pairs]]
        self.fraction = sample.fraction
        indices = [theirs.index for _, theirs in pairs]
        self.anchor = indices.index(sample.anchor) if sample.anchor in indices else None
        if sample.limit != NO_LIMIT:
            anchors = self.ours[self.anchor or 0]
            known = (anchors > 0) & (anchors < sample.limit) & (self.anchor is not None)
            self.ours = self.ours[:, known]
        self.expected: float = self.ours.shape[1] * self.fraction
        self.exact = self.expected == table.rows
        self.conclusive = self.expected >= max(1, min(MIN_SAMPLE, table.rows))

    def share(self, found: int, at_most: float = 1) -> float:
        """The share of rows that match, if `found` did. It is `at_most` unless clearly less."""
        expected = self.expected * at_most
        noise = 0 if self.exact else math.sqrt(expected * (1 - self.fraction * at_most))
        return at_most if found >= expected - LEEWAY * noise and found else found / self.expected


def shared_rows(pairs: Sequence[Pair]) -> float:
    """About how many rows two tables share, given their mapped columns."""
    pairs = [pair for pair in pairs if not all(column.sketch.numbers_rows for column in pair)]
    pairs = [pair for pair in pairs if not _recoded(*pair)]
    if not pairs:
        return 0.0
    flipped = [(theirs, ours) for ours, theirs in pairs]
    ways = sorted((pairs, flipped), key=lambda way: way[0][0].table.rows)
    most = ways[0][0][0].table.rows
    for way in ways:
        if (check := RowCheck(way)).conclusive:
            rows = way[0][0].table.rows
            return min(most, rows * check.share(_matches(way, check), most / rows))
    return most * _share_by_columns(ways[0])


def identifies_rows(pair: Pair) -> bool:
    """Whether equal values mean the same row. Any two tables may number theirs from 1."""
    ours, theirs = pair
    if ours.numbered and theirs.numbered and not (ours.words and ours.words == theirs.words):
        return False
    return all(c.unique and c.joinable and not c.sketch.numbers_rows for c in pair)


def _recoded(ours: ColumnView, theirs: ColumnView) -> bool:
    """Whether one column is the other rescaled or encoded: it has as many values, but others."""
    one, other = ours.sketch, theirs.sketch
    return (
        (one.kind != other.kind or one.kind == "real")
        and (ours.filled, one.distinct) == (theirs.filled, other.distinct)
        and 1 < one.distinct < ours.filled
        and overlap(ours, theirs).values < LEFT_BY_CHANCE
    )


def _share_by_columns(pairs: Sequence[Pair]) -> float:
    """When no row can be checked: by a key if there is one, else as if columns were independent."""
    shares = {pair: found.values for pair in pairs if (found := overlap(*pair)).checked}
    if not shares:
        return 0.0
    if any(map(identifies_rows, shares)):
        return min(shares.values())
    # Any two surveys share their ages and sexes, so every column of the narrower table must map.
    width = min(sum(not c.numbers_rows for c in end.table.sketch.columns) for end in pairs[0])
    compared = sum(not any(c.sketch.numbers_rows for c in pair) for pair in pairs)
    return math.prod(shares.values()) if compared >= width else 0.0


def _matches(pairs: Sequence[Pair], check: RowCheck) -> int:
    agreed = np.zeros((check.ours.shape[1], check.theirs.shape[1]))
    compared, numbered_alike = np.zeros_like(agreed), np.ones_like(agreed, bool)
    for pair, ours, theirs in zip(pairs, check.ours, check.theirs, strict=True):
        if any(column.sketch.numbers_rows for column in pair):
            # Every table has a row 7, so its number can rule a match out but is no evidence of one.
            numbered_alike &= np.equal.outer(ours, theirs)
            continue
        information = math.log1p(max(column.sketch.distinct for column in pair))
        filled = np.outer(ours > 0, theirs > 0)
        agreed += information * (filled & np.equal.outer(ours, theirs))
        compared += information * filled
    same = numbered_alike & (agreed > 0) & (agreed >= SAME_ROW * compared)
    return int(min(same.any(axis=1).sum(), same.any(axis=0).sum()))
