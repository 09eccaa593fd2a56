"""Finding orphans from sketches: values that are missing from the key that they refer to."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from ground.catalog.core.records.datasets import ANALYSES, SKETCHES
from ground.catalog.core.records.quality import ROW_CHECK_QUEUE, SuspectedOrphans
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.queues import queue_key, report_late_count
from ground.catalog.quality.suppressions import amend, of_kind
from ground.catalog.related.links import lineage_relatives, links_of
from ground.model.column_names import is_link
from ground.model.dataset import NAME, content_version
from ground.model.discrepancy import AuditSummary, ColumnStructure, Discrepancy
from ground.model.discrepancy_groups import group_of
from ground.model.graph import Draft
from ground.model.match import StrongLink
from ground.model.quality_rules import PARTIAL_KEY_CONFIDENCE, reference_cause, reference_reason
from ground.model.sketch import ColumnSketch

# A list of names or public codes counts as a column's key only if at most this share is missing.
MAX_MISSING_NAMES = 0.01
PARTIAL_KEY_SHARE = 0.05  # with more orphans, the key is probably not meant to be complete
PUBLIC_CODES = ("CountryCode", "CurrencyCode")
SHORT_CODE_LENGTH = 2  # codes this short, such as states, coincide in unrelated tables
SAME_LIST_SHARE = 0.9  # a unique column this close to a key's size lists the same things


def check_foreign_keys(tx: Transaction, arrived: Collection[str]) -> None:
    """Check each foreign key that has a dataset with new data at either end."""
    referring = {link.source.id for link in _foreign_keys(tx, arrived)}
    keys: dict[str, dict[str, list[StrongLink]]] = defaultdict(lambda: defaultdict(list))
    for link in _foreign_keys(tx, referring):
        if link.source.id in referring:
            keys[link.source.id][link.source.column or ""].append(link)
    for id, by_column in keys.items():
        if (head := tx.latest(id)) and not head.removed:
            # A table derived from this one cannot define its valid values.
            derived = lineage_relatives(tx.store, tx.item(id), "downstream")
            best = {column: _best_key(tx, links).target for column, links in by_column.items()}
            references = [
                SuspectedOrphans(column, key.id, key.column or "") for column, key in best.items()
            ]
            _count_orphans(
                tx, head, [reference for reference in references if reference.target not in derived]
            )


def _best_key(tx: Transaction, links: Sequence[StrongLink]) -> StrongLink:
    """The likeliest of a column's keys, preferring one that is not derived from another."""
    ids = {link.target.id for link in links}

    def rank(link: StrongLink) -> tuple[bool, float]:
        others = ids - {link.target.id}
        is_copy = bool(others) and not others.isdisjoint(
            lineage_relatives(tx.store, tx.item(link.target.id), "upstream")
        )
        return not is_copy, link.confidence

    return max(links, key=rank)


def _foreign_keys(tx: Transaction, ids: Collection[str]) -> list[StrongLink]:
    """Without those on the columns that Ground adds to nested tables, which cannot be wrong."""
    return [
        link
        for link in (links_of(tx.store, ids) if ids else ())
        if link.kind == "foreign_key"
        and not any(is_link(end.column or "") for end in (link.source, link.target))
    ]


def _count_orphans(tx: Transaction, head: Draft, references: Sequence[SuspectedOrphans]) -> None:
    """Record the orphans that the sketches show, and queue a second read to find their rows."""
    groups, examples, to_read = [], [], []
    for reference in references:
        target = tx.latest(reference.target)
        if target is None or (orphans := _orphans(tx, head, reference, target)) is None:
            continue
        rows, checked = orphans
        partial = rows > PARTIAL_KEY_SHARE * checked
        to_read.append(
            replace(reference, confidence=PARTIAL_KEY_CONFIDENCE) if partial else reference
        )
        if rows:
            examples.append(_discrepancy_without_row(to_read[-1], target.tags[NAME]))
            groups.append(group_of(examples[-1], rows))
    found = AuditSummary(groups=tuple(groups), examples=tuple(examples))
    report_late_count(tx, head, amend(tx, head, of_kind("reference"), found))
    if to_read:
        tx.put(ROW_CHECK_QUEUE, queue_key(head), tuple(to_read))


def _sketch(tx: Transaction, head: Draft, name: str) -> ColumnSketch | None:
    sketch = SKETCHES.get(tx.store, head.item)
    return next((one for one in sketch.columns if one.name == name), None) if sketch else None


def _orphans(
    tx: Transaction, head: Draft, reference: SuspectedOrphans, target: Draft
) -> tuple[int, int] | None:
    """The counts of orphan rows and of rows checked. None if there is nothing to look for."""
    column, key = _sketch(tx, head, reference.column), _sketch(tx, target, reference.key)
    if column is None or key is None or key.kind == "moment":
        return None
    # If both columns list the same things, there is no way to know which one is wrong.
    if not column.counts and column.distinct >= SAME_LIST_SHARE * key.distinct:
        return None
    rows, checked = _missing(column, key)
    if not rows and column.complete and key.complete:
        return None
    analysis = ANALYSES.get(tx.store, content_version(target))
    if analysis is None or analysis.profile.rows_seen < analysis.profile.rows:
        return None
    is_enforced = _is_own_identifier(column, key, analysis.findings.structures[key.name])
    return (rows, checked) if is_enforced or rows <= MAX_MISSING_NAMES * checked else None


def _is_own_identifier(column: ColumnSketch, key: ColumnSketch, structure: ColumnStructure) -> bool:
    """Whether the key's table issues its values, unlike shared names, states and countries."""
    if key.kind != "text":
        return True
    short = key.length <= SHORT_CODE_LENGTH and column.name.lower() != key.name.lower()
    return structure.rigid and structure.domain not in PUBLIC_CODES and not short


def _missing(column: ColumnSketch, key: ColumnSketch) -> tuple[int, int]:
    """The number of rows whose value the key lacks, and the number that could be checked.

    A sketch keeps only the smallest hashes, so a hash above the key's largest cannot be checked.
    """
    hashes, known = memoryview(column.hashes).cast("Q"), memoryview(key.hashes).cast("Q")
    counts = memoryview(column.counts).cast("I") if column.counts else [1] * len(hashes)
    limit, present = (2**64 if key.complete else known[-1]), set(known)
    checked = [
        (hashed, rows) for hashed, rows in zip(hashes, counts, strict=True) if hashed <= limit
    ]
    missing = sum(rows for hashed, rows in checked if hashed not in present)
    return missing, sum(rows for _, rows in checked)


def _discrepancy_without_row(reference: SuspectedOrphans, target: str) -> Discrepancy:
    return Discrepancy(
        row=None,
        column=reference.column,
        value=None,
        kind="reference",
        cause=reference_cause(reference.target, reference.key),
        reason=reference_reason(target, reference.key),
        confidence=reference.confidence,
    )
