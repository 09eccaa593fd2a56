"""A copy or a successor of a protected dataset inherits its labels and its access rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from ground.catalog.core.audit_trail import add_audit_entry
from ground.catalog.core.entries import content_history
from ground.catalog.core.names import names_of
from ground.catalog.core.records.datasets import SKETCHES
from ground.catalog.core.records.privacy import ORIGINS, Origins
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy import resemblance
from ground.catalog.privacy.coverage import Coverage, all_rules
from ground.catalog.privacy.protected import (
    MarkedColumn,
    ProtectedDataset,
    ProtectedDatasets,
    protected_datasets,
)
from ground.model.dataset import DIGEST
from ground.model.graph import End
from ground.model.sketch import ColumnSketch, TableSketch
from ground.storage.ports import GraphStore

VERSIONS_COMPARED = 30  # a month of daily versions, any of which a backup may be
PROBED_HASHES = 16
MIN_SHARED_VALUES = 5  # fewer may be the same by chance
# Integers that lie closer together than this, and below the bound, are in many unrelated columns.
MIN_INTEGER_GAP, SMALL_INTEGER = 5, 10_000
ENDS: tuple[End, ...] = ("source", "target")


@dataclass(frozen=True, slots=True)
class PossibleCopy:
    """A table to check. If `others_changed` in the same crawl, their sketches may be out of date.

    `vanished` are the missing files that it may have replaced.
    """

    id: str
    name: str
    columns: Sequence[str]
    digest: str
    sketch: TableSketch | None
    is_new: bool = False
    others_changed: bool = False
    vanished: Sequence[str] = ()


def inherit(tx: Transaction, table: PossibleCopy, among: ProtectedDatasets) -> dict[str, str]:
    """Note the protected datasets that a table is a copy of. Returns the labels that it gets."""
    if not among.by_id:
        return {}
    labels, labels_from, rules_from = {}, set(), set()
    for dataset, column, label in _copied_columns(table, among):
        labels[column] = label
        labels_from.add(dataset.id)
    own_rules = set(_coverage(tx).source_rules(table.name))
    for id in sorted((among.candidates(table.name, table.columns) | labels_from) - {table.id}):
        dataset = among.by_id[id]
        if (dataset.rules <= own_rules and not dataset.labels) or not _is_similar(table, dataset):
            continue
        is_copy = _is_copy(tx.whole_store, table, dataset)
        if is_copy and (table.is_new or not _has_lineage(tx.whole_store, table)):
            rules_from.add(id)  # even if it has no rule yet
        if (is_copy or _has_same_header(table, dataset)) and (found := _labels(table, dataset)):
            labels |= found
            labels_from.add(id)
    _note_origins(tx, table, labels_from - {table.id}, rules_from)
    return labels


def inherit_on_arrival(tx: Transaction, table: PossibleCopy) -> dict[str, str]:
    """`inherit`, from all that is protected, including what the caller may not see."""
    return inherit(tx, table, tx.cached(protected_datasets))


def keep_source_rules(tx: Transaction, id: str, old_name: str, new_name: str) -> None:
    """A dataset that leaves a restricted source or folder stays under its rule."""
    coverage = _coverage(tx)
    if set(coverage.source_rules(old_name)) - set(coverage.source_rules(new_name)):
        origins = tx.get(ORIGINS, id) or Origins()
        tx.put(ORIGINS, id, replace(origins, names=(*origins.names, old_name)))


def inheritance_warnings(store: GraphStore, id: str) -> tuple[str, ...]:
    """What a dataset's owner should know of the protection that it inherited."""
    if (origins := ORIGINS.get(store, id)) is None:
        return ()
    names = names_of(store, {*origins.labels_from, *origins.rules_from})
    return tuple(
        f"It looks like a copy of {', '.join(shown)}, and inherits any {what} from there."
        for what, ids in (("labels", origins.labels_from), ("access rules", origins.rules_from))
        if (shown := sorted(names[id] for id in ids if id in names))
    )


def _coverage(tx: Transaction) -> Coverage:
    return tx.cached(_coverage_of_all_rules)


def _coverage_of_all_rules(store: GraphStore) -> Coverage:
    return Coverage(store, all_rules(store))


def _is_similar(table: PossibleCopy, dataset: ProtectedDataset) -> bool:
    """A copy may have more columns. With the same number, it may have another header, or none."""
    ours, theirs = table.columns, dataset.columns
    keys = resemblance.column_keys(theirs)
    is_wider = len(keys) > 1 and keys < resemblance.column_keys(ours)
    return is_wider or len(ours) == len(theirs) or resemblance.have_similar_columns(ours, theirs)


def _is_copy(store: GraphStore, table: PossibleCopy, dataset: ProtectedDataset) -> bool:
    """Whether a similar table has a protected one's data or, being new, cannot be shown not to."""
    plain_name = resemblance.undated_name if table.is_new else resemblance.original_name
    if plain_name(table.name) == plain_name(dataset.name):
        return True
    sketch = SKETCHES.get(store, dataset.id)
    if sketch and table.sketch and resemblance.have_same_rows(table.sketch, sketch):
        return True
    versions = list(islice(content_history(store, dataset.id), VERSIONS_COMPARED))
    if table.sketch and table.sketch.rows and any(v.tags[DIGEST] == table.digest for v in versions):
        return True
    has_unknown_values = sketch is None or len(versions) > 1 or table.others_changed
    return (has_unknown_values or dataset.file is None) and _has_same_header(table, dataset)


def _has_same_header(table: PossibleCopy, dataset: ProtectedDataset) -> bool:
    """Whether a new table has the columns of a protected one in the same source.

    If that one has gone, this may be its successor. Then most of the columns are enough, or the
    same number if either table lacks a header.
    """
    ours, theirs = map(resemblance.column_keys, (table.columns, dataset.columns))
    same_source = table.name.partition("/")[0] == dataset.name.partition("/")[0]
    has_gone = dataset.file is None or dataset.file in table.vanished
    is_bare = any(map(resemblance.lacks_header, (table.columns, dataset.columns)))
    is_alike = resemblance.have_similar_columns(ours, theirs) or (
        is_bare and len(ours) == len(theirs)
    )
    fits = ours >= theirs or (has_gone and is_alike)
    return table.is_new and same_source and fits


def _has_lineage(store: GraphStore, table: PossibleCopy) -> bool:
    """A known step of a pipeline has readers of its own. Labels reach it, but rules do not."""
    return any(store.edges("lineage_edge", end, [table.id]) for end in ENDS)


def _labels(table: PossibleCopy, dataset: ProtectedDataset) -> dict[str, str]:
    """Labels by name, including the names that the dataset's columns once had, or by position."""
    by_key = {resemblance.column_key(column): label for column, label in dataset.labels.items()}
    pairs = resemblance.paired_columns(table.columns, dataset.columns)
    found = (
        (name, by_key.get(resemblance.column_key(name)) or dataset.labels.get(pairs.get(name, "")))
        for name in table.columns
    )
    return {name: label for name, label in found if label}


def _copied_columns(
    table: PossibleCopy, among: ProtectedDatasets
) -> Iterator[tuple[ProtectedDataset, str, str]]:
    """The columns that hold the values of one that a person labelled, under any name."""
    for column in table.sketch.columns if table.sketch and among.marked else ():
        probe = memoryview(column.hashes).cast("Q")[:PROBED_HASHES].tolist()
        for dataset, marked in among.marked:
            if not marked.hashes.isdisjoint(probe) and _holds_values_of(column, marked):
                yield dataset, column.name, marked.label


def _holds_values_of(column: ColumnSketch, marked: MarkedColumn) -> bool:
    shared, compared = resemblance.shared_values(column, marked.sketch)
    if shared < max(MIN_SHARED_VALUES, resemblance.MOSTLY * compared):
        return False
    if resemblance.column_key(column.name) == resemblance.column_key(marked.sketch.name):
        return True
    if column.counts and (column.hashes, column.counts) == (
        marked.sketch.hashes,
        marked.sketch.counts,
    ):
        return True
    mostly_distinct = 2 * marked.sketch.distinct >= marked.rows - marked.sketch.nulls
    return mostly_distinct and not _is_common_range(column)


def _is_common_range(column: ColumnSketch) -> bool:
    """Row numbers, years and dates overlap between tables that have nothing else in common."""
    if column.kind != "integer" or not column.quantiles:
        return column.kind == "moment"
    low, *_, high = memoryview(column.quantiles).cast("d").tolist()
    return low < SMALL_INTEGER and high - low < MIN_INTEGER_GAP * column.distinct


def _note_origins(
    tx: Transaction, table: PossibleCopy, labels_from: set[str], rules_from: set[str]
) -> None:
    if not (labels_from or rules_from):
        return
    known = tx.get(ORIGINS, table.id) or Origins()
    origins = replace(
        known,
        labels_from=tuple(sorted(labels_from.union(known.labels_from))),
        rules_from=tuple(sorted(rules_from.union(known.rules_from).difference(known.released))),
    )
    if origins != known:
        tx.put(ORIGINS, table.id, origins)
        tx.touch(table.id)
        names = names_of(tx.whole_store, labels_from | rules_from).values()
        add_audit_entry(tx, "inherit", table.name, f"from {', '.join(sorted(names))}")
