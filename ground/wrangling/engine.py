"""Stream the batches of a source through a recipe's steps."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from more_itertools import sliced

from ground.model.recipe import StepLineage
from ground.tables import Source, Table, open_table
from ground.tables.threads import map_ahead
from ground.wrangling.algebra.conversion import null_unless
from ground.wrangling.algebra.evaluation import reduces_rows
from ground.wrangling.algebra.limits import UNLIMITED, ResourceLimits, check_limits, limited_to
from ground.wrangling.algebra.syntax import Call, walk
from ground.wrangling.algebra.times import is_day_first
from ground.wrangling.querying import open_nested
from ground.wrangling.recipe import Recipe, at_step, step_summary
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


def table_name(source: Source) -> str:
    """What TABLE_NAME() gives: a file's name without its suffixes."""
    name = (
        os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", "")
    )
    return PurePosixPath(name).name.partition(".")[0] if isinstance(name, str) else ""


def source_rows(table: Table, name: str, limit: int | None = None) -> Iterator[Rows]:
    """The table's rows, after an empty batch that validates every step before a row is read."""
    nothing = pa.RecordBatch.from_pylist([], table.schema)
    is_raw_text = table.untyped == frozenset(table.schema.names)
    yield Rows(nothing, np.zeros(0, np.int64), name, table.layout, is_raw_text)
    start, layout = 0, table.layout
    for batch in table.batches():
        if not start and layout.day_first is None:
            texts = (batch[name] for name in table.untyped)
            layout = replace(layout, day_first=is_day_first(texts))
        batch = batch if limit is None else batch[: limit - start]
        size = min(BATCH_ROWS, 1 + len(batch) * BATCH_BYTES // max(batch.nbytes, 1))
        for piece in sliced(batch, size):
            cells = _blanks_as_null(piece, table.untyped)
            yield Rows(cells, np.arange(start, start + len(cells)), name, layout, is_raw_text)
            start += len(cells)
        if start == limit:
            return


def _blanks_as_null(batch: pa.RecordBatch, untyped: frozenset[str]) -> pa.RecordBatch:
    columns = []
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        blanks = name in untyped and pc.min(pc.binary_length(cells)).as_py() == 0
        columns.append(null_unless(cells, pc.not_equal(cells, "")) if blanks else cells)
    return pa.record_batch(columns, batch.schema.names)


def transform(
    steps: Sequence[Step], stream: Iterator[Rows], limits: ResourceLimits = UNLIMITED
) -> Iterator[Rows]:
    """Run the steps over a stream of one batch or more. The result also has at least one.

    Raises Invalid with the number of a step that fails, or that exceeds `limits`.
    """
    for per_batch, group in groupby(enumerate(steps, 1), lambda pair: pair[1].batch_by_batch):
        if per_batch:
            stream = map_ahead(partial(_apply, list(group), limits), stream)
            continue
        for number, step in group:
            stream = _stream(number, step, limits, stream)
    return stream


def _apply(steps: Iterable[Numbered], limits: ResourceLimits, rows: Rows) -> Rows:
    with limited_to(limits):
        for number, step in steps:
            with at_step(number, step.verb):
                rows = step.apply(_with_history(rows))
                check_limits(rows.size)
    return rows


def _stream(
    number: int, step: Step, limits: ResourceLimits, stream: Iterator[Rows]
) -> Iterator[Rows]:
    results = step.apply_stream(map(_with_history, stream))
    while True:
        with at_step(number, step.verb), limited_to(limits):
            if (rows := next(results, None)) is None:
                return
            check_limits(rows.size)
        yield rows


def _with_history(rows: Rows) -> Rows:
    return replace(rows, history=(*rows.history, rows.names))


def observed_lineage(steps: Sequence[Step], result: Rows) -> tuple[StepLineage, ...]:
    """The column lineage of each step, read from a batch that has been through them all."""
    stages = [*result.history, result.names]
    return tuple(
        StepLineage(
            step=number,
            summary=step_summary(step),
            sources=step.sources(stages[number - 1], stages[number]),
            deciding=tuple(step.filter_columns(stages[number - 1])),
            copies=step.copies,
            aggregates=any(map(reduces_rows, step.expressions())),
        )
        for number, step in enumerate(steps, 1)
    )
