"""Labels on sensitive columns, and what masking them needs."""

from dataclasses import dataclass

from ground.catalog.core.space import EVERYONE, ReadersOf, Space
from ground.model.labels import Label, Policy


@dataclass(frozen=True, slots=True)
class Origins:
    """The ids of the datasets that one is a copy or a successor of, by what it got from them.

    An admin has `released` it from the rules of some. `names` are its earlier names that a source's
    rule covered.
    """

    labels_from: tuple[str, ...] = ()
    rules_from: tuple[str, ...] = ()
    released: tuple[str, ...] = ()
    names: tuple[str, ...] = ()


# By dataset.
ORIGINS = Space("protection_origins", Origins, visible_to=ReadersOf(key=(0,)))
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
