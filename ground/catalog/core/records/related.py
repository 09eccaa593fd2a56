"""How far the links between related tables are up to date."""

from ground.catalog.core.space import EVERYONE, Space

# One record: the last commit whose tables have been linked.
LINKS_CURSOR = Space("linked_up_to", int, visible_to=EVERYONE)
