"""What is worth an alert about an item, and who should get it: those at or downstream of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from more_itertools import unique_justseen

from ground.catalog.core.entries import has_tag, is_read
from ground.catalog.core.names import names_of
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.lineage.traversal import walk
from ground.catalog.metamodel.diff import column_changes, text_diff
from ground.catalog.quality.revisions import is_read_again
from ground.model.alerts import Alert, AlertKind, NewDiscrepancies, Subscription
from ground.model.changes import ColumnChange
from ground.model.dataset import NAME, OWNER, content_version
from ground.model.graph import Item, Version
from ground.model.lineage import VIA, Place
from ground.storage.ports import GraphStore

MAX_DIFF_LENGTH = 10_000
MAX_VERSIONS = 100  # of one item, in one digest
MAX_COLUMNS_SHOWN = 8  # columns in one summary
Path = tuple[Place, ...]


@dataclass(frozen=True, slots=True)
class AlertEvent:
    """A change to one item. It affects the whole item, unless it names `columns`."""

    kind: AlertKind
    summary: str
    columns: frozenset[str] = frozenset()
    diff: str | None = None
    flags: tuple[NewDiscrepancies, ...] = ()
    cause: str | None = None

    def alert(self, path: tuple[Place, ...]) -> Alert:
        return Alert(self.kind, self.summary, path, self.diff, self.flags, self.cause)


def change_events(
    store: GraphStore, id: str, since: int, until: int
) -> list[tuple[str, AlertEvent]]:
    """An item's events in the commits after `since`, each with the version that it led to."""
    versions = store.history(id, None, MAX_VERSIONS, until)
    states = list(unique_justseen(versions, key=lambda version: version.commit))
    return [
        (new.id, event)
        for new, old in pairwise(states)
        if new.commit > since
        for event in _events_between(store, old, new)
    ]


def _events_between(store: GraphStore, old: Version, new: Version) -> Iterator[AlertEvent]:
    name = new.tags.get(NAME)
    if new.removed and not old.removed:
        yield AlertEvent("removal", f"{name} was removed.")
    if new.removed or not is_read(old):
        return
    if diff := text_diff(store, old, new):
        yield AlertEvent("script", f"{name} was edited.", diff=diff[:MAX_DIFF_LENGTH])
    if (changes := list(column_changes(old, new))) and not _is_read_again(store, old, new):
        summary = f"{name} {join_some([_describe_change(change) for change in changes])}."
        yield AlertEvent("schema", summary, frozenset(change.name for change in changes))


def _is_read_again(store: GraphStore, old: Version, new: Version) -> bool:
    before, after = (ANALYSES.get(store, content_version(one)) for one in (old, new))
    return bool(before and after and is_read_again((old, before), (new, after)))


def _describe_change(change: ColumnChange) -> str:
    if change.before and change.after:
        return f"changed {change.name} from {change.before} to {change.after}"
    return f"{'gained' if change.after else 'lost'} the column {change.name}"


def join_some(parts: list[str]) -> str:
    more = f" and {len(parts) - MAX_COLUMNS_SHOWN} more" if len(parts) > MAX_COLUMNS_SHOWN else ""
    return ", ".join(parts[:MAX_COLUMNS_SHOWN]) + more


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
