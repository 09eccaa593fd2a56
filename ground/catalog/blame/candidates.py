"""Candidate causes: the changes in a run's inputs that could explain a symptom in its output.

Inputs change on every run, so a change is a candidate only if it is unusual, is in a column that
computes or filters the symptom's column, and is large enough to account for the symptom.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import chain

from ground.catalog.blame.anomalies import Anomaly, InputChange
from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput, filters_rows
from ground.catalog.blame.metrics import Metric, MetricChange, column_profile, metric_change
from ground.catalog.blame.symptoms import Symptom
from ground.model.graph import Version
from ground.model.lineage import Link
from ground.model.observation import Analysis
from ground.model.profile import ColumnProfile
from ground.model.script_lineage import STAR

# The size of a change in an input, as a fraction of the size of the symptom.
MIN_RATIO = 0.1  # below this, it is no candidate at all
LIKELY_RATIO = 0.6  # from this on, it can account for the symptom
MATCHING_RATIO = 0.75  # between this and its inverse, the two count as the same size

MAX_OUTLIERS = 20  # more than this, in appended rows whose mean jumped, are just that jump
MIN_ROWS_CHANGE = 0.3  # a smaller change in the row count adds or removes no whole category
KEPT_BY_AGGREGATE = 0.25  # an aggregate is assumed to cover at least this share of its input


class Likelihood(IntEnum):
    POSSIBLE = 1  # the right kind of change, but it seems too small, or its size is unknown
    LIKELY = 2  # the right kind, and large enough
    CERTAIN = 3  # a duplicate key: every join on it multiplies rows


@dataclass(frozen=True, slots=True)
class Candidate:
    """`symptom` is in the input, and is what to trace next.

    With `same_size`, it changed as much as the output did, which leaves nothing else to explain.
    """

    likelihood: Likelihood
    input: RunInput
    link: Link | None
    symptom: Symptom
    same_size: bool = False


def best_candidates(
    history: HistoryLoader, symptom: Symptom, good: Version | None
) -> list[Candidate]:
    """The likeliest candidates, from comparing a bad version's inputs with a `good` version's."""
    found = list(_RunComparison(history, symptom, good).candidates())
    best = max(((one.likelihood, one.same_size) for one in found), default=None)
    return [one for one in found if (one.likelihood, one.same_size) == best]


class _RunComparison:
    """Pairs each input of the bad run with its counterpart in the good run."""

    def __init__(self, history: HistoryLoader, symptom: Symptom, good: Version | None) -> None:
        self.history, self.symptom = history, symptom
        self.effect = _as_metric_change(history, symptom, good)
        self.good_rows = _row_count(history.analysis(good))
        own = InputChange(history, good, symptom.version).rewritten(symptom.column or "")
        self.rewritten_share = own.share if own else 0
        self._good = {input.dataset: input for input in history.inputs(good)}
        self._bad = {input.dataset: input for input in history.inputs(symptom.version)}

    def candidates(self) -> Iterator[Candidate]:
        for input in self._bad.values():
            old = self._good.get(input.dataset) or self._sibling(input, self._good.values())
            for id in dict.fromkeys(filter(None, (input.version, input.other_version))):
                if (old is None or old.version != id) and (found := self._compare(input, old, id)):
                    yield from found
                    break
        shrank = self.effect is not None and self.effect.metric != "nulls" and self.effect.size < 0
        for old in self._good.values():
            gone = old.dataset not in self._bad and self._sibling(old, self._bad.values())
            if gone and shrank and old.version:
                version = self.history.versions[old.version]
                missing = Symptom(version, None, "missing_input", "no longer exists")
                yield Candidate(Likelihood.LIKELY, old, None, missing)

    def _compare(self, input: RunInput, old: RunInput | None, id: str) -> list[Candidate]:
        history, after = self.history, self.history.versions[id]
        before = history.versions[old.version] if old and old.version else history.previous(after)
        diff = InputChange(history, before, after)
        if diff.new is None:
            return []
        share = self._union_share(old if old and old.dataset == input.dataset else input)
        return list(_InputRules(self, input, diff, share).candidates(old))

    def _sibling(self, input: RunInput, others: Iterable[RunInput]) -> RunInput | None:
        """Another file that the same script version reads in the same way, as under a glob."""
        column, ran = self.symptom.column, (input.script, input.script_version)
        links = input.links(column)
        same_script = (one for one in others if (one.script, one.script_version) == ran)
        return next((one for one in same_script if links and one.links(column) == links), None)

    def _union_share(self, input: RunInput) -> float:
        """An input's share of the rows, where the column is a union of several inputs."""

        def rows(one: RunInput) -> int:
            return _row_count(self.history.input_analysis(one))

        def sources(one: RunInput) -> set[tuple[str, str]]:
            links = one.links(self.symptom.column)
            return {(k.source.casefold(), k.role) for k in links if k.role != "indirect"}

        others = [one for one in self._good.values() if one.dataset != input.dataset]
        rest = sum(rows(one) for one in others if sources(input) and sources(one) == sources(input))
        return rows(input) / max(1, rows(input) + rest)


class _InputRules:
    """Which changes in one input can explain which symptoms. `_effect` is the output's change."""

    def __init__(
        self, runs: _RunComparison, input: RunInput, diff: InputChange, share: float
    ) -> None:
        self._symptom, self._effect, self._output_rows = runs.symptom, runs.effect, runs.good_rows
        self._input, self._diff, self._union_share = input, diff, share
        self._rewritten_share = runs.rewritten_share
        self._links = links = input.links(runs.symptom.column)
        self._aggregates = any(k.role == "aggregate" or k.target != STAR == k.source for k in links)

    def candidates(self, old_input: RunInput | None) -> Iterator[Candidate]:
        diff = self._diff
        # A dropped column shows only in the lineage of the good run.
        old_links = old_input.links(self._symptom.column) if old_input else []
        for link in dict.fromkeys(self._links + old_links):
            old, new = column_profile(diff.old, link.source), column_profile(diff.new, link.source)
            if old and not new:
                dropped = diff.symptom(old.name, "schema", "was removed")
                yield Candidate(Likelihood.LIKELY, self._input, link, dropped)
            elif new and link in self._links:
                rules = self._in_filter_or_key if link.role == "indirect" else self._in_values
                yield from rules(link, new)
        yield from self._in_rows()

    def _in_rows(self) -> Iterator[Candidate]:
        """Duplicate rows, or a change in the number of rows."""
        effect, duplicates = self._effect, self._diff.duplicates(None)
        if self._symptom.kind == "duplicates" and duplicates:
            yield Candidate(Likelihood.CERTAIN, self._input, None, duplicates)
        rows = self._diff.metric_change(None, "rows")
        if effect is None or rows is None or effect.metric == "nulls":
            return
        # More rows leave a plain column's mean alone, but change a sum or a count.
        if effect.metric != "mean" or self._aggregates or not self._input.has_column_lineage:
            row = duplicates.row if duplicates else None
            symptom = replace(self._diff.metric_symptom(None, rows), row=row)
            yield from self._by_ratio(None, symptom, self._ratio(rows, effect))

    def _in_values(self, link: Link, column: ColumnProfile) -> Iterator[Candidate]:
        """Changes in a column that the symptom's column is computed from."""
        diff, kind, effect = self._diff, self._symptom.kind, self._effect
        if kind == "duplicates":
            if duplicates := diff.duplicates(column.name) or diff.lost_uniqueness(column):
                yield Candidate(Likelihood.CERTAIN, self._input, link, duplicates)
            return
        if kind == "rewritten":
            rewritten = diff.rewritten(column.name)
            yield from self._by_share(link, filter(None, [rewritten]), self._rewritten_share)
            return
        bad = [] if link.role == "copy" and kind == "value" else list(diff.bad_values(column))
        if effect and effect.metric != "rows" and effect.size:
            metric: Metric = "mean" if effect.metric == "total" else effect.metric
            if change := diff.metric_change(column.name, metric):
                ratio = self._ratio(change, effect)
                divides = metric == "mean" and link.role != "copy" and "/" in link.expression
                # A few outliers can shift a mean, and are then the thing to trace.
                many = change.in_delivery and bad and bad[0].share * column.total > MAX_OUTLIERS
                outliers = metric == "mean" and bad and not many
                symptom = bad[0].symptom if outliers else diff.metric_symptom(column.name, change)
                yield from self._by_ratio(link, symptom, abs(ratio) if divides else ratio)
        anomalies: Iterable[Anomaly] = ()
        if kind == "value":
            likelihood = Likelihood.LIKELY if diff.old and effect is None else Likelihood.POSSIBLE
            yield from (Candidate(likelihood, self._input, link, one.symptom) for one in bad[:1])
        elif kind == "schema":
            anomalies = chain(diff.schema_changes(column), bad)
        elif kind == "categories" and link.role == "copy" and self._symptom.value is not None:
            anomalies = diff.gained_or_lost(column, self._symptom.value)
        elif kind == "categories":
            anomalies = chain(diff.category_changes(column), bad, diff.schema_changes(column))
        elif effect and effect.metric == "nulls" and effect.size > 0 and link.role != "copy":
            anomalies = chain(diff.schema_changes(column), bad, diff.category_changes(column))
        needed = effect.size if effect and effect.metric == "nulls" else 0
        yield from self._by_share(link, anomalies, needed)

    def _in_filter_or_key(self, link: Link, column: ColumnProfile) -> Iterator[Candidate]:
        """Changes in a column that the script filters, joins or groups on."""
        diff, is_duplicates, effect = self._diff, self._symptom.kind == "duplicates", self._effect
        old = column_profile(diff.old, column.name)
        grew = effect is not None and effect.metric != "nulls" and effect.size > 0
        fanned_out = grew or is_duplicates or self._symptom.contextual
        if fanned_out and (symptom := diff.lost_uniqueness(column)):
            yield Candidate(Likelihood.CERTAIN, self._input, link, symptom)
        if old is None or effect is None or not filters_rows(link) or is_duplicates:
            return
        if effect.metric == "mean" and not self._aggregates and abs(effect.size) > 1:
            return  # keeping other rows does not change the scale of a plain column
        anomalies = [*diff.category_changes(column), *diff.metric_shifts(column)]
        if not grew:
            anomalies = [*diff.bad_values(column), *anomalies, *diff.schema_changes(column)]
            anomalies += diff.replaced_keys(column)
        kept = min(1, self._output_rows / max(1, old.total))
        changed = abs(math.expm1(effect.size)) * (KEPT_BY_AGGREGATE if self._aggregates else kept)
        needed = abs(effect.size) if effect.metric == "nulls" else changed
        yield from self._by_share(link, anomalies, needed)

    def _by_ratio(self, link: Link | None, symptom: Symptom, ratio: float) -> Iterator[Candidate]:
        if ratio >= LIKELY_RATIO and self._symptom.kind == "categories":
            yield Candidate(Likelihood.POSSIBLE, self._input, link, symptom)
        elif ratio >= LIKELY_RATIO:
            same_size = MATCHING_RATIO <= ratio <= 1 / MATCHING_RATIO
            yield Candidate(Likelihood.LIKELY, self._input, link, symptom, same_size)

    def _by_share(self, link: Link, found: Iterable[Anomaly], needed: float) -> Iterator[Candidate]:
        """`needed` is the share of the input's rows that it would take to cause the symptom."""
        for anomaly in found:
            if anomaly.share >= MIN_RATIO * needed:
                enough = anomaly.share >= LIKELY_RATIO * needed and not anomaly.secondary
                likelihood = Likelihood.LIKELY if enough else Likelihood.POSSIBLE
                yield Candidate(likelihood, self._input, link, anomaly.symptom)

    def _ratio(self, change: MetricChange, effect: MetricChange) -> float:
        """The input's change over the output's: in the appended rows alone, if those match."""
        # A large delivery does not cause duplicates, however well its size matches.
        if (change.in_delivery or effect.in_delivery) and self._symptom.kind != "duplicates":
            ratio = self._diluted(change.clearest) / (effect.clearest.size or math.inf)
            if LIKELY_RATIO <= ratio <= 1 / LIKELY_RATIO:
                return ratio
        return self._diluted(change) / (effect.size or math.inf)

    def _diluted(self, change: MetricChange) -> float:
        """The size of an input's change after its union with the other inputs."""
        if self._union_share in (0, 1):
            return change.size
        if change.metric == "nulls":
            return change.size * self._union_share
        return math.log1p(self._union_share * math.expm1(change.size))


def _as_metric_change(
    history: HistoryLoader, symptom: Symptom, good: Version | None
) -> MetricChange | None:
    """The symptom as a metric change, since only metrics can be traced through an aggregate."""
    if symptom.change or symptom.kind in ("schema", "rewritten"):
        return symptom.change
    metric: Metric = "total" if symptom.kind == "value" else "rows"
    change = metric_change(history, good, symptom.version, symptom.column, metric)
    too_small = change and symptom.kind == "categories" and abs(change.size) < MIN_ROWS_CHANGE
    return change if change and change.is_significant and not too_small else None


def _row_count(analysis: Analysis | None) -> int:
    return analysis.profile.rows if analysis else 0
