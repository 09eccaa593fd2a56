"""Versions whose analyses retention has removed. They must never read as having nothing wrong."""

from collections.abc import Iterable

from ground.catalog.core.records.retention import THINNED
from ground.model.dataset import NAME, content_version
from ground.model.graph import Version
from ground.storage.ports import GraphStore


def thinning_warnings(store: GraphStore, versions: Iterable[Version]) -> tuple[str, ...]:
    """A sentence for each of these versions that has lost its analysis."""
    names = {content_version(version): version.tags[NAME] for version in versions}
    return tuple(
        f"Retention has removed the profile and discrepancies of this version of {names[id]}. "
        "The last version of each week keeps them."
        for id in THINNED.many(store, names)
    )
