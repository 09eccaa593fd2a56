"""What went into one version of a dataset."""

from dataclasses import dataclass

from ground.model.graph import Item, Version
from ground.model.lineage import (
    OTHER_SOURCE,
    OTHER_VIA,
    VIA,
    VIA_VERSION,
    Link,
    links_from,
    links_in,
)
from ground.model.script_lineage import STAR


@dataclass(frozen=True, slots=True)
class RunInput:
    """One input of the making of one version: the edge as it then was.

    A hollow one has a view for its input, and comes with feeds from what lies behind that.
    """

    edge: Item
    state: Version
    is_hollow: bool = False

    @property
    def source(self) -> str:
        return self.edge.source or ""

    @property
    def read(self) -> str | None:
        """The version of the input."""
        return self.state.source.first if self.state.source else None

    @property
    def maybe_read(self) -> str | None:
        """Another version of the input, where the times leave doubt."""
        return self._id(OTHER_SOURCE)

    @property
    def made(self) -> str | None:
        """The version of the output."""
        return self.state.target.first if self.state.target else None

    @property
    def via(self) -> str | None:
        return self._id(VIA)

    @property
    def ran(self) -> str | None:
        """The version of the script."""
        return self._id(VIA_VERSION)

    @property
    def maybe_ran(self) -> str | None:
        return self._id(OTHER_VIA)

    @property
    def has_columns(self) -> bool:
        return bool(links_in(self.state.tags))

    def links(self, column: str | None) -> list[Link]:
        """Those that make a column or choose its rows. With no column lineage, its namesake."""
        if not self.has_columns:
            return [Link(column, column)] if column else []
        if column is None:
            return [link for link in links_in(self.state.tags) if chooses_rows(link)]
        return list(links_from(self.state.tags, column, "upstream"))

    def _id(self, tag: str) -> str | None:
        id: str | None = self.state.tags.get(tag)
        return id


def chooses_rows(link: Link) -> bool:
    return link.role == "indirect" and link.target == STAR
