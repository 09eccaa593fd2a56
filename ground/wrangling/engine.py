"""A recipe at work: batches of a source streamed through its steps."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.recipe import StepLineage
from ground.tables import Source, Table, open_table
from ground.tables.threads import map_ahead
from ground.wrangling.algebra.conversion import only
from ground.wrangling.algebra.limits import UNLIMITED, Room, limited_to, need
from ground.wrangling.algebra.selection import reduces_rows
from ground.wrangling.algebra.syntax import Call, walk
from ground.wrangling.querying import open_nested
from ground.wrangling.recipe import Recipe, at_step, summary
from ground.wrangling.steps import Step
from ground.wrangling.steps.base import Rows

Numbered = tuple[int, Step]

# Steps copy what they change, and Fold multiplies it: smaller batches keep that within the cache.
BATCH_ROWS, BATCH_BYTES = 1 << 15, 1 << 24


def open_source(recipe: Recipe, source: Source, part: str | None = None) -> Table:
    """The table as a crawl sees it, or still nested if the recipe inflates what is in it."""
    expressions = [each for step in recipe.steps for each in step.expressions()]
    nodes = (node for expression in expressions for node in walk(expression))
    if not part and any(isinstance(node, Call) and node.function == "INFLATE" for node in nodes):
        return open_nested(source, expressions)
    return open_table(source, part=part)


def name_of(source: Source) -> str:
    """What TABLE_NAME() gives: a file's name without its suffixes."""
    name = (
        os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", "")
    )
    return PurePosixPath(name).name.partition(".")[0] if isinstance(name, str) else ""


def source_rows(table: Table, name: str, limit: int | None = None) -> Iterator[Rows]:
    """The table's rows, after an empty batch that lets every step be checked before any is read."""
    nothing = pa.RecordBatch.from_pylist([], table.schema)
    yield Rows(nothing, np.zeros(0, np.int64), name, table.layout)
    start = 0
    for batch in table.batches():
        batch = batch if limit is None else batch[: limit - start]
        step = min(BATCH_ROWS, 1 + len(batch) * BATCH_BYTES // max(batch.nbytes, 1))
        for offset in range(0, len(batch), step):
            cells = _blanks_as_null(batch[offset : offset + step], table.untyped)
            yield Rows(cells, np.arange(start, start + len(cells)), name, table.layout)
            start += len(cells)
        if start == limit:
            return


def _blanks_as_null(batch: pa.RecordBatch, untyped: frozenset[str]) -> pa.RecordBatch:
    columns = []
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        blanks = name in untyped and pc.min(pc.binary_length(cells)).as_py() == 0
        columns.append(only(cells, pc.not_equal(cells, "")) if blanks else cells)
    return pa.record_batch(columns, batch.schema.names)


def transform(
    steps: Sequence[Step], stream: Iterator[Rows], room: Room = UNLIMITED
) -> Iterator[Rows]:
    """Run the steps over a stream that has at least one batch. So has the result.

    Raises Invalid with the number of a step that is at fault, or that overruns `room`.
    """
    for apart, group in groupby(enumerate(steps, 1), lambda pair: pair[1].batch_by_batch):
        if apart:
            stream = map_ahead(partial(_apply, list(group), room), stream)
            continue
        for number, step in group:
            stream = _over(number, step, room, stream)
    return stream


def _apply(steps: Iterable[Numbered], room: Room, rows: Rows) -> Rows:
    with limited_to(room):
        for number, step in steps:
            with at_step(number, step.verb):
                rows = step.apply(_entering(rows))
                need(rows.size)
    return rows


def _over(number: int, step: Step, room: Room, stream: Iterator[Rows]) -> Iterator[Rows]:
    results = step.over(map(_entering, stream))
    while True:
        with at_step(number, step.verb), limited_to(room):
            if (rows := next(results, None)) is None:
                return
            need(rows.size)
        yield rows


def _entering(rows: Rows) -> Rows:
    return replace(rows, history=(*rows.history, rows.names))


def observed_lineage(steps: Sequence[Step], result: Rows) -> tuple[StepLineage, ...]:
    """What each step did to the columns, going by a batch that has been through them all."""
    stages = [*result.history, result.names]
    return tuple(
        StepLineage(
            step=number,
            summary=summary(step),
            sources=step.sources(stages[number - 1], stages[number]),
            deciding=tuple(step.deciding(stages[number - 1])),
            copies=step.copies,
            aggregates=any(map(reduces_rows, step.expressions())),
        )
        for number, step in enumerate(steps, 1)
    )
