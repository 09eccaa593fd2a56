"""The trained join model: three small sets of boosted trees, which NumPy alone evaluates."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ground.tables.buffers import Floats

WEIGHTS = Path(__file__).with_name("join_model.npz")
MISSING = -1e9  # stands for a feature that is not known, in training too

Question = Literal["pair", "same", "key"]


@dataclass(frozen=True, slots=True)
class Trees:
    """Complete binary trees of one depth: a row for each, with its nodes level by level."""

    features: NDArray[np.uint8]
    thresholds: NDArray[np.float32]
    leaves: NDArray[np.float16]

    def log_odds(self, rows: Floats) -> Floats:
        trees, splits = self.features.shape
        cells = np.nan_to_num(rows.astype(np.float32), nan=MISSING).ravel()
        starts, roots = np.arange(len(rows))[:, None] * rows.shape[1], np.arange(trees) * splits
        node = np.zeros((len(rows), trees), np.intp)
        for _ in range(splits.bit_length()):
            at = roots + node
            node += node + 1 + (cells[starts + self.features.take(at)] > self.thresholds.take(at))
        return np.asarray(self.leaves[np.arange(trees), node - splits].sum(axis=1, dtype=float))


@cache
def trained(question: Question) -> Trees:
    with np.load(WEIGHTS, allow_pickle=False) as arrays:
        return Trees(*(arrays[f"{question}.{part}"] for part in Trees.__match_args__))


def probability(log_odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)
