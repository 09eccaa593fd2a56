"""The answers that a person browsing the catalog starts from."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ground.model.changes import State
from ground.model.dataset import DatasetDiscrepancy
from ground.model.recipe import Misfit
from ground.model.search import Hit

FacetField = Literal["kind", "source", "owner", "tag"]


@dataclass(frozen=True, slots=True)
class Update:
    """An item's newest version, and what that did to it."""

    id: str
    name: str
    kind: str
    state: State
    time: datetime
    author: str


@dataclass(frozen=True, slots=True)
class FlaggedDataset:
    """A dataset with `count` discrepancies, and the worst of them, or of those that are new."""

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
class Faceted:
    """Some of a search's `total` hits. If `partial`, only the best were counted."""

    hits: tuple[Hit, ...]
    total: int
    partial: bool
    facets: tuple[Facet, ...]


@dataclass(frozen=True, slots=True)
class Mark:
    """Why a cell looks wrong, or without a `column` its row. One in the catalog has an `id`."""

    column: str | None
    reason: str
    id: str | None = None


@dataclass(frozen=True, slots=True)
class GridRow:
    """A row as text. `number` is that of its source row, from 1, if it came from one."""

    number: int | None
    cells: tuple[str | None, ...]
    marks: tuple[Mark, ...] = ()


@dataclass(frozen=True, slots=True)
class Grid:
    """A stretch of a table, out of the `seen` rows that came of the source's first `read`.

    `whole` if the source has no more. `misfits` are the first of `misfit_count` among them.
    Of a large table in a database, all that the source gives `is_sample`.
    """

    columns: tuple[str, ...]
    rows: tuple[GridRow, ...]
    seen: int
    read: int
    whole: bool
    misfits: tuple[Misfit, ...] = ()
    misfit_count: int = 0
    is_sample: bool = False
