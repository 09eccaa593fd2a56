"""Data contracts as rules, and the results of checking them."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from ground.model.discrepancy import AuditSummary, Discrepancy
from ground.model.discrepancy_groups import group_of
from ground.model.quality_rules import TableLocation

CONTRACT_CHECK = "contract "  # starts the name under which a broken rule is an effect of a cause
QUERY_FAILED = "Its query failed."

RuleKind = Literal[
    "column", "type", "missing", "invalid", "range", "length", "multiple", "duplicates", "rows",
    "reference", "sql", "freshness", "retention", "pin", "unsupported",
]  # fmt: skip
Status = Literal["passed", "failed", "not_checked"]
Comparison = Literal["=", "!=", "<", "<=", ">", ">=", "between", "not between"]

_COMPARISONS: dict[Comparison, Callable[..., bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "between": lambda value, low, high: low <= value <= high,
    "not between": lambda value, low, high: not low <= value <= high,
}


@dataclass(frozen=True, slots=True)
class Threshold:
    comparison: Comparison
    numbers: tuple[float, ...]

    def allows(self, value: float) -> bool:
        return _COMPARISONS[self.comparison](value, *self.numbers)

    def __str__(self) -> str:
        numbers = " and ".join(f"{number:,.15g}" for number in self.numbers)
        return f"{self.comparison} {numbers}"


NONE = (Threshold("=", (0,)),)


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    """One thing to measure, and the `thresholds` that it must meet. Most count the bad rows.

    `argument` is a type, a pattern, a limit, a query, a related table, or why the rule cannot be
    run. `values` are those that are allowed or count as missing, or the related table's columns.
    A rule that is not `blocking` is reported, but does not fail a check.
    """

    kind: RuleKind
    name: str
    columns: tuple[str, ...] = ()
    argument: str = ""
    comparison: Comparison = "="
    values: tuple[str, ...] | None = None
    thresholds: tuple[Threshold, ...] = NONE
    percent: bool = False
    blocking: bool = True
    line: int | None = None

    @property
    def column(self) -> str | None:
        return self.columns[0] if len(self.columns) == 1 else None

    def allows(self, value: float) -> bool:
        return all(threshold.allows(value) for threshold in self.thresholds)


@dataclass(frozen=True, slots=True)
class TableContract:
    """The rules of one table. `places` are the paths and names that it may have, best first."""

    name: str
    physical_name: str
    places: tuple[str, ...]
    rules: tuple[Rule, ...]
    line: int | None = None

    def is_named(self, name: str) -> bool:
        return name.casefold() in (self.name.casefold(), self.physical_name.casefold())


@dataclass(frozen=True, slots=True)
class Contract:
    """An ODCS file. `name` is its path, or its name in the catalog."""

    name: str
    tables: tuple[TableContract, ...]

    def table(self, name: str) -> TableContract | None:
        return next((table for table in self.tables if table.is_named(name)), None)


@dataclass(frozen=True, slots=True)
class BadValue:
    """A value that breaks a rule. `row` is the first that has it, if the rows have an order."""

    value: str
    count: int
    row: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckResult:
    """The verdict on one rule of the table `name`, or on one cause. `value` is what was measured.

    `reason` quotes no data. The rule is at `line` of `contract`, unless it is a pin.
    """

    name: str
    rule: str
    kind: RuleKind | Literal["cause"]
    status: Status
    reason: str = ""
    column: str | None = None
    value: float | None = None
    examples: tuple[BadValue, ...] = ()
    blocking: bool = True
    contract: str | None = None
    line: int | None = None

    @property
    def check(self) -> str:
        """The stable name of its rule. It is empty for a pin, which its column identifies."""
        subject = " ".join(filter(None, (self.column, self.rule)))
        return f"{CONTRACT_CHECK}{self.contract}: {subject}" if self.contract else ""

    @property
    def breach(self) -> str:
        if self.contract is None:
            return self.reason
        return f'Breaks the rule "{self.rule:.100}" at {self.contract}:{self.line}.'


@dataclass(frozen=True, slots=True)
class CheckReport:
    """It has `passed` if every blocking result has, and at least one rule was checked."""

    passed: bool
    results: tuple[CheckResult, ...]

    @classmethod
    def of(cls, results: Iterable[CheckResult]) -> "CheckReport":
        every = tuple(results)
        blocked = any(one.blocking and one.status != "passed" for one in every)
        return cls(not blocked and any(one.status != "not_checked" for one in every), every)


def result_of(
    rule: Rule, name: str, contract: str | None, status: Status, **found: Any
) -> CheckResult:
    return CheckResult(
        name=name,
        rule=rule.name,
        kind=rule.kind,
        status=status,
        column=rule.column,
        blocking=rule.blocking,
        contract=contract,
        line=rule.line,
        **found,
    )


@dataclass(frozen=True, slots=True)
class BoundContract:
    """One table of a contract in the catalog, and the `dataset` that it describes.

    `related` has the contract's other tables by name. `fingerprint` changes with the rules and
    with the data of any of them. With no dataset, `problem` says why.
    """

    contract: Contract
    table: TableContract
    script: str
    dataset: TableLocation | None = None
    version: str = ""
    related: dict[str, TableLocation] = field(default_factory=dict)
    fingerprint: str = ""
    problem: str = ""


@dataclass(frozen=True, slots=True)
class ContractRun:
    """The results of checking a `version` of a dataset against one `table` of a contract."""

    dataset: str
    version: str
    script: str
    table: str
    fingerprint: str
    time: datetime
    results: tuple[CheckResult, ...]


def as_discrepancies(results: Iterable[CheckResult]) -> AuditSummary:
    """A group of the kind "expectation" for each broken rule."""
    groups, examples = [], []
    for one in results:
        whole = Discrepancy(
            row=None,
            column=one.column,
            value=None,
            kind="expectation",
            cause=one.check,
            reason=one.breach,
            confidence=1.0,
        )
        found = [replace(whole, row=bad.row, value=bad.value) for bad in one.examples]
        shown = sum(bad.count for bad in one.examples)
        groups.append(group_of(whole, max(shown, int(one.value or 0)) if found else 1))
        examples += found or [whole]
    return AuditSummary(groups=tuple(groups), examples=tuple(examples))


def without_data(result: CheckResult) -> CheckResult:
    """A query's result is data too, and a database's error may quote some."""
    is_data = result.kind in ("sql", "freshness", "retention")
    is_error = result.reason.startswith(QUERY_FAILED)
    return replace(
        result,
        examples=(),
        value=None if is_data else result.value,
        reason=QUERY_FAILED if is_error else result.reason,
    )
