"""Run every detector over a table, and report every discrepancy or a bounded summary."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from ground.model.discrepancy import (
    AuditReport,
    AuditSummary,
    ColumnStructure,
    Discrepancy,
    Gate,
    parse_gate,
)
from ground.model.discrepancy_groups import replace_groups
from ground.profiling import TableCounts, cached, count_table
from ground.quality.column_audit import ColumnAudit, audit_column
from ground.quality.detector import AuditedTable
from ground.quality.detectors import ROW_DETECTORS, weak_signs
from ground.quality.row_lookup import locate_cells
from ground.quality.summary import summarise
from ground.structure.domains import Domain, installed_domains
from ground.tables import Source, Table, open_table
from ground.tables.threads import in_parallel


class Audit:
    """What looks wrong in a table. Iterating streams every discrepancy, and can be repeated."""

    def __init__(
        self,
        table: Table,
        counts: TableCounts,
        columns: Sequence[ColumnAudit],
        duplicates: int | None = None,
    ) -> None:
        self._columns = dict(zip(table.schema.names, columns, strict=True))
        found = [each for column in columns for each in column.flagged]
        determinants = {name for name, column in self._columns.items() if column.may_determine}
        self._audited = AuditedTable(table, counts, duplicates, found, determinants)
        for detect in ROW_DETECTORS:
            found.extend(list(detect(self._audited)))
        if weak_signs.has_many_errors(self._audited):
            weak = in_parallel(lambda column: column.weak_signs(), columns, rows=counts.rows)
            found.extend(chain.from_iterable(weak))
        self.structures: dict[str, ColumnStructure] = {
            name: column.structure for name, column in self._columns.items()
        }

    def __iter__(self) -> Iterator[Discrepancy]:
        for cells in locate_cells(self._audited):
            yield from cells.discrepancies()

    def __repr__(self) -> str:
        groups = self.findings().groups
        cells = sum(group.count for group in groups)
        return f"<Audit discrepancies={cells} groups={len(groups)}>"

    def findings(self) -> AuditSummary:
        """Every group with its true count and a few examples, worst first."""
        found = summarise(locate_cells(self._audited))
        traces = {name: column.trace for name, column in self._columns.items()}
        for name, its in found.traces.items():
            traces[name] = replace(
                traces[name],
                flagged=its.flagged,
                flagged_complete=its.flagged_complete,
                repeats=its.repeats,
            )
        categories = {name: one.categories for name, one in self._columns.items() if one.categories}
        return replace(
            found,
            structures=self.structures,
            traces=traces,
            categories=categories,
            dependencies_sampled=not self._audited.counts.whole,
        )

    def report(
        self,
        fail_on: Iterable[Gate] = (),
        *,
        every: bool = False,
        limit: int | None = None,
        broken: AuditSummary | None = None,
    ) -> AuditReport:
        """The discrepancies, and how many of them fail. `every` lists up to `limit`, not a few.

        `fail_on` holds kinds, "any", or a least confidence. Raises Invalid for anything else.
        `broken` has the breaches of the table's pins and contracts.
        """
        gates, found = [*map(parse_gate, fail_on)], self.findings()
        broken = broken or AuditSummary()
        found = replace_groups(found, lambda _: False, broken)
        least = min((gate for gate in gates if isinstance(gate, float)), default=math.inf)
        failed = sum(g.count for g in found.groups if g.kind in gates or g.confidence >= least)
        notes = (*self._audited.table.notes, *found.skipped_checks())
        results = tuple(islice(chain(broken.examples, self), limit) if every else found.examples)
        return AuditReport(results, found.groups, found.structures, failed, notes)


def audit(source: Source, *, domains: Sequence[Domain] = ()) -> Audit:
    """Audit a file, a URL or a dataframe, knowing `domains` besides the installed ones.

    Raises Unreadable if it cannot be read.
    """
    table = cached(open_table(source))
    with count_table(table) as counts:
        return audit_counts(table, counts, domains)


def audit_counts(table: Table, counts: TableCounts, domains: Sequence[Domain] = ()) -> Audit:
    """As `audit`, for a table that has been counted."""
    of_column = partial(audit_column, counts, domains=(*domains, *installed_domains()))
    columns = in_parallel(of_column, range(len(counts.columns)), rows=counts.rows)
    return Audit(table, counts, columns)
