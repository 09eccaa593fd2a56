"""Comparing two tables on the caller's machine, with masked values kept out of the result."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ground.catalog.core.operation import Client
from ground.catalog.datasets.reads import dataset
from ground.model.data_diff import DataDiff
from ground.model.dataset import Dataset
from ground.model.errors import Ambiguous, NotFound
from ground.model.names import PART, canonical_uri
from ground.model.settings import Settings

if TYPE_CHECKING:
    from ground.catalog.data_diff.locations import TableLocation


def compare(
    before: Any,
    after: Any,
    key: str | Sequence[str] | None = None,
    *,
    tolerance: float = 0.0,
    relative_tolerance: float = 0.0,
) -> DataDiff:
    """The rows added, removed and changed between two files, URLs, folders or dataframes.

    The key is inferred unless it is given, and `()` means that there is none. Numbers count as
    equal within `tolerance`, plus the share `relative_tolerance` of the earlier one. Values that
    look personal or secret are masked. Raises Invalid, NotFound or Unreadable.
    """
    from ground.catalog.data_diff.locations import locate

    sides = locate(before), locate(after)
    return compare_locations(sides, Settings(), set(), key, tolerance, relative_tolerance)


def compare_in_catalog(
    client: Client,
    before: Any,
    after: Any,
    key: str | Sequence[str] | None = None,
    *,
    tolerance: float = 0.0,
    relative_tolerance: float = 0.0,
) -> DataDiff:
    """As `ground.compare`, but a table may be a dataset's name, and labelled columns are masked."""
    from ground.catalog.data_diff.locations import locate, locate_dataset

    sides, labelled = [], set[str]()
    for table in (before, after):
        side = locate(table)
        if known := _dataset_at(client, side):
            labelled.update(column.name.casefold() for column in known.columns if column.label)
            side = side if side.exists else locate_dataset(client, known, side.snapshot)
        sides.append(side)
    settings = client.connection.settings
    return compare_locations(
        (sides[0], sides[1]), settings, labelled, key, tolerance, relative_tolerance
    )


def _dataset_at(client: Client, side: "TableLocation") -> Dataset | None:
    """Raises NotFound for a name that is neither a file nor a dataset."""
    if not isinstance(side.source, str | os.PathLike):
        return None
    name = os.fspath(side.source)
    if side.exists:
        with suppress(NotFound, Ambiguous):
            uri = canonical_uri(name) + (PART + side.part if side.part else "")
            return client.call(dataset, uri)
        return None
    try:
        return client.call(dataset, name)
    except NotFound as error:
        raise NotFound(f'There is no file "{name}". {error}') from None


def compare_locations(
    sides: tuple["TableLocation", "TableLocation"],
    settings: Settings,
    labelled: set[str],
    key: str | Sequence[str] | None,
    *tolerances: float,
) -> DataDiff:
    """`labelled` has the names of the columns to mask, in lower case."""
    from ground.catalog.data_diff.locations import open_differing_rows
    from ground.catalog.privacy.pii_detection import is_sensitive, label_by_name
    from ground.quality.data_diff import Tolerance, compare_rows

    def is_masked(column: str, value: str) -> bool:
        return column.casefold() in labelled or bool(label_by_name(column)) or is_sensitive(value)

    tolerance = Tolerance(*tolerances)
    names = None if key is None else (key,) if isinstance(key, str) else tuple(key)
    with open_differing_rows(*sides, settings) as rows:
        return compare_rows(rows, names, tolerance, is_masked)
