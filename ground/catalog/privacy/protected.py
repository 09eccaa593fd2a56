"""The datasets that a person has protected, kept in memory so that each arrival is checked fast."""

import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from more_itertools import chunked

from ground.catalog.core.change_log import follow_log
from ground.catalog.core.names import names_of
from ground.catalog.core.records.datasets import SKETCHES
from ground.catalog.core.records.privacy import LABELS, ORIGINS
from ground.catalog.privacy.coverage import Coverage, all_datasets, all_rules
from ground.catalog.privacy.resemblance import column_keys, hashes_of, lacks_header, undated_name
from ground.model.access import AccessRule
from ground.model.dataset import COLUMNS, NAME, URI
from ground.model.labels import ORDINARY, Label
from ground.model.names import PART
from ground.model.sketch import ColumnSketch
from ground.storage.ports import GraphStore

IDS_PER_QUERY = 1000


@dataclass(frozen=True, slots=True)
class MarkedColumn:
    """A column whose label a person gave, to it or to its origin, in a table of `rows` rows."""

    label: str
    sketch: ColumnSketch
    hashes: frozenset[int]
    rows: int


@dataclass(frozen=True, slots=True)
class ProtectedDataset:
    """A dataset with access rules, or with labels that detection would not give to a copy.

    `file` is the URI that it is read from, or None if it has been removed.
    """

    id: str
    name: str
    columns: tuple[str, ...]
    labels: dict[str, str]
    rules: frozenset[AccessRule]
    marked: tuple[MarkedColumn, ...]
    file: str | None


class ProtectedDatasets:
    """An index of them by column and by name. It never changes once it is made."""

    def __init__(self, datasets: Collection[ProtectedDataset]) -> None:
        self.by_id = {dataset.id: dataset for dataset in datasets}
        self.marked = [(dataset, column) for dataset in datasets for column in dataset.marked]
        self._by_term: dict[object, list[str]] = defaultdict(list)
        self._by_longest_key: dict[str, list[str]] = defaultdict(list)
        for dataset in datasets:
            keys = column_keys(dataset.columns)
            width = len(dataset.columns), lacks_header(dataset.columns)
            for term in (*keys, undated_name(dataset.name), width):
                self._by_term[term].append(dataset.id)
            self._by_longest_key[max(keys, key=len, default="")].append(dataset.id)

    def candidates(self, name: str, columns: Sequence[str]) -> set[str]:
        """Those of a similar name, and all that may have most of these columns, or only these."""
        keys = column_keys(columns)
        lists = sorted((self._by_term.get(key, []) for key in keys), key=len)
        narrower = (self._by_longest_key.get(key, []) for key in keys)
        rarest = lists[: (len(lists) + 1) // 2]
        alike = (self._by_term.get(term, []) for term in _other_terms(name, columns))
        return set[str]().union(*alike, *rarest, *narrower)

    def shares_a_term(self, name: str, columns: Sequence[str]) -> bool:
        """Whether any has a similar name, or one of these columns."""
        return not self._by_term.keys().isdisjoint(
            (*column_keys(columns), *_other_terms(name, columns))
        )


def _other_terms(name: str, columns: Sequence[str]) -> list[object]:
    """A table's name and, to match where either table lacks a header, its number of columns."""
    return [
        undated_name(name),
        (len(columns), True),
        *[(len(columns), False)] * lacks_header(columns),
    ]


_lock = threading.Lock()
_cached: WeakKeyDictionary[GraphStore, tuple[int, list[AccessRule], ProtectedDatasets]]
_cached = WeakKeyDictionary()


def protected_datasets(store: GraphStore) -> ProtectedDatasets:
    """Those of an unfiltered store. After the first call, only what has changed is read."""
    with _lock:
        position, rules = store.last_commit(), all_rules(store)
        seen, seen_rules, known = _cached.get(store, (0, None, ProtectedDatasets(())))
        if rules != seen_rules or position < seen:
            known = ProtectedDatasets(describe(store, _possibly_protected(store, rules), rules))
        elif position > seen:
            changed = {id for batch in follow_log(store, seen, position) for id in batch.item_ids}
            fresh = describe(store, changed, rules)
            if fresh or not changed.isdisjoint(known.by_id):
                kept = (dataset for id, dataset in known.by_id.items() if id not in changed)
                known = ProtectedDatasets([*kept, *fresh])
        _cached[store] = position, rules, known
        return known


def describe(
    store: GraphStore, ids: Collection[str], rules: Sequence[AccessRule]
) -> list[ProtectedDataset]:
    """Those of these datasets that have a person's labels, or that one of `rules` covers."""
    return [one for some in chunked(ids, IDS_PER_QUERY) for one in _describe(store, some, rules)]


def _describe(
    store: GraphStore, ids: list[str], rules: Sequence[AccessRule]
) -> list[ProtectedDataset]:
    labels = {
        id: {column: label for column, label in known.items() if label.name != ORDINARY}
        for id, known in LABELS.many(store, ids).items()
    }
    labelled = {id for id, known in labels.items() if any(map(_is_user_label, known.values()))}
    covered = Coverage(store, rules).rules_of(ids) if rules else {}
    wanted = [id for id in ids if covered.get(id) or id in labelled]
    sketches = SKETCHES.many(store, labelled)

    def marked(id: str) -> tuple[MarkedColumn, ...]:
        return tuple(
            MarkedColumn(label.name, column, frozenset(hashes_of(column)), sketches[id].rows)
            for column in (sketches[id].columns if id in sketches else ())
            if (label := labels[id].get(column.name)) and _is_user_label(label)
        )

    return [
        ProtectedDataset(
            id,
            head.tags[NAME],
            tuple(head.tags[COLUMNS]),
            {column: label.name for column, label in labels.get(id, {}).items()},
            frozenset(covered.get(id, ())),
            marked(id),
            None if head.removed else head.tags.get(URI, "").partition(PART)[0],
        )
        for id, head in (store.latest(wanted) if wanted else {}).items()
        if COLUMNS in head.tags
    ]


def _is_user_label(label: Label) -> bool:
    return label.how != "recognised"


def _possibly_protected(store: GraphStore, rules: Sequence[AccessRule]) -> set[str]:
    if any(rule.scope != "dataset" for rule in rules):
        return set(all_datasets(store))
    named = names_of(store, [rule.target for rule in rules])
    files = {name.partition(PART)[0] + PART for name in named.values()}
    return {
        *named,
        *(id for file in files for id in all_datasets(store, file)),
        *(id for space in (LABELS, ORIGINS) for id, _ in space.scan(store)),
    }
