"""The inputs of the run that wrote one version of a dataset."""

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
    """One input of one run: a lineage edge, in the version that describes that run.

    An input that `is_view` has no data in the catalog, so its own inputs are listed beside it.
    If it `is_certain`, the other version that file times allow has been ruled out.
    """

    edge: Item
    edge_version: Version
    is_view: bool = False
    is_certain: bool = False

    @property
    def dataset(self) -> str:
        return self.edge.source or ""

    @property
    def version(self) -> str | None:
        """The version of the dataset that the run read."""
        return self.edge_version.source.first if self.edge_version.source else None

    @property
    def other_version(self) -> str | None:
        """Another version that the run may have read, where file times are ambiguous."""
        return None if self.is_certain else self._id(OTHER_SOURCE)

    @property
    def output_version(self) -> str | None:
        return self.edge_version.target.first if self.edge_version.target else None

    @property
    def script(self) -> str | None:
        return self._id(VIA)

    @property
    def script_version(self) -> str | None:
        return self._id(VIA_VERSION)

    @property
    def other_script_version(self) -> str | None:
        return self._id(OTHER_VIA)

    @property
    def has_column_lineage(self) -> bool:
        return bool(links_in(self.edge_version.tags))

    def links(self, column: str | None) -> list[Link]:
        """The links that compute or filter a column. Without column lineage, match by name."""
        if not self.has_column_lineage:
            return [Link(column, column)] if column else []
        if column is None:
            return list(filter(filters_rows, links_in(self.edge_version.tags)))
        return list(links_from(self.edge_version.tags, column, "upstream"))

    def _id(self, tag: str) -> str | None:
        id: str | None = self.edge_version.tags.get(tag)
        return id


def filters_rows(link: Link) -> bool:
    """Whether a link's source decides which rows there are, as a filter or a join key does."""
    return link.role == "indirect" and link.target == STAR
