"""Checking one table against its rules, whether it is a file or in a database."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache, cached_property
from typing import TYPE_CHECKING

from ground.contracts.checked_table import CheckedTable
from ground.contracts.measuring import Measurer
from ground.model.contracts import (
    QUERY_FAILED,
    CheckResult,
    Contract,
    Rule,
    TableContract,
    result_of,
)
from ground.model.errors import GroundError, Unavailable
from ground.model.names import match_column_name
from ground.model.times import SQL_TIMEOUT_SECONDS
from ground.tables import Table
from ground.tables.databases import SqlTable

if TYPE_CHECKING:
    from ground.contracts.local_tables import LocalDatabase

OpenRelated = Callable[[str], Table | SqlTable | None]


def check_table(
    table: Table | SqlTable,
    name: str,
    contract: Contract,
    own: TableContract,
    open_related: OpenRelated,
    timeout: int = SQL_TIMEOUT_SECONDS,
) -> list[CheckResult]:
    """A result for each rule of `own`. Raises a GroundError if the table cannot be read."""
    with ExitStack() as stack:
        loader = _Loader(stack, own)

        @cache
        def related(other: str) -> CheckedTable | None:
            found = open_related(other)
            return loader.load(found, contract.table(other), other) if found else None

        measurer = Measurer(loader.load(table, own), own, related, timeout)
        return [_judge(measurer, rule, name, contract.name) for rule in own.rules]


def _judge(measurer: Measurer, rule: Rule, name: str, contract: str) -> CheckResult:
    try:
        found = measurer.measure(rule)
    except Unavailable as error:
        return result_of(rule, name, contract, "not_checked", reason=f"{QUERY_FAILED} {error}")
    except GroundError as error:
        return result_of(rule, name, contract, "not_checked", reason=str(error))
    if found.value is not None and rule.allows(found.value):
        return result_of(rule, name, contract, "passed", value=found.value)
    return result_of(
        rule,
        name,
        contract,
        "failed",
        reason=found.reason,
        value=found.value,
        examples=found.examples,
    )


class _Loader:
    """Loads as much of a file as the rules of the `checked` table need."""

    def __init__(self, stack: ExitStack, checked: TableContract) -> None:
        self._stack, self._rules = stack, checked.rules
        self._queries = " ".join(r.argument for r in checked.rules if r.kind == "sql").casefold()

    @cached_property
    def _database(self) -> "LocalDatabase":
        from ground.contracts.local_tables import LocalDatabase

        return LocalDatabase(self._stack)

    def load(
        self, table: Table | SqlTable, own: TableContract | None, related_as: str | None = None
    ) -> CheckedTable:
        if isinstance(table, SqlTable):
            return CheckedTable(table, table)
        names = table.schema.names

        def spelled(columns: Iterable[str]) -> list[str]:
            return list(filter(None, (match_column_name(column, names) for column in columns)))

        rules = [rule for rule in self._rules if rule.kind not in ("column", "unsupported")]
        keys = [key for r in rules if r.kind == "reference" for key in r.values or ()]
        used = spelled(keys if related_as else [*keys, *(c for r in rules for c in r.columns)])
        types = dict.fromkeys([*used, *(n for n in names if n.casefold() in self._queries)], "")
        if related_as:  # a key with no declared type is read as the column that refers to it is
            declared = {r.column: r.argument for r in rules if r.kind == "type"}
            for rule in (r for r in rules if r.kind == "reference" and r.argument == related_as):
                for column, key in zip(rule.columns, rule.values or (), strict=True):
                    types |= dict.fromkeys(spelled([key]), declared.get(column, ""))
        for rule in own.rules if own else ():
            if rule.kind == "type":
                types |= dict.fromkeys(spelled(rule.columns), rule.argument)
        needs_all = self._queries or any(r.kind == "duplicates" and not r.columns for r in rules)
        return self._database.load(table, types, names if needs_all else list(dict.fromkeys(used)))
