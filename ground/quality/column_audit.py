"""The part of an audit that needs the values of only one column."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ground.model.column_names import is_link
from ground.model.discrepancy import ColumnStructure, ColumnTrace
from ground.profiling import TableCounts
from ground.quality.detector import DiscrepantValues, ValueDetector
from ground.quality.detectors import FREE_TEXT_DETECTORS, VALUE_DETECTORS, dependencies, weak_signs
from ground.structure.column_scan import ColumnScan
from ground.structure.columns import DistinctValues
from ground.structure.domains import Domain


@dataclass(frozen=True, slots=True, eq=False)
class ColumnAudit:
    flagged: list[DiscrepantValues]
    weak_signs: Callable[[], list[DiscrepantValues]]
    """What is also flagged if the table turns out to have many errors."""
    structure: ColumnStructure
    trace: ColumnTrace
    """Its shapes, zeros and moments. The flagged values are added once their rows are known."""
    categories: dict[str, int]
    may_determine: bool
    """Whether other columns could be functionally dependent on it."""


def audit_column(counts: TableCounts, index: int, domains: Sequence[Domain]) -> ColumnAudit:
    column, scan = counts.columns[index], ColumnScan(counts, index, domains)
    flagged = _detect(scan.parts(), () if is_link(column.name) else VALUE_DETECTORS)
    if scan.is_long_free_text:
        flagged = _detect(scan.all_parts(), FREE_TEXT_DETECTORS)

    def detect_weak_signs() -> list[DiscrepantValues]:
        is_left_out = is_link(column.name) or scan.is_large()
        return [] if is_left_out else _detect(scan.all_parts(), [weak_signs.detect])

    described = scan.structure(), scan.trace(), scan.categories
    return ColumnAudit(flagged, detect_weak_signs, *described, dependencies.may_determine(column))


def _detect(
    parts: Iterable[DistinctValues], detectors: Sequence[ValueDetector]
) -> list[DiscrepantValues]:
    return [found for part in parts for detect in detectors for found in detect(part)]
