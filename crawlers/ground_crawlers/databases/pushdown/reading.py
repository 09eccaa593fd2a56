"""Reading a table by push-down: one summary of it all, then its new, changed and sampled rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, islice, takewhile
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from more_itertools import unique_everseen

from ground.analysis import content_digest
from ground.catalog.ingest.crawler import Found
from ground.model.observation import PushedDown
from ground.model.profile import Profile
from ground.model.row_changes import NewRows
from ground.profiling import profile
from ground.profiling.sampling import Sampler
from ground.quality.row_changes.new_rows import profile_new_rows
from ground.tables import Table
from ground_crawlers.databases.pushdown.queries import PushdownQueries
from ground_crawlers.databases.pushdown.range_column import choose_ranges
from ground_crawlers.databases.pushdown.ranges import (
    NO_POSITION,
    Ranges,
    compare,
    rows_in,
    summed,
)
from ground_crawlers.databases.pushdown.statistics import with_exact_statistics
from ground_crawlers.databases.values import as_table, schema_of

SAMPLE_ROWS = 100_000
CHANGED_ROWS = 400_000  # of changed ranges, and of those that changed lately
NEW_ROWS = 10_000_000
MAX_SPANS = 200
NOTE = (
    "The database computed the counts, extremes and averages of all rows. Values were checked in "
    "a random sample, and in the newest and the changed rows."
)
UNCHECKED = "So many rows are new or changed that only some of them were checked."
MIXED = "Rows were added among older ones, and their statistics were judged together."
UNLOCATED = "It has no integer or date column by which to find its new and changed rows."


class QueryRunner(Protocol):
    def query(self, text: str) -> Sequence[Sequence[Any]]: ...

    def batches(self, text: str, schema: pa.Schema, rows: int) -> Iterator[pa.RecordBatch]: ...


@contextmanager
def read_pushed_down(
    database: QueryRunner, queries: PushdownQueries, key: Sequence[str], cursor: str, rows: int
) -> Iterator[Found]:
    """A table of about so many `rows`, compared with the one whose read gave `cursor`."""
    columns = queries.columns
    names = tuple(column.name for column in columns)
    old = Ranges.from_cursor(cursor) if cursor else None
    if old and (
        old.columns != names or (old.by is not None and old.by not in queries.positioned())
    ):
        old = None
    layout = old or choose_ranges(database.query, queries, key, rows)
    queries = replace(queries, by=layout.by)
    newest = _newest_value(database, queries, old) if old else None

    summary = database.query(queries.summary(layout.width, newest))
    parts = [
        (NO_POSITION if start is None else int(start), is_new, [*map(int, rest[: len(names) + 2])])
        for start, is_new, *rest in summary
    ]
    rows, checksum = (sum(sums[at] for *_, sums in parts) for at in (0, 1))
    digest = content_digest(schema_of(columns), f"{rows} {checksum}")
    now = replace(
        layout, checksums=summed((start, sums) for start, _, sums in parts), digest=digest
    )
    appended = sorted({start for start, is_new, _ in parts if is_new}, reverse=True)
    new_rows = sum(sums[0] for _, is_new, sums in parts if is_new)
    change, changed = None, sorted(now.checksums)[-1:]
    grown: list[int] = []
    if old:
        earlier = summed((start, sums) for start, is_new, sums in parts if not is_new)
        change, changed = compare(old, earlier, new_rows)
        if change.added > 2 * new_rows:  # most came late, or on the same day as the last
            grown = [s for s in changed if rows_in(earlier, s) > rows_in(old.checksums, s)]
            new_rows = change.added
    now, is_complete = _with_ranges_to_read(now, appended + grown[:MAX_SPANS], changed)
    grown = [start for start in grown if start in now.read]
    is_mixed = old is not None and any(start in old.checksums for start in grown)

    share = min(1, SAMPLE_ROWS / max(1, rows))
    marks: list[np.ndarray] = []
    text = queries.rows(share, now.spans(now.read), newest, now.spans(grown), now.is_key)
    with as_table(columns, _unmarked(database, text, schema_of(columns), marks)) as table:
        sampled, is_new = np.concatenate([np.zeros((2, 0), bool), *marks], axis=1)
        table.notes += (NOTE, *[UNLOCATED if now.by is None else UNCHECKED] * (not is_complete))
        table.notes += (MIXED,) * is_mixed
        pushed = PushedDown(
            _profile(_only(table, sampled), queries, summary, rows),
            digest,
            now.bounded().as_cursor(),
            old.digest if old else None,
            change,
            _delivery(_only(table, is_new), new_rows) if is_new.any() else None,
        )
        yield Found(table, rows=rows, pushed_down=pushed)


def _newest_value(database: QueryRunner, queries: PushdownQueries, old: Ranges) -> object:
    """The greatest key or time of the last read. It is a value of the data, so it is not stored."""
    last = max(old.checksums, default=NO_POSITION)
    if old.by is None or last == NO_POSITION:
        return None
    return database.query(queries.nth_value((last, last + old.width), old.checksums[last][0]))[0][0]


def _with_ranges_to_read(
    now: Ranges, appended: Sequence[int], changed: Sequence[int]
) -> tuple[Ranges, bool]:
    """Choose the ranges to read whole, and say whether they hold all that is new or changed.

    Those that were read before fill what room is left, so that a bad value stays flagged.
    """

    def within(limit: int, starts: Sequence[int]) -> list[int]:
        starts = [s for s in unique_everseen(starts) if s in now.checksums and s != NO_POSITION]
        totals = accumulate(now.checksums[start][0] for start in starts)
        return starts[: len([*takewhile(lambda total: total <= limit, totals)])]

    if now.by is None:
        return now, False
    if not (appended or changed):
        return now, True
    new = within(NEW_ROWS, appended)
    others = [start for start in (*changed, *now.read) if start not in new]
    read = (*new, *within(CHANGED_ROWS, others)[:MAX_SPANS])
    return replace(now, read=read), {*appended, *changed} & now.checksums.keys() <= set(read)


def _unmarked(
    database: QueryRunner, text: str, schema: pa.Schema, marks: list[np.ndarray]
) -> Iterator[pa.RecordBatch]:
    """A query's rows without its last two columns, which are added to `marks`."""
    width = len(schema)
    marked = pa.schema([*schema, ("sampled", pa.int32()), ("new", pa.int32())])
    for batch in database.batches(text, marked, SAMPLE_ROWS):
        marks.append(np.array([cells.to_numpy() for cells in batch.columns[width:]], bool))
        yield batch.select(range(width))


def _only(table: Table, chosen: np.ndarray) -> Table:
    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        first = 0
        for batch in table.batches(columns):
            yield batch.filter(chosen[first : first + len(batch)])
            first += len(batch)

    return replace(table, scan=scan)


def _profile(
    sample: Table, queries: PushdownQueries, summary: Sequence[Sequence[Any]], rows: int
) -> Profile:
    estimate = profile(sample)
    aggregates = [iter(row[len(queries.columns) + 4 :]) for row in summary]
    columns = []
    for n, (sampled, column) in enumerate(zip(estimate.columns, queries.columns, strict=True)):
        names = queries.aggregates(n)
        ranges = [dict(zip(names, islice(row, len(names)), strict=True)) for row in aggregates]
        columns.append(with_exact_statistics(sampled, column, ranges, rows))
    return replace(estimate, rows=rows, columns=tuple(columns), keys=())


def _delivery(new: Table, rows: int) -> NewRows:
    sampler = Sampler(new)
    for batch in new.batches():
        sampler.add(batch)
    return profile_new_rows(sampler.sample()[0], rows, new)
