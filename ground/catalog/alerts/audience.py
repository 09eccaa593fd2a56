"""Who is alerted to a change: the subscribers and owners of the item, and of all downstream."""

from collections.abc import Iterator, Sequence
from itertools import chain

from ground.catalog.alerts.events import AlertEvent
from ground.catalog.core.entries import has_tag
from ground.catalog.core.names import names_of
from ground.catalog.lineage.traversal import walk
from ground.model.alerts import Subscription
from ground.model.dataset import OWNER
from ground.model.graph import Item, Version
from ground.model.lineage import VIA, Place
from ground.storage.ports import GraphStore

Path = tuple[Place, ...]


class Audience:
    """The audience of one item. Lineage counts as it is now, and as it was after commit `since`."""

    def __init__(
        self, store: GraphStore, item: Item, since: int, subscriptions: Sequence[Subscription]
    ) -> None:
        self._store, self._item, self._commits = store, item, (None, since)
        self._subscriptions = subscriptions
        self._paths = self._downstream()

    def of(self, event: AlertEvent) -> Iterator[tuple[Subscription, Path]]:
        """Each subscription that an event concerns, with its lineage path, nearest first."""
        heads = self._store.latest(self._paths)
        names = names_of(self._store, self._paths)
        for id, path in self._paths.items():
            for subscription in self._subscriptions_to(id, heads.get(id)):
                place = subscription.place
                if place is None or place.column is None or self._affects(event, place):
                    yield subscription, tuple(Place(step, names[step]) for step in path)

    def _subscriptions_to(self, id: str, head: Version | None) -> Iterator[Subscription]:
        for each in self._subscriptions:
            if each.place.id == id if each.place else has_tag(head, each.tag or ""):
                yield each
        if head and (owner := head.tags.get(OWNER)):
            yield Subscription(str(owner))

    def _downstream(self) -> dict[str, tuple[str, ...]]:
        start = self._item.id
        paths: dict[str, tuple[str, ...]] = {start: (start,)}
        for at in self._commits:
            for crossing in chain.from_iterable(
                walk(self._store, self._item, None, "downstream", at)
            ):
                via = crossing.version.tags.get(VIA)
                path = (start,) if via == start else paths.get(crossing.edge.source or "", (start,))
                if via and via != start:
                    path = (*path, via)
                    paths.setdefault(via, path)
                paths.setdefault(crossing.edge.target or "", (*path, crossing.edge.target or ""))
        return paths

    def _affects(self, event: AlertEvent, place: Place) -> bool:
        """Whether the event changed this column, or something upstream of it."""
        reached = {(place.id, place.column)}
        item = self._store.items([place.id])[place.id]
        for at in self._commits:
            levels = walk(self._store, item, place.column, "upstream", at, indirect=True)
            for crossing in chain.from_iterable(levels):
                reached |= {crossing.far("upstream"), (crossing.version.tags.get(VIA, ""), None)}
        changed = {column.casefold() for column in event.columns}
        return any(
            id == self._item.id and (not (column and changed) or column.casefold() in changed)
            for id, column in reached
        )
