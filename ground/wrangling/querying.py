"""`ground.query`: the algebra over a file or a dataframe."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ground.model.errors import Invalid
from ground.model.names import paths_overlap
from ground.tables import Source, Table, open_table, read
from ground.tables.nested import JsonEnvelope
from ground.tables.nested.values import holds_mixed, to_text
from ground.wrangling.algebra.did_you_mean import no_such
from ground.wrangling.algebra.parser import parse_query
from ground.wrangling.algebra.selection import columns_needed, needs_all_rows, select
from ground.wrangling.algebra.syntax import Call, Expression, children, columns_read, flat_name
from ground.wrangling.export import refuse_to_overwrite, write_table


def query(text: str, /, **sources: Source) -> pa.Table:
    """Answer a SELECT whose FROM names one of `sources`.

    >>> rows = pa.table({"nums": [[1, 2], [3, 4, 5], [6]]})
    >>> query("SELECT AVERAGE(INFLATE(nums)) AS mean FROM data", data=rows)["mean"].to_pylist()
    [1.5, 4.0, 6.0]

    Raises Invalid for an error in the query, and Unreadable for one in the source.
    """
    parsed, name = parse_query(text), source_name(text)
    if name not in sources:
        raise no_such("source", name, list(sources))
    table = open_nested(sources[name], parsed.levels()[0].expressions())
    needed = pa.schema(map(table.schema.field, columns_needed(parsed, table.schema.names)))
    rows = read(replace(table, schema=needed)).replace_schema_metadata()
    batches = [as_one_batch(rows)] if needs_all_rows(parsed) or not len(rows) else rows.to_batches()
    return pa.Table.from_batches(mixed_as_text(select(parsed, b, table.layout)[0]) for b in batches)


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
    path = None if output is None else Path(output).expanduser()
    if path:
        refuse_to_overwrite(source, path)
    answer = query(text, **{source_name(text): open_table(source, part=part) if part else source})
    if path:
        write_table(answer.to_batches() or [as_one_batch(answer)], path, guard=guard)
    return answer


def source_name(text: str) -> str:
    """What a query's innermost FROM names. Raises Invalid."""
    name = parse_query(text).levels()[0].source
    if not isinstance(name, str):
        raise Invalid("The query needs a FROM, as in SELECT name FROM data.")
    return name


def derived_labels(text: str, labels: Mapping[str, str]) -> dict[str, str]:
    """The labels of a query's result, given those of its source's flattened columns."""
    for level in parse_query(text).levels():
        derived: dict[str, str] = {}
        for output in level.outputs:
            if output.expression is None:
                derived |= labels
            elif found := _labels_read(output.expression, labels):
                names = [name.rpartition(".")[2] for name in found] if output.is_star else []
                derived |= dict.fromkeys(names or [output.name], next(iter(found.values())))
        labels = derived
    return dict(labels)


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
