"""From a symptom to its origin, one making at a time.

A bad value is followed into whichever input held it. Failing that, the first bad making is set
beside the last good one: either an input changed in a way that explains the symptom, or the script
did. Where both did, or neither, the answer is "unknown", since a wrong accusation is worse.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ground.catalog.blame.candidates import Candidate, Weight, best_candidates
from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.metrics import column_of
from ground.catalog.blame.script_edits import ScriptEdit, edits
from ground.catalog.blame.symptoms import Symptom, holds
from ground.catalog.blame.value_presence import Look, as_number, look_upstream, sight
from ground.catalog.datasets.contents import recipe_step_lines
from ground.model.graph import Version
from ground.model.lineage import Link
from ground.model.script_lineage import STAR

MAX_STEPS = 200  # makings looked at, over all branches


@dataclass(frozen=True, slots=True)
class TraceResult:
    """The end of a trail: in data (`symptom` alone), in an `edit`, or in a `doubt`.

    `trail` has the leads that were followed, starting from the flagged table.
    """

    symptom: Symptom
    trail: tuple[Candidate, ...] = ()
    edit: ScriptEdit | None = None
    doubt: str | None = None

    @property
    def origin(self) -> tuple[str | None, str | None]:
        if self.edit:
            return self.edit.feed.via, self.edit.feed.ran
        return self.symptom.version.item, self.symptom.version.id


class Tracer:
    def __init__(self, evidence: HistoryLoader) -> None:
        self._evidence = evidence
        self._steps = 0

    def trace(self, symptom: Symptom) -> TraceResult:
        self._steps += 1
        if self._steps > MAX_STEPS:
            return TraceResult(symptom, doubt=f"The trail goes on past {MAX_STEPS} steps.")
        if symptom.nature != "value":
            return self._compare(symptom)
        if replayed := self._replayed(symptom):
            return replayed
        first = self._first_bad(symptom)
        for making in (first, symptom):  # what made the first may not have been recorded
            if carried := self._carriers(making):
                return self._follow(making, carried)
        return self._compare(first)

    def _replayed(self, symptom: Symptom) -> TraceResult | None:
        """A recipe's run has worked out which of its steps made each flagged value, if any did."""
        evidence, made = self._evidence, symptom.version
        feeds = evidence.feeds(made)
        if not feeds or (run := evidence.recipe_runs.get(made.id)) is None:
            return None
        cell = symptom.column, symptom.row
        replay = next((one for one in run.replays if (one.column, one.row) == cell), None)
        feed = next((one for one in feeds if one.via == run.recipe.id), None)
        if replay is None or feed is None:
            return None
        if replay.step is not None:
            code = evidence.code.get(feed.ran or "")
            line = recipe_step_lines(code.text).get(replay.step) if code else None
            step = f"step {replay.step}, {run.steps[replay.step - 1].summary}"
            link = Link(STAR, replay.column, "derive", step, line or 0)
            return TraceResult(symptom, edit=ScriptEdit(feed, link, None, line, sure=True))
        if feed.read is None:
            return None
        read, link = evidence.version(feed.read), Link(replay.origin_column, replay.column)
        seen = sight(evidence.analysis(read), link.source, symptom.value or "", recast=True)
        look = Look(feed, link, read, replace(seen, row=replay.origin_row))
        return self._follow(symptom, [self._lead(look, symptom)])

    def _follow(self, symptom: Symptom, leads: Sequence[Candidate]) -> TraceResult:
        """Follow each lead. They must agree."""
        distinct = {
            (lead.symptom.version.id, lead.symptom.column): lead for lead in reversed(leads)
        }
        found = []
        for lead in reversed(distinct.values()):
            finding = self.trace(lead.symptom)
            found.append(replace(finding, trail=(lead, *finding.trail)))
        sure = [finding for finding in found if not finding.doubt]
        if len({finding.origin for finding in sure}) > 1:
            return self._undecided(symptom, [self._told(lead) for lead in leads])
        return (sure or found)[0]

    def _carriers(self, symptom: Symptom) -> list[Candidate]:
        """The inputs that held the value: those seen to, or else the only one that could have."""
        looks = list(look_upstream(self._evidence, symptom))
        seen = [look for look in looks if look.sighting.state == "seen"]
        # Being flagged in the input marks it as the same fault, and not just the same text.
        chosen = [look for look in seen if look.sighting.row]
        if not (chosen or symptom.relative):
            chosen = [look for look in seen if look.link.role == "copy"]
            possible = [look for look in looks if look.sighting.state == "possible"]
            if (
                not chosen
                and len(possible) == 1
                and all(look.link.role == "copy" for look in looks)
            ):
                edited = self._edits(symptom, self._evidence.previous(symptom.version))
                chosen = [] if edited else possible
        return [self._lead(look, symptom) for look in chosen]

    def _lead(self, look: Look, symptom: Symptom) -> Candidate:
        column, seen = (
            column_of(self._evidence.analysis(look.read), look.link.source),
            look.sighting,
        )
        name = column.name if column else look.link.source
        held = Symptom(look.read, name, "value", holds(seen.value), seen.value, seen.row)
        return Candidate(
            Weight.WOULD, look.feed, look.link, replace(held, relative=symptom.relative)
        )

    def _first_bad(self, symptom: Symptom) -> Symptom:
        """The first of the unbroken run of versions that hold the value."""
        while before := self._evidence.previous(symptom.version):
            seen = sight(self._evidence.analysis(before), symptom.column, symptom.value or "")
            if seen.state != "seen" or (symptom.relative and seen.row is None):
                break
            symptom = replace(symptom, version=before, row=seen.row, before=None)
        return symptom

    def _compare(self, symptom: Symptom) -> TraceResult:
        evidence, made = self._evidence, symptom.version
        if symptom.nature == "gone":
            return TraceResult(symptom)
        if not evidence.feeds(made):
            if not evidence.is_derived(made):
                return TraceResult(symptom)
            return TraceResult(symptom, doubt="Nothing records what this version was made from.")
        good = symptom.before or evidence.previous(made)
        leads, edited = best_candidates(evidence, symptom, good), self._edits(symptom, good)
        blind = self._blind_spot(symptom)
        strong = [lead for lead in leads if lead.weight > Weight.COULD]
        sure = [edit for edit in edited if edit.sure]

        if strong and (strong[0].measured or not sure):
            return self._follow(symptom, strong)
        if len(sure) == 1 and not strong:
            return TraceResult(symptom, edit=sure[0])
        if len(edited) + bool(leads) > 1:
            scripts = [f"{evidence.name(edit.feed.via or '')} was edited" for edit in edited]
            return self._undecided(symptom, [*map(self._told, leads), *scripts])
        if blind:
            return TraceResult(symptom, doubt=blind)
        if leads:
            return self._follow(symptom, leads)
        return self._by_elimination(symptom, good, edited[0] if edited else None)

    def _by_elimination(
        self, symptom: Symptom, good: Version | None, edit: ScriptEdit | None
    ) -> TraceResult:
        """No input has a lead, and no step on the way to the column has been edited."""
        if good is None:
            made = self._maker_of(symptom)
            doubt = None if made else "This is its first version, so there is none to compare."
            return TraceResult(symptom, edit=made, doubt=doubt)
        if edit is None:
            doubt = "No change in its inputs or its script accounts for it."
            return TraceResult(symptom, doubt=self._unmeasured(symptom) or doubt)
        inputs = ({feed.read for feed in self._evidence.feeds(v)} for v in (good, symptom.version))
        if symptom.nature == "value" and next(inputs) != next(inputs):
            script = self._evidence.name(edit.feed.via or "")
            doubt = f"{script} was edited, but not in a way that is known to touch this column."
            return TraceResult(symptom, doubt=doubt)
        return TraceResult(symptom, edit=edit)

    def _edits(self, symptom: Symptom, good: Version | None) -> list[ScriptEdit]:
        was, now = self._evidence.feeds(good), self._evidence.feeds(symptom.version)
        found = edits(self._evidence, symptom.column, was, now)
        return [edit for edit in found if not (edit.only_rounds and symptom.move)]

    def _blind_spot(self, symptom: Symptom) -> str | None:
        """What the catalog would need to know, before it could clear the inputs."""
        evidence = self._evidence
        for feed in evidence.feeds(symptom.version):
            name = evidence.name(feed.source)
            if feed.has_columns and symptom.column and not feed.links(symptom.column):
                continue
            read = evidence.version(feed.read) if feed.read else None
            if not feed.is_hollow and evidence.analysis(read) is None:
                return f"No data of its input {name} is in the catalog. Crawl that too."
            if feed.maybe_ran not in (None, feed.ran) or feed.maybe_read not in (None, feed.read):
                late = name if feed.maybe_read else evidence.name(feed.via or "")
                return (
                    f"{late} was changed after this version was written, so what really ran is not "
                    "certain. Run the pipeline again, then crawl."
                )
        return None

    def _unmeasured(self, symptom: Symptom) -> str | None:
        """A column of text, from which a moved mean or total is worked out."""
        evidence = self._evidence
        if symptom.move is None or symptom.move.figure not in ("mean", "total"):
            return None
        for feed in evidence.feeds(symptom.version):
            analysis = evidence.analysis(evidence.version(feed.read)) if feed.read else None
            for link in feed.links(symptom.column):
                column = column_of(analysis, link.source)
                if column and column.avg is None and link.role != "indirect":
                    place = f"{evidence.name(feed.source)}.{column.name}"
                    return f"It is made from {place}, which is not all numbers and so has no mean."
        return None

    def _maker_of(self, symptom: Symptom) -> ScriptEdit | None:
        """The step that must have made a malformed value, since no input can have held it."""
        if symptom.nature != "value" or as_number(symptom.value) is not None:
            return None  # arithmetic makes outliers of ordinary numbers
        looks = list(look_upstream(self._evidence, symptom))
        if not all(look.sighting.state == "absent" and self._is_clean(look) for look in looks):
            return None
        made = next((look for look in looks if look.link.role == "derive" and look.feed.ran), None)
        return (
            ScriptEdit(made.feed, made.link, None, made.link.line or None, sure=True)
            if made
            else None
        )

    def _is_clean(self, look: Look) -> bool:
        analysis = self._evidence.analysis(look.read)
        column = column_of(analysis, look.link.source)
        if analysis is None or column is None or not look.feed.has_columns:
            return False
        return all(group.column != column.name for group in analysis.findings.groups)

    def _undecided(self, symptom: Symptom, candidates: Sequence[str]) -> TraceResult:
        listed = "; ".join(dict.fromkeys(candidates))
        return TraceResult(symptom, doubt=f"More than one change could explain it: {listed}.")

    def _told(self, lead: Candidate) -> str:
        place = ".".join(filter(None, (self._evidence.name(lead.feed.source), lead.symptom.column)))
        return (
            f"in {place}, {lead.symptom.told}"
            if lead.symptom.move
            else f"{place} {lead.symptom.told}"
        )
