"""What is worth telling of an item, between two commits."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from ground.catalog.entries import content_history, is_read
from ground.catalog.metamodel.comparing import column_changes, text_diff
from ground.model.alerts import Happening
from ground.model.changes import ColumnChange
from ground.model.dataset import NAME, Flag
from ground.model.graph import Version
from ground.storage.ports import GraphStore

LONGEST_DIFF = 10_000
SHOWN = 8  # columns in one summary


@dataclass(frozen=True, slots=True)
class Happened:
    """A change to one item. It is to the whole of that, unless it names `columns`."""

    kind: Happening
    summary: str
    columns: frozenset[str] = frozenset()
    diff: str | None = None
    flags: tuple[str, ...] = ()


def happenings(
    store: GraphStore, old: Version | None, new: Version, fresh: Collection[Flag]
) -> Iterator[Happened]:
    """`old` is the item as subscribers last heard of it, and `fresh` what has gone wrong since."""
    name = new.tags.get(NAME)
    if new.removed:
        if old and not old.removed:
            yield Happened("removal", f"{name} was removed.")
        return
    if not is_read(old):  # it may have come and changed since then
        old = next(islice(content_history(store, new.item), 1, None), None)
    if old and (diff := text_diff(store, old, new)):
        yield Happened("script", f"{name} was edited.", diff=diff[:LONGEST_DIFF])
    if old and (changes := list(column_changes(old, new))):
        summary = f"{name} {_listed([_told(change) for change in changes])}."
        yield Happened("schema", summary, frozenset(change.name for change in changes))
    if fresh:
        worst: dict[str, str] = {}
        for flag in fresh:
            worst.setdefault(f"{flag.column or 'its rows'} ({flag.kind})", flag.id)
        summary = f"{name} has new discrepancies in {_listed(list(worst))}."
        columns = frozenset(flag.column for flag in fresh if flag.column)
        yield Happened("discrepancies", summary, columns, flags=tuple(worst.values())[:SHOWN])


def _told(change: ColumnChange) -> str:
    if change.before and change.after:
        return f"changed {change.name} from {change.before} to {change.after}"
    return f"{'gained' if change.after else 'lost'} the column {change.name}"


def _listed(parts: list[str]) -> str:
    more = f" and {len(parts) - SHOWN} more" if len(parts) > SHOWN else ""
    return ", ".join(parts[:SHOWN]) + more
