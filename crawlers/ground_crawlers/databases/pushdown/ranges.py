"""Counts and checksums by range of a key or a time, which show where a table has changed."""

import base64
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from ground.model.row_changes import RowChange
from ground_crawlers.databases.pushdown.queries import Span

FIRST_RANGES, MAX_RANGES = 4096, 8192
NO_POSITION = -(2**63)  # the range of the rows whose position is null
# A column's checksum only names the column, so a short one will do. The rows' shows any change.
COLUMN_MODULUS = 1 << 16

Checksums = tuple[int, ...]  # the number of rows, their checksum, and one for each column


@dataclass(frozen=True, slots=True)
class Ranges:
    """A table's checksums by the first position of each range. It is stored as a cursor.

    `read` has the ranges that were read whole, the most recently changed first.
    """

    columns: tuple[str, ...]
    by: int | None
    is_key: bool
    width: int
    checksums: dict[int, Checksums] = field(default_factory=dict)
    read: tuple[int, ...] = ()
    digest: str = ""

    @classmethod
    def from_cursor(cls, cursor: str) -> "Ranges":
        return msgspec.msgpack.decode(zlib.decompress(base64.b64decode(cursor)), type=cls)

    def as_cursor(self) -> str:
        return base64.b64encode(zlib.compress(msgspec.msgpack.encode(self))).decode()

    def spans(self, starts: Iterable[int]) -> list[Span]:
        """These ranges, with neighbours joined."""
        spans: list[Span] = []
        for start in sorted(starts):
            first = spans.pop()[0] if spans and spans[-1][1] == start else start
            spans.append((first, start + self.width))
        return spans

    def bounded(self) -> "Ranges":
        """With wider ranges, if the table has grown to have too many."""
        if len(self.checksums) <= MAX_RANGES:
            return self
        width = 2 * self.width
        merged = summed((start - start % width, sums) for start, sums in self.checksums.items())
        read = tuple(dict.fromkeys(start - start % width for start in self.read))
        return replace(self, width=width, checksums=merged, read=read).bounded()


def summed(parts: Iterable[tuple[int, Sequence[int]]]) -> dict[int, Checksums]:
    """Add up the checksums that are given for each range."""
    totals: dict[int, Checksums] = {}
    for start, sums in parts:
        rows, checksum, *columns = map(
            sum, zip(sums, totals.get(start, [0] * len(sums)), strict=True)
        )
        totals[start] = (rows, checksum, *(each % COLUMN_MODULUS for each in columns))
    return totals


def rows_in(checksums: dict[int, Checksums], start: int) -> int:
    return checksums.get(start, (0,))[0]


def compare(old: Ranges, now: dict[int, Checksums], appended: int) -> tuple[RowChange, list[int]]:
    """The change, and the ranges that changed, given the checksums without the `appended` rows.

    A range whose checksum alone has changed counts as one changed row, which is a lower bound.
    """
    empty = (0,) * (len(old.columns) + 2)
    added = removed = changed = 0
    columns: Counter[str] = Counter()
    starts = [s for s in old.checksums.keys() | now.keys() if old.checksums.get(s) != now.get(s)]
    for start in starts:
        before, after = old.checksums.get(start, empty), now.get(start, empty)
        added += max(0, after[0] - before[0])
        removed += max(0, before[0] - after[0])
        if before[0] == after[0]:
            changed += 1
            pairs = zip(old.columns, before[2:], after[2:], strict=True)
            columns.update(name for name, was, has in pairs if was != has)
    change = RowChange(
        added=added + appended,
        removed=removed,
        changed=changed,
        columns=dict(columns),
        key=(old.columns[old.by],) if old.is_key and old.by is not None else (),
        at_least=bool(starts),
    )
    return change, sorted(starts, reverse=True)
