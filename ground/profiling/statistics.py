"""Moments, quantiles and the histogram of a column, from its values in order."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ground.model.profile import Histogram
from ground.profiling.counts import SortedColumn
from ground.profiling.integer_counter import SortedRun
from ground.profiling.sort_keys import FloatCodec, SortKeyCodec
from ground.tables.buffers import Floats, Integers

PERCENTILES = (1, 5, 25, 50, 75, 95, 99)
BINS = 20
_QUANTILE_NAMES = tuple(f"p{percentile}" for percentile in PERCENTILES)
_EDGE_NUMBERS = np.arange(1.0, BINS)
_LARGE = 2.0**32
_EXACT_INTEGERS = 2.0**52
_FINITE_KEY = int(np.array(np.finfo(np.float64).max).view(np.int64))
_FINITE_KEYS = np.array([-_FINITE_KEY - 1, _FINITE_KEY + 1])


@dataclass(frozen=True, slots=True)
class FiniteRange:
    """The finite values of a column: how many cells hold one, and the lowest and highest key."""

    codec: SortKeyCodec
    runs: Sequence[Callable[[], SortedRun]]
    cells: int
    ends: Integers


@dataclass(frozen=True, slots=True)
class Statistics:
    avg: float | None = None
    variance: float | None = None
    std_dev: float | None = None
    kurtosis: float | None = None
    quantiles: dict[str, float] | None = None
    histogram: Histogram | None = None


def finite_range(ordered: SortedColumn) -> FiniteRange | None:
    """The column without NaN and the infinities, or None if that leaves nothing."""
    ends: list[int] = []
    runs, cells = [], 0
    for load in ordered.runs:
        keys, counts = load()
        if isinstance(ordered.codec, FloatCodec):
            start, stop = keys.searchsorted(_FINITE_KEYS).tolist()
            if stop - start < len(keys):
                keys, counts = keys[start:stop], counts[start:stop]
                load = partial(SortedRun, keys, counts)
        if len(keys):
            runs.append(load)
            ends += keys[0], keys[-1]
            cells += int(counts.sum())
    return FiniteRange(ordered.codec, runs, cells, np.array([ends[0], ends[-1]])) if runs else None


def statistics(span: FiniteRange) -> Statistics:
    """The statistics of a column of numbers. One too large for a float is None."""
    low, high = span.codec.numbers(span.ends).tolist()
    # Floats cannot tell large neighbours apart, so those are binned by their gap from the lowest.
    is_large = max(low, -high) >= _EXACT_INTEGERS and not isinstance(span.codec, FloatCodec)
    origin = int(span.ends[0]) if is_large else None
    ends = (low, high) if origin is None else span.codec.gaps(span.ends, origin).tolist()
    edges, end = _bins(ends[0], ends[1], span.codec.kind)
    quantiles, counts = _distribution(span, edges, origin)
    histogram = Histogram(low, end if origin is None else low + end, counts)
    if span.ends[0] == span.ends[1]:
        spread = 0.0 if span.cells > 1 else None
        return Statistics(low, spread, spread, None, quantiles, histogram)
    avg, std_dev, variance, kurtosis = _moments(span, low, high)
    return Statistics(avg, _finite(variance), _finite(std_dev), kurtosis, quantiles, histogram)


def _moments(span: FiniteRange, low: float, high: float) -> tuple[float, float, float, float]:
    """Mean, standard deviation, variance and kurtosis, in two passes, as one would lose digits."""
    codec, cells = span.codec, span.cells
    # A power of two scales exactly, and keeps fourth powers within a float's range.
    scale = math.ldexp(0.5, math.frexp(max(-low, high))[1])
    # Large integers that lie close together differ in digits that a float does not hold, so they
    # are measured from the one nearest to zero.
    nearest = int(high < 0)
    shifted = max(low, -high) > _LARGE and not isinstance(codec, FloatCodec)

    def scaled_runs() -> Iterator[tuple[Floats, Integers]]:
        for load in span.runs:
            keys, counts = load()
            numbers = codec.gaps(keys, span.ends[nearest]) if shifted else codec.numbers(keys)
            yield numbers / scale, counts

    mean = sum(float((numbers * counts).sum()) for numbers, counts in scaled_runs()) / cells
    second = fourth = 0.0
    for numbers, counts in scaled_runs():
        squares = np.square(numbers - mean)
        weighted = squares * counts
        second += float(weighted.sum())
        fourth += float((weighted * squares).sum())
    variance = second / (cells - 1)
    avg = mean * scale + ((low, high)[nearest] if shifted else 0.0)
    kurtosis = cells * fourth / second**2 - 3
    return avg, math.sqrt(variance) * scale, variance * scale * scale, kurtosis


def _distribution(
    span: FiniteRange, edges: Floats, origin: int | None
) -> tuple[dict[str, float], tuple[int, ...]]:
    """Quantiles by nearest rank, so each is a value of the column, and the rows in each bin."""
    places = np.array([(span.cells * percentile + 99) // 100 for percentile in PERCENTILES])
    quantiles: list[float] = []
    below_edges, seen = np.zeros(len(edges), np.int64), 0
    for load in span.runs:
        keys, counts = load()
        numbers = span.codec.numbers(keys)
        running = np.zeros(len(counts) + 1, np.int64)
        counts.cumsum(out=running[1:])
        reached = running[1:].searchsorted(places[len(quantiles) :] - seen)
        quantiles += numbers[reached[reached < len(numbers)]].tolist()
        binned = numbers if origin is None else span.codec.gaps(keys, origin)
        below_edges += running[binned.searchsorted(edges)]
        seen += int(running[-1])
    bounds = [0, *below_edges.tolist(), seen]
    bins = tuple(map(operator.sub, bounds[1:], bounds))
    return dict(zip(_QUANTILE_NAMES, quantiles, strict=True)), bins


def _bins(low: float, high: float, kind: pa.DataType) -> tuple[Floats, float]:
    """The edges between the bins, and the end of the last one."""
    if low == high:
        return np.zeros(0), high
    if pa.types.is_integer(kind) and max(-low, high) < _EXACT_INTEGERS:
        # With a width that is not whole, even counts would look like a comb.
        width = math.ceil((high - low + 1) / BINS)
        bins = math.ceil((high - low + 1) / width)
        return low + _EDGE_NUMBERS[: bins - 1] * width, low + bins * width
    if math.isinf(high - low):
        return 2 * _bins(low / 2, high / 2, kind)[0], high
    return low + _EDGE_NUMBERS * ((high - low) / BINS), high


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
