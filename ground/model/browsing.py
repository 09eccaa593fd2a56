"""What the web app shows: recent updates, search facets, and the grid of rows."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ground.model.changes import State
from ground.model.dataset import DatasetDiscrepancy
from ground.model.recipe import AmbiguousSplit, RejectedValue
from ground.model.search import Hit

FacetField = Literal["kind", "source", "owner", "tag"]


@dataclass(frozen=True, slots=True)
class Update:
    """An item's newest version, and whether that added, changed or removed it."""

    id: str
    name: str
    kind: str
    state: State
    time: datetime
    author: str


@dataclass(frozen=True, slots=True)
class FlaggedDataset:
    """A dataset with `count` discrepancies. `worst` is the worst new one, or else the worst."""

    name: str
    count: int
    worst: DatasetDiscrepancy


@dataclass(frozen=True, slots=True)
class Facet:
    """A way to narrow a search, and the number of hits that it would leave."""

    field: FacetField
    value: str
    count: int


@dataclass(frozen=True, slots=True)
class FacetedHits:
    """Some of a search's `total` hits. If `partial`, only the best were counted."""

    hits: tuple[Hit, ...]
    total: int
    partial: bool
    facets: tuple[Facet, ...]


@dataclass(frozen=True, slots=True)
class CellMark:
    """Why a cell looks wrong, or a row if `column` is None. A stored discrepancy has an `id`."""

    column: str | None
    reason: str
    id: str | None = None


@dataclass(frozen=True, slots=True)
class GridRow:
    """A row as text. `number` is that of its source row, from 1, if it came from one."""

    number: int | None
    cells: tuple[str | None, ...]
    marks: tuple[CellMark, ...] = ()


@dataclass(frozen=True, slots=True)
class Grid:
    """A window on the `seen` rows that came from the first `read` rows of a source.

    `whole` if the source has no more. `misfits` are the first of `misfit_count` rejected values.
    `is_sample` if the source is a large database table, of which only a sample is read.
    `start` is the place of the first row in the result. `is_provisional` if the rows are sorted or
    grouped, and so may change once more of the source is read.
    """

    columns: tuple[str, ...]
    rows: tuple[GridRow, ...]
    seen: int
    read: int
    whole: bool
    misfits: tuple[RejectedValue, ...] = ()
    misfit_count: int = 0
    is_sample: bool = False
    start: int = 0
    is_provisional: bool = False
    notes: tuple[str, ...] = ()
    ambiguous_split: AmbiguousSplit | None = None
