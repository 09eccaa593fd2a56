"""Checking cataloged datasets against their contracts, on the machine that can reach their rows."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, cast

from ground.catalog.core.operation import Client
from ground.catalog.ingest.crawler import Found, crawler_for
from ground.catalog.quality.contracts import bound_contracts, contract_runs, record_contract_runs
from ground.model.contracts import BoundContract, CheckResult, ContractRun
from ground.model.errors import GroundError, NotFound, Unavailable
from ground.model.names import FILE, within
from ground.model.observation import Observation
from ground.model.quality_rules import TableLocation
from ground.model.settings import Settings
from ground.model.sources import is_in_database, named_sources, source_uri
from ground.model.times import SQL_TIMEOUT_SECONDS

if TYPE_CHECKING:
    from ground.tables import Table
    from ground.tables.databases import SqlTable

CHANGES_WITH_TIME = ("freshness", "retention", "sql")


class DatasetOpener:
    """Opens datasets through the named sources and the `locations` given, which have logins.

    With `any_file`, which a server must not set, it also opens other files on this machine.
    """

    def __init__(self, settings: Settings, *locations: str, any_file: bool = False) -> None:
        self._settings, self._any_file = settings, any_file
        self._locations = [*locations, *(one.uri for one in named_sources(settings).values())]

    def _location_of(self, uri: str) -> str:
        for location in self._locations:
            if within(uri, source_uri(location)):
                return uri if uri.startswith(FILE) else location
        if self._any_file and uri.startswith(FILE):
            return uri
        raise Unavailable("Its rows cannot be reached from here. Name its source in the settings.")

    def reaches(self, place: TableLocation) -> bool:
        with suppress(Unavailable):
            return bool(self._location_of(place.uri))
        return False

    @contextmanager
    def open(self, place: TableLocation, *, in_place: bool = True) -> "Iterator[Table | SqlTable]":
        """The table as it is now. One `in_place` in a database is not read."""
        from ground.tables import Table
        from ground.tables.databases import open_in_database, sql_table

        location = self._location_of(place.uri)
        if is_in_database(place.uri):
            at = location, self._settings, place.uri
            yield sql_table(*at) if in_place else open_in_database(*at)
            return
        crawler = crawler_for(location, self._settings)
        for seen in crawler.observe():
            if isinstance(seen, Observation) and seen.uri == place.uri:
                # A source that keeps snapshots then gives only its newest.
                parts = crawler.open(replace(seen, since=seen.stamp))
                with closing(cast(Generator[object], parts)):
                    for found in (one for one in parts if isinstance(one, Found)):
                        is_part = (found.part or "") == place.part
                        if is_part and isinstance(found.content, Table) and found.rows is None:
                            yield found.content
                            return
        raise NotFound(f"All the rows of {place.name} cannot be read from here.")


def run_contract(
    bound: BoundContract, opener: DatasetOpener, timeout: int = SQL_TIMEOUT_SECONDS
) -> list[CheckResult]:
    """Raises a GroundError if the dataset cannot be read."""
    from ground.contracts.checking import check_table

    assert bound.dataset
    own = bound.dataset
    with ExitStack() as stack:

        def related(name: str) -> "Table | SqlTable | None":
            table = bound.contract.table(name)
            place = bound.related.get(table.name if table else name)
            if place is None and is_in_database(own.uri) and name.isidentifier():
                place = TableLocation("", name, f"{own.uri.rpartition('/')[0]}/{name}")
            return stack.enter_context(opener.open(place)) if place else None

        table = stack.enter_context(opener.open(own))
        return check_table(table, own.name, bound.contract, bound.table, related, timeout)


def check_contracts(client: Client, location: str, source: str) -> None:
    """End a crawl by running the contracts in the source, or on its data, that are due."""
    every, stored = client.call(bound_contracts), client.call(contract_runs)
    if not (every or stored):
        return
    opener, runs = DatasetOpener(client.connection.settings, location), []
    last = {(run.dataset, run.script, run.table): run for run in stored}
    for bound in every:
        if not (place := bound.dataset) or not opener.reaches(place):
            continue
        run = last.get((place.dataset, bound.script, bound.table.name))
        names = (bound.contract.name, *(one.name for one in bound.related.values()))
        if not any(within(name, source) for name in names):
            continue
        if run and run.fingerprint == bound.fingerprint and not _may_have_changed(run):
            continue
        with suppress(GroundError):  # the crawl has reported what it could not read
            results, now = tuple(run_contract(bound, opener)), datetime.now(UTC)
            ids = place.dataset, bound.version, bound.script, bound.table.name
            runs.append(ContractRun(*ids, bound.fingerprint, now, results))
    client.call(record_contract_runs, runs)


def _may_have_changed(run: ContractRun) -> bool:
    return any(
        one.kind in CHANGES_WITH_TIME or (one.status != "passed" and one.kind != "unsupported")
        for one in run.results
    )
