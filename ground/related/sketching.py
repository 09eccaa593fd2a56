"""From a table's value counts to its sketch."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

import pyarrow as pa
from more_itertools import chunked

from ground.model.discrepancy import AuditSummary, ColumnStructure, ColumnTrace
from ground.model.sketch import HASH_BYTES, ColumnSketch, Kind, TableSketch
from ground.model.words import hash_terms, header_labels, header_words, skeleton, stems
from ground.profiling import ColumnCounts, Counts, TableCounts
from ground.related.row_sample import COLUMNS_AT_ONCE, HashLookup, sample_rows
from ground.related.sketch_building import Candidates, SortedValues, sketch_candidates, sort_by_hash
from ground.tables.threads import in_parallel

# Enough hashes to find a column inside one a hundred times its size.
MAX_HASHES = 4096
# Nobody joins on a measurement, and row numbers are known from their range.
FEW_KEPT = 64
SHAPES_KEPT = 3
WORDS_KEPT, WORDS_FROM_VALUES, WORDS_FROM_LETTERS = 24, 32, 200


def sketch_table(
    counts: TableCounts, findings: AuditSummary, loaders: Sequence[Callable[[], Candidates]] = ()
) -> TableSketch:
    """The sketch of a table, from its counts or from `loaders` of each column's candidates."""
    loaders = loaders or [partial(sketch_candidates, column, counts) for column in counts.columns]
    flagged: Counter[str | None] = Counter()
    for group in findings.groups:
        flagged[group.column] += group.count
    columns = [None if column.distinct_count else _empty(column) for column in counts.columns]
    lookups: dict[int, HashLookup] = {}
    as_read = counts.sample.schema.types
    for index, (part, are_all), sorted_values in _sorted_columns(counts, loaders):
        column = counts.columns[index]
        columns[index] = _sketch_column(column, part, sorted_values, findings, flagged[column.name])
        if as_read[index] == pa.string() and are_all:
            lookups[index] = part.text, sorted_values.hashed.hashes
    sketches = tuple(filter(None, columns))
    headers = sorted(skeleton(header_words(column.name)) for column in sketches)
    fingerprints = hash_terms([f"cells:{counts.digest}", f"headers:{headers}"])
    return TableSketch(counts.rows, sketches, sample_rows(counts, sketches, lookups), fingerprints)


def partial_term(kind: Kind) -> str:
    """The label of each column of this kind that has more values than its sketch keeps."""
    return f"partial:{kind}"


def shape_term(shape: str) -> str:
    return f"shape:{shape}"


def _empty(column: ColumnCounts) -> ColumnSketch:
    name, nulls = column.name, column.null_count
    return ColumnSketch(
        name, column.data_type, "text", 0, nulls, b"", True, labels=header_labels(name)
    )


def _sorted_columns(
    table: TableCounts, loaders: Sequence[Callable[[], Candidates]]
) -> Iterator[tuple[int, Candidates, SortedValues]]:
    """For each column that has values: its index, its candidates, and those sorted by hash."""
    filled = [index for index, column in enumerate(table.columns) if column.distinct_count]
    for indices in chunked(filled, COLUMNS_AT_ONCE):
        found = in_parallel(lambda index: loaders[index](), indices, rows=table.rows)
        yield from zip(indices, found, sort_by_hash([each.counts for each in found]), strict=True)


def _sketch_column(
    column: ColumnCounts, part: Counts, values: SortedValues, findings: AuditSummary, flagged: int
) -> ColumnSketch:
    name, kind, quantiles = column.name, values.hashed.kind, values.quantiles.tolist()
    numbers_rows = kind == "integer" and _is_row_number(column, quantiles)
    size_limit = FEW_KEPT if kind == "real" or numbers_rows else MAX_HASHES
    found = len(values.hashes)
    complete = column.distinct_count <= MAX_HASHES and found <= size_limit
    repeats = found < len(part) or column.distinct_count + column.null_count < column.total
    domain, shapes, text = None, b"", []
    if kind == "text":
        structure = findings.structures.get(name)
        domain = structure.domain if structure else None
        shapes = _shapes(structure, findings.traces.get(name))
        text = part.text.take(values.indices[:WORDS_FROM_VALUES]).to_pylist()
    return ColumnSketch(
        name=name,
        data_type=column.data_type,
        kind=kind,
        distinct=found if complete else column.distinct_count,
        nulls=column.null_count,
        hashes=values.hashes[:size_limit].tobytes(),
        complete=complete,
        counts=values.counts[:size_limit].tobytes() if repeats else b"",
        spellings=values.text_hashes[:size_limit].tobytes() if values.hashed.has_variants else b"",
        quantiles=values.quantiles.tobytes(),
        length=sum(map(len, text)) / max(1, len(text)),
        words=_common_words(text),
        labels=header_labels(name)
        + _trait_labels(kind, _size(quantiles), domain, complete)
        + shapes[:HASH_BYTES],
        shapes=shapes,
        domain=domain,
        flagged=flagged,
        numbers_rows=numbers_rows,
        variants=column.distinct_count - found if complete else 0,
    )


def _is_row_number(column: ColumnCounts, quantiles: Sequence[float]) -> bool:
    return bool(
        column.distinct_count == column.total
        and (column.name == "_row" or not header_words(column.name))
        and quantiles[0] in (0, 1)
        and quantiles[-1] - quantiles[0] + 1 == column.total
    )


def _common_words(text: Sequence[str]) -> bytes:
    if not text:
        return b""
    words = Counter(stems(" ".join([value[:WORDS_FROM_LETTERS] for value in text])))
    return hash_terms([word for word, _ in words.most_common(WORDS_KEPT)])


def _shapes(structure: ColumnStructure | None, trace: ColumnTrace | None) -> bytes:
    shapes = [shape for shape, _ in Counter(trace.shapes).most_common(SHAPES_KEPT)] if trace else []
    forms = [form.pattern for form in structure.forms[:1]] if structure else []
    return hash_terms(map(shape_term, shapes + forms))


def _size(quantiles: Sequence[float]) -> str:
    """The powers of two that are nearest to the median and to the greatest number."""
    if not quantiles:
        return ""
    return f"{math.frexp(quantiles[len(quantiles) // 2])[1]}:{math.frexp(quantiles[-1])[1]}"


@lru_cache(maxsize=1 << 12)
def _trait_labels(kind: Kind, size: str, domain: str | None, complete: bool) -> bytes:
    """Labels by which the index finds a similar column that shares no header and no value."""
    terms = (
        not complete and partial_term(kind),
        domain and f"domain:{domain}",
        size and f"size:{kind}:{size}",
    )
    return hash_terms(term for term in terms if term)
