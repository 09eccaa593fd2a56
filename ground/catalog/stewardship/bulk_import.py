"""Importing edits and query logs from files."""

import os
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time
from itertools import chain
from pathlib import Path
from typing import Any

from more_itertools import chunked

from ground.catalog.core.operation import Client
from ground.catalog.stewardship import usage
from ground.catalog.stewardship.descriptions import edit
from ground.model.codec import convert
from ground.model.errors import Invalid, Unreadable
from ground.model.glossary import Edit
from ground.model.usage import RecordedUses, Use

FIELDS = frozenset(Edit.__dataclass_fields__)

# Each field of a Use, and its names in the logs that warehouses export, the preferred one first.
LOG_COLUMNS = {
    "user": ("user", "user_name", "user_email", "username", "usename", "executed_by"),
    "query": ("query", "query_text", "statement_text"),
    "time": ("time", "start_time", "creation_time", "created"),
    "session": ("session", "session_id"),
    "count": ("calls",),
    "dataset": ("dataset",),
    "script": ("script",),
}


def read_edits(file: str | os.PathLike[str]) -> list[Edit]:
    """Read a table or a YAML file. Raises Unreadable, or Invalid with the bad edit's number."""
    path = Path(file)
    rows = _from_yaml(path) if path.suffix.lower() in (".yaml", ".yml") else _from_table(path)
    for number, row in enumerate(rows, 1):
        if unknown := sorted(row.keys() - FIELDS):
            known = ", ".join(sorted(FIELDS))
            raise Invalid(f'Edit {number} has "{unknown[0]}", which is none of: {known}.')
    return [convert(row, Edit, what=f"Edit {number}") for number, row in enumerate(rows, 1)]


def read_uses(file: str | os.PathLike[str]) -> Iterator[list[Use]]:
    """A query log's rows in batches. Columns that are not in LOG_COLUMNS are ignored."""
    from ground.profiling import as_text
    from ground.tables import infer_type, open_table

    table = open_table(file)
    given_names = {name.casefold(): name for name in table.schema.names}
    names = {
        field: given_names[name]
        for field, known in LOG_COLUMNS.items()
        for name in reversed(known)
        if name in given_names
    }
    if "user" not in names or names.keys().isdisjoint(("query", "dataset")):
        raise Invalid(f"{file} needs the column user, and query or dataset.")
    for batch in table.batches(list(names.values())):
        columns = {field: as_text(batch[name]) for field, name in names.items()}
        for field in columns.keys() & {"time", "count"}:
            columns[field] = infer_type(columns[field]).values
        rows = zip(*(cells.to_pylist() for cells in columns.values()), strict=True)
        given = [
            {f: _cell(cell) for f, cell in zip(columns, row, strict=True) if cell not in (None, "")}
            for row in rows
        ]
        yield convert(given, list[Use], what=str(file))


def _cell(value: object) -> object:
    return datetime.combine(value, time.min) if type(value) is date else value


def _from_yaml(path: Path) -> list[dict[str, Any]]:
    import yaml

    try:
        given = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise Unreadable(f"Cannot read {path}: {error}") from None
    rows: list[dict[str, Any]] = convert(given or [], list[dict[str, Any]], what=str(path))
    return rows


def _from_table(path: Path) -> list[dict[str, Any]]:
    """An empty cell changes nothing. Tags and terms are separated by commas."""
    from ground.tables import read

    rows = []
    for cells in read(path, as_text=True).to_pylist():
        row = {key.casefold(): cell.strip() for key, cell in cells.items() if cell and cell.strip()}
        if "status" in row:
            row["status"] = row["status"].casefold()
        if "terms" in row:
            row["terms"] = _split(row["terms"], ",")
        if "tags" in row:
            pairs = (_split(one, "=", 1) for one in _split(row["tags"], ","))
            row["tags"] = {key: value[0] if value else True for key, *value in filter(None, pairs)}
        rows.append(row)
    return list(filter(None, rows))


def _split(text: str, separator: str, max_splits: int = -1) -> list[str]:
    return list(filter(None, map(str.strip, text.split(separator, max_splits))))


def edit_from(client: Client, file: str | os.PathLike[str]) -> list[str]:
    """Make the edits in a CSV or YAML file. Returns the names of what changed."""
    return client.call(edit, read_edits(file))


def load_usage(
    client: Client, file: str | os.PathLike[str], dialect: str | None = None
) -> RecordedUses:
    """Count the uses in a query log, a batch at a time."""
    batches = chunked(chain.from_iterable(read_uses(file)), usage.MAX_USES)
    counts = []
    for number, uses in enumerate(batches):
        # An idempotency key stands for one request, so each batch needs a key of its own.
        key = f"{client.key}:{number}" if client.key and number else client.key
        counts.append(replace(client, key=key).call(usage.record_usage, uses, dialect))
    return RecordedUses(sum(one.counted for one in counts), sum(one.unmatched for one in counts))
