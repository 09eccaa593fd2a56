"""What people do with a recipe: preview it, apply it in memory, or run it into a file."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pyarrow as pa

from ground.atomic_write import replacing
from ground.model.errors import Invalid, NotFound
from ground.model.recipe import Misfit, Preview, RecipeRun
from ground.quality import audit
from ground.tables import Source, Table
from ground.tables.files import File, locate, reading, unpacked
from ground.tables.nested.json_text import LINES_SUFFIX
from ground.tables.nested.values import JSON, to_text
from ground.tables.table import in_memory
from ground.wrangling.engine import name_of, observed_lineage, open_source, source_rows, transform
from ground.wrangling.export import refuse_to_overwrite, write_table
from ground.wrangling.querying import unmixed
from ground.wrangling.recipe import Recipe
from ground.wrangling.steps.base import Rows, gather

PREVIEW_ROWS = 1000
HEAD_BYTES = 1 << 21  # room for that many rows of 2 kB
SHOWN_MISFITS = 100


def apply_recipe(recipe: Recipe, source: Source, *, part: str | None = None) -> pa.Table:
    """The recipe's result, in memory. Its metadata counts the `misfits`, if there were any.

    Raises Invalid with the number of the step at fault.
    """
    results = list(_results(recipe, source, part))
    table = pa.Table.from_batches(unmixed(rows.cells) for rows in results)
    count = sum(len(misfits) for rows in results for misfits in rows.misfits)
    return table.replace_schema_metadata({"misfits": str(count)}) if count else table


def preview(
    recipe: Recipe, source: Source, *, part: str | None = None, rows: int = PREVIEW_ROWS
) -> Preview:
    """The result on the source's first `rows` rows, audited afresh.

    Raises Invalid with the number of the step at fault.
    """
    try:
        result = gather(_results(recipe, _head(source), part, limit=max(rows, 0)))
    except (Invalid, NotFound):  # perhaps for want of a key that comes later
        result = gather(_results(recipe, source, part, limit=max(rows, 0)))
    return Preview(
        columns=tuple(result.names),
        rows=tuple(result.spelled()),
        source_rows=tuple(result.numbers),
        misfits=tuple(Misfit(**each) for found in result.misfits for each in found.to_pylist()),
        discrepancies=tuple(audit(as_written(result))),
    )


def _head(source: Source) -> Source:
    """The first lines of JSON Lines, which would otherwise be read to its end for its columns."""
    if not isinstance(source, str | os.PathLike) or not LINES_SUFFIX.search(str(source)):
        return source
    file = locate(source)
    with reading(file.name):
        file = unpacked(file)
        start = file.start(HEAD_BYTES)
    lines = start.rpartition(b"\n")[0]
    if len(start) < HEAD_BYTES or not lines.endswith((b"}", b"}\r")):
        return source
    return File(file.name, len(lines), lambda: io.BytesIO(lines))


def as_written(rows: Rows) -> Table:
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
    """Stream the source through the recipe into `output`, which appears whole or not at all.

    Values that a step could not use are listed in a file beside it. With `guard`, no cell of a
    CSV file can be a formula. Raises Invalid with the number of the step at fault.
    """
    path = Path(output).expanduser()
    refuse_to_overwrite(source, path)
    misfit_path = path.with_name(f"{path.name}.misfits")
    with ExitStack() as files:
        tally = _Tally(files, misfit_path)
        guarded = write_table(tally.count(_results(recipe, source, part)), path, guard=guard)
    if not tally.misfit_count:
        misfit_path.unlink(missing_ok=True)  # an earlier run's
    return RecipeRun(
        output=str(path),
        rows=tally.rows,
        source_columns=tuple([*tally.last.history, tally.last.names][0]),
        columns=tuple(tally.last.names),
        steps=observed_lineage(recipe.steps, tally.last),
        misfit_count=tally.misfit_count,
        misfits=tuple(tally.misfits),
        misfit_file=str(misfit_path) if tally.misfit_count else None,
        guarded=guarded,
    )


def _results(
    recipe: Recipe, source: Source, part: str | None, limit: int | None = None
) -> Iterator[Rows]:
    table = open_source(recipe, source, part)
    return transform(recipe.steps, source_rows(table, name_of(source), limit))


class _Tally:
    """Counts the rows on their way to the output, and lists the misfits as JSON Lines."""

    def __init__(self, files: ExitStack, misfit_path: Path) -> None:
        self._open = cache(lambda: files.enter_context(replacing(misfit_path)))
        self.rows = self.misfit_count = 0
        self.misfits: list[Misfit] = []
        self.last: Rows

    def count(self, results: Iterator[Rows]) -> Iterator[pa.RecordBatch]:
        for self.last in results:
            self.rows += len(self.last.cells)
            for found in filter(len, self.last.misfits):
                listed = found.to_pylist()
                self._open().write(JSON.encode_lines(listed))
                self.misfit_count += len(listed)
                self.misfits += (Misfit(**m) for m in listed[: SHOWN_MISFITS - len(self.misfits)])
            yield unmixed(self.last.cells)
