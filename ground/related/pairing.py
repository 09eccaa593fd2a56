"""Greedy one-to-one matching on a matrix of similarities."""

import numpy as np

from ground.tables.buffers import Floats


def best_pairs(similarity: Floats, at_least: float) -> list[tuple[int, int]]:
    """Rows paired with columns, most similar first, each at most once, as Juneau maps columns."""
    rows, columns = np.nonzero(similarity >= at_least)
    order = (-similarity[rows, columns]).argsort(kind="stable")
    pairs: dict[int, int] = {}
    taken = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return list(pairs.items())
