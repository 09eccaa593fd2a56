"""The alerts about a cause: that it has reached a dataset, and that it is over."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ground.catalog.alerts.events import MAX_COLUMNS_SHOWN, AlertEvent, join_some
from ground.catalog.blame.failed_runs import SCRIPT_CHECK
from ground.catalog.causes.listing import examples_of
from ground.catalog.core.records.causes import CauseNews, Effect
from ground.catalog.core.records.names import BY_NAME, NAMES
from ground.model.alerts import NewDiscrepancies
from ground.model.dataset import DatasetDiscrepancy
from ground.model.names import within
from ground.storage.ports import GraphStore


def cause_events(store: GraphStore, news: CauseNews) -> Iterator[tuple[str, AlertEvent]]:
    """Each item that a cause has newly reached, nearest its origin first, with an event."""
    effects = sorted(news.effects, key=lambda one: (one.distance, -one.severity))
    examples = examples_of(store, effects)
    by_subject: dict[str, list[Effect]] = defaultdict(list)
    for effect in filter(examples.__contains__, effects):
        by_subject[effect.subject].append(effect)
    named = NAMES.many(store, by_subject)
    for subject, own in by_subject.items():
        found = [examples[effect][0] for effect in own]
        if all(effect.failure for effect in own):
            event = _failure_event(news.cause, found[0])
        else:
            event = _discrepancies_event(news.cause, found)
        for id in [subject] if subject in named else _datasets_under(store, found[0].dataset):
            yield id, event


def _discrepancies_event(cause: str, found: Sequence[DatasetDiscrepancy]) -> AlertEvent:
    """It has, for each column and kind, the worst discrepancy and the total count."""
    groups: dict[tuple[str | None, str], list[DatasetDiscrepancy]] = defaultdict(list)
    for one in found:
        groups[one.column, one.kind].append(one)
    flags = [
        NewDiscrepancies(group[0].id, column, kind, sum(one.count for one in group))
        for (column, kind), group in groups.items()
    ]
    places = [f"{one.column or 'its rows'} ({one.kind}: {one.count:,})" for one in flags]
    summary = f"{found[0].dataset} has new discrepancies in {join_some(places)}."
    is_whole_table = any(one.column is None for one in flags)
    columns = frozenset(one.column for one in flags if one.column and not is_whole_table)
    shown = tuple(flags[:MAX_COLUMNS_SHOWN])
    return AlertEvent("discrepancies", summary, columns, flags=shown, cause=cause)


def _failure_event(cause: str, failed: DatasetDiscrepancy) -> AlertEvent:
    """A run's error is left out, since it may name what a subscriber cannot see."""
    name, is_foreseen = failed.dataset, failed.cause.startswith(SCRIPT_CHECK)
    summary = {
        "failed_read": f"{name} could not be read. {failed.reason}",
        "failed_run": f"A run for {name} {'would fail' if is_foreseen else 'failed'}.",
        "failed_test": f"{name} failed the test {failed.cause}.",
    }.get(failed.kind, f"{name}: {failed.reason}")
    return AlertEvent("failure", summary, frozenset(filter(None, [failed.column])), cause=cause)


def _datasets_under(store: GraphStore, name: str) -> Iterator[str]:
    """A source or a folder is no item, so its failure concerns those who follow what is in it."""
    listed = (one for _, one in BY_NAME.scan(store, f"dataset/{name}"))
    return (one.id for one in listed if one.state == "present" and within(one.name, name))
