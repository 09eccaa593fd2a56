"""Labels on sensitive columns, and what masking them needs."""

from ground.catalog.core.space import EVERYONE, ReadersOf, Space
from ground.model.labels import Label, Policy

# One record: the last commit whose labels have been propagated.
LABELS_CURSOR = Space("spread_up_to", int, visible_to=EVERYONE)
# By dataset, then column. A label covers every version.
LABELS = Space("labels", dict[str, Label], visible_to=ReadersOf(key=(0,)))
# The salt for pseudonyms. Any writer's crawl needs it, and no operation returns it.
SALTS = Space("salts", bytes, visible_to=EVERYONE)
# By purpose and label.
POLICIES = Space("policies", Policy, visible_to=EVERYONE)
# By dataset: its encrypted analyses and sketches, oldest first.
QUARANTINED = Space("withheld", tuple[str, ...], visible_to=ReadersOf(key=(0,)))
