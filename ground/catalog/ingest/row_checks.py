"""The second read, on the side of whoever can reach the data: it places what a rule rejects."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import Client
from ground.catalog.ingest.crawler import Crawler, Found
from ground.catalog.quality.queues import source_of
from ground.catalog.quality.row_checks import finish_row_checks, pending_row_checks
from ground.model.discrepancy import Discrepancy
from ground.model.discrepancy_groups import amended, as_summary
from ground.model.errors import GroundError, Unreadable
from ground.model.observation import Observation
from ground.model.quality_rules import (
    ForeignKeyCheck,
    RowCheckRequest,
    RowCheckResult,
    TableLocation,
)

if TYPE_CHECKING:
    from ground.quality.rules import Rule
    from ground.tables import Table

T = TypeVar("T")


def check_rows(client: Client, crawler: Crawler, source: str) -> dict[str, int]:
    """Do the second reads that a crawler can, and return the discrepancy counts that changed.

    A read that fails, as when its file has changed since, is left for the next crawl.
    """
    pending = client.call(pending_row_checks, source)
    waiting = [one for one in pending if crawler.covers(one.place.uri)]
    results = list(_results(crawler, waiting)) if waiting else []
    return client.call(finish_row_checks, source, results)


def check_dataframe(client: Client, id: str, name: str, table: "Table") -> None:
    """Check a registered dataframe against its pins, while the caller still has it."""
    source = source_of(name)
    pending = client.call(pending_row_checks, source)
    client.call(finish_row_checks, source, _in_hand(pending, id, table))


def check_upload(ctx: Context, id: str, table: "Table") -> None:
    """Check an uploaded table against its pins, while the server still has it."""
    source = source_of(resolve(ctx.store, id).name)
    finish_row_checks(ctx, source, _in_hand(pending_row_checks(ctx, source), id, table))


def _in_hand(waiting: Iterable[RowCheckRequest], id: str, table: "Table") -> list[RowCheckResult]:
    return [_enforced(one, table, {}) for one in waiting if one.place.dataset == id]


def _results(crawler: Crawler, waiting: Sequence[RowCheckRequest]) -> Iterator[RowCheckResult]:
    listed = {seen.uri: seen for seen in crawler.observe() if isinstance(seen, Observation)}
    for inspection in waiting:
        rules = {}
        for reference in inspection.references:
            with suppress(GroundError):
                rules[reference] = _read(
                    crawler, listed, reference.target, partial(_key, reference)
                )
        with suppress(GroundError):
            work = partial(_enforced, inspection, keys=rules)
            yield _read(crawler, listed, inspection.place, work)


def _read(
    crawler: Crawler,
    listed: Mapping[str, Observation],
    place: TableLocation,
    work: "Callable[[Table], T]",
) -> T:
    """`work` of the table at a place. Raises a GroundError unless it is still as cataloged."""
    from ground.tables import Table

    seen = listed.get(place.uri)
    current = seen and place.stamp in ("", seen.stamp)
    # A source that keeps snapshots then gives only its newest.
    opened = crawler.open(replace(seen, since=seen.stamp)) if seen and current else ()
    done = [
        work(found.content)
        for found in opened
        if isinstance(found, Found)
        and isinstance(found.content, Table)
        and (found.part or "") == place.part
    ]
    if not done:
        raise Unreadable(f"{place.name} is no longer as it was cataloged.")
    return done[-1]


def _key(reference: ForeignKeyCheck, table: "Table") -> "Rule":
    from ground.catalog.quality.foreign_key_rule import referring

    return referring(reference, table)


def _enforced(
    inspection: RowCheckRequest, table: "Table", keys: "Mapping[ForeignKeyCheck, Rule]"
) -> RowCheckResult:
    from ground.quality.rules import enforce, expecting

    names = table.schema.names
    pinned = [expecting(name, pin) for name, pin in inspection.pins.items() if name in names]
    found = enforce(table, [*pinned, *(rule for rule in keys.values() if rule.column in names)])
    gone = as_summary([_gone(name) for name in inspection.pins if name not in names])
    checked = tuple((rule.column, rule.cause.key) for rule in keys.values())
    found = amended(found, lambda _: False, gone)
    return RowCheckResult(inspection.place.dataset, inspection.version, found, checked)


def _gone(column: str) -> Discrepancy:
    reason = "Is missing, though its structure is pinned."
    return Discrepancy(
        row=None, column=column, value=None, kind="expectation", reason=reason, confidence=1.0
    )
