"""The `why` operation: ranks the upstream changes that could explain a number that looks wrong."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from ground.catalog.blame.change_points import NEW_TABLE_VERSIONS, change_points, shifts
from ground.catalog.blame.failed_runs import is_broken_script
from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.impact import unused_versions
from ground.catalog.blame.script_edits import ScriptEdit, script_edits
from ground.catalog.blame.symptoms import Symptom
from ground.catalog.blame.tracing import Tracer
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.lineage.run_matching import crawl_end
from ground.catalog.lineage.runs import recent_runs
from ground.catalog.lineage.traversal import known_column, walk
from ground.catalog.metamodel.diff import column_changes, text_diff
from ground.catalog.metamodel.items import locate
from ground.catalog.quality.new_or_standing import is_new
from ground.model.blame import ChangeKind, UpstreamChange
from ground.model.dataset import COLUMNS
from ground.model.discrepancy import DiscrepancyGroup
from ground.model.discrepancy_groups import group_key
from ground.model.graph import Item, Version
from ground.model.page import Limit, Page

DEFAULT_WINDOW = timedelta(days=7)

# Roughly how often each kind of change is the cause, when nothing more is known.
PRIORS: dict[ChangeKind, float] = {
    "failed_run": 0.8,
    "edit": 0.7,
    "schema": 0.6,
    "missing_run": 0.55,
    "drift": 0.5,
    "discrepancy": 0.4,
    "shift": 0.3,
    "data": 0.06,
}
TRACED_SCORE = 0.9  # of a cause that blame finds for a change point in the dataset itself
UNLIKELY_EDIT_SCORE = 0.25  # of an edit that is not known to affect the column
FIXED_FACTOR = 0.5  # scales the score of a problem that seems to be over
GROWTH_FACTOR = 0.25  # scales the score of added rows, while it is unknown how many are usual
DERIVED_PENALTY = 0.05  # of two changes of one kind, the one in raw data probably came first

Columns = set[str | None]  # None stands for all of them


@operation("GET /datasets/{name}/why")
def why(
    ctx: Context,
    name: str,
    column: str | None = None,
    since: datetime | None = None,
    limit: Limit = 20,
) -> Page[UpstreamChange]:
    """The upstream changes since a time (by default a week ago) that could explain a wrong number.

    Likeliest first. `name` may be a dataset, or a dbt exposure.
    """
    item, history = locate(ctx.store, name), HistoryLoader(ctx.store)
    if column is not None:
        column = known_column(ctx.store, item, name, column)
    finder = _ChangeFinder(history, item.id, since or datetime.now(UTC) - DEFAULT_WINDOW)
    upstream = _upstream(ctx, item, column)
    history.expect_items(upstream)
    changes = [one for id, columns in upstream.items() for one in finder.changes(id, columns)]
    has_data = history.analysis(history.newest(item.id)) is not None  # an exposure has none
    for id in [item.id] if has_data else _direct_inputs(ctx, item):
        changes += finder.traced_causes(id, column if id == item.id else None)
    return Page(_ranked(changes)[:limit])


def _ranked(changes: list[UpstreamChange]) -> list[UpstreamChange]:
    """The best change for each version and column. A discrepancy's copies are left out."""
    best: dict[tuple[str, str | None, str | None], UpstreamChange] = {}
    flagged_in: dict[tuple[str | None, str], str] = {}
    described: set[str | None] = set()
    for one in sorted(
        changes, key=lambda c: (-c.score, -c.time.timestamp(), c.name, c.column or "")
    ):
        if one.kind == "data" and one.version in described:
            continue
        described.add(one.version)
        is_flagged = one.kind in ("discrepancy", "drift")
        problem = one.column, one.reason.partition(", such as ")[0]  # a copy's example may differ
        if is_flagged and flagged_in.setdefault(problem, one.name) != one.name:
            continue
        best.setdefault((one.name, one.version, None if one.kind == "edit" else one.column), one)
    return list(best.values())


def _upstream(ctx: Context, item: Item, column: str | None) -> dict[str, Columns]:
    """The item and everything upstream of it, with the columns that matter in each."""
    found: dict[str, Columns] = defaultdict(set, {item.id: {column}})
    for level in walk(ctx.store, item, column, "upstream", indirect=True):
        for hop in level:
            id, name = hop.far("upstream")
            found[id].add(name)
    return found


def _direct_inputs(ctx: Context, item: Item) -> list[str]:
    nearest = next(walk(ctx.store, item, None, "upstream"), [])
    return sorted({hop.far("upstream")[0] for hop in nearest})


class _ChangeFinder:
    def __init__(self, history: HistoryLoader, item: str, since: datetime) -> None:
        self._history, self._names, self._since = history, history.names, since
        # What came with the same crawl as the item's own earliest data is no change.
        newest = history.newest(item)
        oldest = [newest, *history.baseline(newest)][-1] if newest else None
        self._known_until = crawl_end(history.store, oldest.commit) if oldest else None

    def changes(self, id: str, columns: Columns) -> Iterator[UpstreamChange]:
        """What has happened to one dataset, and to the runs that write it."""
        for version in self._recent(id):
            if before := self._history.previous(version):
                yield from self._edits(before, version, columns)
                yield from self._data_changes(before, version, columns)
                yield self._new_data(version)
            elif self._known_until is not None and version.commit > self._known_until:
                yield self._change("data", version, None, "Was added.")
        for column in columns:
            for symptom, change in shifts(self._history, self._recent(id), column):
                found = self._from_symptom(symptom)
                score = found.score * min(1, abs(change.size))
                score *= GROWTH_FACTOR if self._may_be_growth(symptom) else 1
                yield replace(found, score=round(score, 3))
        if newest := self._history.newest(id):
            yield from self._missing_runs(newest)
            yield from self._removed_inputs(newest)
            yield from self._broken_edits(newest)
        yield from self._failed_runs(id)

    def traced_causes(self, id: str, column: str | None) -> Iterator[UpstreamChange]:
        """What blame finds for the change points in a dataset's own metrics."""
        history = self._history
        for rank, (symptom, lasts) in enumerate(change_points(history, self._recent(id), column)):
            if not (result := Tracer(history).trace(symptom)).unknown:
                end, edit = result.symptom, result.edit
                found = self._from_edit(edit, end.version) if edit else self._from_symptom(end)
                effect = f" In {self._names[id]}, {symptom.description}."
                reason = found.reason + effect * bool(result.path or edit)
                score = (TRACED_SCORE - rank / 20) * (1 if lasts else FIXED_FACTOR)
                score *= GROWTH_FACTOR if not edit and self._may_be_growth(end) else 1
                yield replace(found, score=round(score, 3), reason=reason)

    def _may_be_growth(self, symptom: Symptom) -> bool:
        """Whether rows were only added, to a table too new to have a usual number of them."""
        history, version = self._history, symptom.version
        analysis = history.analysis(version)
        change = analysis.change if analysis else None
        if not (symptom.change and symptom.change.metric == "rows" and change and change.compared):
            return False
        only_added = not (change.removed or change.changed or change.duplicated)
        is_new_table = len(history.baseline(version)) <= NEW_TABLE_VERSIONS
        return only_added and is_new_table and not symptom.change.in_delivery

    def _edits(self, old: Version, new: Version, columns: Columns) -> Iterator[UpstreamChange]:
        if self._history.code_that_ran(old) == self._history.code_that_ran(new):
            return
        every = {*old.tags.get(COLUMNS, ()), *new.tags.get(COLUMNS, ())} if None in columns else ()
        for column in [*columns, *sorted(every)]:
            for edit in script_edits(self._history, column, old, new):
                found, harmless = (
                    self._from_edit(edit, new),
                    edit.only_rounds or edit.ran_harmlessly,
                )
                likely = (edit.certain or column is None) and not harmless
                yield found if likely else replace(found, score=UNLIKELY_EDIT_SCORE)

    def _data_changes(
        self, old: Version, new: Version, columns: Columns
    ) -> Iterator[UpstreamChange]:
        """Schema changes, drift and new discrepancies."""
        folded = {column and column.casefold() for column in columns}

        def matters(column: str | None) -> bool:
            return column is None or None in folded or column.casefold() in folded

        changes = list(column_changes(old, new))
        added = [change.name for change in changes if not change.before]
        removed = f'Was removed, and "{added[0]}" was added.' if len(added) == 1 else "Was removed."
        for change in changes:
            if change.before and matters(change.name):
                retyped = f"Changed type from {change.before} to {change.after}."
                reason = retyped if change.after else removed
                yield self._change("schema", new, change.name, reason)
        for group in _new_groups(self._history, new):
            if matters(group.column):
                kind: ChangeKind = "drift" if group.kind == "drift" else "discrepancy"
                yield self._change(kind, new, group.column, group.reason)

    def _new_data(self, version: Version) -> UpstreamChange:
        """The least that can be said of a version, so that no change of an input goes unlisted."""
        analysis = self._history.analysis(version)
        rows = f": {analysis.change}" if analysis and analysis.change else ""
        return self._change("data", version, None, f"Its data changed{rows}.")

    def _missing_runs(self, output: Version) -> Iterator[UpstreamChange]:
        for input in self._history.inputs(output):
            for newer in unused_versions(self._history, input):
                reason = f"Has not been rebuilt since {self._names[newer.item]} changed."
                found = self._change("missing_run", output, None, reason)
                score = found.score if newer.item == input.dataset else PRIORS["data"]
                yield replace(found, time=newer.time, score=score)

    def _removed_inputs(self, output: Version) -> Iterator[UpstreamChange]:
        """What its last run or the one before read, and is now gone."""
        history = self._history
        runs = (history.inputs(one) for one in (output, history.previous(output)))
        heads = history.store.latest({input.dataset for inputs in runs for input in inputs})
        for head in heads.values():
            if head.removed and head.time >= self._since:
                yield self._change("schema", head, None, "Was removed.")

    def _failed_runs(self, id: str) -> Iterator[UpstreamChange]:
        runs = recent_runs(self._history.store, id)
        fixed = False
        for run in takewhile(lambda run: (run.ended or run.started) >= self._since, runs):
            fixed |= run.state == "complete"
            if run.state in ("failed", "aborted"):
                error = f": {run.error.splitlines()[0]:.200}" if run.error else "."
                reason = f"Its run for {self._names[id]} {run.state}{error}"
                score = PRIORS["failed_run"] * (FIXED_FACTOR if fixed else 1)
                yield UpstreamChange(
                    "failed_run", run.job, None, run.id, run.started, reason, score
                )

    def _broken_edits(self, output: Version) -> Iterator[UpstreamChange]:
        """The edits that have not run because they cannot."""
        history = self._history
        for failure in (history.failed_checks.get(output.item) or {}).values():
            script = history.newest(failure.by) if failure.by else None
            if (
                script
                and is_broken_script(failure)
                and script.id not in history.code_that_ran(output)
            ):
                reason = f"Cannot write {self._names[output.item]}. {failure.reason}"
                yield self._change("failed_run", script, None, reason)

    def _from_symptom(self, symptom: Symptom) -> UpstreamChange:
        kind: ChangeKind = "shift" if symptom.change else "discrepancy"
        kind = "schema" if symptom.kind == "schema" else kind
        reason = symptom.description[:1].upper() + symptom.description[1:] + "."
        return self._change(kind, symptom.version, symptom.column, reason)

    def _from_edit(self, edit: ScriptEdit, output: Version) -> UpstreamChange:
        store, versions = self._history.store, self._history.versions
        script = versions[edit.version]
        where = f" at line {edit.line}" if edit.line else ""
        reason = f"Was edited{where}, and then wrote {self._names[output.item]}."
        diff = text_diff(store, versions[edit.before], script) if edit.before else None
        return replace(self._change("edit", script, None, reason), diff=diff)

    def _change(
        self, kind: ChangeKind, version: Version, column: str | None, reason: str
    ) -> UpstreamChange:
        is_derived = self._history.has_run(version) and kind != "missing_run"
        name, score = self._names[version.item], PRIORS[kind] - DERIVED_PENALTY * is_derived
        return UpstreamChange(kind, name, column, version.id, version.time, reason, round(score, 3))

    def _recent(self, id: str) -> list[Version]:
        versions = self._history.content_versions(id)
        return list(takewhile(lambda version: version.time >= self._since, versions))


def _new_groups(history: HistoryLoader, version: Version) -> list[DiscrepancyGroup]:
    """A version's new drift, and discrepancies that the last version and most earlier ones lack."""
    analyses = history.analyses([version, *history.baseline(version)])
    own, *before = (analysis.findings.groups if analysis else () for analysis in analyses)
    earlier = [set(map(group_key, groups)) for groups in before]

    def is_recurring(group: DiscrepancyGroup) -> bool:
        if group.kind == "drift" and analyses[0]:
            return not is_new(analyses[0].findings, group)
        had = [group_key(group) in keys for keys in earlier]
        return had[0] or 2 * sum(had) >= len(had)

    return [group for group in own if not is_recurring(group)]
