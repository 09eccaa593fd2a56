"""What the workers that share a table send each other about their columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from ground.analysis import ColumnAnalysis
from ground.model.codec import decode, encode
from ground.model.discrepancy import ColumnStructure, ColumnTrace
from ground.model.profile import ColumnProfile
from ground.profiling import ColumnCounts, Counts, TableCounts
from ground.quality.column_audit import ColumnAudit
from ground.quality.detector import DiscrepancyReason, DiscrepantValues
from ground.related.sketch_building import Candidates


@dataclass(frozen=True, slots=True)
class _Totals:
    digest: str
    columns: list[tuple[str, str, int, int, str | None]]


@dataclass(frozen=True, slots=True)
class _Flagged:
    column: str | None
    cause: DiscrepancyReason
    values: bytes | None
    rows: bytes
    suggestions: bytes | None


@dataclass(frozen=True, slots=True)
class _Column:
    profile: ColumnProfile
    flagged: list[_Flagged]
    weak_signs: list[_Flagged]
    structure: ColumnStructure
    trace: ColumnTrace
    categories: dict[str, int]
    may_determine: bool
    candidates: bytes
    has_all_values: bool


def encode_totals(counts: TableCounts) -> bytes:
    """The digest of the whole table, and the type and totals of each column that was counted."""
    sent = [(c.name, c.data_type, c.null_count, c.distinct_count, c.note) for c in counts.columns]
    return encode(_Totals(counts.digest, sent))


def with_totals(counts: TableCounts, others: Sequence[bytes]) -> TableCounts | None:
    """`counts` with the others' columns, which have no parts. None if they read other rows."""
    columns = {column.name: column for column in counts.columns}
    for totals in (decode(data, _Totals) for data in others):
        if totals.digest != counts.digest:
            return None
        for name, kind, nulls, distinct, note in totals.columns:
            columns[name] = ColumnCounts(name, kind, counts.rows, nulls, distinct, (), note=note)
    return replace(counts, columns=tuple(columns[name] for name in counts.sample.schema.names))


def encode_columns(columns: Mapping[str, ColumnAnalysis]) -> bytes:
    return encode({name: _sent_column(column) for name, column in columns.items()})


def decode_columns(data: bytes) -> dict[str, ColumnAnalysis]:
    return {name: _column(sent) for name, sent in decode(data, dict[str, _Column]).items()}


def _sent_column(column: ColumnAnalysis) -> _Column:
    audit, candidates = column.audit, column.candidates()
    return _Column(
        column.profile,
        [*map(_sent_flagged, audit.flagged)],
        [*map(_sent_flagged, audit.weak_signs())],
        audit.structure,
        audit.trace,
        audit.categories,
        audit.may_determine,
        _sent_counts(candidates.counts),
        candidates.are_all,
    )


def _column(sent: _Column) -> ColumnAnalysis:
    audit = ColumnAudit(
        [*map(_flagged, sent.flagged)],
        lambda: [*map(_flagged, sent.weak_signs)],
        sent.structure,
        sent.trace,
        sent.categories,
        sent.may_determine,
    )
    return ColumnAnalysis(
        sent.profile, audit, lambda: Candidates(_counts(sent.candidates), sent.has_all_values)
    )


def _sent_flagged(found: DiscrepantValues) -> _Flagged:
    values = None if found.values is None else _sent_counts(found.values)
    suggestions = None if found.suggestions is None else _sent_arrays(found.suggestions)
    return _Flagged(found.column, found.cause, values, _sent_arrays(found.rows), suggestions)


def _flagged(sent: _Flagged) -> DiscrepantValues:
    values = None if sent.values is None else _counts(sent.values)
    suggestions = None if sent.suggestions is None else _arrays(sent.suggestions)[0]
    rows = _arrays(sent.rows)[0].to_numpy()
    return DiscrepantValues(sent.column, sent.cause, values, rows, suggestions)


def _sent_counts(counts: Counts) -> bytes:
    return _sent_arrays(counts.values, counts.counts, counts.text)


def _counts(data: bytes) -> Counts:
    values, counts, text = _arrays(data)
    return Counts(values, counts.to_numpy(), text)


def _sent_arrays(*arrays: object) -> bytes:
    batch = pa.record_batch(list(arrays), names=[*map(str, range(len(arrays)))])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


def _arrays(data: bytes) -> list[pa.Array]:
    return list(pa.ipc.open_stream(data).read_next_batch().columns)
