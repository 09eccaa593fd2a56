"""A table's profile, derived from its counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.profile import ColumnProfile, FrequentValue, Profile, Value
from ground.profiling.candidate_keys import single_keys
from ground.profiling.cells import iso_text
from ground.profiling.counts import ColumnCounts, Counts
from ground.profiling.sort_keys import codec_for
from ground.profiling.statistics import FiniteRange, Statistics, finite_range, statistics
from ground.tables.buffers import is_ascii, text_buffers, text_lengths
from ground.tables.threads import in_parallel

FREQUENT = 10
# A profile shows at most this many characters of a value, so that its size has a bound.
SHOWN_CHARACTERS = 1000
NUMERIC = frozenset({"integer", "float", "decimal"})
# Up to this many values, Python sorts out a tie faster than one call of Arrow does.
_FEW = 64


def profile_of(
    rows: int,
    columns: Sequence[ColumnCounts],
    notes: Sequence[str],
    profiles: Sequence[ColumnProfile] = (),
) -> Profile:
    """The exact profile of these columns, with their keys of one column.

    `notes` are the table's, and theirs are added. `profiles` has each `column_profile`, if known.
    """
    return Profile(
        rows=rows,
        rows_seen=rows,
        columns=tuple(profiles or in_parallel(column_profile, columns, rows=rows)),
        keys=single_keys(columns),
        notes=(*notes, *(f"{column.name}: {column.note}" for column in columns if column.note)),
    )


@dataclass(frozen=True, slots=True)
class _PartStatistics:
    """The statistics of one part, which combine into those of its column."""

    shortest: int
    longest: int
    characters: int
    frequent: list[tuple[int, str]]
    """Each value's negated count and raw text, so that the commonest sorts first."""
    extremes: tuple[str | Decimal, ...]


def column_profile(column: ColumnCounts) -> ColumnProfile:
    name, data_type, total = column.name, column.data_type, column.total
    if not column.distinct_count:
        return ColumnProfile(
            name=name,
            data_type=data_type,
            total=total,
            null_count=total,
            distinct_count=0,
            empty_count=column.empty_count,
        )
    cells = total - column.null_count
    parts = [part for part in column.map_parts(lambda p: _part_statistics(p, data_type)) if part]
    span = finite_range(column.ordered) if column.ordered else None
    stats = statistics(span) if span and data_type in NUMERIC else Statistics()
    low, high = _extremes(parts, span)
    frequent = sorted(pair for part in parts for pair in part.frequent)[:FREQUENT]
    return ColumnProfile(
        name=name,
        data_type=data_type,
        total=total,
        null_count=column.null_count,
        distinct_count=column.distinct_count,
        empty_count=column.empty_count,
        non_finite_count=cells - (span.cells if span else 0) if data_type == "float" else 0,
        min=low,
        max=high,
        avg=stats.avg,
        variance=stats.variance,
        std_dev=stats.std_dev,
        kurtosis=stats.kurtosis,
        min_col_len=min(part.shortest for part in parts),
        max_col_len=max(part.longest for part in parts),
        avg_col_len=sum(part.characters for part in parts) / cells,
        quantiles=stats.quantiles,
        histogram=stats.histogram,
        frequent=tuple(FrequentValue(text[:SHOWN_CHARACTERS], -count) for count, text in frequent),
    )


def _part_statistics(part: Counts, data_type: str) -> _PartStatistics | None:
    if not len(part):
        return None
    lengths = _lengths(part.text)
    extremes = ()  # those of other types come from their sort keys
    if data_type == "string" or (data_type in NUMERIC and not codec_for(part.values.type)):
        extremes = tuple(pc.min_max(part.values).as_py().values())
    characters = int((lengths * part.counts).sum())
    return _PartStatistics(
        int(lengths.min()), int(lengths.max()), characters, _frequent(part), extremes
    )


def _lengths(text: pa.Array) -> np.ndarray:
    if is_ascii(text_buffers(text)[1]):  # a byte is a character
        return text_lengths(text)
    return np.asarray(pc.utf8_length(text))


def _frequent(part: Counts) -> list[tuple[int, str]]:
    """The commonest raw texts that occur more than once. A tie goes to the first in order."""
    counts = part.counts
    positions = (counts > 1).nonzero()[0]
    if not len(positions):
        return []
    if len(positions) > FREQUENT:
        cut = np.sort(counts[positions])[-FREQUENT]
        positions = (counts >= cut).nonzero()[0]
        if len(positions) > _FEW:
            tied = (counts == cut).nonzero()[0]
            first = pc.bottom_k_unstable(part.text.take(tied), FREQUENT).to_numpy()
            positions = np.concatenate([(counts > cut).nonzero()[0], tied[first]])
    if len(counts) <= _FEW:
        texts = part.text.to_pylist()
        chosen = [texts[position] for position in positions.tolist()]
    else:
        chosen = part.text.take(positions).to_pylist()
    return sorted(zip((-counts[positions]).tolist(), chosen, strict=True))[:FREQUENT]


def _extremes(parts: Sequence[_PartStatistics], span: FiniteRange | None) -> Sequence[Value | None]:
    if found := [value for part in parts for value in part.extremes]:
        return _plain(min(found)), _plain(max(found))
    if span is None:
        return None, None
    values = span.codec.values(span.ends)
    if pa.types.is_temporal(values.type):
        return iso_text(values)
    return [_plain(value) for value in values.to_pylist()]


def _plain(value: Value | Decimal) -> Value:
    """A value as JSON can hold it. A decimal is a number only if that loses no digit."""
    if not isinstance(value, Decimal):
        return value[:SHOWN_CHARACTERS] if isinstance(value, str) else value
    if value.as_tuple().exponent == 0 and -(2**63) <= value < 2**64:
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
