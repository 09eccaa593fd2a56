"""Masked values that turn up in another column, where no name and no shared value gives it away.

Two columns are swapped under an unchanged header, or one that was dropped returns with a new name.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from ground.catalog.core.entries import content_history
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.transaction import Transaction
from ground.model.dataset import COLUMNS, content_version
from ground.model.graph import Draft
from ground.model.labels import Label
from ground.model.observation import Analysis, Content

VERSIONS_SEARCHED = 30  # for a column that was dropped


@dataclass(frozen=True, slots=True)
class _Format:
    """The commonest shape of a column's values, and their range of lengths. Masking keeps both."""

    shape: str
    shortest: int
    longest: int

    def resembles(self, other: "_Format | None") -> bool:
        return (
            other is not None
            and self.shape == other.shape
            and max(self.shortest, other.shortest) <= min(self.longest, other.longest)
        )


def displaced_labels(
    tx: Transaction, head: Draft, content: Content, masked: Mapping[str, str]
) -> dict[str, Label]:
    """A label for each column that newly has the format which a masked column no longer has."""
    last = tx.get(ANALYSES, content_version(head)) if masked and content.analysis else None
    if last is None or content.analysis is None:
        return {}
    before, now = _formats(last), _formats(content.analysis)
    changed = {name: one for name, one in now.items() if not one.resembles(before.get(name))}
    if not changed.keys() - masked.keys():
        return {}
    earlier = dict(_dropped(tx, head, masked)) | before
    lost = {
        name: one
        for name, one in earlier.items()
        if name in masked and not any(one.resembles(now.get(other)) for other in masked)
    }
    return {
        name: Label(masked[old], "inherited")
        for name, one in changed.items()
        for old, was in lost.items()
        if one.resembles(was)
    }


def _dropped(
    tx: Transaction, head: Draft, masked: Mapping[str, str]
) -> Iterator[tuple[str, _Format]]:
    """The last format of each masked column that the newest version lacks."""
    missing = masked.keys() - set(head.tags.get(COLUMNS, ()))
    for version in islice(content_history(tx.store, head.item), VERSIONS_SEARCHED * bool(missing)):
        held = missing.intersection(version.tags.get(COLUMNS, ()))
        if held and (analysis := tx.get(ANALYSES, version.id)):
            yield from ((name, one) for name, one in _formats(analysis).items() if name in held)
            missing -= held


def _formats(analysis: Analysis) -> dict[str, _Format]:
    formats = {}
    for column in analysis.profile.columns:
        if (trace := analysis.findings.traces.get(column.name)) and trace.shapes:
            shape = max(trace.shapes, key=trace.shapes.__getitem__)
            formats[column.name] = _Format(shape, column.min_col_len or 0, column.max_col_len or 0)
    return formats
