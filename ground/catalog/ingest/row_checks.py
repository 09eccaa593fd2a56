"""Reading a table a second time, where it is reachable, to find the rows that break a rule."""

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
from ground.model.discrepancy import AuditSummary
from ground.model.errors import GroundError, Unreadable
from ground.model.observation import Observation
from ground.model.quality_rules import (
    ForeignKeyCheck,
    RowCheckRequest,
    RowCheckResult,
    TableLocation,
)
from ground.model.sources import SERVER_DATABASES
from ground.model.uris import scheme_of

if TYPE_CHECKING:
    from ground.quality.rules import Rule
    from ground.tables import Table

T = TypeVar("T")


def check_rows(client: Client, crawler: Crawler, source: str) -> dict[str, int]:
    """Run the pending checks that a crawler can, and return the discrepancy counts that changed.

    A read that fails, as when its file has changed since, is left for the next crawl.
    """
    pending = client.call(pending_row_checks, source)
    requests = [request for request in pending if crawler.covers(request.place.uri)]
    results = list(_check_all(crawler, requests)) if requests else []
    return client.call(finish_row_checks, source, results)


def check_dataframe(client: Client, id: str, name: str, table: "Table") -> None:
    """Check a registered dataframe against its pins, while the caller still has it."""
    source = source_of(name)
    pending = client.call(pending_row_checks, source)
    client.call(finish_row_checks, source, _check_open_table(pending, id, table))


def check_upload(ctx: Context, id: str, table: "Table") -> None:
    """Check an uploaded table against its pins, while the server still has it."""
    source = source_of(resolve(ctx.store, id).name)
    finish_row_checks(ctx, source, _check_open_table(pending_row_checks(ctx, source), id, table))


def _check_open_table(
    requests: Iterable[RowCheckRequest], id: str, table: "Table"
) -> list[RowCheckResult]:
    return [_check_table(request, table, {}) for request in requests if request.place.dataset == id]


def _check_all(crawler: Crawler, requests: Sequence[RowCheckRequest]) -> Iterator[RowCheckResult]:
    listed = {seen.uri: seen for seen in crawler.observe() if isinstance(seen, Observation)}
    for request in requests:
        if not (request.pins or request.references):  # it waited only for its contract
            yield RowCheckResult(request.place.dataset, request.version, AuditSummary())
            continue
        rules = {}
        for reference in request.references:
            with suppress(GroundError):
                rules[reference] = _with_table(
                    crawler, listed, reference.target, partial(_key_rule, reference)
                )
        with suppress(GroundError):
            check = partial(_check_table, request, keys=rules)
            yield _with_table(crawler, listed, request.place, check)


def _with_table(
    crawler: Crawler,
    listed: Mapping[str, Observation],
    location: TableLocation,
    check: "Callable[[Table], T]",
) -> T:
    """Apply `check` to a table. Raises a GroundError if it has changed since it was cataloged."""
    from ground.tables import Table

    seen = listed.get(location.uri)
    # A server's fingerprint of a table may change with a write to any other.
    on_server = scheme_of(location.uri) in SERVER_DATABASES
    current = seen and (on_server or location.stamp in ("", seen.stamp))
    # A source that keeps snapshots then gives only its newest.
    opened = crawler.open(replace(seen, since=seen.stamp)) if seen and current else ()
    done = [
        check(found.content)
        for found in opened
        if isinstance(found, Found)
        and isinstance(found.content, Table)
        and (found.part or "") == location.part
    ]
    if not done:
        raise Unreadable(f"{location.name} is no longer as it was cataloged.")
    return done[-1]


def _key_rule(reference: ForeignKeyCheck, table: "Table") -> "Rule":
    from ground.catalog.quality.foreign_key_rule import foreign_key_rule

    return foreign_key_rule(reference, table)


def _check_table(
    request: RowCheckRequest, table: "Table", keys: "Mapping[ForeignKeyCheck, Rule]"
) -> RowCheckResult:
    from ground.quality.rules import check_pins

    names = table.schema.names
    found = check_pins(
        table, request.pins, [rule for rule in keys.values() if rule.column in names]
    )
    checked = tuple((rule.column, rule.cause.key) for rule in keys.values())
    return RowCheckResult(request.place.dataset, request.version, found, checked)
