"""How a version's rows differ from the last version's, and a profile of the rows that are new."""

from dataclasses import dataclass, field
from datetime import date

from ground.model.moments import Moments

COLUMNS_NAMED = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class RowChange:
    """The rows added, removed and changed since the previous version.

    A row has changed if its `key` is the same and another cell is not. With no key, it counts as
    one removed and one added. `duplicated` counts the added rows that repeat another row, and
    `duplicates` all such rows in the table.

    `columns` counts the changed cells of each column. Where several columns changed in many rows,
    these are upper bounds. It is empty if so many rows were removed that the columns are unknown.

    If `partial`, only the share `compared` of the rows was compared, and the counts are estimates.
    If that share is 0, they are just the difference between the two row counts. If it is 1, masked
    columns were left out.
    With `at_least`, a database compared checksums of ranges of rows, and they are lower bounds.
    """

    added: int = 0
    removed: int = 0
    changed: int = 0
    duplicated: int = 0
    duplicates: int = 0
    columns: dict[str, int] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    partial: bool = False
    compared: float = 1.0
    at_least: bool = False

    @staticmethod
    def of_counts(before: int, after: int) -> "RowChange":
        """All that is known of rows that could not be compared."""
        gain = after - before
        return RowChange(added=max(0, gain), removed=max(0, -gain), partial=True, compared=0)

    def __str__(self) -> str:
        """
        >>> print(RowChange(added=412, changed=9870, columns={"price": 9870}))
        412 rows added; 9,870 changed, all in price
        """
        if not self.compared:
            net = self.added - self.removed
            size = f"{_rows(abs(net))} {'more' if net > 0 else 'fewer'}" if net else "as many rows"
            return f"{size} (rows were not compared)"
        counts = [
            (self.added, "added" + f", {self.duplicated:,} duplicated" * bool(self.duplicated)),
            (self.removed, "removed"),
            (self.changed, "changed" + self._where()),
        ]
        parts = [(count, what) for count, what in counts if count]
        text = "; ".join(f"{f'{n:,}' if at else _rows(n)} {w}" for at, (n, w) in enumerate(parts))
        text = "at least " * self.at_least + text or "no rows changed"
        if self.partial and self.compared == 1:
            return f"{text} (masked columns were not compared)"
        return f"{text} (estimated from {self.compared:.1%} of the rows)" if self.partial else text

    def _where(self) -> str:
        names = sorted(self.columns, key=lambda name: -self.columns[name])
        if len(names) < 2:
            return "".join(f", {'all ' * (self.changed > 1)}in {name}" for name in names)
        more = len(names) - COLUMNS_NAMED
        return f", in {', '.join(names[:COLUMNS_NAMED])}" + f" and {more} more" * (more > 0)


@dataclass(frozen=True, slots=True, kw_only=True)
class NewValues:
    """A profile of one column in some rows. `shapes` counts the rows by `shape_of` their value.

    `amounts` and `quartiles` describe its numbers, and `days` has its first and last date.
    `categories` counts each value, if the whole column has only a few. These four show values of
    the data, so they are masked.
    """

    nulls: int = 0
    distinct: int = 0
    zeros: int = 0
    shapes: dict[str, int] = field(default_factory=dict)
    amounts: Moments | None = None
    quartiles: tuple[float, float, float] | None = None
    days: tuple[date, date] | None = None
    categories: dict[str, int] | None = None


@dataclass(frozen=True, slots=True)
class NewRows:
    """A profile of `rows` new rows. Its counts come from `rows_seen` of them, evenly spaced."""

    rows: int
    rows_seen: int
    columns: dict[str, NewValues]


@dataclass(frozen=True, slots=True, kw_only=True)
class RowIndex:
    """Hashes that tell apart the rows of the content `digest`. It holds no values.

    The hashes cover `columns`, and are keyed with the dataset's own random `salt`. `skipped` are
    masked columns that were left out. A large table keeps one key in 2 ** `halvings`.
    `ground.quality.row_changes.index` describes the rest.
    """

    digest: str = ""
    salt: bytes = field(default=b"", repr=False)
    columns: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    rows: int = 0
    duplicates: int = 0
    halvings: int = 0
    key_bits: int = 0
    range_bits: int = 0
    entries: tuple[bytes, ...] = field(default=(), repr=False)
    checksums: bytes = field(default=b"", repr=False)


@dataclass(frozen=True, slots=True)
class RowHistory:
    """What is known before a table is read: its last `index`, and any declared `key`.

    If it `appends`, the table holds only the partitions that are new since then.
    """

    index: RowIndex | None = None
    key: tuple[str, ...] = ()
    appends: bool = False


@dataclass(frozen=True, slots=True)
class TrackedRows:
    """A table's own index, and how its rows differ from those of the content digest `since`."""

    index: RowIndex | None
    since: str | None = None
    change: RowChange | None = None
    delivery: NewRows | None = None
    edited: NewRows | None = None


@dataclass(frozen=True, slots=True)
class OpenDrift:
    """A drift that has not been repaired.

    `size` is the number of rows that it affected, and `left` the number still in the table. If
    numbers were rewritten, both are the relative change in their sum. Both are 0 if the whole table
    shows the drift. `recurred` says that this version brought it, for the first time or again.
    """

    column: str | None
    cause: str
    size: float = 0
    left: float = 0
    recurred: bool = True


def _rows(count: int) -> str:
    return f"{count:,} {'row' if count == 1 else 'rows'}"
