"""Checks that come from outside a table, such as a pinned structure, applied to its values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ground.model.discrepancy import AuditSummary
from ground.model.quality_rules import Expectation
from ground.profiling import Counts, count_table
from ground.quality.detector import AuditedTable, DiscrepancyReason, DiscrepantValues
from ground.quality.row_lookup import place
from ground.quality.summary import digest
from ground.structure.domains.base import Mask, fits
from ground.tables import Table


@dataclass(frozen=True, slots=True)
class Rule:
    """`breaks` tells which of a column's distinct values are at fault."""

    column: str
    cause: DiscrepancyReason
    breaks: Callable[[Counts], Mask]


def expecting(column: str, expected: Expectation) -> Rule:
    """The rule that every value has a structure."""
    reason = f"Does not fit the pinned structure, {expected.pattern}."
    cause = DiscrepancyReason("expectation", "", reason, 1.0)
    return Rule(column, cause, lambda part: ~fits(part.text, expected.regex))


def enforce(table: Table, rules: Sequence[Rule]) -> AuditSummary:
    """The cells that break `rules`, whose columns are in the table and are all that is read."""
    if not rules:
        return AuditSummary()
    table = narrowed(table, [rule.column for rule in rules])
    with count_table(table) as counts:
        subject = AuditedTable(table, counts)
        columns = {column.name: column for column in counts.columns}
        for rule in rules:
            for part in filter(len, columns[rule.column].parts()):
                if len(places := np.flatnonzero(rule.breaks(part))):
                    text = part.text.take(places)
                    values = Counts(part.values.take(places), part.counts[places], text)
                    subject.suspects.append(DiscrepantValues(rule.column, rule.cause, values))
        return digest(place(subject))


def narrowed(table: Table, columns: Sequence[str]) -> Table:
    """The table with only these columns."""
    fields = [table.schema.field(name) for name in dict.fromkeys(columns)]
    return replace(table, schema=pa.schema(fields))
