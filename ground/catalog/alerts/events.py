"""The changes to an item, between two commits, that deserve an alert."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from ground.catalog.core.entries import content_history, is_read
from ground.catalog.metamodel.diff import column_changes, text_diff
from ground.model.alerts import Alert, AlertKind, NewDiscrepancies
from ground.model.changes import ColumnChange
from ground.model.dataset import NAME, DatasetDiscrepancy
from ground.model.discrepancy_groups import group_key
from ground.model.graph import Version
from ground.model.lineage import Place
from ground.storage.ports import GraphStore

MAX_DIFF_LENGTH = 10_000
MAX_COLUMNS_SHOWN = 8  # columns in one summary


@dataclass(frozen=True, slots=True)
class AlertEvent:
    """A change to one item. It affects the whole item, unless it names `columns`."""

    kind: AlertKind
    summary: str
    columns: frozenset[str] = frozenset()
    diff: str | None = None
    flags: tuple[NewDiscrepancies, ...] = ()

    def alert(self, path: tuple[Place, ...]) -> Alert:
        return Alert(self.kind, self.summary, path, self.diff, self.flags)


def alert_events(
    store: GraphStore,
    old: Version | None,
    new: Version,
    discrepancies: Collection[DatasetDiscrepancy],
) -> Iterator[AlertEvent]:
    """The events from `old`, the version at the last digest, to `new`.

    `discrepancies` has only those that no earlier alert reported.
    """
    name = new.tags.get(NAME)
    if new.removed:
        if old and not old.removed:
            yield AlertEvent("removal", f"{name} was removed.")
        return
    if not is_read(old):  # it may have been added and then changed since the last digest
        old = next(islice(content_history(store, new.item), 1, None), None)
    if old and (diff := text_diff(store, old, new)):
        yield AlertEvent("script", f"{name} was edited.", diff=diff[:MAX_DIFF_LENGTH])
    if old and (changes := list(column_changes(old, new))):
        summary = f"{name} {_join_some([_describe_change(change) for change in changes])}."
        yield AlertEvent("schema", summary, frozenset(change.name for change in changes))
    if discrepancies:
        flags = _summarise(discrepancies)
        places = [f"{each.column or 'its rows'} ({each.kind}: {each.count:,})" for each in flags]
        summary = f"{name} has new discrepancies in {_join_some(places)}."
        columns = frozenset(each.column for each in flags if each.column)
        yield AlertEvent("discrepancies", summary, columns, flags=tuple(flags[:MAX_COLUMNS_SHOWN]))


def _summarise(discrepancies: Collection[DatasetDiscrepancy]) -> list[NewDiscrepancies]:
    """For each column and kind, the worst discrepancy and the total count."""
    groups: dict[tuple[str | None, str], list[DatasetDiscrepancy]] = {}
    for each in discrepancies:
        groups.setdefault((each.column, each.kind), []).append(each)
    return [
        NewDiscrepancies(
            group[0].id, column, kind, sum({group_key(d): d.count for d in group}.values())
        )
        for (column, kind), group in groups.items()
    ]


def _describe_change(change: ColumnChange) -> str:
    if change.before and change.after:
        return f"changed {change.name} from {change.before} to {change.after}"
    return f"{'gained' if change.after else 'lost'} the column {change.name}"


def _join_some(parts: list[str]) -> str:
    more = f" and {len(parts) - MAX_COLUMNS_SHOWN} more" if len(parts) > MAX_COLUMNS_SHOWN else ""
    return ", ".join(parts[:MAX_COLUMNS_SHOWN]) + more
