"""Profiling the new rows of a version."""

import math
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.moments import Moments
from ground.model.row_changes import NewRows, NewValues
from ground.profiling import as_text
from ground.profiling.cells import countable
from ground.structure.column_scan import AMOUNT, MAX_CATEGORIES
from ground.structure.columns import NUMBER_TYPES
from ground.structure.domains.base import fits
from ground.structure.shapes import count_shapes
from ground.structure.sorted_sample import numbers_of
from ground.tables import Table, infer_type, type_name
from ground.tables.buffers import Floats, Integers

MAX_ROWS = 1 << 13
MAX_SHAPES = 20
SHAPED_VALUES = 1024
_EPOCH = date(1970, 1, 1)


def profile_new_rows(sample: pa.Table, rows: int, table: Table) -> NewRows:
    """A profile of `rows` rows of `table`, from an even sample of them."""
    if len(sample) > MAX_ROWS:
        sample = sample.take(np.linspace(0, len(sample) - 1, MAX_ROWS).astype(np.int64))
    columns = {
        name: _profile(countable(cells.combine_chunks()), name, table)
        for name, cells in zip(sample.column_names, sample.columns, strict=True)
    }
    return NewRows(rows, len(sample), columns)


def _profile(cells: pa.Array, name: str, table: Table) -> NewValues:
    written, counted = pc.value_counts(cells).flatten()
    values, counts = written, counted.to_numpy()
    if name in table.untyped:
        values = infer_type(written, table.layout).values
    if values.null_count:
        present = values.is_valid()
        written, values = written.filter(present), values.filter(present)
        counts = counts[present.to_numpy(zero_copy_only=False)]
    nulls = len(cells) - int(counts.sum())
    if not len(values):
        return NewValues(nulls=nulls)
    step = len(written) // SHAPED_VALUES + 1
    shown = as_text(written if step == 1 else written.take(np.arange(0, len(written), step)))
    data_type, categories = type_name(values.type), None
    if len(shown) <= MAX_CATEGORIES and (written.type == pa.string() or data_type == "boolean"):
        categories = dict(zip(shown.to_pylist(), counts.tolist(), strict=True))
    numbers, weights = _numbers(values, counts, data_type)
    return NewValues(
        nulls=nulls,
        distinct=len(values),
        zeros=int(weights[numbers == 0].sum()),
        shapes=count_shapes(shown, counts[::step], MAX_SHAPES)[0],
        amounts=_moments(numbers, weights),
        quartiles=_quartiles(numbers, weights),
        days=_days(values) if data_type in ("date", "timestamp") else None,
        categories=categories,
    )


def _numbers(values: pa.Array, counts: Integers, data_type: str) -> tuple[Floats, Integers]:
    """The finite numbers and their counts, even if a few other values keep them typed as text."""
    if data_type in NUMBER_TYPES:
        numbers = numbers_of(values)
        finite = np.isfinite(numbers)
        return numbers[finite], counts[finite]
    if values.type == pa.string() and fits(values[:8], AMOUNT).any():
        chosen = fits(values, AMOUNT)
        return numbers_of(values.filter(chosen).cast(pa.float64())), counts[chosen]
    return np.zeros(0), counts[:0]


def _moments(numbers: Floats, counts: Integers) -> Moments | None:
    if not (total := int(counts.sum())):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        mean = float(numbers @ counts / total)
        squares = float((numbers - mean) ** 2 @ counts)
    return Moments(total, mean, squares) if math.isfinite(squares) else None


def _quartiles(numbers: Floats, counts: Integers) -> tuple[float, float, float] | None:
    if not len(numbers):
        return None
    order = numbers.argsort()
    ranks = counts[order].cumsum()
    at = ranks.searchsorted([ranks[-1] * share for share in (0.25, 0.5, 0.75)])
    low, middle, high = numbers[order[at]].tolist()
    return low, middle, high


def _days(values: pa.Array) -> tuple[date, date] | None:
    days = numbers_of(values)
    try:
        return _EPOCH + timedelta(days.min() // 1), _EPOCH + timedelta(days.max() // 1)
    except OverflowError:
        return None
