"""Preview a recipe, apply it in memory, or run it into a file."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pyarrow as pa

from ground.atomic_write import atomic_write
from ground.model.errors import Invalid, NotFound
from ground.model.recipe import AmbiguousSplit, Preview, RecipeRun, RejectedValue
from ground.quality import audit
from ground.tables import Source, Table
from ground.tables.files import File, decompressed, locate, reading
from ground.tables.nested.json_text import LINES_SUFFIX
from ground.tables.nested.values import JSON, to_text
from ground.tables.table import in_memory
from ground.wrangling.algebra.conversion import concat_batches
from ground.wrangling.algebra.limits import UNLIMITED, ResourceLimits, limited_to
from ground.wrangling.engine import (
    observed_lineage,
    open_source,
    source_rows,
    table_name,
    transform,
)
from ground.wrangling.export import refuse_to_overwrite, write_table
from ground.wrangling.querying import mixed_as_text, with_notes
from ground.wrangling.recipe import Recipe
from ground.wrangling.steps import Split
from ground.wrangling.steps.base import Rows, concat_rows

PREVIEW_ROWS = 1000
HEAD_BYTES = 1 << 21  # enough for that many rows of 2 kB
SHOWN_REJECTS = 100


def apply_recipe(recipe: Recipe, source: Source, *, part: str | None = None) -> pa.Table:
    """The recipe's result, in memory. Its metadata has any `notes` from reading the source.

    The key `misfits` counts any rejected values.
    Raises Invalid with the number of the step that failed.
    """
    table = open_source(recipe, source, part)
    results = list(_results(recipe, table, source))
    batches = [mixed_as_text(rows.cells) for rows in results]
    is_even = all(batch.schema == batches[0].schema for batch in batches)
    rows = pa.Table.from_batches(batches if is_even else [concat_batches(batches)])
    count = sum(len(each) for rows in results for each in rows.rejected)
    return with_notes(rows, table.notes, **({"misfits": str(count)} if count else {}))


def preview(
    recipe: Recipe, source: Source, *, part: str | None = None, rows: int = PREVIEW_ROWS
) -> Preview:
    """The result on the source's first `rows` rows, with the discrepancies found in it.

    Raises Invalid with the number of the step that failed.
    """
    try:
        table = open_source(recipe, _head(source), part)
        result = concat_rows(_results(recipe, table, source, limit=max(rows, 0)))
    except (Invalid, NotFound):  # the recipe may need a key that first appears later
        table = open_source(recipe, source, part)
        result = concat_rows(_results(recipe, table, source, limit=max(rows, 0)))
    return Preview(
        columns=tuple(result.names),
        rows=tuple(result.as_text()),
        source_rows=tuple(result.numbers),
        misfits=tuple(
            RejectedValue(**each) for found in result.rejected for each in found.to_pylist()
        ),
        discrepancies=tuple(audit(as_text_table(result))),
        notes=table.notes,
        ambiguous_split=ambiguous_split(recipe, table, table_name(source), max(rows, 0)),
    )


def ambiguous_split(
    recipe: Recipe, table: Table, name: str, rows: int, limits: ResourceLimits = UNLIMITED
) -> AmbiguousSplit | None:
    """If the last step is a split by example, the row that its examples settle least."""
    step = recipe.steps[-1] if recipe.steps else None
    if not isinstance(step, Split) or not step.examples:
        return None
    before = concat_rows(transform(recipe.steps[:-1], source_rows(table, name, rows), limits))
    values = to_text(before[step.column]).to_pylist()
    with limited_to(limits):
        found = step.learned().ambiguity(values)
    if found is None:
        return None
    row = before.numbers[values.index(found.text)]
    return AmbiguousSplit(row, found.text, (tuple(found.chosen), tuple(found.other)))


def _head(source: Source) -> Source:
    """The first lines of JSON Lines, which would otherwise be read to its end for its columns."""
    if not isinstance(source, str | os.PathLike) or not LINES_SUFFIX.search(str(source)):
        return source
    file = locate(source)
    with reading(file.name):
        file = decompressed(file)
        start = file.start(HEAD_BYTES)
    lines = start.rpartition(b"\n")[0]
    if len(start) < HEAD_BYTES or not lines.endswith((b"}", b"}\r")):
        return source
    return File(file.name, len(lines), lambda: io.BytesIO(lines))


def as_text_table(rows: Rows) -> Table:
    """The rows as a crawl would see them in a CSV file."""
    text = pa.table([to_text(column) for column in rows.cells.columns], rows.names)
    return in_memory(text, untyped=rows.names)


def run_recipe(
    recipe: Recipe,
    source: Source,
    output: str | os.PathLike[str],
    *,
    part: str | None = None,
    guard: bool = True,
) -> RecipeRun:
    """Stream the source through the recipe into `output`, which is written atomically.

    Values that a step rejected are listed in a file beside it. With `guard`, formulas in a CSV file
    are escaped. Raises Invalid with the number of the step that failed.
    """
    path = Path(output).expanduser()
    refuse_to_overwrite(source, path)
    rejects_path = path.with_name(f"{path.name}.misfits")
    table = open_source(recipe, source, part)
    with ExitStack() as files:
        counter = _Counter(files, rejects_path)
        guarded = write_table(counter.count(_results(recipe, table, source)), path, guard=guard)
    if not counter.rejected_count:
        rejects_path.unlink(missing_ok=True)  # an earlier run's
    return RecipeRun(
        output=str(path),
        rows=counter.rows,
        source_columns=tuple([*counter.last.history, counter.last.names][0]),
        columns=tuple(counter.last.names),
        steps=observed_lineage(recipe.steps, counter.last),
        misfit_count=counter.rejected_count,
        misfits=tuple(counter.rejected),
        misfit_file=str(rejects_path) if counter.rejected_count else None,
        guarded=guarded,
        notes=table.notes,
    )


def _results(
    recipe: Recipe, table: Table, source: Source, limit: int | None = None
) -> Iterator[Rows]:
    return transform(recipe.steps, source_rows(table, table_name(source), limit))


class _Counter:
    """Counts the rows on their way to the output, and writes the rejected values as JSON Lines."""

    def __init__(self, files: ExitStack, rejects_path: Path) -> None:
        self._open = cache(lambda: files.enter_context(atomic_write(rejects_path)))
        self.rows = self.rejected_count = 0
        self.rejected: list[RejectedValue] = []
        self.last: Rows

    def count(self, results: Iterator[Rows]) -> Iterator[pa.RecordBatch]:
        for self.last in results:
            self.rows += len(self.last.cells)
            for found in filter(len, self.last.rejected):
                listed = found.to_pylist()
                self._open().write(JSON.encode_lines(listed))
                self.rejected_count += len(listed)
                self.rejected += (
                    RejectedValue(**m) for m in listed[: SHOWN_REJECTS - len(self.rejected)]
                )
            yield mixed_as_text(self.last.cells)
