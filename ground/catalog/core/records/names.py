"""Names and aliases of items, and groups of ids that are the same dataset."""

from ground.catalog.core.space import ReadersOf, Space
from ground.model.names import NamedItem

# By item id.
NAMES = Space("names", NamedItem, visible_to=ReadersOf(key=(0,)))
# By type and name, for listing.
BY_NAME = Space("by_name", NamedItem, visible_to=ReadersOf(value=lambda named: [named.id]))
# From a whole name or a URI to an item id.
ALIASES = Space("aliases", str, visible_to=ReadersOf(value=lambda id: [id]))
# By the name's segments, last first, so that a suffix of a name is a prefix of a key.
SUFFIXES = Space("suffixes", NamedItem, visible_to=ReadersOf(value=lambda named: [named.id]))
# By dataset: all the ids that are the same dataset, the main one first.
GROUPS = Space("groups", tuple[str, ...], visible_to=ReadersOf(key=(0,), value=list))
# By dataset: the ids of its present same-as edges.
SAME_AS_EDGES = Space("joins", tuple[str, ...], visible_to=ReadersOf(key=(0,), value=list))
# By dataset: those marked removed only because another id is the main one of their group.
HIDDEN = Space("hidden", bool, visible_to=ReadersOf(key=(0,)))
