"""Listing discrepancies."""

from collections.abc import Iterable
from dataclasses import fields
from datetime import datetime
from itertools import chain, islice

from more_itertools import chunked
from xxhash import xxh3_64_hexdigest

from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.names import BY_NAME
from ground.catalog.core.records.quality import FLAGGED, RULES
from ground.catalog.metamodel.items import version_at
from ground.catalog.quality.checks import as_discrepancy, find_failure
from ground.catalog.quality.new_or_standing import is_new, since
from ground.catalog.quality.queues import source_of
from ground.catalog.quality.suppressions import unaccepted, urgency
from ground.catalog.quality.thinned import thinning_warnings
from ground.model.browsing import FlaggedDataset
from ground.model.codec import encode
from ground.model.dataset import NAME, DatasetDiscrepancy, content_version
from ground.model.discrepancy import AuditSummary, Discrepancy
from ground.model.discrepancy_groups import group_key, group_of, severity
from ground.model.errors import NotFound
from ground.model.graph import Version
from ground.model.observation import Analysis
from ground.model.page import Limit, Page, SmallLimit, page_of
from ground.storage.ports import GraphStore

ANALYSES_PER_BATCH = 200  # bounds the analyses in memory

_FIELDS = [field.name for field in fields(Discrepancy)]


@operation("GET /discrepancies", also="/datasets/{name}/discrepancies")
def discrepancies(
    ctx: Context,
    name: str | None = None,
    as_of: datetime | None = None,
    limit: Limit | None = None,
    cursor: str | None = None,
) -> Page[DatasetDiscrepancy]:
    """What looks wrong in one dataset, or in all of them: examples of each cause, worst first."""
    if name is not None:
        named = resolve(ctx.store, name, "dataset")
        if named.state == "mentioned":
            return Page()
        versions = [version_at(ctx, named.id, name, as_of)]
    else:
        if as_of is None:
            ids = [id for id, _ in FLAGGED.scan(ctx.store)]
        else:
            ids = [named.id for _, named in BY_NAME.scan(ctx.store, "dataset/")]
        versions = [v for v in ctx.store.latest(ids, ctx.at(as_of)).values() if not v.removed]
    if as_of and (thinned := thinning_warnings(ctx.store, versions)):
        raise NotFound(thinned[0])
    found = list(chain.from_iterable(discrepancies_by_item(ctx.store, versions).values()))
    found.sort(key=lambda one: (-severity(one.confidence, one.count), one.dataset))
    return page_of(found, limit, cursor)


@operation("GET /discrepancies/{discrepancy_id}")
def discrepancy(ctx: Context, discrepancy_id: str) -> DatasetDiscrepancy:
    """One discrepancy, of any version, whether or not it has been accepted."""
    if failed := find_failure(ctx.store, discrepancy_id):
        return as_discrepancy(*failed)
    return find_discrepancy(ctx.store, discrepancy_id)[1]


@operation("GET /attention")
def attention(
    ctx: Context, limit: SmallLimit = 10, source: str | None = None
) -> Page[FlaggedDataset]:
    """The datasets that look wrong: first those with new discrepancies, then the most certain."""
    ranked = sorted(FLAGGED.scan(ctx.store), key=lambda pair: -pair[1])
    heads = (head for id, _ in ranked for head in ctx.store.latest([id]).values())
    chosen = (head for head in heads if source in (None, source_of(head.tags[NAME])))
    flagged = filter(None, (discrepancies_of(ctx.store, head) for head in chosen))
    return Page(map(_flagged_dataset, islice(flagged, limit)))


def _flagged_dataset(found: list[DatasetDiscrepancy]) -> FlaggedDataset:
    worst = max(found, key=lambda one: urgency(one.new, one.confidence))
    counts = {group_key(one): one.count for one in found}
    return FlaggedDataset(worst.dataset, sum(counts.values()), worst)


def discrepancies_of(store: GraphStore, version: Version) -> list[DatasetDiscrepancy]:
    """The discrepancies that are kept for a version of a dataset, less those accepted."""
    return discrepancies_by_item(store, [version])[version.item]


def discrepancies_by_item(
    store: GraphStore, versions: Iterable[Version]
) -> dict[str, list[DatasetDiscrepancy]]:
    """Like `discrepancies_of`, for one version each of many datasets, in few reads."""
    by_item: dict[str, list[DatasetDiscrepancy]] = {}
    for batch in chunked(versions, ANALYSES_PER_BATCH):
        analyses = ANALYSES.many(store, [content_version(version) for version in batch])
        rules = RULES.many(store, [version.item for version in batch])
        for version in batch:
            content = content_version(version)
            by_item[version.item] = []
            if analysis := analyses.get(content):
                shown = unaccepted(analysis.findings, rules.get(version.item), content)
                by_item[version.item] = dataset_discrepancies(version, analysis, shown)
    return by_item


def find_discrepancy(store: GraphStore, id: str) -> tuple[Version, DatasetDiscrepancy]:
    """A discrepancy, accepted or not, and the version that it is in. Raises NotFound."""
    if version := version_of(store, id):
        analysis = ANALYSES.get(store, content_version(version))
        for one in dataset_discrepancies(version, analysis) if analysis else ():
            if one.id == id:
                return version, one
    raise NotFound(f'No discrepancy has the id "{id}". List the discrepancies to see their ids.')


def version_of(store: GraphStore, id: str) -> Version | None:
    """The version that a discrepancy's id starts with."""
    version = id.partition("-")[0]
    return store.versions([version]).get(version)


def dataset_discrepancies(
    version: Version, analysis: Analysis, shown: AuditSummary | None = None
) -> list[DatasetDiscrepancy]:
    """The examples in a version's analysis, or in the part of it `shown`, as users see them."""
    content, summary = content_version(version), shown or analysis.findings
    groups = {group_key(group): group for group in summary.groups}

    def describe(example: Discrepancy) -> DatasetDiscrepancy:
        group = groups.get(group_key(example)) or group_of(example)
        return DatasetDiscrepancy(
            **{name: getattr(example, name) for name in _FIELDS},
            id=f"{content}-{_location_hash(example)}",
            dataset=version.tags[NAME],
            version=content,
            count=group.count,
            since=since(summary, group) or content,
            new=is_new(summary, group),
            sampled=analysis.profile.rows_seen < analysis.profile.rows,
        )

    return [describe(example) for example in summary.examples]


def _location_hash(example: Discrepancy) -> str:
    return xxh3_64_hexdigest(encode([example.column, example.row, example.kind, example.cause]))[:8]
