"""Whether a column holds a value, judged from its profile and its sketch."""

import re
from collections.abc import Iterable
from contextlib import suppress
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import OSA

from ground.model.dataset import Column
from ground.model.labels import MaskedValue
from ground.model.null_markers import TEXT_NULL_MARKERS
from ground.model.search import max_typos
from ground.model.sketch import ColumnSketch
from ground.related.value_hashes import hash_values
from ground.review.report import KnownTable
from ground.tables.buffers import Hashes

MAX_VALUE_LENGTH = 60  # a profile cuts longer values short
_NOT_A_LETTER_OR_DIGIT = re.compile(r"[\W_]+")


def is_held(table: KnownTable, column: Column, value: str) -> bool | None:
    """None if the catalog cannot tell, or may not: a masked column's values cannot be tested."""
    if not table.is_fully_read or _is_masked(column) or len(value) > MAX_VALUE_LENGTH:
        return None
    if value.strip() in TEXT_NULL_MARKERS:  # a reader may have taken it for a null
        return None
    if column.data_type != "string":
        return _in_range(column, value)
    known = _known_values(table, column)
    if value in known:
        return True
    if len(known) >= column.distinct_count:
        return False
    if not (sketch := _sketch(table, column)):
        return None
    hashes, [wanted] = np.frombuffer(sketch.hashes, np.uint64), _hashes([value])
    if wanted not in hashes:
        return False if sketch.complete or wanted < hashes[-1] else None
    # The sketch ignores letter case, and the frequent values do not.
    return sketch.variants > 0 or value.casefold() not in map(str.casefold, known)


def every_value(table: KnownTable, column: Column) -> set[str] | None:
    """All the values of a text column, if the catalog has them."""
    if not table.is_fully_read or _is_masked(column) or column.data_type != "string":
        return None
    known = _known_values(table, column)
    is_whole = len(known) >= column.distinct_count and (column.max_col_len or 0) <= MAX_VALUE_LENGTH
    return known if is_whole else None


def share_no_value(one: tuple[KnownTable, Column], other: tuple[KnownTable, Column]) -> bool:
    """Whether two columns surely have no value in common, in any type, case or padding."""
    hashes = []
    for table, column in (one, other):
        sketch = _sketch(table, column)
        if not (table.is_fully_read and sketch and sketch.complete) or _is_masked(column):
            return False
        hashes.append(np.frombuffer(sketch.hashes, np.uint64))
    return not np.isin(hashes[0], hashes[1]).any()


def nearest_value(value: str, known: Iterable[str]) -> str | None:
    """The one that differs from a value only by its case, punctuation or a typo."""
    near = (other for other in known if _is_near(_plain(value), _plain(other)))
    return min(near, key=lambda other: (OSA.distance(value, other), other), default=None)


def likely_meant(table: KnownTable, column: Column, value: str) -> str | None:
    """The column's nearest value. Its sketch can confirm one that its profile does not show."""
    if (near := nearest_value(value, _known_values(table, column))) is not None:
        return near
    if (sketch := _sketch(table, column)) and max_typos(value) and column.data_type == "string":
        edits = _one_typo_away(value)
        found = np.isin(_hashes(edits), np.frombuffer(sketch.hashes, np.uint64))
        return edits[found.argmax()] if found.any() else None
    return None


def _known_values(table: KnownTable, column: Column) -> set[str]:
    """A column of a fixed width is padded with spaces, which comparisons ignore."""
    values = {*table.categories.get(column.name, ()), *(each.value for each in column.frequent)}
    return {value.rstrip(" ") for value in values}


def _is_masked(column: Column) -> bool:
    return bool(column.label) or any(MaskedValue.parse(each.value) for each in column.frequent)


def _sketch(table: KnownTable, column: Column) -> ColumnSketch | None:
    sketches = table.sketch.columns if table.sketch else ()
    return next((s for s in sketches if s.name == column.name and s.hashes and not s.masked), None)


def _in_range(column: Column, value: str) -> bool | None:
    """Only a number is judged, since dates and booleans are written in many ways."""
    if type(column.min) in (int, float) and type(column.max) in (int, float):
        with suppress(ValueError):
            if not float(column.min or 0) <= float(value) <= float(column.max or 0):
                return False
            if column.distinct_count <= len(column.frequent):
                return float(value) in (float(each.value) for each in column.frequent)
    return True if column.min is not None else None


def _is_near(one: str, other: str) -> bool:
    """Values with other digits, such as "Brand#12" and "Brand#13", are simply different."""
    same_digits = re.findall(r"\d+", one) == re.findall(r"\d+", other)
    return same_digits and OSA.distance(one, other) <= max_typos(max(one, other, key=len))


def _plain(value: str) -> str:
    return _NOT_A_LETTER_OR_DIGIT.sub("", value).casefold() or value


def _one_typo_away(value: str) -> list[str]:
    letters = ascii_lowercase.upper() if value.isupper() else ascii_lowercase
    edits = []
    for at in range(len(value) + 1):
        before, after = value[:at], value[at:]
        edits += [before + letter + after for letter in letters]
        if after[:1].isalpha():
            edits += [before + letter + after[1:] for letter in ("", *letters)]
            edits.append(before + after[1:2] + after[0] + after[2:])
    return [edit for edit in edits if edit != value]


def _hashes(values: list[str]) -> Hashes:
    return hash_values(pa.array(values)).hashes
