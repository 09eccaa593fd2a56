"""Which columns of two tables hold the same attribute: Juneau's schema mapping."""

from functools import cached_property

import numpy as np

from ground.related.column_similarity import HEADER, ColumnFeatures, similarities
from ground.related.pairing import best_pairs
from ground.related.sketch_view import Pair, TableView

# Past this many, columns are paired by header alone.
MAX_COLUMNS = 256
# A similarity below NOTICED is noise. One below MAPPED adds to a score, but is not reported.
NOTICED, MAPPED = 0.2, 0.55


def features_of(table: TableView) -> ColumnFeatures:
    return ColumnFeatures(table.columns[:MAX_COLUMNS])


class Alignment:
    """The mapping between two tables' columns. The query's `traits` are computed only once."""

    def __init__(self, query: TableView, traits: ColumnFeatures, other: TableView) -> None:
        self._ours, self._theirs = query.columns, other.columns
        self._similarities = similarities(traits, features_of(other))

    @cached_property
    def noticed(self) -> dict[Pair, float]:
        """Columns paired one to one, with their similarity, in the query's order."""
        pairs = {
            at: (to, float(self._similarities[at, to]))
            for at, to in best_pairs(self._similarities, NOTICED)
        }
        taken = {to for to, _ in pairs.values()}
        free = {column.name: column.index for column in self._theirs if column.index not in taken}
        for column in self._ours:
            if column.name in free and max(column.index, free[column.name]) >= MAX_COLUMNS:
                pairs.setdefault(column.index, (free[column.name], HEADER))
        return {
            (self._ours[at], self._theirs[to]): score for at, (to, score) in sorted(pairs.items())
        }

    @cached_property
    def mapped(self) -> dict[Pair, float]:
        """The pairs that are likely to be right."""
        return {pair: score for pair, score in self.noticed.items() if score >= MAPPED}

    @property
    def reported(self) -> dict[Pair, float]:
        """The likely pairs or, if there are none, the best guesses."""
        return self.mapped or self.noticed

    def in_order(self) -> float:
        """The greatest total similarity of pairs that keep both tables' order of columns."""
        best = np.zeros(self._similarities.shape[1] + 1)
        for row in np.where(self._similarities < NOTICED, 0, self._similarities):
            best[1:] = np.maximum.accumulate(np.maximum(best[1:], best[:-1] + row))
        return float(best[-1])
