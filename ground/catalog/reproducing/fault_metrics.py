"""How much of a fault a table has, as one number that can be compared between runs."""

import math
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ground.catalog.blame.value_presence import as_number
from ground.catalog.data_diff.comparing import compare
from ground.catalog.data_diff.locations import locate
from ground.model.data_diff import DataDiff
from ground.model.names import match_column_name
from ground.model.reproduction import FaultPlans
from ground.model.settings import Settings
from ground.model.shapes import shape_of
from ground.profiling import as_text
from ground.quality.row_changes.keys import distinct_counter
from ground.tables import read, type_name
from ground.tables.types.numbers import PLAIN


def fault_metric(fault: FaultPlans, good: Path) -> Callable[[Path], float]:
    """Given the result of the `good` run, a measure of any run's result."""
    if fault.kind == "rewritten":
        return lambda path: float(_old_rows_changed(compare(good, path), fault.column))
    if fault.kind == "value" and fault.value is not None:
        measure = _of_value(fault, good)
        return lambda path: measure(_cells(_rows(path, as_text=True), fault.column))
    usual = _cells(_rows(good), fault.column)

    def metric(path: Path) -> float:
        rows = _rows(path)
        cells = _cells(rows, fault.column)
        match fault.kind:
            case "rows":
                return _log(len(rows))
            case "duplicates":
                names = [match_column_name(fault.column or "", rows.column_names) or ""]
                distinct = distinct_counter(rows)(names if names[0] else rows.column_names)
                return 1 - distinct / max(1, len(rows))
            case "nulls":
                return float(cells.null_count / max(1, len(cells)))
            case "distinct":
                return _log(len(cells.unique()))
            case "mean" | "total":
                numbers = _numbers(cells)
                return _log((pc.mean if fault.kind == "mean" else pc.sum)(numbers).as_py() or 0)
        is_alike = type_name(cells.type) == type_name(usual.type) and bool(len(cells))
        return float(not is_alike or _shapes(cells).isdisjoint(_shapes(usual)))

    return metric


def _old_rows_changed(diff: DataDiff, column: str | None) -> int:
    return diff.removed + (diff.columns.get(column, 0) if column else diff.changed)


def _of_value(fault: FaultPlans, good: Path) -> Callable[[pa.Array], float]:
    """Other data gives other bad values, so it looks for values like the flagged one."""
    value, usual = fault.value or "", _cells(_rows(good, as_text=True), fault.column)
    known = pc.min_max(_numbers(usual)).as_py()
    if (number := as_number(value)) is not None and known["max"] is not None:
        if number > known["max"]:
            return lambda cells: _log(pc.max(_numbers(cells)).as_py() or 0)
        if number < known["min"]:
            return lambda cells: _log(pc.min(_numbers(cells)).as_py() or 0)
    if shape_of(value) not in _shapes(usual):
        return lambda cells: float(shape_of(value) in _shapes(cells))
    return lambda cells: float(value in as_text(cells).unique().to_pylist())


def _rows(path: Path, *, as_text: bool = False) -> pa.Table:
    with locate(path).open(Settings()) as table:
        return read(table, as_text)


def _cells(rows: pa.Table, column: str | None) -> pa.Array:
    name = match_column_name(column or "", rows.column_names)
    return rows[name].combine_chunks() if name else pa.array([], pa.string())


def _numbers(cells: pa.Array) -> pa.Array:
    text = as_text(cells)
    is_number = pc.match_substring_regex(text, f"^(?:{PLAIN.pattern})$", ignore_case=True)
    return text.filter(is_number).cast(pa.float64())


def _shapes(cells: pa.Array) -> set[str]:
    return set(map(shape_of, as_text(cells).drop_null().unique().to_pylist()))


def _log(number: float) -> float:
    """Like a logarithm, so that factors add up, but it also takes zero and negative numbers."""
    return math.asinh(number * 1e6)
