"""Checks that come from outside a table, such as a pinned structure, applied to its values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ground.model.discrepancy import AuditSummary, Discrepancy
from ground.model.discrepancy_groups import as_summary, replace_groups
from ground.model.quality_rules import Expectation
from ground.profiling import Counts, count_table
from ground.quality.detector import AuditedTable, DiscrepancyReason, DiscrepantValues
from ground.quality.row_lookup import locate_cells
from ground.quality.summary import summarise
from ground.structure.domains.base import Mask, fits
from ground.tables import Table


@dataclass(frozen=True, slots=True)
class Rule:
    """A check on one column. `breaks` says which of its distinct values fail."""

    column: str
    cause: DiscrepancyReason
    breaks: Callable[[Counts], Mask]


def expectation_rule(column: str, expected: Expectation) -> Rule:
    """The rule that every value fits a pinned structure."""
    reason = f"Does not fit the pinned structure, {expected.pattern}."
    cause = DiscrepancyReason("expectation", "", reason, 1.0)
    return Rule(column, cause, lambda part: ~fits(part.text, expected.regex))


def check_pins(
    table: Table, pins: Mapping[str, Expectation], others: Sequence[Rule] = ()
) -> AuditSummary:
    """The cells that break a pin or one of the `others`, and the pinned columns that are gone."""
    names = table.schema.names
    pinned = [expectation_rule(name, pin) for name, pin in pins.items() if name in names]
    missing = as_summary([_missing_column(name) for name in pins if name not in names])
    return replace_groups(check_rules(table, [*pinned, *others]), lambda _: False, missing)


def _missing_column(column: str) -> Discrepancy:
    reason = "Is missing, though its structure is pinned."
    return Discrepancy(
        row=None, column=column, value=None, kind="expectation", reason=reason, confidence=1.0
    )


def check_rules(table: Table, rules: Sequence[Rule]) -> AuditSummary:
    """The cells that break `rules`. Their columns must be in the table, and no other is read."""
    if not rules:
        return AuditSummary()
    table = select_columns(table, [rule.column for rule in rules])
    with count_table(table) as counts:
        audited = AuditedTable(table, counts)
        columns = {column.name: column for column in counts.columns}
        for rule in rules:
            for part in filter(len, columns[rule.column].parts()):
                if len(indices := np.flatnonzero(rule.breaks(part))):
                    text = part.text.take(indices)
                    values = Counts(part.values.take(indices), part.counts[indices], text)
                    audited.flagged.append(DiscrepantValues(rule.column, rule.cause, values))
        return summarise(locate_cells(audited))


def select_columns(table: Table, columns: Sequence[str]) -> Table:
    """The table with only these columns."""
    fields = [table.schema.field(name) for name in dict.fromkeys(columns)]
    return replace(table, schema=pa.schema(fields))
