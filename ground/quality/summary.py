"""The bounded summary of an audit: true counts, a few examples, and the keys of flagged values."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ground.model.discrepancy import AuditSummary, ColumnTrace, Discrepancy, value_key
from ground.model.discrepancy_groups import GroupKey, group_key, group_of, worst_first
from ground.quality.row_lookup import FlaggedCells

EXAMPLES_PER_GROUP = 20
MAX_EXAMPLES = 500
MAX_TRACED = 1000
MAX_VALUE_LENGTH = 1000


def summarise(located: Iterable[FlaggedCells]) -> AuditSummary:
    """The groups and examples, worst first, and a trace without shapes for each flagged column."""
    groups: defaultdict[GroupKey, _Group] = defaultdict(_Group)
    columns: defaultdict[str, _Column] = defaultdict(_Column)
    for found_cells in located:
        column, cause = found_cells.flagged.column, found_cells.flagged.cause
        codes = found_cells.text.dictionary_encode(null_encoding="encode").indices.to_numpy()
        _, firsts, cells = np.unique(codes, return_index=True, return_counts=True)
        groups[column, cause.kind, cause.key].add(found_cells, firsts)
        if column is not None:
            columns[column].add(found_cells.take(firsts[: MAX_TRACED + 1]), cells.tolist())
    ordered = worst_first(group_of(group.earliest[0], group.count) for group in groups.values())
    share = min(EXAMPLES_PER_GROUP, MAX_EXAMPLES // max(1, len(ordered)) or 1)
    return AuditSummary(
        groups=ordered,
        examples=tuple(
            one for group in ordered for one in groups[group_key(group)].examples(share)
        ),
        traces={name: column.trace() for name, column in columns.items()},
    )


class _Group:
    def __init__(self) -> None:
        self.count = 0
        self.earliest: list[Discrepancy] = []
        self._varied: dict[str | None, Discrepancy] = {}

    def add(self, found_cells: FlaggedCells, firsts: np.ndarray) -> None:
        self.count += len(found_cells.rows)
        wanted = min(len(found_cells.rows), EXAMPLES_PER_GROUP - len(self.earliest))
        self.earliest.extend(found_cells.take(np.arange(wanted)).discrepancies())
        if len(self._varied) < EXAMPLES_PER_GROUP:
            for found in found_cells.take(firsts[:EXAMPLES_PER_GROUP]).discrepancies():
                self._varied.setdefault(found.value, found)

    def examples(self, limit: int) -> list[Discrepancy]:
        """One of each value before a second of any, so that a common one hides no other."""
        chosen = list(dict.fromkeys([*self._varied.values(), *self.earliest]))[:limit]
        return [_shortened(one) for one in sorted(chosen, key=lambda one: one.row or 0)]


class _Column:
    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._cells: Counter[str] = Counter()
        self._complete = True

    def add(self, firsts: FlaggedCells, cells: list[int]) -> None:
        keys = map(value_key, firsts.text.to_pylist())
        for key, row, count in zip(keys, (firsts.rows + 1).tolist(), cells, strict=False):
            if key in self._rows or len(self._rows) < MAX_TRACED:
                self._rows[key] = min(row, self._rows.get(key, row))
                self._cells[key] += count
            else:
                self._complete = False

    def trace(self) -> ColumnTrace:
        repeats = {key: cells for key, cells in self._cells.items() if cells > 1}
        return ColumnTrace(flagged=self._rows, flagged_complete=self._complete, repeats=repeats)


def _shortened(found: Discrepancy) -> Discrepancy:
    if found.value is None or len(found.value) <= MAX_VALUE_LENGTH:
        return found
    return replace(found, value=found.value[:MAX_VALUE_LENGTH], suggestion=None)
