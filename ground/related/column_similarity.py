"""How alike each column of one table is to each column of another.

Headers, values, words, distributions, shapes and scales each give a chance that two columns hold
the same attribute, and they are combined as independent probabilities.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist

from ground.model.sketch import QUANTILES
from ground.model.words import header_labels, skeleton
from ground.related.sketch_view import ColumnView
from ground.tables.buffers import Floats, Hashes, Integers

# The highest probability that each kind of evidence can give alone.
HEADER, VALUES, WORDS, DISTRIBUTION, SHAPE, SCALE = 0.7, 0.85, 0.45, 0.6, 0.5, 0.5
HASHES_COMPARED = 256
# Unrelated headers share this much of their letters by chance.
CHANCE_LETTERS = 0.6
# Sharing this many values counts as half the evidence. Any two numeric columns share a few.
CHANCE_TEXTS, CHANCE_NUMBERS = 1, 10
# Similarity falls to a third when quantiles differ by this share of the columns' spread.
QUANTILE_TOLERANCE = 0.1
MAX_DECIMALS = 6


class ColumnFeatures:
    """The features of a table's columns, as arrays, so that all pairs are compared at once."""

    def __init__(self, columns: Sequence[ColumnView]) -> None:
        sketches = [column.sketch for column in columns]
        self.headers = [skeleton(column.words) for column in columns]
        self.header_words = [_unpack(header_labels(column.name))[1:] for column in columns]
        self.values = [column.hashes[:HASHES_COMPARED] for column in columns]
        self.limits = np.array([*map(_limit, columns)], np.uint64)
        self.chance = np.array(
            [CHANCE_TEXTS if s.kind == "text" else CHANCE_NUMBERS for s in sketches]
        )
        self.words = [_unpack(sketch.words) for sketch in sketches]
        self.shapes = [_unpack(sketch.shapes) for sketch in sketches]
        self.lengths = np.array([sketch.length for sketch in sketches])
        self.distinct = np.array([sketch.distinct for sketch in sketches])
        self.repeats = np.array([column.rows_per_value for column in columns])
        self.quantiles = np.full((len(columns), QUANTILES), np.nan)
        self.scales = np.full((len(columns), 3), np.nan)
        for index, column in enumerate(columns):
            if column.sketch.quantiles:
                self.quantiles[index] = column.quantiles
                self.scales[index] = _scale(column.quantiles.tolist())


def similarities(ours: ColumnFeatures, theirs: ColumnFeatures) -> Floats:
    """A matrix of similarities from 0 to 1, with a row for each of our columns."""
    repeats = np.sqrt(_ratios(ours.repeats, theirs.repeats))
    chances = (
        HEADER * _headers(ours, theirs),
        VALUES * _values(ours, theirs),
        WORDS * np.sqrt(_cosines(ours.words, theirs.words)),
        DISTRIBUTION * _distributions(ours, theirs),
        # These two recognise another slice of a sorted table, which shares no value or range.
        SHAPE * repeats * _shapes(ours, theirs),
        SCALE * repeats * _scales(ours, theirs),
    )
    return np.asarray(1 - np.prod(1 - np.array(chances), axis=0))


def _headers(ours: ColumnFeatures, theirs: ColumnFeatures) -> Floats:
    """By letters, which finds shortened headers and cognates, or by words in any order."""
    letters = cdist(ours.headers, theirs.headers, scorer=Indel.normalized_similarity)
    letters = (letters - CHANCE_LETTERS) / (1 - CHANCE_LETTERS)
    letters[[not header for header in ours.headers]] = 0
    return np.asarray(np.maximum(letters, _cosines(ours.header_words, theirs.header_words)))


def _values(ours: ColumnFeatures, theirs: ColumnFeatures) -> Floats:
    shared = _shared(ours.values, theirs.values)
    sizes = np.sqrt(np.maximum(_checkable(ours, theirs) * _checkable(theirs, ours).T, 1))
    return np.asarray(shared / sizes * shared / (shared + ours.chance[:, None]))


def _checkable(ours: ColumnFeatures, theirs: ColumnFeatures) -> Integers:
    """For each pair, how many of our sampled values would be in their sketch if they held them."""
    return np.array([hashes.searchsorted(theirs.limits, "right") for hashes in ours.values])


def _distributions(ours: ColumnFeatures, theirs: ColumnFeatures) -> Floats:
    # The extremes of two samples of one population differ by far more than the rest.
    one, other = ours.quantiles[:, 1:-1], theirs.quantiles[:, 1:-1]
    with np.errstate(all="ignore"):
        gaps = np.abs(one[:, None] - other).mean(axis=2)
        spreads = np.add.outer(np.ptp(one, axis=1), np.ptp(other, axis=1))
        nearness = np.nan_to_num(np.exp(-gaps / spreads / QUANTILE_TOLERANCE))
    distinct = np.minimum.outer(ours.distinct, theirs.distinct)
    return np.asarray(nearness * distinct / (distinct + QUANTILES / 3))


def _shapes(ours: ColumnFeatures, theirs: ColumnFeatures) -> Floats:
    return _cosines(ours.shapes, theirs.shapes) * _ratios(ours.lengths, theirs.lengths) ** 2


def _scales(ours: ColumnFeatures, theirs: ColumnFeatures) -> Floats:
    distances = np.abs(ours.scales[:, None] - theirs.scales).sum(axis=2)
    return np.asarray(np.nan_to_num(np.exp(-distances)))


def _scale(quantiles: Sequence[float]) -> tuple[float, float, float]:
    """Magnitude, precision and sign, in units such that a difference of 1 is a clear one."""
    typical = sum(abs(number) / len(quantiles) for number in quantiles[1:-1])
    decimals = max(len(repr(number).partition(".")[2].rstrip("0")) for number in quantiles)
    return (
        math.log(typical + 10**-MAX_DECIMALS, 5),
        2 * math.log1p(min(decimals, MAX_DECIMALS)),
        0.7 * (quantiles[0] < 0),
    )


def _limit(column: ColumnView) -> np.uint64:
    if len(column.hashes) > HASHES_COMPARED:
        return np.uint64(column.hashes[HASHES_COMPARED - 1])
    return column.limit


def _ratios(ours: Floats, theirs: Floats) -> Floats:
    """The smaller of each pair over the larger."""
    larger = np.maximum.outer(ours, theirs)
    return np.asarray(np.minimum.outer(ours, theirs) / np.where(larger, larger, 1))


def _cosines(ours: Sequence[Hashes], theirs: Sequence[Hashes]) -> Floats:
    sizes = np.outer([*map(len, ours)], [*map(len, theirs)])
    return np.asarray(_shared(ours, theirs) / np.sqrt(np.maximum(sizes, 1)))


def _shared(ours: Sequence[Hashes], theirs: Sequence[Hashes]) -> Floats:
    """The size of the intersection of each of our lists with each of theirs."""
    common = np.intersect1d(np.concatenate(ours), np.concatenate(theirs))
    if not len(common):
        return np.zeros((len(ours), len(theirs)))
    return np.asarray(_membership(ours, common) @ _membership(theirs, common).T, float)


def _membership(lists: Sequence[Hashes], wanted: Hashes) -> NDArray[np.float32]:
    """For each list, 1 for each of the sorted `wanted` hashes that it holds, and else 0."""
    hashes = np.concatenate(lists)
    owners = np.repeat(np.arange(len(lists)), [*map(len, lists)])
    indices = wanted.searchsorted(hashes)
    found = wanted.take(indices, mode="clip") == hashes
    held = np.zeros((len(lists), len(wanted)), np.float32)
    held[owners[found], indices[found]] = 1
    return held


def _unpack(hashes: bytes) -> Hashes:
    return np.frombuffer(hashes, np.uint64)
