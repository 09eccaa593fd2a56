"""Run every detector over a table, and report every discrepancy or a bounded summary."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from ground.model.column_names import is_link
from ground.model.discrepancy import (
    AuditReport,
    AuditSummary,
    ColumnStructure,
    ColumnTrace,
    Discrepancy,
    Gate,
    parse_gate,
)
from ground.model.discrepancy_groups import replace_groups
from ground.profiling import ColumnCounts, TableCounts, cached, count_table
from ground.quality.detector import AuditedTable, DiscrepantValues, ValueDetector
from ground.quality.detectors import FREE_TEXT_DETECTORS, ROW_DETECTORS, VALUE_DETECTORS, weak_signs
from ground.quality.row_lookup import locate_cells
from ground.quality.summary import summarise
from ground.structure.column_scan import ColumnScan
from ground.structure.columns import DistinctValues
from ground.structure.domains import Domain, installed_domains
from ground.tables import Source, Table, open_table

_UNFLAGGED = ColumnTrace()


class Audit:
    """What looks wrong in a table. Iterating streams every discrepancy, and can be repeated."""

    def __init__(
        self,
        table: Table,
        counts: TableCounts,
        domains: Sequence[Domain] = (),
        duplicates: int | None = None,
    ) -> None:
        self._audited = AuditedTable(table, counts, duplicates)
        known = (*domains, *installed_domains())
        self._scans = {
            column.name: ColumnScan(counts, at, known) for at, column in enumerate(counts.columns)
        }
        found = self._audited.flagged
        found.extend(chain.from_iterable(counts.map_columns(self._detect_in_values)))
        for detect in ROW_DETECTORS:
            found.extend(list(detect(self._audited)))
        if weak_signs.has_many_errors(self._audited):
            found.extend(chain.from_iterable(counts.map_columns(self._detect_weak_signs)))
        self.structures: dict[str, ColumnStructure] = {
            name: scan.structure() for name, scan in self._scans.items()
        }

    def _detect_in_values(self, counted: ColumnCounts) -> list[DiscrepantValues]:
        scan = self._scans[counted.name]
        found = _detect(scan.parts(), () if is_link(counted.name) else VALUE_DETECTORS)
        return _detect(scan.all_parts(), FREE_TEXT_DETECTORS) if scan.is_long_free_text else found

    def _detect_weak_signs(self, counted: ColumnCounts) -> list[DiscrepantValues]:
        scan = self._scans[counted.name]
        if is_link(counted.name) or scan.is_large():
            return []
        return _detect(scan.all_parts(), [weak_signs.detect])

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
        traces = {
            name: scan.complete_trace(found.traces.get(name, _UNFLAGGED))
            for name, scan in self._scans.items()
        }
        categories = {name: one.categories for name, one in self._scans.items() if one.categories}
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


def _detect(
    parts: Iterable[DistinctValues], detectors: Sequence[ValueDetector]
) -> list[DiscrepantValues]:
    return [found for part in parts for detect in detectors for found in detect(part)]


def audit(source: Source, *, domains: Sequence[Domain] = ()) -> Audit:
    """Audit a file, a URL or a dataframe, knowing `domains` besides the installed ones.

    Raises Unreadable if it cannot be read.
    """
    table = cached(open_table(source))
    with count_table(table) as counts:
        return Audit(table, counts, domains)


def audit_summary(
    table: Table, counts: TableCounts, domains: Sequence[Domain] = (), duplicates: int | None = None
) -> AuditSummary:
    """The audit of a counted table, in the bounded form that a catalog stores."""
    return Audit(table, counts, domains, duplicates).findings()
