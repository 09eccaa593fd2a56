"""`blame` for one discrepancy, and `causes` for all of them."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial

from ground.catalog.blame.explaining import explain
from ground.catalog.blame.freshness import trace_lateness
from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.symptoms import lost_keys, symptom_of
from ground.catalog.blame.tracing import Tracer, TraceResult
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records.quality import FLAGGED
from ground.catalog.lineage.run_matching import crawl_end
from ground.catalog.quality.discrepancies import discrepancies_by_item, find_discrepancy
from ground.model.blame import Blame, Cause
from ground.model.dataset import NAME, DatasetDiscrepancy
from ground.model.discrepancy_groups import group_key, severity
from ground.model.graph import Version
from ground.model.lineage import Place
from ground.model.page import Limit, Page, position, window
from ground.storage.ports import GraphStore

DATASETS_AT_ONCE = 500  # traced and grouped together, so that a page costs no more in a large lake
# Faults between cells: each is a cause apart from the column's bad values, unless it is one.
BETWEEN = ("reference", "dependency")

Traced = tuple[Blame, DatasetDiscrepancy]
CrawlOf = Callable[[int], int]  # from a commit to the last one of its crawl


@operation("GET /discrepancies/{discrepancy_id}/blame")
def blame(ctx: Context, discrepancy_id: str) -> Blame:
    """Trace a discrepancy to the data or the code that caused it."""
    return _blame(HistoryLoader(ctx.store), *find_discrepancy(ctx.store, discrepancy_id))


@operation("GET /causes")
def causes(ctx: Context, limit: Limit | None = None, cursor: str | None = None) -> Page[Cause]:
    """All that looks wrong in the catalog, as faults with their effects, the newest first."""
    crawl_of = cache(lambda commit: crawl_end(ctx.store, commit) or commit)
    flagged, found = _flagged(ctx.store, crawl_of), []
    for start in range(0, len(flagged), DATASETS_AT_ONCE):
        evidence = HistoryLoader(ctx.store)
        some = _causes_in(evidence, flagged[start : start + DATASETS_AT_ONCE])
        found += sorted(some, key=partial(_newest_first, evidence, crawl_of))
        if limit and len(found) > position(cursor) + limit:
            break
    return window(found, limit, cursor)


def _flagged(store: GraphStore, crawl_of: CrawlOf) -> list[Version]:
    """The newest version of each dataset that looks wrong: by crawl, then the most certain."""
    worst = dict(FLAGGED.scan(store))
    return sorted(
        store.latest(worst).values(),
        key=lambda version: (-crawl_of(version.commit), -worst[version.item], version.tags[NAME]),
    )


def _causes_in(evidence: HistoryLoader, versions: list[Version]) -> list[Cause]:
    evidence.expect(versions)
    traced: list[Traced] = []
    for flags in discrepancies_by_item(evidence.store, versions).values():
        firsts = {group_key(flag): flag for flag in reversed(flags)}
        evidence.expect_versions(flag.since for flag in firsts.values())
        traced += [(_blame(evidence, evidence.version(f.version), f), f) for f in firsts.values()]
    bad_cells = {(found.origin, found.row) for found, flag in traced if flag.kind not in BETWEEN}
    faults: dict[object, list[Traced]] = defaultdict(list)
    for found, flag in traced:
        faults[_fault(found, flag, bad_cells)].append((found, flag))
    return list(map(_cause, faults.values()))


def _blame(evidence: HistoryLoader, version: Version, flag: DatasetDiscrepancy) -> Blame:
    if flag.kind == "late":
        return trace_lateness(evidence, version, flag)
    symptom = symptom_of(evidence, version, flag)
    finding = Tracer(evidence).trace(lost_keys(evidence, version, flag) or symptom)
    if flag.kind == "reference" and finding.symptom.nature == "schema":
        finding = TraceResult(symptom, doubt="The missing values could not be placed in its rows.")
    return explain(evidence, symptom, finding)


def _fault(
    found: Blame, flag: DatasetDiscrepancy, bad_cells: set[tuple[Place | None, int | None]]
) -> object:
    """What the effects of one fault have in common."""
    if found.origin is None:
        return flag.id
    if found.verdict == "transform":
        return found.origin.version
    is_bad_itself = found.row and flag.count == 1 and (found.origin, found.row) in bad_cells
    kind = flag.kind if flag.kind in BETWEEN and not is_bad_itself else None
    return found.origin.version, found.origin.column, kind


def _cause(traced: list[Traced]) -> Cause:
    traced.sort(key=lambda pair: (len(pair[0].path), _worst_first(pair[1])))
    return Cause(traced[0][0], tuple(flag for _, flag in traced))


def _newest_first(evidence: HistoryLoader, crawl_of: CrawlOf, cause: Cause) -> tuple[object, ...]:
    """By the crawl in which it came to light, then by how many tables it has reached."""
    began = max(evidence.version(flag.since).commit for flag in cause.effects)
    if (origin := cause.blame.origin) and origin.version:
        began = min(began, evidence.version(origin.version).commit)
    tables = len({flag.dataset for flag in cause.effects})
    return -crawl_of(began), -tables, min(map(_worst_first, cause.effects))


def _worst_first(flag: DatasetDiscrepancy) -> tuple[float, str, str]:
    return -severity(flag.confidence, flag.count), flag.dataset, flag.column or ""
