"""From a figure that looks off, with nothing flagged, to what could explain it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from ground.catalog.blame.change_points import leaps, shifts
from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.impact import overtaken
from ground.catalog.blame.script_edits import edits
from ground.catalog.blame.tracing import Tracer, TraceResult
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.lineage.runs import recent_runs
from ground.catalog.lineage.traversal import known_column, walk
from ground.catalog.metamodel.diff import column_changes, text_diff
from ground.catalog.metamodel.items import locate
from ground.model.blame import Suspicion, UpstreamChange
from ground.model.discrepancy import DiscrepancyGroup
from ground.model.discrepancy_groups import group_key
from ground.model.graph import Item, Version
from ground.model.page import Limit, Page

DEFAULT_WINDOW = timedelta(days=7)
MAX_UPSTREAM = 500  # datasets looked at, nearest first

# How often such a change is the cause, roughly, when nothing more is known.
PRIORS: dict[Suspicion, float] = {
    "failed_run": 0.8,
    "edit": 0.7,
    "schema": 0.6,
    "missing_run": 0.55,
    "drift": 0.5,
    "discrepancy": 0.4,
    "shift": 0.3,
}
TRACED = 0.9  # where a move in the figure itself leads, by blame's rules
UNLIKELY_EDIT = 0.25
MENDED = 0.5  # of its score is left to a fault that seems to be over

Columns = set[str | None]  # None stands for all of them


@operation("GET /datasets/{name}/why")
def why(
    ctx: Context,
    name: str,
    column: str | None = None,
    since: datetime | None = None,
    limit: Limit = 20,
) -> Page[UpstreamChange]:
    """The upstream changes since a time (by default a week ago) that could explain a figure.

    Likeliest first. `name` may be a dataset, or a dbt exposure.
    """
    item, evidence = locate(ctx.store, name), HistoryLoader(ctx.store)
    if column is not None:
        column = known_column(ctx.store, item, name, column)
    inquiry = _Inquiry(evidence, since or datetime.now(UTC) - DEFAULT_WINDOW)
    upstream = _upstream(ctx, item, column)
    evidence.expect_items(upstream)
    suspects = [s for id, columns in upstream.items() for s in inquiry.suspects(id, columns)]
    measured = [item.id] if inquiry.has_data(item.id) else _inputs(ctx, item)
    suspects += [
        s for id in measured for s in inquiry.traced(id, column if id == item.id else None)
    ]

    return Page(_ranked(suspects)[:limit])


def _ranked(suspects: list[UpstreamChange]) -> list[UpstreamChange]:
    """The best for each place. A flag that a copy of the data repeats is told once."""
    best: dict[tuple[str, str | None, str | None], UpstreamChange] = {}
    flagged_in: dict[tuple[str | None, str], str] = {}
    for one in sorted(suspects, key=_likeliest_first):
        is_flag = one.kind in ("discrepancy", "drift")
        if is_flag and flagged_in.setdefault((one.column, one.reason), one.name) != one.name:
            continue
        best.setdefault((one.name, one.version, None if one.kind == "edit" else one.column), one)
    return list(best.values())


def _likeliest_first(suspect: UpstreamChange) -> tuple[float, float, str, str]:
    return -suspect.score, -suspect.time.timestamp(), suspect.name, suspect.column or ""


def _upstream(ctx: Context, item: Item, column: str | None) -> dict[str, Columns]:
    """The item and all that feeds it, with the columns that matter in each."""
    found: dict[str, Columns] = defaultdict(set, {item.id: {column}})
    for level in walk(ctx.store, item, column, "upstream", indirect=True):
        for crossing in level:
            id, name = crossing.far("upstream")
            found[id].add(name)
        if len(found) > MAX_UPSTREAM:
            break
    return found


def _inputs(ctx: Context, item: Item) -> list[str]:
    nearest = next(walk(ctx.store, item, None, "upstream"), [])
    return sorted({crossing.far("upstream")[0] for crossing in nearest})


class _Inquiry:
    def __init__(self, evidence: HistoryLoader, since: datetime) -> None:
        self._evidence, self._since = evidence, since

    def has_data(self, id: str) -> bool:
        return self._evidence.analysis(self._evidence.newest(id)) is not None

    def suspects(self, id: str, columns: Columns) -> Iterator[UpstreamChange]:
        """What has happened to one dataset, and to the making of it."""
        for version in self._recent(id):
            if before := self._evidence.previous(version):
                yield from self._edits(before, version, columns)
                yield from self._changes(before, version, columns)
        for column in columns:
            yield from self._shifts(id, column)
        if newest := self._evidence.newest(id):
            yield from self._missed(newest)
        yield from self._failed(id)

    def traced(self, id: str, column: str | None) -> Iterator[UpstreamChange]:
        """Where the largest moves of the figure itself lead."""
        evidence = self._evidence
        for rank, (symptom, lasts) in enumerate(leaps(evidence, self._recent(id), column)):
            if not (finding := Tracer(evidence).trace(symptom)).doubt:
                suspect = self._found(finding)
                effect = f" In {evidence.name(id)}, {symptom.told}."
                reason = suspect.reason + effect * bool(finding.trail or finding.edit)
                score = (TRACED - rank / 20) * (1 if lasts else MENDED)
                yield replace(suspect, score=round(score, 3), reason=reason)

    def _found(self, finding: TraceResult) -> UpstreamChange:
        end, edit = finding.symptom, finding.edit
        if edit:
            return self._edit(edit.feed.ran, edit.before, edit.line, end.version)
        kind: Suspicion = (
            "schema" if end.nature == "schema" else "shift" if end.move else "discrepancy"
        )
        return self._suspect(
            kind, end.version, end.column, end.told[:1].upper() + end.told[1:] + "."
        )

    def _edits(
        self, before: Version, version: Version, columns: Columns
    ) -> Iterator[UpstreamChange]:
        feeds = self._evidence.feeds
        for column in columns:
            for edit in edits(self._evidence, column, feeds(before), feeds(version)):
                suspect = self._edit(edit.feed.ran, edit.before, edit.line, version)
                likely = (edit.sure or column is None) and not (edit.only_rounds or edit.tried)
                yield suspect if likely else replace(suspect, score=UNLIKELY_EDIT)

    def _edit(
        self, ran: str | None, before: str | None, line: int | None, made: Version
    ) -> UpstreamChange:
        evidence = self._evidence
        script = evidence.version(ran or "")
        where = f" at line {line}" if line else ""
        reason = f"Was edited{where}, and then made {evidence.name(made.item)}."
        diff = text_diff(evidence.store, evidence.version(before), script) if before else None
        return replace(self._suspect("edit", script, None, reason), diff=diff)

    def _changes(
        self, before: Version, version: Version, columns: Columns
    ) -> Iterator[UpstreamChange]:
        evidence = self._evidence
        folded = {column and column.casefold() for column in columns}

        def matters(column: str | None) -> bool:
            return column is None or None in folded or column.casefold() in folded

        for change in column_changes(before, version):
            if change.before and matters(change.name):
                told = (
                    f"Went from {change.before} to {change.after}." if change.after else "Is gone."
                )
                yield self._suspect("schema", version, change.name, told)
        for group in _fresh_groups(evidence, version):
            if matters(group.column):
                kind: Suspicion = "drift" if group.kind == "drift" else "discrepancy"
                yield self._suspect(kind, version, group.column, group.reason)

    def _shifts(self, id: str, column: str | None) -> Iterator[UpstreamChange]:
        for shift, move in shifts(self._evidence, self._recent(id), column):
            told = shift.told.capitalize() + "."
            suspect = self._suspect("shift", shift.version, shift.column, told)
            yield replace(suspect, score=round(suspect.score * min(1, abs(move.size)), 3))

    def _missed(self, made: Version) -> Iterator[UpstreamChange]:
        """A dataset that has not been made again, though an input has changed."""
        evidence = self._evidence
        for feed in evidence.feeds(made):
            for newer in overtaken(evidence, made, feed):
                if newer.item == feed.source:
                    reason = f"Has not been made again since {evidence.name(newer.item)} changed."
                    yield replace(self._suspect("missing_run", made, None, reason), time=newer.time)

    def _failed(self, id: str) -> Iterator[UpstreamChange]:
        """The runs that should have written a dataset, and did not finish."""
        runs = recent_runs(self._evidence.store, id)
        mended = False
        for run in takewhile(lambda run: (run.ended or run.started) >= self._since, runs):
            mended |= run.state == "complete"
            if run.state in ("failed", "aborted"):
                error = f": {run.error.splitlines()[0]:.200}" if run.error else "."
                reason = f"Its run for {self._evidence.name(id)} {run.state}{error}"
                score = PRIORS["failed_run"] * (MENDED if mended else 1)
                yield UpstreamChange(
                    "failed_run", run.job, None, run.id, run.started, reason, score
                )

    def _suspect(
        self, kind: Suspicion, version: Version, column: str | None, reason: str
    ) -> UpstreamChange:
        # Between changes of one kind, the one nearest the raw data is likelier to be the first.
        score = PRIORS[kind] - 0.05 * bool(self._evidence.feeds(version) and kind != "missing_run")
        name = self._evidence.name(version.item)
        return UpstreamChange(kind, name, column, version.id, version.time, reason, round(score, 3))

    def _recent(self, id: str) -> list[Version]:
        history = self._evidence.contents(id)
        return list(takewhile(lambda version: version.time >= self._since, history))


def _fresh_groups(evidence: HistoryLoader, version: Version) -> list[DiscrepancyGroup]:
    """Its drift, and each group that neither the last version nor half of those before it had."""
    analyses = evidence.analyses([version, *evidence.earlier(version)])
    own, *before = (analysis.findings.groups if analysis else () for analysis in analyses)
    earlier = [set(map(group_key, groups)) for groups in before]

    def is_usual(group: DiscrepancyGroup) -> bool:
        had = [group_key(group) in keys for keys in earlier]
        return had[0] or 2 * sum(had) >= len(had)

    return [group for group in own if group.kind == "drift" or not is_usual(group)]
