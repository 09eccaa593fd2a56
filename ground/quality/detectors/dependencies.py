"""Values that break a functional dependency, such as a town unlike most rows of its postcode."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.column_names import is_identifier, is_label, is_link
from ground.profiling import ColumnCounts, as_text
from ground.quality.detector import AuditedTable, DiscrepancyReason, DiscrepantValues
from ground.quality.functional_dependencies.majority import Majorities, error_of, find_majorities
from ground.quality.functional_dependencies.screening import (
    MIN_PAIRS,
    Dependency,
    EncodedColumns,
    screen,
)
from ground.structure.columns import NUMBER_TYPES
from ground.structure.domains.base import Mask
from ground.structure.sorted_sample import numbers_of
from ground.tables.threads import in_parallel

MIN_GROUPS = 4
# A dependency needs this many rows that could have broken it: all but the first of each group.
MIN_EVIDENCE_ROWS = 40
# Each determinant is tried against every column, so their number is bounded.
MAX_DETERMINANTS = 24
# Each cell is checked against this many of its column's strongest determinants.
DETERMINANTS_PER_COLUMN = 4
# A large table is checked in windows of this many rows.
WINDOW_ROWS = 1 << 19
# A dependency holds if at most MAX_ERROR of the rows break it, and at most MAX_RELATIVE_ERROR as
# many as differ from the column's commonest value.
MAX_ERROR = 0.18
MAX_RELATIVE_ERROR = 0.2
RARE_ERROR = 0.04
MAX_CLUMPING = 3.0  # in standard deviations: see `Majorities.clumping`
# If a row breaks one determinant's dependencies in this many columns, the determinant is wrong.
MANY_COLUMNS = 3
# The majority value must have this many times as many rows as the value that is flagged.
DOMINANCE = 3
# Integers look like codes if all are within this factor, or under half this apart on average.
SPARSE = 10
# Two columns are near copies if this share of their cells are equal.
NEAR_COPY = 0.7
# The confidence for a strong dependency, and for a weak one among several reports of one thing.
SURE = 0.65
DOUBTFUL = 0.55

_WRONG_DETERMINANT = DiscrepancyReason(
    "dependency", "", "Disagrees in several columns with other rows of this value.", 0.6
)


def detect(audited: AuditedTable) -> Iterator[DiscrepantValues]:
    counts = audited.counts
    data = (column for column in counts.columns if not is_link(column.name))
    usable = [column for column in data if 2 <= column.distinct_count < counts.rows]
    ranked = [column for column in usable if column.name in audited.determinants]
    ranked.sort(key=lambda column: column.data_type != "string")
    if counts.rows < MIN_EVIDENCE_ROWS or len(usable) < 2 or not ranked:
        return
    names = [column.name for column in usable]
    sample = EncodedColumns(audited, counts.sample.select(names), counts.sample_rows)
    determinants = [column.name for column in ranked[:MAX_DETERMINANTS]]
    candidates: defaultdict[str, list[Dependency]] = defaultdict(list)
    found = screen(sample, determinants, names)
    for dependency in sorted(found, key=lambda one: -one.strength):
        if len(candidates[dependency.dependent]) < DETERMINANTS_PER_COLUMN:
            candidates[dependency.dependent].append(dependency)
    by_column = list(candidates.values())
    violations = in_parallel(partial(_violations, sample), by_column, rows=counts.rows)
    if counts.whole:
        yield from _blame_determinants(chain(*violations))
    elif broken := list(compress(by_column, violations)):
        for window in _windows(audited, list(chain(*broken))):
            yield from _blame_determinants(chain(*(_violations(window, some) for some in broken)))


def may_determine(column: ColumnCounts) -> bool:
    present = column.total - column.null_count
    if not MIN_GROUPS <= column.distinct_count <= present - MIN_PAIRS:
        return False
    return column.data_type not in NUMBER_TYPES or _holds_labels(column)


def _holds_labels(column: ColumnCounts) -> bool:
    """Whether it holds codes: integers that are named so or lie close together. Not amounts."""
    numbers = numbers_of(next(column.parts()).values)
    if not len(numbers) or not (np.floor(numbers) == numbers).all():
        return False
    low, high = float(numbers.min()), float(numbers.max())
    close = high < SPARSE * low or high - low < SPARSE / 2 * len(numbers)
    return close or is_identifier(column.name, or_code=True) or is_label(column.name)


def _violations(columns: EncodedColumns, rules: Sequence[Dependency]) -> list[DiscrepantValues]:
    """The cells of one column that more of its determinants contradict than confirm."""
    name = rules[0].dependent
    if not any(_may_flag(columns, one) for one in rules):
        return []
    against = np.zeros(len(columns.rows), np.int64)
    broken, found = [], []
    for one in rules:
        if result := find_majorities(columns[one.determinant], columns[name]):
            against[result.rows[~result.differs & (result.support > 1)]] -= 1
            minority = _clear_minority(result, one)
            is_broken = minority.any() and _is_rule(result, one, minority)
            if is_broken and not _are_near_copies(columns, one):
                against[result.rows[minority]] += 1
                broken.append((one, result, minority))
    for one, result, minority in broken:
        minority &= against[result.rows] > 0
        rows = result.rows[minority]
        against[rows] = 0
        if len(rows):
            usual = columns.rows[name].take(result.majority_row[minority]).combine_chunks()
            reason = f"Differs from most rows with the same {one.determinant}."
            sure = round(SURE + (MAX_ERROR - result.error) / 2, 2)
            confidence = DOUBTFUL if one.reports else sure
            cause = DiscrepancyReason("dependency", one.determinant, reason, confidence)
            found.append(DiscrepantValues(name, cause, None, columns.indices[rows], as_text(usual)))
    return found


def _may_flag(columns: EncodedColumns, dependency: Dependency) -> bool:
    """Whether some rows break it, but few enough. Much quicker than `find_majorities`."""
    error = error_of(columns[dependency.determinant], columns[dependency.dependent])
    return 0 < error <= (1 if dependency.reports else MAX_ERROR)


def _are_near_copies(columns: EncodedColumns, dependency: Dependency) -> bool:
    """Columns that are mostly equal, such as last year's team and this year's, may differ."""
    one, other = columns.rows[dependency.determinant], columns.rows[dependency.dependent]
    present = (columns[dependency.determinant] | columns[dependency.dependent]) >= 0
    same = pc.equal(as_text(one.combine_chunks()), as_text(other.combine_chunks())).filter(present)
    return bool(same.true_count > NEAR_COPY * len(same))


def _blame_determinants(violations: Iterable[DiscrepantValues]) -> Iterator[DiscrepantValues]:
    """Flag the determinant instead, in the rows that break many of its dependencies."""
    by_determinant: defaultdict[str, list[DiscrepantValues]] = defaultdict(list)
    for flagged in violations:
        by_determinant[flagged.cause.key].append(flagged)
    for determinant, groups in by_determinant.items():
        if len(groups) < MANY_COLUMNS or groups[0].cause.confidence < SURE:
            yield from groups
            continue
        rows, times = np.unique(np.concatenate([one.rows for one in groups]), return_counts=True)
        wrong = rows[times >= MANY_COLUMNS]
        for one in groups:
            kept = ~np.isin(one.rows, wrong)
            suggested = one.suggestions and one.suggestions.filter(kept)
            yield replace(one, rows=one.rows[kept], suggestions=suggested)
        yield DiscrepantValues(determinant, _WRONG_DETERMINANT, rows=wrong)


def _clear_minority(result: Majorities, dependency: Dependency) -> Mask:
    """The rows in a clear minority. One against two counts if the dependency is rarely broken."""
    if dependency.reports:
        return result.differs & (result.majority >= DOMINANCE)
    lone = DOMINANCE - 1 if result.error <= RARE_ERROR else DOMINANCE
    needed = np.where(result.support > 1, DOMINANCE * result.support, lone)
    return (result.majority >= needed) & (2 * result.majority > result.size)


def _is_rule(result: Majorities, dependency: Dependency, minority: Mask) -> bool:
    """Whether the minority rows look like scattered errors, and not like real variation."""
    differs, evidence_rows = result.differs, len(result.rows) - result.groups
    if result.groups < MIN_GROUPS or evidence_rows < MIN_EVIDENCE_ROWS:
        return False
    # A value that changed for good at some point is a minority only at the ends of its group.
    majority = result.majority[differs]
    inner_by_chance = ((majority - 1) / (majority + 1)).sum()
    if inner_by_chance >= 2 and result.inner[differs].sum() < inner_by_chance / 2:
        return False
    if dependency.reports:
        return True
    if result.error > min(MAX_ERROR, MAX_RELATIVE_ERROR * result.spread):
        return False
    # Where most groups are too small for a clear majority, a mere tendency looks like a rule.
    if result.error > RARE_ERROR and 3 * minority.sum() < result.error * evidence_rows:
        return False
    subgroups = differs & ~minority & (result.support > 1)
    return bool(result.clumping <= MAX_CLUMPING and subgroups.sum() <= minority.sum() / 4)


def _windows(audited: AuditedTable, dependencies: Sequence[Dependency]) -> Iterator[EncodedColumns]:
    """The table's rows, in windows of bounded size."""
    names = {name: None for one in dependencies for name in (one.determinant, one.dependent)}
    first, held = 0, []
    for start, batch in audited.batches(list(names)):
        held.append(batch)
        end = start + len(batch)
        if end - first >= WINDOW_ROWS or end == audited.counts.rows:
            yield EncodedColumns(audited, pa.Table.from_batches(held), np.arange(first, end))
            first, held = end, []
