"""What is worth telling of an item, between two commits."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from ground.catalog.core.entries import content_history, is_read
from ground.catalog.metamodel.diff import column_changes, text_diff
from ground.model.alerts import Alert, Flagged, Happening
from ground.model.changes import ColumnChange
from ground.model.dataset import NAME, DatasetDiscrepancy
from ground.model.discrepancy_groups import group_key
from ground.model.graph import Version
from ground.model.lineage import Place
from ground.storage.ports import GraphStore

LONGEST_DIFF = 10_000
SHOWN = 8  # columns in one summary


@dataclass(frozen=True, slots=True)
class AlertEvent:
    """A change to one item. It is to the whole of that, unless it names `columns`."""

    kind: Happening
    summary: str
    columns: frozenset[str] = frozenset()
    diff: str | None = None
    flags: tuple[Flagged, ...] = ()

    def alert(self, path: tuple[Place, ...]) -> Alert:
        return Alert(self.kind, self.summary, path, self.diff, self.flags)


def alert_events(
    store: GraphStore, old: Version | None, new: Version, fresh: Collection[DatasetDiscrepancy]
) -> Iterator[AlertEvent]:
    """`old` is the item as subscribers last heard of it, and `fresh` what has gone wrong since."""
    name = new.tags.get(NAME)
    if new.removed:
        if old and not old.removed:
            yield AlertEvent("removal", f"{name} was removed.")
        return
    if not is_read(old):  # it may have come and changed since then
        old = next(islice(content_history(store, new.item), 1, None), None)
    if old and (diff := text_diff(store, old, new)):
        yield AlertEvent("script", f"{name} was edited.", diff=diff[:LONGEST_DIFF])
    if old and (changes := list(column_changes(old, new))):
        summary = f"{name} {_listed([_told(change) for change in changes])}."
        yield AlertEvent("schema", summary, frozenset(change.name for change in changes))
    if fresh:
        flags = _flagged(fresh)
        places = [f"{flag.column or 'its rows'} ({flag.kind}: {flag.count:,})" for flag in flags]
        summary = f"{name} has new discrepancies in {_listed(places)}."
        columns = frozenset(flag.column for flag in flags if flag.column)
        yield AlertEvent("discrepancies", summary, columns, flags=tuple(flags[:SHOWN]))


def _flagged(fresh: Collection[DatasetDiscrepancy]) -> list[Flagged]:
    """The worst of each column and kind, with the number of all of those."""
    alike: dict[tuple[str | None, str], list[DatasetDiscrepancy]] = {}
    for flag in fresh:
        alike.setdefault((flag.column, flag.kind), []).append(flag)
    return [
        Flagged(flags[0].id, column, kind, sum({group_key(f): f.count for f in flags}.values()))
        for (column, kind), flags in alike.items()
    ]


def _told(change: ColumnChange) -> str:
    if change.before and change.after:
        return f"changed {change.name} from {change.before} to {change.after}"
    return f"{'gained' if change.after else 'lost'} the column {change.name}"


def _listed(parts: list[str]) -> str:
    more = f" and {len(parts) - SHOWN} more" if len(parts) > SHOWN else ""
    return ", ".join(parts[:SHOWN]) + more
