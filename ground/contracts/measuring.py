"""Measuring a table's rules in SQL, where the table is. Only counts and a few values come back."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property

from more_itertools import chunked
from sqlglot import exp

from ground.contracts.checked_table import ACCEPTED_TYPES, NUMBERS, CheckedTable, table_node
from ground.contracts.sql_rules import guarded_query
from ground.model.contracts import BadValue, Rule, TableContract
from ground.model.errors import GroundError, Invalid
from ground.model.names import match_column_name

EXAMPLES = 5
RULES_PER_QUERY = 500
VALUE_RULES = ("type", "missing", "invalid", "range", "length", "multiple")
FAULTS = {
    "type": "of another type",
    "missing": "with no value",
    "invalid": "with a value that is not allowed",
    "range": "past the limit",
    "length": "of the wrong length",
    "multiple": "with a value that is not a multiple",
    "reference": "with a key that the other table lacks",
}


@dataclass(frozen=True, slots=True)
class Measurement:
    """A `value` for a rule's thresholds to judge, or None if the rule is broken outright."""

    value: float | None
    reason: str = ""
    examples: tuple[BadValue, ...] = ()


class Measurer:
    """`related` opens another table by the name that the contract gives it."""

    def __init__(
        self,
        table: CheckedTable,
        contract: TableContract,
        related: Callable[[str], CheckedTable | None],
        timeout: int,
    ) -> None:
        self._table, self._contract, self._timeout = table, contract, timeout
        self._open_related = related
        self._rows: int | None = None

    def measure(self, rule: Rule) -> Measurement:
        """Raises a GroundError that says why, if the rule cannot be checked."""
        if rule.kind == "unsupported":
            raise Invalid(rule.argument)
        if (spelled := self._spelled(rule)) is None:
            if rule.kind == "column":
                return Measurement(None, "The column is missing.")
            raise Invalid("Its column is missing.")
        rule, table = spelled, self._table
        if rule.kind in ("type", "range", "freshness", "retention") and rule.column in table.doubts:
            raise Invalid(table.doubts[rule.columns[0]])
        if rule.kind == "column":
            return Measurement(0)
        if rule.kind == "type" and not self._has_loose_type(rule):
            kind = table.own.columns[rule.columns[0]]
            fits = kind in ACCEPTED_TYPES[rule.argument]
            return Measurement(0) if fits else Measurement(None, f"Its type is {kind}.")
        if rule.kind in VALUE_RULES:
            count = self._first_pass.get(rule)
            condition = table.breaks(rule)
            return self._bad_rows(rule, condition, self._count(condition, count))
        if rule.kind == "rows":
            return Measurement(self._row_count(), f"It has {_rows(self._row_count())}.")
        measure = {"duplicates": self._duplicates, "reference": self._orphans, "sql": self._sql}
        return measure.get(rule.kind, self._age)(rule)

    def _related(self, name: str) -> CheckedTable | None:
        return self._table if self._contract.is_named(name) else self._open_related(name)

    def _spelled(self, rule: Rule) -> Rule | None:
        """The rule with its columns in the table's letter case, unless one is missing."""
        names = [match_column_name(name, self._table.own.columns) for name in rule.columns]
        return None if None in names else replace(rule, columns=tuple(filter(None, names)))

    def _has_loose_type(self, rule: Rule) -> bool:
        """Whether only the values can tell, as with text, or whole numbers kept as decimals."""
        table, column = self._table, rule.columns[0]
        is_wider = rule.argument == "integer" and table.own.columns[column] in NUMBERS[1:]
        return column in table.written or table.dialect == "sqlite" or is_wider

    @cached_property
    def _first_pass(self) -> dict[Rule, int]:
        """The bad rows of every rule about values, from one scan. If that fails, each is tried."""
        conditions, counts = {}, dict[Rule, int]()
        for rule in filter(None, map(self._spelled, self._contract.rules)):
            if rule.kind in VALUE_RULES and (rule.kind != "type" or self._has_loose_type(rule)):
                with suppress(Invalid):
                    conditions[rule] = exp.Count(
                        this=exp.case().when(self._table.breaks(rule), "1")
                    )
        for some in chunked(conditions, RULES_PER_QUERY):
            with suppress(GroundError):
                query = self._table.select(_count_all(), *(conditions[rule] for rule in some))
                self._rows, *found = map(int, self._table.run(query)[0])
                counts.update(zip(some, found, strict=True))
        return counts

    def _count(self, condition: exp.Expr | None, known: int | None = None) -> int:
        if known is not None:
            return known
        return int(self._table.run(self._table.select(_count_all()).where(condition))[0][0])

    def _row_count(self) -> int:
        self._rows = self._count(None, self._rows)
        return self._rows

    def _counted(self, rule: Rule, count: int, reason: str) -> Measurement:
        if not (rule.percent and count):
            return Measurement(count, reason)
        share = 100 * count / self._row_count()
        return Measurement(share, f"{reason.rstrip('.')} ({share:.3g}%).")

    def _bad_rows(self, rule: Rule, condition: exp.Expr, count: int) -> Measurement:
        found = self._counted(rule, count, f"It has {_rows(count)} {FAULTS[rule.kind]}.")
        if rule.kind == "missing" or rule.allows(found.value or 0):
            return found
        return replace(found, examples=self._examples(rule, condition))

    def _examples(self, rule: Rule, condition: exp.Expr, least: int = 1) -> tuple[BadValue, ...]:
        table = self._table
        if rule.column is None:
            return ()
        text = table.text(rule.column)
        first = exp.Min(this=table.value(table.row)) if table.row else exp.null()
        query = table.select(text, _count_all(), first).where(condition).group_by(text)
        query = query.having(_count_all() >= least).order_by("2 DESC", "1").limit(EXAMPLES)
        with suppress(GroundError):  # the verdict stands without them
            return tuple(BadValue(str(value), int(n), row) for value, n, row in table.run(query))
        return ()

    def _duplicates(self, rule: Rule) -> Measurement:
        """The keys that occur more than once. Nulls are not duplicates of one another."""
        table = self._table
        keys = [table.value(name) for name in rule.columns or table.own.columns]
        present = exp.and_(*(exp.not_(key.is_(exp.null())) for key in keys))
        groups = table.select(_count_all().as_("n")).group_by(*keys).having(_count_all() > 1)
        groups = groups.where(present) if rule.columns else groups
        count = int(table.run(exp.select(_count_all()).from_(groups.subquery("d")))[0][0])
        reason = "1 value occurs" if count == 1 else f"{count:,} values occur"
        found = self._counted(rule, count, f"{reason} more than once.")
        if rule.allows(found.value or 0):
            return found
        return replace(found, examples=self._examples(rule, present, least=2))

    def _orphans(self, rule: Rule) -> Measurement:
        table, parent = self._table, self._related(rule.argument)
        if parent is None or parent.own.database != table.own.database:
            raise Invalid(f'There is no table "{rule.argument}" beside this one.')
        keys = [match_column_name(key, parent.own.columns) for key in rule.values or ()]
        if None in keys:
            return Measurement(None, f"{rule.argument} lacks the column that this refers to.")
        own = [table.value(name) for name in rule.columns]
        same = (a.eq(parent.value(key or "", "p")) for a, key in zip(own, keys, strict=True))
        match = exp.select("1").from_(table_node(parent.own).as_("p")).where(*same)
        present = (exp.not_(value.is_(exp.null())) for value in own)
        condition = exp.and_(*present, exp.not_(exp.Exists(this=match)))
        return self._bad_rows(rule, condition, self._count(condition))

    def _sql(self, rule: Rule) -> Measurement:
        own, name = self._table.own, self._contract.physical_name
        query = guarded_query(
            rule.argument,
            own,
            name,
            rule.column,
            lambda n: t.own if (t := self._related(n)) else None,
        )
        limited = exp.select("*").from_(query.subquery("q")).limit(2)
        rows = own.query(limited.sql(own.dialect, comments=False), self._timeout)
        if len(rows) != 1 or not isinstance(value := rows[0][0], int | float | Decimal):
            raise Invalid("Its query must give one row, which starts with a number.")
        limits = " and ".join(map(str, rule.thresholds))
        return Measurement(float(value), f"The result of its query is not {limits}.")

    def _age(self, rule: Rule) -> Measurement:
        """In seconds. A time with no zone is taken to be in UTC."""
        table, is_newest = self._table, rule.kind == "freshness"
        extreme = (exp.Max if is_newest else exp.Min)(this=table.value(rule.columns[0]))
        found = table.run(table.select(exp.cast(extreme, "text")))[0][0]
        if found is None:
            return Measurement(None, "The column has no time.") if is_newest else Measurement(0)
        try:
            when = datetime.fromisoformat(str(found).removesuffix(" UTC"))
        except ValueError:
            raise Invalid("The column does not hold dates or times.") from None
        age = datetime.now(UTC) - when.replace(tzinfo=when.tzinfo or UTC)
        which = "newest" if is_newest else "oldest"
        return Measurement(age.total_seconds(), f"Its {which} row is older than that.")


def _count_all() -> exp.Count:
    return exp.Count(this=exp.Star())


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
