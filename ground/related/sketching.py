"""From a table's value counts to its sketch."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

import pyarrow as pa

from ground.model.discrepancy import AuditSummary, ColumnStructure, ColumnTrace
from ground.model.sketch import HASH_BYTES, ColumnSketch, Kind, TableSketch
from ground.model.words import hash_terms, header_labels, header_words, skeleton, stems
from ground.profiling import ColumnCounts, Counts, TableCounts
from ground.related.minhash_candidates import all_contend, contenders
from ground.related.row_sample import COLUMNS_AT_ONCE, Lexicon, sample_rows
from ground.related.sketch_building import Condensed, condense

# Enough to place a column inside one a hundred times its size.
KEPT = 4096
# Nobody joins on a measurement, and row numbers are known from their range.
FEW_KEPT = 64
SHAPES_KEPT = 3
WORDS_KEPT, WORDS_FROM_VALUES, WORDS_FROM_LETTERS = 24, 32, 200


def sketch_table(counts: TableCounts, findings: AuditSummary) -> TableSketch:
    """The sketch of a table, from the counts of all its values."""
    flagged: Counter[str | None] = Counter()
    for group in findings.groups:
        flagged[group.column] += group.count
    columns = [None if column.distinct_count else _empty(column) for column in counts.columns]
    lexicons: dict[int, Lexicon] = {}
    as_read = counts.sample.schema.types
    for place, part, condensed in _condensed(counts):
        column = counts.columns[place]
        columns[place] = _sketch_column(column, part, condensed, findings, flagged[column.name])
        if as_read[place] == pa.string() and all_contend(column):
            lexicons[place] = part.text, condensed.hashed.hashes
    sketches = tuple(filter(None, columns))
    headers = sorted(skeleton(header_words(column.name)) for column in sketches)
    prints = hash_terms([f"cells:{counts.digest}", f"headers:{headers}"])
    return TableSketch(counts.rows, sketches, sample_rows(counts, sketches, lexicons), prints)


def partial_term(kind: Kind) -> str:
    """What labels each column of a kind that has more values than its sketch."""
    return f"partial:{kind}"


def shape_term(shape: str) -> str:
    return f"shape:{shape}"


def _empty(column: ColumnCounts) -> ColumnSketch:
    name, nulls = column.name, column.null_count
    return ColumnSketch(
        name, column.data_type, "text", 0, nulls, b"", True, labels=header_labels(name)
    )


def _condensed(table: TableCounts) -> Iterator[tuple[int, Counts, Condensed]]:
    """The place of each column that has values, and its contenders before and after."""
    filled = [place for place, column in enumerate(table.columns) if column.distinct_count]
    for start in range(0, len(filled), COLUMNS_AT_ONCE):
        places = filled[start : start + COLUMNS_AT_ONCE]
        parts = [contenders(table.columns[place], table) for place in places]
        yield from zip(places, parts, condense(parts), strict=True)


def _sketch_column(
    column: ColumnCounts, part: Counts, values: Condensed, findings: AuditSummary, flagged: int
) -> ColumnSketch:
    name, kind, quantiles = column.name, values.hashed.kind, values.quantiles.tolist()
    numbers_rows = kind == "integer" and _numbers_rows(column, quantiles)
    room = FEW_KEPT if kind == "real" or numbers_rows else KEPT
    found = len(values.hashes)
    complete = column.distinct_count <= KEPT and found <= room
    repeats = found < len(part) or column.distinct_count + column.null_count < column.total
    domain, shapes, text = None, b"", []
    if kind == "text":
        structure = findings.structures.get(name)
        domain = structure.domain if structure else None
        shapes = _shapes(structure, findings.traces.get(name))
        text = part.text.take(values.places[:WORDS_FROM_VALUES]).to_pylist()
    return ColumnSketch(
        name=name,
        data_type=column.data_type,
        kind=kind,
        distinct=found if complete else column.distinct_count,
        nulls=column.null_count,
        hashes=values.hashes[:room].tobytes(),
        complete=complete,
        counts=values.counts[:room].tobytes() if repeats else b"",
        spellings=values.spellings[:room].tobytes() if values.hashed.respelled else b"",
        quantiles=values.quantiles.tobytes(),
        length=sum(map(len, text)) / max(1, len(text)),
        words=_common_words(text),
        labels=header_labels(name)
        + _traits(kind, _size(quantiles), domain, complete)
        + shapes[:HASH_BYTES],
        shapes=shapes,
        domain=domain,
        flagged=flagged,
        numbers_rows=numbers_rows,
        variants=column.distinct_count - found if complete else 0,
    )


def _numbers_rows(column: ColumnCounts, quantiles: Sequence[float]) -> bool:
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
def _traits(kind: Kind, size: str, domain: str | None, complete: bool) -> bytes:
    """What lets the index find a like column that shares neither a header nor a value."""
    terms = (
        not complete and partial_term(kind),
        domain and f"domain:{domain}",
        size and f"size:{kind}:{size}",
    )
    return hash_terms(term for term in terms if term)
