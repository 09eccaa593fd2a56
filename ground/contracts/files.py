"""`ground.check`: a table against a contract's file, with no catalog."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ground.contracts.checking import check_table
from ground.contracts.odcs import parse_contract
from ground.model.contracts import (
    CheckReport,
    CheckResult,
    Contract,
    TableContract,
    result_of,
)
from ground.model.errors import Ambiguous, Invalid, NotFound
from ground.model.formats import is_table_file
from ground.model.names import segments, stem, without_credentials
from ground.model.sources import is_in_database
from ground.model.times import SQL_TIMEOUT_SECONDS
from ground.tables import Source, Table, open_table
from ground.tables.databases import SqlTable, sql_table
from ground.tables.decoding import DecodedText
from ground.tables.files import locate


def check(
    table: Source | None, contract: str | os.PathLike[str], *, timeout: int = SQL_TIMEOUT_SECONDS
) -> CheckReport:
    """Check a file, a URL, a dataframe or a database's table against an ODCS file.

    Given a folder or a database's schema, each table of the contract is looked for in it. Given
    None, they are the files that the contract names. `timeout` is in seconds, for each SQL rule.
    Raises Invalid for a malformed contract, with its file and line.
    """
    read = read_contract(contract)
    location = os.fspath(table) if isinstance(table, str | os.PathLike) else None
    if table is None or (location and Path(location).expanduser().is_dir()):
        return CheckReport.of(_check_each(read, location, timeout))
    try:
        opened = _open(location) if location else open_table(table)
    except Invalid:
        if not (location and is_in_database(location)):
            raise
        return CheckReport.of(_check_each(read, location, timeout))
    columns = opened.columns if isinstance(opened, SqlTable) else opened.schema.names
    own = table_for(read, location or "", list(columns))
    name = without_credentials(location).partition("?")[0] if location else own.name
    beside = partial(_open_named, read, _parent(location) if location else None)
    return CheckReport.of(check_table(opened, name, read, own, beside, timeout))


def read_contract(path: str | os.PathLike[str]) -> Contract:
    file = locate(path)
    with file.reading(), DecodedText(file).open() as stream:
        return parse_contract(stream.read().decode(), without_credentials(os.fspath(path)))


def table_for(contract: Contract, name: str, columns: list[str]) -> TableContract:
    """The contract's only table, or the one of that name, or else the one with those columns."""
    tables = contract.tables
    if not tables:
        raise Invalid(
            f"{contract.name}:1: The contract has no schema, so there is nothing to check."
        )
    last = segments(name.partition("?")[0])[:1]
    named = [t for t in tables if any(segments(place)[:1] == last for place in t.places)]
    have = set(map(str.casefold, columns))
    fitting = [
        one
        for one in tables
        if all(rule.columns[0].casefold() in have for rule in one.rules if rule.kind == "column")
    ]
    for found in (tables, named, fitting):
        if len(found) == 1:
            return found[0]
    names = ", ".join(table.name for table in tables)
    raise Ambiguous(f"{contract.name} has several tables: {names}. Name the file after one.")


def _check_each(contract: Contract, folder: str | None, timeout: int) -> Iterator[CheckResult]:
    beside = partial(_open_named, contract, folder)
    for own in contract.tables:
        if opened := beside(own.name):
            yield from check_table(opened, own.name, contract, own, beside, timeout)
        else:
            why = "The table was not found. Give its path or URL."
            yield from (
                result_of(r, own.name, contract.name, "not_checked", reason=why) for r in own.rules
            )


def _open(location: str) -> Table | SqlTable:
    return sql_table(location) if is_in_database(location) else open_table(location)


def _parent(location: str) -> str:
    path, mark, options = location.partition("?") if "://" in location else (location, "", "")
    return (path.rpartition("/")[0] or ".") + mark + options


def _open_named(contract: Contract, folder: str | None, name: str) -> Table | SqlTable | None:
    """A table in the folder or schema that the user gave, or else at the contract's own path.

    A contract never makes Ground connect to a server, and its SQL reads only the files of tables
    that it declares or refers to.
    """
    own = contract.table(name)
    names = (own.physical_name, own.name) if own else (name,)
    if folder and (is_in_database(folder) or is_in_database(f"{folder}/{names[0]}")):
        path, mark, options = folder.partition("?")
        for each in dict.fromkeys([names[0], names[0].lower()]):
            with suppress(NotFound):
                return sql_table(f"{path}/{each.replace('/', '')}{mark}{options}")
        return None
    rules = (rule for table in contract.tables for rule in table.rules)
    if not own and not any(r.kind == "reference" and r.argument == name for r in rules):
        return None
    home = Path(contract.name).parent
    paths = [base / place for place in (own.places if own else ()) for base in (home, Path())]
    stated = [
        str(path)
        for path in paths
        if (is_table_file(path.name) and path.is_file()) or is_in_database(str(path))
    ]
    wanted = {stem(each).casefold() for each in names}
    beside = [
        file
        for file in sorted(glob.glob(glob.escape(folder or str(home)) + "/*"))  # noqa: PTH207
        if is_table_file(file) and stem(Path(file).name).casefold() in wanted
    ]
    if len(beside) > 1 and not stated:
        raise Ambiguous(
            f"{name} could be any of {', '.join(beside)}. Give its path in the contract."
        )
    beside = beside if len(beside) == 1 else []
    return next(map(_open, [*beside, *stated] if folder else [*stated, *beside]), None)
