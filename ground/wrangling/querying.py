"""`ground.query`: the algebra over a file or a dataframe."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ground.model.errors import Invalid
from ground.model.layout import UNPINNED
from ground.model.names import paths_overlap
from ground.tables import Source, Table, open_table, read
from ground.tables.nested import JsonEnvelope
from ground.tables.nested.values import holds_mixed, to_text
from ground.tables.table import in_memory
from ground.wrangling.algebra.conversion import concat_batches
from ground.wrangling.algebra.did_you_mean import no_such
from ground.wrangling.algebra.parser import parse_query
from ground.wrangling.algebra.selection import columns_needed, needs_all_rows, select
from ground.wrangling.algebra.syntax import (
    Call,
    Expression,
    Name,
    SelectQuery,
    children,
    columns_read,
    flat_name,
)
from ground.wrangling.algebra.text_cells import as_selected, with_text
from ground.wrangling.export import refuse_to_overwrite, write_table


def query(text: str, /, **sources: Source) -> pa.Table:
    """Answer a SELECT whose FROM names one of `sources`.

    >>> rows = pa.table({"nums": [[1, 2], [3, 4, 5], [6]]})
    >>> query("SELECT AVERAGE(INFLATE(nums)) AS mean FROM data", data=rows)["mean"].to_pylist()
    [1.5, 4.0, 6.0]

    What was skipped or is ambiguous is in the schema's metadata, under `notes`.
    Raises Invalid for an error in the query, and Unreadable for one in the source.
    """
    if (name := source_name(text)) not in sources:
        raise no_such("source", name, list(sources))
    return _answer(text, sources[name], keep_markers=False)[0]


def _answer(text: str, source: Source, keep_markers: bool) -> tuple[pa.Table, list[SelectQuery]]:
    """The answer, and each level of the query as it was expanded."""
    parsed = parse_query(text)
    table = open_nested(source, parsed.levels()[0].expressions())
    rows, notes = _cells(table, columns_needed(parsed, table.schema.names))
    batches = [as_one_batch(rows)] if needs_all_rows(parsed) or not len(rows) else rows.to_batches()
    answers = [select(parsed, batch, table.layout, keep_undefined=False) for batch in batches]
    if left_out := sum(answer.left_out for answer in answers):
        notes.append(f"Left out rows in which every selected value is undefined: {left_out:,}.")
    for name, count in sum((answer.unused for answer in answers), Counter[str]()).items():
        notes.append(f"{name}: Values that an operation could not use: {count:,}.")
    found = concat_batches([answer.cells for answer in answers])
    columns = [as_selected(column, keep_markers) for column in found.columns]
    answer = pa.table(mixed_as_text(pa.record_batch(columns, found.schema.names)))
    return with_notes(answer, notes), [level.query for level in answers[0].levels]


def _cells(table: Table, names: list[str]) -> tuple[pa.Table, list[str]]:
    """These columns, typed but with their text, and the notes of reading them."""
    columns = {}
    raw = pa.Table.from_batches(table.batches(names), pa.schema(map(table.schema.field, names)))
    rows = read(in_memory(raw, table.untyped, table.notes, table.layout))
    for name, values, text in zip(names, rows.columns, raw.columns, strict=True):
        is_text = name in table.untyped
        columns[name] = (
            with_text(values.combine_chunks(), text.combine_chunks()) if is_text else values
        )
    return pa.table(columns), notes_of(rows)


def notes_of(rows: pa.Table) -> list[str]:
    return str((rows.schema.metadata or {}).get(b"notes", b"").decode()).splitlines()


def with_notes(rows: pa.Table, notes: Sequence[str], **more: str) -> pa.Table:
    metadata = more | ({"notes": "\n".join(notes)} if notes else {})
    return rows.replace_schema_metadata(metadata or None)


def run_query(
    text: str,
    source: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    part: str | None = None,
    guard: bool = True,
) -> pa.Table:
    """Answer a SELECT over `source`, whatever its FROM says, and write the answer to `output`.

    The file is written as a recipe's is. Raises Invalid if it is the source's own.
    """
    return run_labelled_query(text, source, {}, output, part=part, guard=guard)[0]


def run_labelled_query(
    text: str,
    source: Source,
    labels: Mapping[str, str],
    output: str | os.PathLike[str] | None,
    *,
    part: str | None,
    guard: bool,
) -> tuple[pa.Table, Mapping[str, str]]:
    """As `run_query`, with the answer's labels, given those of the source's flattened columns."""
    source_name(text)
    path = None if output is None else Path(output).expanduser()
    if path:
        refuse_to_overwrite(source, path)
    opened = open_table(source, part=part) if part else source
    answer, levels = _answer(text, opened, keep_markers=path is not None)
    if path:
        write_table(
            answer.replace_schema_metadata().to_batches() or [as_one_batch(answer)],
            path,
            guard=guard,
        )
    for level in levels:
        labels = _output_labels(level, labels)
    return answer, labels


def source_name(text: str) -> str:
    """What a query's innermost FROM names. Raises Invalid."""
    name = parse_query(text).levels()[0].source
    if not isinstance(name, str):
        raise Invalid("The query needs a FROM, as in SELECT name FROM data.")
    return name


def refuse_to_compute_on_masks(text: str, schema: pa.Schema, labels: Mapping[str, str]) -> None:
    """Raises Invalid if a query does more with a masked column than to show or count it."""
    if not labels:
        return
    expanded = select(parse_query(text), as_one_batch(schema.empty_table()), UNPINNED).levels
    for level in (each.query for each in expanded):
        shown = _output_labels(level, labels)
        computed = [e for output in level.outputs if (e := output.expression) and not flat_name(e)]
        used = dict(shown) if level.distinct else {}
        for node in [*computed, *replace(level, outputs=()).expressions()]:
            used |= _labels_read(node, labels)
        if used:
            raise Invalid(
                f'"{next(iter(used))}" is masked, so a query can only select or count it. To use '
                "its values, give the table's URL in place of its name."
            )
        labels = shown


def _output_labels(level: SelectQuery, labels: Mapping[str, str]) -> dict[str, str]:
    """The labels of an expanded query's columns. A record that keeps its name keeps its fields'."""
    derived: dict[str, str] = {}
    for output in level.outputs:
        found = _labels_read(output.expression, labels) if output.expression else {}
        if output.expression == Name(output.name):
            derived |= found
        elif found:
            derived[output.name] = next(iter(found.values()))
    return derived


def _labels_read(node: Expression, labels: Mapping[str, str]) -> dict[str, str]:
    """The labelled columns whose values reach an expression's result. Counting passes none on."""
    if path := flat_name(node):
        return {name: label for name, label in labels.items() if paths_overlap(path, name)}
    if isinstance(node, Call) and node.function == "COUNT":
        return {}
    return {n: label for each in children(node) for n, label in _labels_read(each, labels).items()}


def as_one_batch(rows: pa.Table) -> pa.RecordBatch:
    """All the rows as one batch, even if there are none."""
    return pa.record_batch([column.combine_chunks() for column in rows.columns], rows.column_names)


def mixed_as_text(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The batch as users get it: a column of several kinds of value is given as text."""
    columns = [to_text(each) if holds_mixed(each.type) else each for each in batch.columns]
    return pa.record_batch(columns, batch.schema.names)


def open_nested(source: Source, expressions: Sequence[Expression]) -> Table:
    """Open a source without flattening it.

    A JSON envelope gives its records, unless the expressions name more of its own columns.
    """
    rows = open_table(source, nested=True)
    if not isinstance(rows, JsonEnvelope):
        return rows
    return max(rows.records(), rows, key=lambda table: len(_columns_read(expressions, table)))


def _columns_read(expressions: Sequence[Expression], table: Table) -> set[str]:
    return {name for node in expressions for name in columns_read(node, table.schema.names)}
