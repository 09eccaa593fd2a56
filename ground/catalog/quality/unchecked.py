"""What was not checked, so that nobody takes an empty list of causes for an all-clear."""

from collections.abc import Iterator
from itertools import islice

from more_itertools import chunked

from ground.catalog.core.context import Context
from ground.catalog.core.names import names_of, resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.causes import FAILED_CHECKS
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.ingest import ALL_SOURCES, FAILED_READS, SOURCES
from ground.catalog.core.records.lineage import UNLINKED
from ground.catalog.core.records.names import BY_NAME
from ground.catalog.core.records.quality import PARTLY_CHECKED, RULES
from ground.catalog.core.settings import crawled_names
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.checks import subject_for
from ground.model.causes import Unchecked
from ground.model.dataset import content_version
from ground.model.observation import Analysis
from ground.model.page import Limit, Page, cursor_offset, page_of
from ground.storage.ports import GraphStore

ANALYSES_PER_BATCH = 200
NO_ROWS = "None of its rows have been seen."


@operation("GET /unchecked", also="/datasets/{name}/unchecked")
def unchecked(
    ctx: Context, name: str | None = None, limit: Limit = 100, cursor: str | None = None
) -> Page[Unchecked]:
    """What Ground skipped or could not check, in one dataset or in the whole catalog."""
    found = _in_catalog(ctx) if name is None else _in_dataset(ctx.store, name)
    return page_of(list(islice(found, cursor_offset(cursor) + limit + 1)), limit, cursor)


def skipped_in(analysis: Analysis | None) -> tuple[str, ...]:
    """A sentence for each way in which an analysis falls short of checking every row."""
    if analysis is None:
        return (NO_ROWS,)
    seen, rows = analysis.profile.rows_seen, analysis.profile.rows
    if seen < rows:
        return (f"Only a sample was examined: {seen:,} of {rows:,} rows.",)
    skipped = list(analysis.findings.skipped_checks())
    if (change := analysis.change) and change.partial:
        how = "only partly" if change.compared else "not"
        skipped.append(f"Its rows were {how} compared with the previous version's.")
    return tuple(skipped)


def note_skipped(tx: Transaction, id: str, analysis: Analysis | None, *, is_new: bool) -> None:
    if skipped := skipped_in(analysis):
        tx.put(PARTLY_CHECKED, id, skipped)
    elif not is_new:
        tx.delete(PARTLY_CHECKED, id)


def note_all_skipped(tx: Transaction) -> None:
    """For a catalog that was made before this was kept."""
    present = (one.id for _, one in BY_NAME.scan(tx.store, "dataset/") if one.state == "present")
    for ids in chunked(present, ANALYSES_PER_BATCH):
        contents = {id: content_version(head) for id, head in tx.store.latest(ids).items()}
        analyses = ANALYSES.many(tx.store, contents.values())
        for id, content in contents.items():
            note_skipped(tx, id, analyses.get(content), is_new=True)


def staleness_warnings(store: GraphStore, id: str, name: str) -> tuple[str, ...]:
    """Why what the catalog has of a dataset may no longer be what its source has."""
    folders = [name[:at] for at, character in enumerate(name) if character == "/"]
    failed = FAILED_CHECKS.many(store, [id, *map(subject_for, folders)])
    return tuple(
        f"This may be out of date. {'' if subject == id else f'{one.name}: '}{one.reason}"
        for subject, failures in failed.items()
        for one in failures.values()
        if one.kind in ("failed_read", "missed_crawl")
    )


def _in_dataset(store: GraphStore, name: str) -> Iterator[Unchecked]:
    named = resolve(store, name, "dataset")
    head = store.latest([named.id]).get(named.id)
    analysis = ANALYSES.get(store, content_version(head)) if head else None
    reasons = [*staleness_warnings(store, named.id, named.name), *skipped_in(analysis)]
    if analysis and analysis.findings.standing is None:
        reasons.append("It has no earlier version to be compared with.")
    if rules := RULES.get(store, named.id):
        reasons += rules.muted_checks()
    return (Unchecked(named.name, reason) for reason in reasons)


def _in_catalog(ctx: Context) -> Iterator[Unchecked]:
    store = ctx.store
    crawled = SOURCES.get(ctx.unrestricted().store, ALL_SOURCES) or {}
    for name in sorted(set(crawled_names(ctx.unrestricted()).values()) - crawled.keys()):
        yield Unchecked(name, "It has never been crawled.")
    for name in sorted({key.partition("\n")[0] for key, _ in UNLINKED.scan(store)} - {""}):
        yield Unchecked(name, "Its last crawl has not finished.")
    for name, subjects in FAILED_READS.scan(store):
        if any(FAILED_CHECKS.many(store, subjects).values()):
            yield Unchecked(name, "It could not be read.")
    muted = ((id, tuple(rules.muted_checks())) for id, rules in RULES.scan(store))
    for records in (PARTLY_CHECKED.scan(store), muted):
        for batch in chunked(records, ANALYSES_PER_BATCH):
            names = names_of(store, [id for id, reasons in batch if reasons])
            yield from (Unchecked(names[id], one) for id, reasons in batch for one in reasons)
