"""The operations `blame`, for one discrepancy, and `causes`, for all of them."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial

from more_itertools import chunked

from ground.catalog.blame.explaining import explain
from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.catalog.blame.symptoms import lost_keys, symptom_of
from ground.catalog.blame.tracing import Tracer, TraceResult
from ground.catalog.core.context import Context
from ground.catalog.core.entries import modified
from ground.catalog.core.operation import operation
from ground.catalog.core.records.quality import FLAGGED
from ground.catalog.lineage.run_matching import crawl_end
from ground.catalog.quality.discrepancies import discrepancies_by_item, find_discrepancy
from ground.model.blame import Blame, Cause
from ground.model.dataset import NAME, DatasetDiscrepancy
from ground.model.discrepancy_groups import group_key, severity
from ground.model.graph import Version
from ground.model.lineage import LineageEdge, Place
from ground.model.page import Limit, Page, cursor_offset, page_of
from ground.storage.ports import GraphStore

DATASETS_AT_ONCE = 500  # traced and grouped together, so that a page costs no more in a large lake
# These kinds compare cells. Each is a cause of its own, unless its one cell is also a bad value.
CROSS_CELL = ("reference", "dependency")

Blamed = tuple[Blame, DatasetDiscrepancy]
CrawlOf = Callable[[int], int]  # from a commit to the last commit of its crawl


@operation("GET /discrepancies/{discrepancy_id}/blame")
def blame(ctx: Context, discrepancy_id: str) -> Blame:
    """Trace a discrepancy to the data or the code that caused it."""
    return _blame(HistoryLoader(ctx.store), *find_discrepancy(ctx.store, discrepancy_id))


@operation("GET /causes")
def causes(ctx: Context, limit: Limit | None = None, cursor: str | None = None) -> Page[Cause]:
    """The catalog's discrepancies, grouped by root cause, newest first."""
    crawl_of = cache(lambda commit: crawl_end(ctx.store, commit) or commit)
    found: list[Cause] = []
    for versions in chunked(_flagged_versions(ctx.store, crawl_of), DATASETS_AT_ONCE):
        history = HistoryLoader(ctx.store)
        found += sorted(_causes_in(history, versions), key=partial(_newest, history, crawl_of))
        if limit and len(found) > cursor_offset(cursor) + limit:
            break
    return page_of(found, limit, cursor)


def _flagged_versions(store: GraphStore, crawl_of: CrawlOf) -> list[Version]:
    """The newest version of each dataset with discrepancies: last crawled first, then worst."""
    worst = dict(FLAGGED.scan(store))
    return sorted(
        store.latest(worst).values(),
        key=lambda version: (-crawl_of(version.commit), -worst[version.item], version.tags[NAME]),
    )


def _causes_in(history: HistoryLoader, versions: list[Version]) -> list[Cause]:
    history.expect(versions)
    blamed: list[Blamed] = []
    for discrepancies in discrepancies_by_item(history.store, versions).values():
        examples = {group_key(one): one for one in reversed(discrepancies)}.values()
        history.versions.expect(one.since for one in examples)
        blamed += [(_blame(history, history.versions[one.version], one), one) for one in examples]
    bad_cells = {(found.origin, found.row) for found, one in blamed if one.kind not in CROSS_CELL}
    by_cause: dict[object, list[Blamed]] = defaultdict(list)
    for found, effect in blamed:
        by_cause[_cause_key(found, effect, bad_cells)].append((found, effect))
    return list(map(_cause, by_cause.values()))


def _blame(history: HistoryLoader, version: Version, flagged: DatasetDiscrepancy) -> Blame:
    if flagged.kind == "late":
        return trace_lateness(history, version, flagged)
    symptom = symptom_of(history, version, flagged)
    result = Tracer(history).trace(lost_keys(history, version, flagged) or symptom)
    if flagged.kind == "reference" and result.symptom.kind == "schema":
        result = TraceResult(symptom, unknown="The rows with the missing keys could not be found.")
    return explain(history, symptom, result)


def _cause_key(
    found: Blame, effect: DatasetDiscrepancy, bad_cells: set[tuple[Place | None, int | None]]
) -> object:
    """A key that all the effects of one root cause share."""
    if found.origin is None:
        return effect.id
    if found.verdict == "transform":
        return found.origin.version
    is_bad_value = found.row and effect.count == 1 and (found.origin, found.row) in bad_cells
    kind = effect.kind if effect.kind in CROSS_CELL and not is_bad_value else None
    return found.origin.version, found.origin.column, kind


def _cause(blamed: list[Blamed]) -> Cause:
    blamed.sort(key=lambda pair: (len(pair[0].path), _worst(pair[1])))
    return Cause(blamed[0][0], tuple(effect for _, effect in blamed))


def _newest(history: HistoryLoader, crawl_of: CrawlOf, cause: Cause) -> tuple[object, ...]:
    """Sorts by the crawl that first showed a cause, then by how many tables it has reached."""
    began = max(history.versions[effect.since].commit for effect in cause.effects)
    if (origin := cause.blame.origin) and origin.version:
        began = min(began, history.versions[origin.version].commit)
    tables = len({effect.dataset for effect in cause.effects})
    return -crawl_of(began), -tables, min(map(_worst, cause.effects))


def _worst(effect: DatasetDiscrepancy) -> tuple[float, str, str]:
    return -severity(effect.confidence, effect.count), effect.dataset, effect.column or ""


def trace_lateness(history: HistoryLoader, version: Version, late: DatasetDiscrepancy) -> Blame:
    """Go upstream through the inputs that used to change for every run, and have now stopped."""
    path: list[LineageEdge] = []
    names, opening, visited = history.names, f"{late.dataset}: {late.reason}", {version.id}
    while inputs := history.inputs(version):
        stalled = [input for input in inputs if _has_stalled(history, version, input)]
        stalled = [input for input in stalled if _is_late(history, input)] or stalled
        if len(stalled) != 1 or stalled[0].version in visited:
            script = names[inputs[0].script] if inputs[0].script else "the job that writes it"
            why = f"No input of {names[version.item]} is late: check whether {script} ran"
            if stalled:
                why = "Several inputs have stalled: " + ", ".join(names[i.dataset] for i in stalled)
            reason = f"{opening} {why}."
            return Blame(verdict="unknown", origin=None, path=tuple(path), reason=reason)
        path.insert(0, history.lineage_edge(stalled[0], None))
        version = history.versions[stalled[0].version]
        visited.add(version.id)
    arrived = modified(version) or version.time
    origin = Place(version.item, names[version.item], None, version.id)
    reason = f"{opening} Nothing has arrived in {origin.name} since {arrived:%Y-%m-%d}."
    how = path[0].how if path else None
    return Blame(verdict="source", origin=origin, path=tuple(path), reason=reason, how=how)


def _has_stalled(history: HistoryLoader, output: Version, input: RunInput) -> bool:
    """Whether the input was new for the last run, and has not changed since."""
    earlier = history.inputs(history.previous(output))
    read_before = [old.version for old in earlier if old.dataset == input.dataset]
    newest = history.newest(input.dataset)
    return newest is not None and newest.id == input.version and input.version not in read_before


def _is_late(history: HistoryLoader, input: RunInput) -> bool:
    analysis = history.input_analysis(input)
    return analysis is not None and any(group.kind == "late" for group in analysis.findings.groups)
