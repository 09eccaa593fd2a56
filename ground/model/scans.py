"""What a crawl would read."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class TableScan:
    """What a crawl does with one table or file. `rows` and `size`, in bytes, are estimates.

    A table is "left out" if reading it would pass the source's budget. One that is `pushed_down`
    is summarised by its database, which scans it twice.
    """

    name: str
    action: Literal["read", "unchanged", "left out"]
    rows: int | None = None
    size: int | None = None
    pushed_down: bool = False


@dataclass(frozen=True, slots=True)
class ScanPlan:
    """What a crawl of a source would do now. `size` is the known bytes that it would scan."""

    source: str
    size: int
    scans: list[TableScan]
