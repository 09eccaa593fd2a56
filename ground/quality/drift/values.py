"""Drift in how a column's values look: they are null, in another format, or all the same."""

from collections.abc import Callable
from functools import partial
from statistics import median

from ground.model.shapes import LOWER, UPPER
from ground.quality.drift.baseline import ROUTINE_DAYS, SETTLED, share_versus_past
from ground.quality.drift.comparisons import Comparison
from ground.quality.drift.versions import ColumnSample, Drift

# The share of nulls must pass its highest by NULL_JUMP, or by FIRST_NULLS if there were none.
NULL_JUMP, FIRST_NULLS = 0.12, 0.03
MOSTLY = 0.5
# A column with at most FEW_SHAPES has a format, which has changed if NEW_FORMAT of it has another.
FEW_SHAPES = 6
NEW_FORMAT = 0.3
# One value fills a delivery by mistake if it has so many rows, and deliveries had so many values.
CONSTANT_ROWS, VARIED = 8, 5


def nulls(column: Comparison) -> Drift | None:
    now = _null_share(column.now)
    if not now[0]:
        return None
    past = list(map(_null_share, column.past or [column.table]))
    never = not any(count for count, _ in past)
    jump = FIRST_NULLS if never and len(past) >= SETTLED else NULL_JUMP
    # A report of a row or two is too small for statistics, so its history alone must do.
    is_emptied = (
        column.is_whole and never and len(past) >= ROUTINE_DAYS and now[0] > MOSTLY * now[1]
    )
    if is_emptied or column.has_risen(_null_share, MOSTLY if column.is_new_kind_of_day else jump):
        return column.drift("nulls", share_versus_past(now, "null", past), 0.85, now[0])
    return None


def formats(column: Comparison) -> Drift | None:
    """Shapes that a regular column never had, or a letter case that is rare in any column."""
    known = {_unsigned(s) for one in (column.table, *column.past) for s in one.values.shapes}
    if not known or (column.table.values.distinct == 1 and not column.table.values.amounts):
        return None
    tests: dict[str, Callable[[str], bool]] = {
        "in capitals": lambda shape: UPPER in shape and LOWER not in shape,
        "in lower case": lambda shape: LOWER in shape and UPPER not in shape,
    }
    if len(known) <= FEW_SHAPES:
        tests = {"in a new format": lambda shape: _unsigned(shape) not in known, **tests}
    for what, test in tests.items():
        share_of = partial(_shape_share, test)
        if column.has_risen(share_of, NEW_FORMAT):
            count, rows = now = share_of(column.now)
            reason = share_versus_past(now, what, [*map(share_of, column.past or [column.table])])
            affected = count * column.now.present // rows
            return column.drift("structure", reason, 0.8, affected, _example(column))
    return None


def constant(column: Comparison) -> Drift | None:
    now = column.now
    if now.values.distinct != 1 or now.present < CONSTANT_ROWS:
        return None
    busiest = max((value.count for value in column.profile.frequent), default=0)
    if now.values.days and now.present <= busiest and not column.is_whole:
        return None  # the rows of one day, and the table has had as many on a day before
    counts = [one.values.distinct for one in column.past if one.present >= CONSTANT_ROWS]
    if not counts:
        table = column.table
        is_varied = table.values.distinct >= max(VARIED, MOSTLY * table.present)
        counts = [table.values.distinct] if is_varied and not table.values.days else [1]
    if min(counts) == 1 or median(counts) < VARIED:
        return None
    reason = f"Has one value throughout, against at least {min(counts):,} before."
    return column.drift("constant", reason, 0.85, now.present - 1)


def _null_share(sample: ColumnSample) -> tuple[int, int]:
    return sample.values.nulls, sample.rows


def _shape_share(test: Callable[[str], bool], sample: ColumnSample) -> tuple[int, int]:
    shapes = sample.values.shapes
    return sum(rows for shape, rows in shapes.items() if test(shape)), sum(shapes.values())


def _unsigned(shape: str) -> str:
    return shape.removeprefix("-")


def _example(column: Comparison) -> str | None:
    """A value in the new format, which is known only if the whole column has it."""
    structure = column.version.analysis.findings.structures.get(column.name)
    return structure.forms[0].example if column.is_whole and structure and structure.forms else None
