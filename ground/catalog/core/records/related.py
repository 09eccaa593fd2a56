"""The joins that are declared or used. An origin is the script or dataset that states them."""

from ground.catalog.core.space import ReadersOf, Space, Viewer
from ground.model.match import KnownJoin

Joins = tuple[KnownJoin, ...]


def _without_hidden_ends(joins: Joins, viewer: Viewer) -> Joins:
    hidden = viewer.hidden({end for join in joins for end in (join.source, join.target)})
    return tuple(join for join in joins if hidden.isdisjoint((join.source, join.target)))


# By dataset, origin and group: the joins that have the dataset at either end.
JOINS: Space[Joins] = Space(
    "known_joins", Joins, visible_to=ReadersOf(key=(0, 1), redact=_without_hidden_ends)
)
# By origin and group: the datasets under which its joins are kept.
JOINED = Space("known_join_ends", list[str], visible_to=ReadersOf(key=(0,), value=lambda ids: ids))
# By dataset: those that declare a foreign key to a table that has not been crawled.
AWAITING_PARENTS = Space("awaiting_parents", bool, visible_to=ReadersOf(key=(0,)))
