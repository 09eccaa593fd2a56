"""Drafting a contract from the profiles of a table's versions. A rule must have held in all."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import yaml

from ground.model.observation import Analysis
from ground.model.profile import ColumnProfile
from ground.model.quality_rules import Expectation

LOGICAL_TYPES = {"float": "number", "decimal": "number"} | {
    name: name for name in ("string", "integer", "boolean", "date", "timestamp", "time")
}
LEAST_ROWS = 30  # fewer could be unique, or fit a pattern, by chance
MOST_VALUES = 25
LEAST_ROWS_PER_VALUE = 5  # if a value is rarer, others as rare have probably not been seen yet
HEADROOM = 5  # a limit is the next power of ten past this many times the extreme


@dataclass(frozen=True, slots=True)
class TableHistory:
    """`analyses` are newest first. A draft quotes no value of a column that has a label."""

    name: str
    analyses: Sequence[Analysis]
    labels: Mapping[str, str]
    pins: Mapping[str, Expectation]
    primary_key: Collection[str] = ()
    description: str | None = None
    is_text_file: bool = False


def draft(history: TableHistory) -> str:
    profiles = [{c.name: c for c in one.profile.columns} for one in history.analyses]
    lasting = [name for name in profiles[0] if all(name in columns for columns in profiles)]
    properties = [_property(history, [columns[name] for columns in profiles]) for name in lasting]
    short = re.sub(r"\W+", "_", history.name.rpartition("/")[2].partition(".")[0])
    table = {"name": short, "physicalName": history.name, "logicalType": "object"}
    if history.description:
        table["description"] = history.description
    document = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": re.sub(r"\W+", "-", history.name),
        "name": short,
        "version": "1.0.0",
        "status": "draft",
        "schema": [{**table, "properties": properties, **_row_count(history.analyses)}],
    }
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=100)


def _row_count(analyses: Sequence[Analysis]) -> dict[str, Any]:
    """A table that has never shrunk by half keeps half of its fewest rows."""
    counts = [one.profile.rows for one in analyses]
    is_steady = all(now >= before / 2 for now, before in pairwise(counts))
    least = min(counts) // 2 if is_steady else min(1, *counts)
    return {"quality": [{"metric": "rowCount", "mustBeGreaterOrEqualTo": least}]} if least else {}


def _property(history: TableHistory, versions: list[ColumnProfile]) -> dict[str, Any]:
    name, filled = versions[0].name, [one for one in versions if one.distinct_count]
    drafted: dict[str, Any] = {"name": name}
    types = {LOGICAL_TYPES.get(one.data_type) for one in filled}
    types -= {"integer"} if "number" in types else set()
    kind = types.pop() if len(types) == 1 else None
    if kind or (types and history.is_text_file):
        drafted["logicalType"] = kind or "string"
    if label := history.labels.get(name):
        drafted["classification"] = label
    is_whole = all(one.profile.rows_seen == one.profile.rows for one in history.analyses)
    is_known = is_whole and versions[0].total >= LEAST_ROWS
    if name in history.primary_key:
        drafted["primaryKey"] = True
    elif is_whole and filled and not any(one.null_count for one in versions):
        drafted["required"] = True
        is_key = all(one.distinct_count == one.total for one in versions)
        if is_key and is_known and (name,) in history.analyses[0].profile.keys[:1]:
            drafted["unique"] = True
    options: dict[str, Any] = {}
    # To a contract, the "NA" that a profile counts as null is a value of a text column.
    has_markers = history.is_text_file and any(c.null_count > c.empty_count for c in versions)
    if kind in ("integer", "number") and is_whole and not label:
        options = _limits(filled, is_key="unique" in drafted or "primaryKey" in drafted)
    elif kind == "string" and not label and not has_markers:
        if is_known and (values := _categories(history.analyses, name)):
            rule = {"metric": "invalidValues", "arguments": {"validValues": values}, "mustBe": 0}
            drafted["quality"] = [rule]
        elif regex := _pattern(history, name, is_known):
            options = {"pattern": f"^(?:{regex})$"}
    return drafted | ({"logicalTypeOptions": options} if options else {})


def _limits(versions: list[ColumnProfile], *, is_key: bool) -> dict[str, Any]:
    extremes = [value for one in versions for value in (one.min, one.max)]
    numbers = [value for value in extremes if isinstance(value, int | float)]
    if len(numbers) < len(extremes) or any(one.non_finite_count for one in versions):
        return {}
    limit = 10 ** max(0, math.ceil(math.log10(HEADROOM * max(map(abs, numbers)) or 1)))
    lowest = {"minimum": 0 if min(numbers) >= 0 else -limit}
    has_size = any(numbers) and not is_key  # keys only rise, and zeros give no scale
    return lowest | ({"maximum": limit} if has_size else {})


def _categories(analyses: Sequence[Analysis], name: str) -> list[str]:
    """The values of a column that has always had the same few."""
    counts = [one.findings.categories.get(name, {}) for one in analyses]
    newest = counts[0]
    is_fixed = 1 < len(newest) <= MOST_VALUES and all(one.keys() == newest.keys() for one in counts)
    return sorted(newest) if is_fixed and min(newest.values()) >= LEAST_ROWS_PER_VALUE else []


def _pattern(history: TableHistory, name: str, is_known: bool) -> str | None:
    """A pin, or else the one pattern of codes that every value has always had."""
    if pin := history.pins.get(name):
        return pin.regex
    structures = [one.findings.structures.get(name) for one in history.analyses]
    regexes = {
        one.forms[0].regex if one and one.rigid and one.forms[0].coverage == 1 else None
        for one in structures
    }
    return regexes.pop() if is_known and len(regexes) == 1 else None
