"""Following one pass over a table, to index its rows and compare them with the last version's."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from ground.model.row_changes import NewRows, RowChange, RowHistory, RowIndex, TrackedRows
from ground.profiling.sampling import Sampler
from ground.quality.row_changes.index import MAX_ROWS, IndexBuilder, hash_rows
from ground.quality.row_changes.keys import Key, choose_key, distinct_counter
from ground.quality.row_changes.matching import Matcher
from ground.quality.row_changes.new_rows import profile_new_rows
from ground.tables import Table
from ground.tables.buffers import Hashes

SALT_BYTES = 8
KEY_SAMPLE_ROWS = 1 << 14


class RowTracker:
    """Give it every batch of a table in turn, and then call `finish`."""

    def __init__(self, table: Table, history: RowHistory, max_rows: int = MAX_ROWS) -> None:
        self._table, self._history, self._max_rows = table, history, max_rows
        earlier = history.index
        can_compare = earlier and earlier.digest and set(earlier.columns) <= set(table.schema.names)
        self._earlier = earlier if can_compare else None
        self._matcher = Matcher(self._earlier) if self._earlier and not history.appends else None
        self._builder: IndexBuilder | None = None
        self._added, self._changed = _SampledRows(table), _SampledRows(table)
        self._rows = 0

    def add(self, batch: pa.RecordBatch, words: Mapping[str, Hashes]) -> None:
        """`words` has the `cell_words` of each column."""
        self._builder = builder = self._builder or self._start(batch)
        self._rows += batch.num_rows
        rows = hash_rows(words, len(batch), builder.layout)
        builder.add(rows)
        if self._matcher and (earlier := self._earlier):
            if (earlier.key, earlier.columns) != (builder.layout.key, builder.layout.columns):
                rows = hash_rows(words, len(batch), earlier)
            added, changed = self._matcher.match(rows)
            self._added.add(batch, added)
            self._changed.add(batch, changed)

    def duplicates(self) -> int | None:
        """About how many rows repeat another. None if the index does not cover just this table."""
        return None if self._history.appends or self._index.skipped else self._index.duplicates

    def finish(self, whole: Callable[[], NewRows] | None = None) -> TrackedRows:
        """`whole` profiles all the rows. It saves doing so again if every one of them is new."""
        if self._history.appends:
            return self._appended(whole() if whole else None)
        index, earlier = self._index, self._earlier
        if not (earlier and self._matcher):
            return TrackedRows(index)
        change = self._matcher.change(index)

        def profile(rows: int, *parts: _SampledRows) -> NewRows | None:
            if not rows:
                return None
            if whole and rows == self._rows:
                return whole()
            sample = _even_sample(parts)
            return profile_new_rows(sample, rows, self._table) if sample else None

        # Rows whose keys were known, but which replaced no row, were added after all.
        added = (self._added,) if change.changed else (self._added, self._changed)
        delivery, edited = profile(change.added, *added), profile(change.changed, self._changed)
        return TrackedRows(index, earlier.digest, change, delivery, edited)

    @cached_property
    def _index(self) -> RowIndex:
        builder = self._builder or self._start(None)
        return builder.finish(self._earlier if self._history.appends else None)

    def _start(self, batch: pa.RecordBatch | None) -> IndexBuilder:
        earlier, known = self._earlier, self._history.index
        if earlier and self._history.appends:
            return IndexBuilder(earlier, self._max_rows)
        skipped = known.skipped if known else ()
        columns = tuple(name for name in self._table.schema.names if name not in skipped)
        preferred = [self._history.key, earlier.key if earlier else ()]
        layout = RowIndex(
            salt=earlier.salt if earlier else secrets.token_bytes(SALT_BYTES),
            columns=columns,
            key=_key_of(batch[:KEY_SAMPLE_ROWS], columns, preferred) if batch else (),
            skipped=skipped,
        )
        return IndexBuilder(layout, self._max_rows)

    def _appended(self, delivery: NewRows | None) -> TrackedRows:
        """The table has only new partitions, so every earlier row is still there."""
        earlier = self._earlier
        change = RowChange(added=self._rows)
        if earlier is None:
            return TrackedRows(None, None, change, delivery)
        index = self._index
        duplicated = min(self._rows, max(0, index.duplicates - earlier.duplicates))
        change = replace(change, duplicated=duplicated, duplicates=index.duplicates, key=index.key)
        return TrackedRows(index, earlier.digest, change, delivery)


def _key_of(rows: pa.RecordBatch, columns: Sequence[str], preferred: Sequence[Key]) -> Key:
    return choose_key(rows, columns, preferred, distinct_counter(rows), len(rows))


class _SampledRows:
    """An even sample of the rows that are chosen from each batch, and how many those were."""

    def __init__(self, table: Table) -> None:
        self.sampler = Sampler(table)
        self.rows = 0

    def add(self, batch: pa.RecordBatch, chosen: np.ndarray) -> None:
        if count := int(np.count_nonzero(chosen)):
            self.sampler.add(batch if count == len(chosen) else batch.take(np.flatnonzero(chosen)))
            self.rows += count


def _even_sample(parts: tuple[_SampledRows, ...]) -> pa.Table | None:
    """One sample of all the parts, in which each has its true share."""
    drawn = [(part.sampler.sample()[0], part.rows) for part in parts if part.rows]
    if not drawn:
        return None
    share = min(len(sample) / rows for sample, rows in drawn)
    return pa.concat_tables(
        sample
        if (wanted := round(rows * share)) >= len(sample)
        else sample.take(np.linspace(0, len(sample) - 1, wanted).astype(np.int64))
        for sample, rows in drawn
    )
