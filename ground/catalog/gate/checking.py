"""`catalog.check`: one verdict from a dataset's contracts, its pins and its open causes."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ground.catalog.causes.listing import causes
from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import Client, operation
from ground.catalog.core.records.quality import RULES
from ground.catalog.datasets.reads import dataset, datasets, lookup
from ground.catalog.ingest.contract_checks import CHANGES_WITH_TIME, DatasetOpener, run_contract
from ground.catalog.ingest.sources import sources
from ground.catalog.quality.contracts import bound_contracts, contract_runs
from ground.catalog.quality.discrepancies import discrepancies
from ground.catalog.quality.row_checks import table_location
from ground.catalog.quality.unchecked import unchecked
from ground.model.causes import Cause
from ground.model.contracts import (
    CONTRACT_CHECK,
    BadValue,
    BoundContract,
    CheckReport,
    CheckResult,
    ContractRun,
    result_of,
    without_data,
)
from ground.model.dataset import DatasetDiscrepancy, content_version
from ground.model.discrepancy import Discrepancy
from ground.model.errors import GroundError, NotFound
from ground.model.names import FILE, canonical_uri, within
from ground.model.page import Page
from ground.model.quality_rules import RowCheckRequest, TableLocation
from ground.model.times import SQL_TIMEOUT_SECONDS

MAX_UNCHECKED = 1000
TRUSTED_FOR = timedelta(days=1)  # a stored pass of a rule whose result changes with time


@operation("GET /pins")
def pinned_datasets(ctx: Context) -> Page[RowCheckRequest]:
    """Each dataset that has pins, with where its rows are."""
    pins = {id: rules.pins for id, rules in RULES.scan(ctx.store) if rules.pins}
    return Page(
        RowCheckRequest(table_location(ctx.store, head), content_version(head), pins[id], ())
        for id, head in ctx.store.latest(pins).items()
        if not head.removed
    )


def check(
    client: Client,
    name: str | os.PathLike[str] | None = None,
    *,
    contract: str | os.PathLike[str] | None = None,
    timeout: int = SQL_TIMEOUT_SECONDS,
) -> CheckReport:
    """Check a dataset, a contract, a source or the whole catalog. It writes nothing.

    Contracts and pins are run on the data as it is now, or else have the results of the last
    crawl. A new open cause fails the check too. With `contract`, only that file is checked.
    """
    opener = DatasetOpener(client.connection.settings, any_file=True)
    if contract is not None:
        return _check_against(client, os.fspath(name or ""), contract, opener, timeout)
    scope = _scope(client, None if name is None else os.fspath(name))
    runs = {(run.dataset, run.script, run.table): run for run in client.call(contract_runs)}
    results: list[CheckResult] = []
    for bound in client.call(bound_contracts):
        names = (bound.contract.name, bound.dataset.name if bound.dataset else "")
        if scope is None or any(within(one, scope) for one in names):
            results += _contract_results(client, bound, opener, runs, timeout)
    for pinned in client.call(pinned_datasets):
        if scope is None or within(pinned.place.name, scope):
            results += _pin_results(client, pinned, opener)
    return CheckReport.of([*results, *_cause_results(client, scope, results)])


def _scope(client: Client, name: str | None) -> str | None:
    """The full name of a dataset or a contract, or the start of those in a source or a folder."""
    if name is None:
        return None
    known, name = client.call(sources), name.rstrip("/")
    if any(source.name == name for source in known):
        return name
    try:
        return client.call(lookup, name).name
    except NotFound:
        uri = canonical_uri(name)
        folder = next((s.name_of(uri) for s in known if within(uri, s.uri)), name)
        if any(within(one.name, folder) for one in client.call(datasets)):
            return folder
        raise


def _check_against(
    client: Client, name: str, path: str | os.PathLike[str], opener: DatasetOpener, timeout: int
) -> CheckReport:
    from ground.contracts.files import read_contract, table_for

    contract, found = read_contract(path), client.call(dataset, name)
    table = table_for(contract, found.name, [column.name for column in found.columns])
    related = {}
    for other in {rule.argument for rule in table.rules if rule.kind == "reference"} | {
        one.name for one in contract.tables if one is not table
    }:
        described = contract.table(other)
        try:
            related[other] = client.call(locate, described.physical_name if described else other)
        except GroundError:
            continue  # the rule is then not checked
    bound = BoundContract(contract, table, "", client.call(locate, found.id), related=related)
    return CheckReport.of(_masked(client, bound, run_contract(bound, opener, timeout)))


@operation("GET /datasets/{name}/location")
def locate(ctx: Context, name: str) -> TableLocation:
    """Where a dataset was read."""
    named = resolve(ctx.store, name, "dataset")
    if head := ctx.store.latest([named.id]).get(named.id):
        return table_location(ctx.store, head)
    raise NotFound(f"{named.name} has never been crawled.")


def _contract_results(
    client: Client,
    bound: BoundContract,
    opener: DatasetOpener,
    runs: Mapping[tuple[str, str, str], ContractRun],
    timeout: int,
) -> list[CheckResult]:
    place, contract = bound.dataset, bound.contract.name
    if place is None:
        return [
            CheckResult(
                name=bound.table.name,
                rule="table",
                kind="column",
                status="not_checked",
                reason=bound.problem,
                contract=contract,
                line=bound.table.line,
            )
        ]
    try:
        return _masked(client, bound, run_contract(bound, opener, timeout))
    except GroundError as error:
        run = runs.get((place.dataset, bound.script, bound.table.name))
        if run and run.fingerprint == bound.fingerprint and not _is_here(place, opener):
            return [_as_last_crawled(one, run) for one in run.results]
        rules = bound.table.rules
        return [result_of(r, place.name, contract, "not_checked", reason=str(error)) for r in rules]


def _is_here(place: TableLocation, opener: DatasetOpener) -> bool:
    """Whether failing to read it is news, and not just because it is on another machine."""
    if place.uri.startswith(FILE):
        return Path(place.uri.removeprefix(FILE)).parent.exists()
    return opener.reaches(place)


def _as_last_crawled(result: CheckResult, run: ContractRun) -> CheckResult:
    reason = f"{result.reason} As crawled at {run.time:%Y-%m-%d %H:%M} UTC.".strip()
    is_old = datetime.now(UTC) - run.time > TRUSTED_FOR
    if is_old and result.kind in CHANGES_WITH_TIME and result.status == "passed":
        return replace(result, status="not_checked", reason=f"{reason} That is too long ago.")
    return replace(result, reason=reason)


def _labelled(client: Client, ids: Collection[str]) -> set[str]:
    return {c.name.casefold() for id in ids for c in client.call(dataset, id).columns if c.label}


def _masked(client: Client, bound: BoundContract, results: list[CheckResult]) -> list[CheckResult]:
    """Without the values of labelled columns, or what a query may have made from them."""
    places = [bound.dataset, *bound.related.values()]
    labelled = _labelled(client, {place.dataset for place in places if place})

    def masked(one: CheckResult) -> CheckResult:
        if one.kind == "sql" or (one.column or "").casefold() in labelled:
            return without_data(one)
        return one

    return list(map(masked, results)) if labelled else results


def _pin_results(
    client: Client, pinned: RowCheckRequest, opener: DatasetOpener
) -> Iterator[CheckResult]:
    from ground.quality.rules import check_pins
    from ground.tables import Table

    place, why = pinned.place, ""
    try:
        with opener.open(place, in_place=False) as table:
            assert isinstance(table, Table)
            found = check_pins(table, pinned.pins)
        counts = {group.column: group.count for group in found.groups}
        examples: Collection[Discrepancy] = found.examples
    except GroundError as error:
        stored = client.call(discrepancies, place.dataset)
        examples = [one for one in stored if one.kind == "expectation" and not one.cause]
        counts, why = {one.column: one.count for one in stored if one in examples}, str(error)
    labelled = _labelled(client, [place.dataset])
    for column, pin in pinned.pins.items():
        own = [one for one in examples if one.column == column]
        shown = [] if column.casefold() in labelled else own
        yield CheckResult(
            name=place.name,
            rule=f"pinned to {pin.pattern}",
            kind="pin",
            column=column,
            status="failed" if own else "not_checked" if why else "passed",
            reason=own[0].reason if own else why,
            value=counts.get(column, None if why else 0),
            examples=tuple(BadValue(o.value, 1, o.row) for o in shown[:5] if o.value is not None),
        )


def _cause_results(
    client: Client, scope: str | None, rules: list[CheckResult]
) -> Iterator[CheckResult]:
    """The open incidents, except those of rules that were just run, and what was not checked."""
    decided = {(one.name, one.kind == "pin") for one in rules if one.status != "not_checked"}

    def counts(effect: DatasetDiscrepancy) -> bool:
        is_pin = effect.kind == "expectation" and not effect.cause
        is_rule = is_pin or effect.cause.startswith(CONTRACT_CHECK)
        is_near = scope is None or within(effect.dataset, scope) or within(scope, effect.dataset)
        return is_near and not (is_rule and (effect.dataset, is_pin) in decided)

    def result(cause: Cause, effect: DatasetDiscrepancy) -> CheckResult:
        return CheckResult(
            name=effect.dataset,
            rule=f"cause {cause.id}",
            kind="cause",
            column=effect.column,
            status="failed",
            reason=cause.blame.reason,
        )

    broken = {(one.name, one.check) for one in rules if one.status == "failed" and one.blocking}
    incidents = (
        cause
        for cause in client.call(causes)
        if not cause.standing
        and not any((e.dataset, e.cause) in broken for e in cause.effects if e.cause)
    )
    found = [result(c, e) for c in incidents for e in list(filter(counts, c.effects))[:1]]
    yield from found
    whole = CheckResult(name=scope or "catalog", rule="no new cause", kind="cause", status="passed")
    if not client.call(datasets, limit=1):
        yield replace(whole, status="not_checked", reason="Nothing has been crawled.")
    elif not (found or broken):
        yield whole
    for gap in client.call(unchecked, limit=MAX_UNCHECKED):
        if scope is None or within(gap.name, scope) or within(scope, gap.name):
            yield replace(
                whole,
                name=gap.name,
                rule="audit",
                status="not_checked",
                reason=gap.reason,
                blocking=False,
            )
