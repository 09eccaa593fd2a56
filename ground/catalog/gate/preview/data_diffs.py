"""Comparing each table that a branch affects with the same table where the branch was built."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ground.catalog.core.operation import Client
from ground.catalog.data_diff.comparing import compare_in_catalog
from ground.model.data_diff import DataDiff
from ground.model.errors import GroundError, Invalid, NotFound
from ground.model.names import PART
from ground.model.preview import Consequence, Preview, TableDiff
from ground.model.sources import is_in_database


def with_data_diffs(client: Client, preview: Preview, against: str) -> Preview:
    if "://" not in against and not (
        Path(against).expanduser().exists() or is_in_database(against)
    ):
        raise NotFound(f"There is nothing at {against}. Give the place where the branch was built.")
    affected: dict[str, dict[str, None]] = {}
    for one in (one for one in preview.changed if one.type == "table"):
        affected.setdefault(one.name, {}).update(dict.fromkeys(one.edits))
    exposed = {one.name for one in preview.personal}  # the catalog has no label for these yet
    diffs, unchecked = [], list(preview.unchecked)
    for name, edits in affected.items():
        try:
            diff = _compare(client, name, against)
        except GroundError as error:
            reason = f"Its data was not compared. {error}"
            unchecked.append(Consequence(name=name, reason=reason, edits=tuple(edits)))
            continue
        if name in exposed:
            diff = replace(diff, examples=(), explanations=())
        diffs.append(TableDiff(name, tuple(edits), diff))
    return replace(preview, diffs=tuple(diffs), unchecked=tuple(unchecked))


def _compare(client: Client, name: str, against: str) -> DataDiff:
    for place in _places(name, against):
        try:
            return compare_in_catalog(client, name, place)
        except NotFound:
            continue
    raise Invalid("It has not been built there.")


def _places(name: str, against: str) -> Iterator[str]:
    """Where the table may be: under its whole name, and then under ever less of it."""
    base, mark, options = against.partition("?") if "://" in against else (against, "", "")
    parts = name.split("/")
    for start in range(len(parts)):
        place = "/".join([base.rstrip("/"), *parts[start:]])
        is_file = Path(place.partition(PART)[0]).expanduser().exists()
        if is_file or "://" in place or is_in_database(place):
            yield place + mark + options
