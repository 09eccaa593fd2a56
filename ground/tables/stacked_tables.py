"""Tables that stand one below another in a file or a sheet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ground.model.errors import LimitExceeded, NotFound
from ground.model.layout import Layout
from ground.tables.limits import STACKED_TABLES
from ground.tables.table import Table

# A table this many times shorter than the longest is a summary or a key, and not the main one.
MINOR_TABLE_RATIO = 5


@dataclass(frozen=True, slots=True)
class StackedTables:
    """The main table is the part "", and the others are "table 2" and so on, by their place."""

    starts: Sequence[int]
    """The row at which each table after the first begins."""
    height: int
    pinned: Layout
    open_rows: Callable[[range, Layout], Table]
    prefix: str = ""
    """What comes before a part's name, in a workbook."""

    def __post_init__(self) -> None:
        if len(self.starts) >= STACKED_TABLES:
            raise LimitExceeded(
                f"it holds more than {STACKED_TABLES:,} tables, one below another, which is the "
                "limit. To read them as one, pin footer=0"
            )

    @property
    def parts(self) -> dict[str, range]:
        spans = [range(*ends) for ends in pairwise([0, *self.starts, self.height])]
        longest = max(map(len, spans))
        main = next(span for span in spans if len(span) * MINOR_TABLE_RATIO >= longest)
        return {"" if span is main else f"table {n}": span for n, span in enumerate(spans, 1)}

    def table(self, part: str | None) -> Table:
        """Raises NotFound if there is no such part, and Unreadable."""
        parts = self.parts
        others = ", ".join(f'"{self.prefix}{name}"' for name in parts if name)
        if (span := parts.get(part or "")) is None:
            raise NotFound(
                f'There is no part "{self.prefix}{part}". '
                + (f"Beside the main table there is {others}." if others else "It is one table.")
            )
        table = self.open_rows(span, replace(self.pinned, skip=None) if span.start else self.pinned)
        if others and not part:
            table.notes += (
                f"{len(parts)} tables stand one below another, and this is the one in rows "
                f"{span.start + 1:,} to {span.stop:,}. For another, name its part: {others}.",
            )
        return table
