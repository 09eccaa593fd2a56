"""Setting aside the rows that two tables hold exactly alike, by a hash of each row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import Invalid
from ground.profiling import cached
from ground.profiling.cell_hashes import cell_words, row_hashes
from ground.profiling.sampling import Sampler
from ground.profiling.spill import Spill, Spilled
from ground.quality.row_changes.keys import CountDistinct, Key, distinct_counter
from ground.quality.row_changes.matching import has_partner
from ground.tables import Table
from ground.tables.buffers import Hashes

RANGE_BITS = 12
HASHES_AT_ONCE = 1 << 21
# If more rows than this differ, their hashes are not held, and every row is compared in full.
MAX_DIFFERING = 1 << 22
_RANGE_STARTS = np.arange(1 << RANGE_BITS, dtype=np.uint64) << (64 - RANGE_BITS)


@dataclass(frozen=True, slots=True)
class DifferingRows:
    """Two tables, without the rows that each holds equally often and exactly alike.

    They have only their shared columns, in one order. `count_distinct` counts in the whole of the
    earlier table, or of the later one if the earlier is empty.
    """

    before: Table
    after: Table
    all_columns: tuple[Sequence[str], Sequence[str]]
    rows: int
    """How many rows the earlier table has in all."""
    count_distinct: CountDistinct
    declared_key: Key = ()


def shared_columns(before: Sequence[str], after: Sequence[str]) -> dict[str, str]:
    """For each column of `before` that `after` has too, its name there. Letter case may differ.

    Raises Invalid if there are none.
    """
    old, new = set(before).difference(after), set(after).difference(before)
    spellings = Counter(name.casefold() for name in (*old, *new))
    recased = {name.casefold(): name for name in new if spellings[name.casefold()] == 2}
    names = {name: recased.pop(name.casefold(), None) if name in old else name for name in before}
    if not (shared := {name: other for name, other in names.items() if other is not None}):
        raise Invalid(
            f"The tables have no column in common. One starts with {', '.join(before[:3])}, "
            f"and the other with {', '.join(after[:3])}."
        )
    return shared


@contextmanager
def differing_rows(before: Table, after: Table) -> Iterator[DifferingRows]:
    """Read both tables once. In the block, scanning the result reads them again."""
    shared = shared_columns(before.schema.names, after.schema.names)
    # The same bytes may stand for different values in two types.
    are_typed_alike = all(
        before.schema.field(old).type == after.schema.field(new).type for old, new in shared.items()
    )
    with Spill() as spill, ThreadPoolExecutor(2) as threads:
        tables = [_selected(before, [*shared]), _selected(after, [*shared.values()])]
        read = partial(_HashedTable, spill=spill, hashed=are_typed_alike)
        old, new = threads.map(read, tables)
        differing = _unevenly_held(old, new) if are_typed_alike else None
        described = old if old.rows else new
        yield DifferingRows(
            replace(old.only(differing), notes=before.notes),
            replace(new.only(differing), notes=after.notes),
            (before.schema.names, after.schema.names),
            old.rows,
            partial(described.count_distinct, shared if described is new else {}),
        )


def _selected(table: Table, names: Sequence[str]) -> Table:
    return cached(replace(table, schema=pa.schema(map(table.schema.field, names))))


class _HashedTable:
    """A table, a sample of it, and on disk the hashes of each batch, both as read and sorted."""

    def __init__(self, table: Table, spill: Spill, hashed: bool) -> None:
        self._table, self.rows = table, 0
        self._as_read: list[Spilled] = []
        self._sorted: list[tuple[Spilled, Spilled]] = []  # and where each range starts
        sampler = Sampler(table)
        for batch in table.batches(coded=True):
            self.rows += len(batch)
            sampler.add(batch)
            if hashed:
                hashes = row_hashes(map(cell_words, batch.columns), len(batch))
                self._as_read.append(spill.put(hashes))
                hashes.sort()
                bounds = np.append(hashes.searchsorted(_RANGE_STARTS), len(hashes))
                self._sorted.append((spill.put(hashes), spill.put_integers(bounds)))
        sample = sampler.sample()[0]
        self._sampled, self._count_in_sample = len(sample), distinct_counter(sample)

    def count_distinct(self, renamed: dict[str, str], names: Sequence[str]) -> int:
        """An estimate beyond the sample, which shows a repeat only if it has both rows."""
        found = self._count_in_sample([renamed.get(name, name) for name in names])
        share = self._sampled / self.rows if self._sampled else 1
        return max(found, round(self.rows - (self._sampled - found) / share**2))

    def hashes_in(self, first: int, last: int) -> Hashes:
        """The hashes in a run of ranges, sorted."""
        parts = [hashes.read(*bounds.read()[[first, last]]) for hashes, bounds in self._sorted]
        return np.sort(np.concatenate([np.zeros(0, np.uint64), *parts]))

    def only(self, wanted: Hashes | None) -> Table:
        """The rows that have these hashes, which are sorted. With None, all of them."""

        def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            assert wanted is not None
            if len(wanted):
                batches = self._table.batches(coded=True)
                for batch, spilled in zip(batches, self._as_read, strict=True):
                    hashes = spilled.read()
                    is_wanted = wanted.take(wanted.searchsorted(hashes), mode="clip") == hashes
                    yield pc.filter(batch.select(columns), pa.array(is_wanted))

        return self._table if wanted is None else replace(self._table, scan=scan)


def _unevenly_held(old: _HashedTable, new: _HashedTable) -> Hashes | None:
    """The hashes that one table has more often than the other. None if they are too many."""
    ranges = 1 << RANGE_BITS
    step = max(1, ranges * HASHES_AT_ONCE // max(1, old.rows, new.rows))
    found: list[Hashes] = []
    for first in range(0, ranges, step):
        these, those = (side.hashes_in(first, min(ranges, first + step)) for side in (old, new))
        found += [these[~has_partner(these, those)], those[~has_partner(those, these)]]
        if sum(map(len, found)) > MAX_DIFFERING:
            return None
    return np.unique(np.concatenate(found))
