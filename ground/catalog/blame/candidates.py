"""Which changes in the inputs could have caused a symptom downstream.

Inputs change with every delivery, so a lead is a change that is both unusual and of the right
kind: in a column that feeds the symptom's, or chooses its rows, and large enough to account for it.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain

from ground.catalog.blame.anomalies import Anomaly, InputChange, is_unique
from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput, chooses_rows
from ground.catalog.blame.metrics import Figure, MetricChange, column_of, moved
from ground.catalog.blame.symptoms import Symptom
from ground.model.graph import Version
from ground.model.lineage import Link
from ground.model.profile import ColumnProfile
from ground.model.script_lineage import STAR

ENOUGH = 0.6  # of a symptom's size, that a change must reach to account for it
SLIGHT = 0.1  # and below which it is no lead at all
CLOSE = 0.75  # how near two moves must be, either way, for one to be the other's measure
FEW_WILD = 20  # more outliers than this, in a delivery whose mean leapt, are just that leap
LOSES_CATEGORIES = 0.3  # the least move in the rows that takes or brings whole categories
KEPT_BY_AGGREGATE = 0.25  # the share of its input's rows that a sum is taken to be over, at least


class Weight(IntEnum):
    COULD = 1  # of the right kind, though it seems too small, or its size cannot be checked
    WOULD = 2  # of the right kind, and large enough
    MUST = 3  # a key that repeats: every join on it multiplies rows


@dataclass(frozen=True, slots=True)
class Candidate:
    """`symptom` is in the input, and is what to trace next.

    It is `measured` if it moved by just as much as the figure downstream, and so leaves nothing
    for anything else to explain.
    """

    weight: Weight
    feed: RunInput
    link: Link | None
    symptom: Symptom
    measured: bool = False


def best_candidates(
    evidence: HistoryLoader, symptom: Symptom, good: Version | None
) -> list[Candidate]:
    """The strongest leads among the inputs of a bad version, as against those of a `good` one."""
    leads = list(_Making(evidence, symptom, good).leads())
    best = max(((lead.weight, lead.measured) for lead in leads), default=None)
    return [lead for lead in leads if (lead.weight, lead.measured) == best]


class _Making:
    def __init__(self, evidence: HistoryLoader, symptom: Symptom, good: Version | None) -> None:
        self.evidence, self.symptom, self.move = evidence, symptom, _move(evidence, symptom, good)
        self.rows = _rows(evidence, good)
        self._was = {feed.source: feed for feed in evidence.feeds(good)}
        self._now = {feed.source: feed for feed in evidence.feeds(symptom.version)}

    def leads(self) -> Iterator[Candidate]:
        for feed in self._now.values():
            was = self._was.get(feed.source) or self._sibling(feed, self._was.values())
            for id in dict.fromkeys(filter(None, (feed.read, feed.maybe_read))):
                if (was is None or was.read != id) and (found := list(self._in(feed, was, id))):
                    yield from found
                    break
        shrank = self.move is not None and self.move.figure != "nulls" and self.move.size < 0
        for feed in self._was.values():
            gone = feed.source not in self._now and self._sibling(feed, self._now.values())
            if gone and shrank and feed.read:
                lost = Symptom(self.evidence.version(feed.read), None, "gone", "is no longer there")
                yield Candidate(Weight.WOULD, feed, None, lost)

    def _in(self, feed: RunInput, was: RunInput | None, id: str) -> Iterator[Candidate]:
        read = self.evidence.version(id)
        before = (
            self.evidence.version(was.read) if was and was.read else self.evidence.previous(read)
        )
        delivery = InputChange(self.evidence, before, read)
        if delivery.new is not None:
            part = self._part(was) if was and was.source == feed.source else self._part(feed)
            yield from _Input(self, feed, delivery, part).leads(was)

    def _sibling(self, feed: RunInput, others: Iterable[RunInput]) -> RunInput | None:
        """Another file that the same text of the script reads in the same way, as under a glob."""
        links = feed.links(self.symptom.column)
        alike = (one for one in others if one.ran == feed.ran and one.via == feed.via)
        return next(
            (one for one in alike if links and one.links(self.symptom.column) == links), None
        )

    def _part(self, feed: RunInput) -> float:
        """An input's share of the rows, where the column is a union of several."""

        def rows(one: RunInput) -> int:
            return _rows(self.evidence, self.evidence.version(one.read)) if one.read else 0

        def ways(one: RunInput) -> set[tuple[str, str]]:
            links = one.links(self.symptom.column)
            return {(k.source.casefold(), k.role) for k in links if k.role != "indirect"}

        stacked = [one for one in self._was.values() if one.source != feed.source]
        others = sum(rows(one) for one in stacked if ways(feed) and ways(one) == ways(feed))
        return rows(feed) / max(1, rows(feed) + others)


class _Input:
    def __init__(self, making: _Making, feed: RunInput, delivery: InputChange, part: float) -> None:
        self._symptom, self._move, self._rows_made = making.symptom, making.move, making.rows
        self._feed, self._delivery, self._part = feed, delivery, part
        self._links = feed.links(making.symptom.column)
        self._summed = any(
            k.role == "aggregate" or k.target != STAR == k.source for k in self._links
        )

    def leads(self, was: RunInput | None) -> Iterator[Candidate]:
        delivery = self._delivery
        # A column that an input has lost is in no lineage of the present.
        for link in dict.fromkeys(
            [*self._links, *(was.links(self._symptom.column) if was else ())]
        ):
            old, new = column_of(delivery.old, link.source), column_of(delivery.new, link.source)
            if old and not new:
                yield Candidate(
                    Weight.WOULD, self._feed, link, delivery.symptom(old.name, "schema", "is gone")
                )
            elif new and link in self._links:
                chooses = link.role == "indirect"
                yield from self._in_chooser(link, new) if chooses else self._in_source(link, new)
        yield from self._in_rows()

    def _in_rows(self) -> Iterator[Candidate]:
        move, repeats = self._move, self._delivery.repeats(None)
        if self._symptom.nature == "duplicates" and repeats:
            yield Candidate(Weight.MUST, self._feed, None, repeats)
        rows = self._delivery.moved(None, "rows")
        if move is None or rows is None or move.figure == "nulls":
            return
        # More rows leave a plain column's mean alone, but move a sum or a count.
        if move.figure != "mean" or self._summed or not self._feed.has_columns:
            symptom = self._delivery.shift(None, rows, repeats.row if repeats else None)
            yield from self._by_move(None, symptom, self._ratio(rows, move))

    def _in_source(self, link: Link, column: ColumnProfile) -> Iterator[Candidate]:
        delivery, nature, move = self._delivery, self._symptom.nature, self._move
        if nature == "duplicates":
            if repeats := delivery.repeats(column.name):
                yield Candidate(Weight.MUST, self._feed, link, repeats)
            return
        bad = [] if link.role == "copy" and nature == "value" else list(delivery.bad_values(column))
        if move and move.figure != "rows" and move.size:
            figure: Figure = "mean" if move.figure == "total" else move.figure
            if own := delivery.moved(column.name, figure):
                ratio = self._ratio(own, move)
                divides = figure == "mean" and link.role != "copy" and "/" in link.expression
                # A few wild values can move a mean, and are then what to trace.
                wild = figure == "mean" and bad and not (own.added and _are_many(bad[0], column))
                symptom = bad[0].symptom if wild else delivery.shift(column.name, own)
                yield from self._by_move(link, symptom, abs(ratio) if divides else ratio)
        upsets: Iterable[Anomaly] = ()
        if nature == "value":
            weight = Weight.WOULD if delivery.old and move is None else Weight.COULD
            yield from (Candidate(weight, self._feed, link, upset.symptom) for upset in bad[:1])
        elif nature == "schema":
            upsets = chain(delivery.reshaping(column), bad)
        elif nature == "categories" and link.role == "copy" and self._symptom.value is not None:
            upsets = delivery.coming_or_going(column, self._symptom.value)
        elif nature == "categories":
            upsets = chain(delivery.recategorising(column), bad, delivery.reshaping(column))
        elif move and move.figure == "nulls" and move.size > 0 and link.role != "copy":
            upsets = chain(delivery.reshaping(column), bad, delivery.recategorising(column))
        needed = move.size if move and move.figure == "nulls" else 0
        yield from self._by_share(link, upsets, needed)

    def _in_chooser(self, link: Link, column: ColumnProfile) -> Iterator[Candidate]:
        delivery, symptom, move = self._delivery, self._symptom, self._move
        old, repeats = column_of(delivery.old, column.name), delivery.repeats(column.name)
        grew = move is not None and move.figure != "nulls" and move.size > 0
        multiplied = grew or symptom.nature == "duplicates" or symptom.relative
        if multiplied and not is_unique(column) and (repeats or (old and is_unique(old))):
            values = f"{column.distinct_count:,} values in {column.total:,} rows"
            told = f"is no longer unique, with {values}"
            found = delivery.symptom(
                column.name, "duplicates", told, row=repeats.row if repeats else None
            )
            yield Candidate(Weight.MUST, self._feed, link, found)
        if old is None or move is None or not chooses_rows(link) or symptom.nature == "duplicates":
            return
        if move.figure == "mean" and not self._summed and abs(move.size) > 1:
            return  # choosing other rows does not change the scale of a plain column
        upsets = [*delivery.recategorising(column), *delivery.shifts(column)]
        if not grew:
            upsets = [*delivery.bad_values(column), *upsets, *delivery.reshaping(column)]
        kept = KEPT_BY_AGGREGATE if self._summed else min(1, self._rows_made / max(1, old.total))
        changed = abs(math.expm1(move.size)) * kept
        yield from self._by_share(
            link, upsets, abs(move.size) if move.figure == "nulls" else changed
        )

    def _by_move(self, link: Link | None, symptom: Symptom, ratio: float) -> Iterator[Candidate]:
        """`ratio` is that of the input's move to the symptom's."""
        if ratio >= ENOUGH and self._symptom.nature == "categories":
            yield Candidate(Weight.COULD, self._feed, link, symptom)
        elif ratio >= ENOUGH:
            yield Candidate(Weight.WOULD, self._feed, link, symptom, CLOSE <= ratio <= 1 / CLOSE)

    def _by_share(
        self, link: Link, upsets: Iterable[Anomaly], needed: float
    ) -> Iterator[Candidate]:
        """`needed` is the share of the input's rows that it would take to cause the symptom."""
        for upset in upsets:
            if upset.share >= SLIGHT * needed:
                enough = upset.share >= ENOUGH * needed and not upset.echo
                yield Candidate(
                    Weight.WOULD if enough else Weight.COULD, self._feed, link, upset.symptom
                )

    def _ratio(self, own: MetricChange, move: MetricChange) -> float:
        """Of an input's move to the symptom's. A leap in one delivery counts where it matches.

        Duplicates do not come of a delivery's size, however well that matches.
        """
        if (own.added or move.added) and self._symptom.nature != "duplicates":
            ratio = self._diluted(own.clearest) / (move.clearest.size or math.inf)
            if ENOUGH <= ratio <= 1 / ENOUGH:
                return ratio
        return self._diluted(own) / (move.size or math.inf)

    def _diluted(self, move: MetricChange) -> float:
        """The size of an input's move, once it is stacked with the other parts of a union."""
        if self._part in (0, 1):
            return move.size
        if move.figure == "nulls":
            return move.size * self._part
        return math.log1p(self._part * math.expm1(move.size))


def _move(evidence: HistoryLoader, symptom: Symptom, good: Version | None) -> MetricChange | None:
    """The symptom as a figure, since past a sum only the figures carry a trace."""
    if symptom.move or symptom.nature == "schema":
        return symptom.move
    figure: Figure = "total" if symptom.nature == "value" else "rows"
    move = moved(evidence, good, symptom.version, symptom.column, figure)
    slight = move and symptom.nature == "categories" and abs(move.size) < LOSES_CATEGORIES
    return move if move and move.is_notable and not slight else None


def _are_many(bad: Anomaly, column: ColumnProfile) -> bool:
    return bad.share * column.total > FEW_WILD


def _rows(evidence: HistoryLoader, version: Version | None) -> int:
    analysis = evidence.analysis(version)
    return analysis.profile.rows if analysis else 0
