"""A value that is outvoted by the other rows that share its determinant, such as a postcode."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.column_names import is_identifier, is_label, is_link
from ground.profiling import ColumnCounts, as_text
from ground.quality.detector import AuditedTable, DiscrepancyReason, DiscrepantValues
from ground.quality.functional_dependencies.encoded_columns import Ballots
from ground.quality.functional_dependencies.majority import Vote, error_of, vote
from ground.quality.functional_dependencies.screening import MIN_PAIRS, Dependency, screen
from ground.structure.columns import NUMBER_TYPES
from ground.structure.domains.base import Mask
from ground.structure.sorted_sample import numbers_of
from ground.tables.threads import in_parallel

MIN_GROUPS = 4
# Rows that could have broken a rule, beyond the first of each group.
MIN_WITNESSES = 40
# Each determinant is tried against every column, so their number is bounded.
MAX_DETERMINANTS = 24
# The strongest few determinants of a column all have a say on each of its cells.
MAX_RIVALS = 4
# Rows of a large table that vote together.
WINDOW_ROWS = 1 << 19
# A rule is broken by at most this share of rows, and of those that break "always the commonest".
MAX_ERROR = 0.18
MAX_RELATIVE_ERROR = 0.2
RARE_ERROR = 0.04
MAX_CLUMPING = 3.0
# A row that one determinant accuses in this many columns more likely has the wrong determinant.
MANY_COLUMNS = 3
# The majority must be this many times the dissenters who agree with each other.
DOMINANCE = 3
# Numbers lie close together within this factor of each other, or half this far apart on average.
SPARSE = 10
# Two columns are twins if this share of their cells are equal.
TWINS = 0.7
# Confidence that the outvoted value is the wrong one: under a rule, and among rival reports.
SURE = 0.65
DOUBTFUL = 0.55

_MISFIT = DiscrepancyReason(
    "dependency", "", "Its row is unlike the other rows that hold this value.", 0.6
)


def detect(subject: AuditedTable) -> Iterator[DiscrepantValues]:
    counts = subject.counts
    data = (column for column in counts.columns if not is_link(column.name))
    usable = [column for column in data if 2 <= column.distinct_count < counts.rows]
    ranked = sorted(filter(_may_determine, usable), key=lambda one: one.data_type != "string")
    if counts.rows < MIN_WITNESSES or len(usable) < 2 or not ranked:
        return
    names = [column.name for column in usable]
    sample = Ballots(subject, counts.sample.select(names), counts.sample_rows)
    determinants = [column.name for column in ranked[:MAX_DETERMINANTS]]
    rivals: defaultdict[str, list[Dependency]] = defaultdict(list)
    found = screen(sample, determinants, names)
    for dependency in sorted(found, key=lambda one: -one.strength):
        if len(rivals[dependency.dependent]) < MAX_RIVALS:
            rivals[dependency.dependent].append(dependency)
    contests = list(rivals.values())
    accused = in_parallel(lambda some: list(_outvoted(sample, some)), contests, rows=counts.rows)
    if counts.whole:
        yield from _settled(list(chain(*accused)))
    elif broken := list(compress(contests, accused)):
        for window in _windows(subject, list(chain(*broken))):
            yield from _settled([one for some in broken for one in _outvoted(window, some)])


def _may_determine(column: ColumnCounts) -> bool:
    present = column.total - column.null_count
    if not MIN_GROUPS <= column.distinct_count <= present - MIN_PAIRS:
        return False
    return column.data_type not in NUMBER_TYPES or _holds_labels(column)


def _holds_labels(column: ColumnCounts) -> bool:
    """Codes are whole, and are named so, or lie close together. Equal amounts are coincidence."""
    numbers = numbers_of(next(column.parts()).values)
    if not len(numbers) or not (np.floor(numbers) == numbers).all():
        return False
    low, high = float(numbers.min()), float(numbers.max())
    close = high < SPARSE * low or high - low < SPARSE / 2 * len(numbers)
    return close or is_identifier(column.name, or_code=True) or is_label(column.name)


def _outvoted(ballots: Ballots, rivals: Sequence[Dependency]) -> Iterator[DiscrepantValues]:
    """The cells of one column that more of its determinants vote against than for."""
    name = rivals[0].dependent
    if not any(_may_accuse(ballots, one) for one in rivals):
        return
    against = np.zeros(len(ballots.rows), np.int64)
    accusers = []
    for one in rivals:
        if result := vote(ballots[one.determinant], ballots[name]):
            against[result.rows[~result.dissent & (result.support > 1)]] -= 1
            beaten = _beaten(result, one)
            if beaten.any() and _is_rule(result, one, beaten) and not _are_twins(ballots, one):
                against[result.rows[beaten]] += 1
                accusers.append((one, result, beaten))
    for one, result, beaten in accusers:
        beaten &= against[result.rows] > 0
        rows = result.rows[beaten]
        against[rows] = 0
        if len(rows):
            advice = as_text(ballots.rows[name].take(result.winner[beaten]).combine_chunks())
            reason = f"Differs from most rows with the same {one.determinant}."
            confidence = (
                DOUBTFUL if one.reports else round(SURE + (MAX_ERROR - result.error) / 2, 2)
            )
            cause = DiscrepancyReason("dependency", one.determinant, reason, confidence)
            yield DiscrepantValues(name, cause, None, ballots.places[rows], advice)


def _may_accuse(ballots: Ballots, dependency: Dependency) -> bool:
    """Whether it is broken, yet seldom enough to be a rule. Much quicker than a vote."""
    error = error_of(ballots[dependency.determinant], ballots[dependency.dependent])
    return 0 < error <= (1 if dependency.reports else MAX_ERROR)


def _are_twins(ballots: Ballots, dependency: Dependency) -> bool:
    """Two columns that mostly hold the same, such as last year's team and this year's, may part."""
    one, other = ballots.rows[dependency.determinant], ballots.rows[dependency.dependent]
    voted = (ballots[dependency.determinant] | ballots[dependency.dependent]) >= 0
    same = pc.equal(as_text(one.combine_chunks()), as_text(other.combine_chunks())).filter(voted)
    return bool(same.true_count > TWINS * len(same))


def _settled(accused: Sequence[DiscrepantValues]) -> Iterator[DiscrepantValues]:
    """The suspects, with the blame moved to the determinant where a row disagrees in much."""
    by_determinant: defaultdict[str, list[DiscrepantValues]] = defaultdict(list)
    for suspects in accused:
        by_determinant[suspects.cause.key].append(suspects)
    for determinant, groups in by_determinant.items():
        if len(groups) < MANY_COLUMNS or groups[0].cause.confidence < SURE:
            yield from groups
            continue
        rows, times = np.unique(np.concatenate([one.rows for one in groups]), return_counts=True)
        misfits = rows[times >= MANY_COLUMNS]
        for one in groups:
            kept = ~np.isin(one.rows, misfits)
            advice = one.suggestions and one.suggestions.filter(kept)
            yield replace(one, rows=one.rows[kept], suggestions=advice)
        yield DiscrepantValues(determinant, _MISFIT, rows=misfits)


def _beaten(result: Vote, dependency: Dependency) -> Mask:
    """The rows that lost by a clear margin. Two against one will do if dissent is very rare."""
    if dependency.reports:
        return result.dissent & (result.majority >= DOMINANCE)
    lone = DOMINANCE - 1 if result.error <= RARE_ERROR else DOMINANCE
    needed = np.where(result.support > 1, DOMINANCE * result.support, lone)
    return (result.majority >= needed) & (2 * result.majority > result.size)


def _is_rule(result: Vote, dependency: Dependency, beaten: Mask) -> bool:
    """Whether the dissent looks like scattered faults, and not like the way things are."""
    dissent = result.dissent
    if result.groups < MIN_GROUPS or len(dissent) - result.groups < MIN_WITNESSES:
        return False
    # A value that changed for good at some point dissents only at the ends of its group.
    majority = result.majority[dissent]
    inner_by_chance = ((majority - 1) / (majority + 1)).sum()
    if inner_by_chance >= 2 and result.inner[dissent].sum() < inner_by_chance / 2:
        return False
    if dependency.reports:
        return True
    if result.error > min(MAX_ERROR, MAX_RELATIVE_ERROR * result.spread):
        return False
    # Where most disputes are too small to settle, a mere tendency looks the same as a rule.
    if result.error > RARE_ERROR and 3 * beaten.sum() < result.error * (
        len(dissent) - result.groups
    ):
        return False
    factions = dissent & ~beaten & (result.support > 1)
    return bool(result.clumping <= MAX_CLUMPING and factions.sum() <= beaten.sum() / 4)


def _windows(subject: AuditedTable, dependencies: Sequence[Dependency]) -> Iterator[Ballots]:
    """Runs of rows of bounded size."""
    names = {name: None for one in dependencies for name in (one.determinant, one.dependent)}
    first, held = 0, []
    for start, batch in subject.batches(list(names)):
        held.append(batch)
        end = start + len(batch)
        if end - first >= WINDOW_ROWS or end == subject.counts.rows:
            yield Ballots(subject, pa.Table.from_batches(held), np.arange(first, end))
            first, held = end, []
