"""Writing tables: each file appears whole or not at all, and no CSV cell can be a formula."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ground.atomic_write import atomic_write
from ground.model.errors import Invalid
from ground.tables import Source
from ground.tables.buffers import text_buffers
from ground.tables.nested.values import JSON, kind_of, to_text
from ground.tables.table import chunked_by_size
from ground.tables.threads import map_ahead
from ground.wrangling.algebra.conversion import concat_batches

DELIMITERS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*DELIMITERS, ".jsonl", ".parquet")
ROW_GROUP_ROWS = 1 << 17

# A spreadsheet may run a cell that starts with one of these, even after spaces.
_FORMULA_STARTS = np.frombuffer(b"=+-@\t\r\n ", np.uint8)
_FORMULA = r"^(?:\s*[-=+@]|[\t\r\n])"
_HARMLESS = r"^ *(?:-+|[-+]?[$€£]?[\d.,]*\d(?:[eE][-+]?\d+)?%?) *$"


def refuse_to_overwrite(source: Source, output: Path) -> None:
    """Raise Invalid if `output` is the source's own file."""
    if isinstance(source, str | os.PathLike):
        path = Path(os.fspath(source).removeprefix("file://")).expanduser()
        if output.exists() and path.exists() and output.samefile(path):
            raise Invalid(f"{output} is the source, which is never changed. Name another output.")


def write_table(batches: Iterable[pa.RecordBatch], path: Path, *, guard: bool = True) -> int:
    """Write batches in the format of the path's suffix. Returns the number of escaped formulas.

    There must be a batch, and nothing is touched until it is ready. Raises Invalid or Unavailable.
    """
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise Invalid(f"{path.name} must end in one of {', '.join(SUFFIXES)}.")
    batches = iter(batches)
    first = next(batches)
    batches = chain([first], batches)
    with atomic_write(path) as file:
        if suffix in DELIMITERS:
            return write_delimited(batches, file, DELIMITERS[suffix], guard=guard)
        if suffix == ".parquet":
            _write_parquet(batches, file)
        else:
            for batch in batches:
                file.write(JSON.encode_lines(batch.to_pylist(maps_as_pydicts="lossy")))
    return 0


def _write_parquet(batches: Iterable[pa.RecordBatch], file: BinaryIO) -> None:
    groups = map(concat_batches, chunked_by_size(batches, len, ROW_GROUP_ROWS))
    first = next(groups)
    try:
        with pq.ParquetWriter(file, first.schema) as writer:
            for group in chain([first], groups):
                if (rows := concat_batches([first[:0], group])).schema != first.schema:
                    raise Invalid(
                        "Some late numbers have more digits than the earlier ones, and Parquet "
                        "needs one type for a column. Cast it to string, or write CSV."
                    )
                writer.write_batch(rows)
    except pa.ArrowNotImplementedError as error:
        raise Invalid(f"Parquet cannot hold this table: {error} Write JSON Lines.") from error


def write_delimited(
    batches: Iterable[pa.RecordBatch], file: BinaryIO, delimiter: str = ",", *, guard: bool = True
) -> int:
    """Write a header and one batch or more. Returns the number of escaped formulas.

    With `guard`, text that a spreadsheet would take for a formula gets an apostrophe before it.
    """
    guarded = 0
    for lines, count in delimited(batches, delimiter, guard=guard):
        file.write(lines)
        guarded += count
    return guarded


def delimited(
    batches: Iterable[pa.RecordBatch], delimiter: str = ",", *, guard: bool = True
) -> Iterator[tuple[memoryview, int]]:
    """The header and then each batch as lines, with the number of escaped formulas in each."""
    batches = iter(batches)
    first = next(batches)
    header = pa.record_batch([[name] for name in first.schema.names], first.schema.names)
    return map_ahead(partial(_lines, delimiter, guard), chain([header, first], batches))


def _lines(delimiter: str, guard: bool, batch: pa.RecordBatch) -> tuple[memoryview, int]:
    cells, guarded = [], 0
    for column in batch.columns:
        text = to_text(column)
        if kind_of(column.type) not in ("number", "boolean", "time"):
            if guard:
                text, count = _escape_formulas(text)
                guarded += count
            text = _quote(text, delimiter)
        cells.append(text)
    if len(cells) == 1:  # a blank cell is quoted, since readers skip a blank line
        cells[0] = pc.replace_substring_regex(cells[0].fill_null(""), r"^[ \t]*$", r'"\0"')
    empty = pc.JoinOptions("replace", "")
    cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "", options=empty)
    lines = pc.binary_join_element_wise(*cells, delimiter, options=empty)
    return text_buffers(lines)[1].data, guarded


def _escape_formulas(text: pa.Array) -> tuple[pa.Array, int]:
    offsets, data = text_buffers(text)
    if not len(data):
        return text, 0
    candidates = np.isin(data.take(offsets[:-1], mode="clip"), _FORMULA_STARTS, kind="table")
    if not candidates.any():
        return text, 0
    some = text.filter(candidates)
    formulas = pc.and_not(*(pc.match_substring_regex(some, p) for p in (_FORMULA, _HARMLESS)))
    marked = pc.if_else(formulas, pc.binary_join_element_wise("'", some, ""), some)
    return pc.replace_with_mask(text, candidates, marked), formulas.true_count


def _quote(text: pa.Array, delimiter: str) -> pa.Array:
    # In some locales a spreadsheet starts a new cell at a semicolon.
    special = f'{delimiter}";\r\n'
    raw = text_buffers(text)[1].tobytes()
    if not any(character in raw for character in special.encode()):
        return text
    escaped = pc.replace_substring(text, '"', '""') if b'"' in raw else text
    quoted = pc.binary_join_element_wise('"', escaped, '"', "")
    return pc.if_else(pc.match_substring_regex(text, f"[{special}]"), quoted, text)
