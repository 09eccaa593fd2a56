"""Following a dataset's columns from one version to the next, as their names change."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ground.catalog.core.records.datasets import SKETCHES
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy.resemblance import column_key, have_same_values
from ground.model.dataset import COLUMN_DESCRIPTION, COLUMN_TERMS, COLUMNS, ON_COLUMNS
from ground.model.graph import Draft
from ground.model.labels import ORDINARY, SECRET, Label
from ground.model.observation import Content
from ground.model.sketch import ColumnSketch
from ground.model.words import header_words

MAX_VALUE_COMPARISONS = 2500  # between the columns that went and those that came


@dataclass(frozen=True, slots=True)
class HeaderChange:
    """A dataset's columns `before` and `after`. `renamed` maps a new name to its old one."""

    before: Sequence[str]
    after: Sequence[str]
    renamed: Mapping[str, str]

    @property
    def added(self) -> list[str]:
        known = {*self.before, *self.renamed}
        return [name for name in self.after if name not in known]

    @property
    def dropped(self) -> list[str]:
        kept = {*self.after, *self.renamed.values()}
        return [name for name in self.before if name not in kept]


def header_change(tx: Transaction, head: Draft | None, content: Content) -> HeaderChange:
    """A column is the same one if only its case or separators changed, or it kept its values."""
    before = head.tags.get(COLUMNS, ()) if head else ()
    if head is None or set(content.columns) <= set(before):
        return HeaderChange(before, content.columns, {})
    by_key = {column_key(name): name for name in before}
    added = HeaderChange(before, content.columns, {}).added
    renamed = {name: by_key[key] for name in added if (key := column_key(name)) in by_key}
    change = HeaderChange(before, content.columns, renamed)
    comparisons = len(change.added) * len(change.dropped)
    if 0 < comparisons <= MAX_VALUE_COMPARISONS and content.sketch:
        earlier = tx.get(SKETCHES, head.item)
        old = [c for c in earlier.columns if c.name in change.dropped] if earlier else []
        new = [c for c in content.sketch.columns if c.name in change.added]
        return HeaderChange(before, content.columns, renamed | dict(_matched_by_values(new, old)))
    return change


def carried_annotations(tx: Transaction, head: Draft | None, content: Content) -> dict[str, Any]:
    """The descriptions and terms of renamed columns, as tags under their new names."""
    if head is None or not any(key.startswith(ON_COLUMNS) for key in head.tags):
        return {}
    return {
        prefix + new: head.tags[prefix + old]
        for new, old in header_change(tx, head, content).renamed.items()
        for prefix in (COLUMN_DESCRIPTION, COLUMN_TERMS)
        if prefix + old in head.tags
    }


def carried_labels(
    change: HeaderChange, known: Mapping[str, Label], content: Content
) -> dict[str, Label]:
    """The labels of columns under new names. One that may be a masked column is masked."""
    by_key = {column_key(name): label for name, label in known.items()}
    masked = {name: label for name, label in known.items() if label.name != ORDINARY}
    labels = {new: masked[old] for new, old in change.renamed.items() if old in masked}
    if masked and change.before:
        for name in change.added:
            if possible := [
                masked[o] for o in _may_have_been(name, change, content) if o in masked
            ]:
                label = max(possible, key=lambda label: label.name == SECRET)
                labels[name] = Label(label.name, "inherited")
    return labels | {n: by_key[key] for n in change.after if (key := column_key(n)) in by_key}


def _may_have_been(name: str, change: HeaderChange, content: Content) -> Sequence[str]:
    """The earlier columns whose values a new one may hold."""
    if change.dropped:
        if len(change.before) == len(change.after) and _kept_their_places(change):
            return [change.before[change.after.index(name)]]
        return change.dropped
    if not header_words(name):  # from a partition that has no header row
        return change.before
    # Among partitions, a renamed column has values only in rows where the old one has none.
    nulls = (
        {column.name: column.nulls for column in content.sketch.columns} if content.sketch else {}
    )
    if not (content.sketch and nulls.get(name)):
        return ()
    return [
        old for old in change.before if nulls.get(old, 0) >= content.sketch.rows - nulls[name] > 0
    ]


def _kept_their_places(change: HeaderChange) -> bool:
    """Whether position can be trusted: one name changed, or the header row is just missing."""
    if not any(map(header_words, change.added)):
        return True
    old_names = [change.renamed.get(name, name) for name in change.after]
    return sum(a != b for a, b in zip(change.before, old_names, strict=True)) == 1


def _matched_by_values(
    new: Sequence[ColumnSketch], old: Sequence[ColumnSketch]
) -> Iterator[tuple[str, str]]:
    """The pairs of columns that have each other's values, and no other column's."""
    pairs = [(a.name, b.name) for a in new for b in old if have_same_values(a, b)]
    for pair in pairs:
        if sum(other[0] == pair[0] or other[1] == pair[1] for other in pairs) == 1:
            yield pair
