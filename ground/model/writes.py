"""The items and versions that a caller asks to write.

An item is given by its id, its key or its name. Where a version is expected, an item stands for its
newest version, so that the entries of one batch can refer to each other.
"""

from dataclasses import dataclass

from ground.model.graph import Kind, Reference
from ground.model.tags import GivenTags


@dataclass(frozen=True, slots=True)
class NewItem:
    """An edge joins the nodes `source` and `target`, and a lineage edge any two items."""

    key: str
    kind: Kind = "node"
    type: str | None = None
    source: str | None = None
    target: str | None = None


@dataclass(frozen=True, slots=True)
class NewVersion:
    """A version with exactly these `tags`. Other omitted fields are taken from its parent.

    Without `parents` it follows the head; a parent that is not a head needs `fork`. An empty
    `structure` drops the parent's. An edge covers `source` and the versions after it, up to any
    `source_until`, and likewise at its target; both start at the newest version by default.
    """

    item: str
    tags: GivenTags | None = None
    kind: Kind = "node"
    parents: list[str] | None = None
    fork: bool = False
    removed: bool = False
    structure: str | None = None
    reference: Reference | None = None
    source: str | None = None
    source_until: str | None = None
    target: str | None = None
    target_until: str | None = None
    members: list[str] | None = None


@dataclass(frozen=True, slots=True)
class Written:
    """The ids of the items and versions that a batch created, in the order of the request."""

    items: list[str]
    versions: list[str]
