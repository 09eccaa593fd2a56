"""A whole table's statistics in the form of a delivery, which is the new rows of one version."""

from contextlib import suppress
from dataclasses import replace
from datetime import date

from ground.model.discrepancy import AuditSummary, ColumnTrace
from ground.model.discrepancy_groups import amounts_of
from ground.model.profile import ColumnProfile, Profile
from ground.model.row_changes import NewRows, NewValues

_NO_TRACE = ColumnTrace()


def all_rows(profile: Profile, findings: AuditSummary) -> NewRows:
    """The delivery of a version in which every row is new."""
    columns = {column.name: all_values(column, findings) for column in profile.columns}
    return NewRows(profile.rows, profile.rows_seen, columns)


def all_values(column: ColumnProfile, findings: AuditSummary) -> NewValues:
    trace, known = findings.traces.get(column.name, _NO_TRACE), column.quantiles
    return NewValues(
        nulls=column.null_count,
        distinct=column.distinct_count,
        zeros=trace.zeros,
        shapes=trace.shapes,
        amounts=amounts_of(column, findings),
        quartiles=(known["p25"], known["p50"], known["p75"]) if known else None,
        days=days_of(column),
        categories=findings.categories.get(column.name),
    )


def days_of(column: ColumnProfile) -> tuple[date, date] | None:
    """The first and last date of a column of dates or timestamps."""
    if column.data_type in ("date", "timestamp"):
        with suppress(ValueError):  # it is masked, or its year is out of range
            first, last = (date.fromisoformat(str(end)[:10]) for end in (column.min, column.max))
            return first, last
    return None


def limited_to(rows: NewRows | None, profile: Profile, findings: AuditSummary) -> NewRows | None:
    """A delivery with only the kinds of value that the whole table's analysis shows.

    So a delivery is masked along with its table, and a few zip codes are not taken for amounts.
    """
    if rows is None:
        return None

    def limited(new: NewValues, column: ColumnProfile) -> NewValues:
        if amounts_of(column, findings) is None:
            new = replace(new, amounts=None, quartiles=None)
        known = findings.categories.get(column.name, {})
        categories = {value: n for value, n in (new.categories or {}).items() if value in known}
        return replace(new, days=days_of(column) and new.days, categories=categories or None)

    shown = (column for column in profile.columns if column.name in rows.columns)
    return replace(rows, columns={c.name: limited(rows.columns[c.name], c) for c in shown})
