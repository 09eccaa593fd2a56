"""Values that are missing from the key that their column refers to, as far as sketches tell."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from ground.catalog.core.records.datasets import ANALYSES, SKETCHES
from ground.catalog.core.records.quality import ROW_CHECK_QUEUE, SuspectedOrphans
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.queues import queue_key, report_late_count
from ground.catalog.quality.suppressions import amend, of_kind
from ground.catalog.related.links import lineage_relatives, links_of
from ground.model.dataset import NAME, content_version
from ground.model.discrepancy import AuditSummary, ColumnStructure, Discrepancy
from ground.model.discrepancy_groups import group_of
from ground.model.graph import Draft
from ground.model.match import StrongLink
from ground.model.quality_rules import PARTIAL_KEY_CONFIDENCE, reference_cause, reference_reason
from ground.model.sketch import ColumnSketch

# A list of names or public codes binds a column only if at most this share of rows miss it.
MAX_MISSING_NAMES = 0.01
PARTIAL_KEY = 0.05  # a key that more of the rows miss was not meant to hold them all
PUBLIC_CODES = ("CountryCode", "CurrencyCode")
SHORT_CODE = 2  # characters: codes this short, such as states, coincide in unrelated tables
SAME_LIST = 0.9  # a column without repeats that has this share of a key's values is its peer


def check_foreign_keys(tx: Transaction, arrived: Collection[str]) -> None:
    """Judge again each dataset that has arrived and refers to a key, or whose key has arrived."""
    referring = {link.source.id for link in _foreign_keys(tx, arrived)}
    keys: dict[str, dict[str, list[StrongLink]]] = defaultdict(lambda: defaultdict(list))
    for link in _foreign_keys(tx, referring):
        if link.source.id in referring:
            keys[link.source.id][link.source.column or ""].append(link)
    for id, by_column in keys.items():
        if (head := tx.latest(id)) and not head.removed:
            # A table that was made from this one is no authority on it.
            made = lineage_relatives(tx.store, tx.item(id), "downstream")
            best = {column: _authority(tx, links).target for column, links in by_column.items()}
            doubts = [
                SuspectedOrphans(column, key.id, key.column or "") for column, key in best.items()
            ]
            _judge(tx, head, [doubt for doubt in doubts if doubt.target not in made])


def _authority(tx: Transaction, links: Sequence[StrongLink]) -> StrongLink:
    """The likeliest of a column's keys, passing over any that was made from another of them."""
    ids = {link.target.id for link in links}

    def rank(link: StrongLink) -> tuple[bool, float]:
        others = ids - {link.target.id}
        is_copy = bool(others) and not others.isdisjoint(
            lineage_relatives(tx.store, tx.item(link.target.id), "upstream")
        )
        return not is_copy, link.confidence

    return max(links, key=rank)


def _foreign_keys(tx: Transaction, ids: Collection[str]) -> list[StrongLink]:
    return [link for link in links_of(tx.store, ids) if link.kind == "foreign_key"] if ids else []


def _judge(tx: Transaction, head: Draft, doubts: Sequence[SuspectedOrphans]) -> None:
    """Count what the sketches show to be missing, and queue a second read to place it."""
    groups, examples, unproven = [], [], []
    for doubt in doubts:
        target = tx.latest(doubt.target)
        if target is None or (orphans := _orphans(tx, head, doubt, target)) is None:
            continue
        rows, judged = orphans
        partial = rows > PARTIAL_KEY * judged
        unproven.append(replace(doubt, confidence=PARTIAL_KEY_CONFIDENCE) if partial else doubt)
        if rows:
            examples.append(_unplaced(unproven[-1], target.tags[NAME]))
            groups.append(group_of(examples[-1], rows))
    found = AuditSummary(groups=tuple(groups), examples=tuple(examples))
    report_late_count(tx, head, amend(tx, head, of_kind("reference"), found))
    if unproven:
        tx.put(ROW_CHECK_QUEUE, queue_key(head), tuple(unproven))


def _sketch(tx: Transaction, head: Draft, name: str) -> ColumnSketch | None:
    sketch = SKETCHES.get(tx.store, head.item)
    return next((one for one in sketch.columns if one.name == name), None) if sketch else None


def _orphans(
    tx: Transaction, head: Draft, doubt: SuspectedOrphans, target: Draft
) -> tuple[int, int] | None:
    """The rows known to lack their key and those judged. None if there is nothing to seek."""
    column, key = _sketch(tx, head, doubt.column), _sketch(tx, target, doubt.key)
    if column is None or key is None or key.kind == "moment":
        return None
    # Of two lists of the same things, nothing tells which is the one at fault.
    if not column.counts and column.distinct >= SAME_LIST * key.distinct:
        return None
    rows, judged = _missing(column, key)
    if not rows and column.complete and key.complete:
        return None
    analysis = ANALYSES.get(tx.store, content_version(target))
    if analysis is None or analysis.profile.rows_seen < analysis.profile.rows:
        return None
    binding = _is_own_code(column, key, analysis.findings.structures[key.name])
    return (rows, judged) if binding or rows <= MAX_MISSING_NAMES * judged else None


def _is_own_code(column: ColumnSketch, key: ColumnSketch, structure: ColumnStructure) -> bool:
    """Whether the key hands out its values. Unrelated tables share names, states and countries."""
    if key.kind != "text":
        return True
    short = key.length <= SHORT_CODE and column.name.lower() != key.name.lower()
    return structure.rigid and structure.domain not in PUBLIC_CODES and not short


def _missing(column: ColumnSketch, key: ColumnSketch) -> tuple[int, int]:
    """The rows that hold a value which the key lacks, and the rows that can be judged.

    A sketch keeps the smallest hashes, so it is silent on any above its last.
    """
    hashes, known = memoryview(column.hashes).cast("Q"), memoryview(key.hashes).cast("Q")
    counts = memoryview(column.counts).cast("I") if column.counts else [1] * len(hashes)
    limit, present = (2**64 if key.complete else known[-1]), set(known)
    judged = [
        (hashed, rows) for hashed, rows in zip(hashes, counts, strict=True) if hashed <= limit
    ]
    missing = sum(rows for hashed, rows in judged if hashed not in present)
    return missing, sum(rows for _, rows in judged)


def _unplaced(doubt: SuspectedOrphans, target: str) -> Discrepancy:
    return Discrepancy(
        row=None,
        column=doubt.column,
        value=None,
        kind="reference",
        cause=reference_cause(doubt.target, doubt.key),
        reason=reference_reason(target, doubt.key),
        confidence=doubt.confidence,
    )
