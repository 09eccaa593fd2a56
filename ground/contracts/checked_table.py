"""A table under check, and the SQL that finds the rows which break a rule, in any dialect."""

import math
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from typing import Any

import sqlglot
from sqlglot import exp

from ground.model.contracts import Rule
from ground.model.errors import Invalid
from ground.tables.databases import SqlTable

NUMBERS = ("integer", "float", "decimal")
# Version 3.0 of the standard has only "date" for all that is a point in time.
ACCEPTED_TYPES = {
    "string": ("string",),
    "integer": ("integer",),
    "number": NUMBERS,
    "boolean": ("boolean",),
    "date": ("date", "timestamp"),
    "timestamp": ("timestamp",),
    "time": ("time",),
}
# In SQLite any column holds any value, so each value is tested.
SQLITE_TYPES = {
    "string": "TYPEOF(:v) = 'text'",
    "integer": "TYPEOF(:v) IN ('integer', 'real') AND :v = ROUND(:v) OR TYPEOF(:v) = 'integer'",
    "number": "TYPEOF(:v) IN ('integer', 'real')",
    "boolean": ":v IN (0, 1)",
    **dict.fromkeys(("date", "timestamp", "time"), "JULIANDAY(:v) IS NOT NULL"),
}
_STANDARD_REGEX = "athena bigquery clickhouse databricks duckdb oracle postgres redshift trino"
_COMPARISONS = {">=": exp.GTE, "<=": exp.LTE, ">": exp.GT, "<": exp.LT}
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
MULTIPLE = "ABS(:v * 1.0 / :n - FLOOR(:v * 1.0 / :n + 0.5)) < 0.000001"


@dataclass(frozen=True, slots=True)
class CheckedTable:
    """`own` is the table as a contract's SQL sees it. `whole` may have more columns.

    Those are each text column as it is `written`, and the number of each `row`. `doubts` says why
    a column's values could not be read in one way.
    """

    own: SqlTable
    whole: SqlTable
    written: dict[str, str] = field(default_factory=dict)
    row: str | None = None
    doubts: dict[str, str] = field(default_factory=dict)

    @property
    def dialect(self) -> str:
        return self.own.dialect

    def select(self, *columns: exp.Expr) -> exp.Select:
        return exp.select(*columns).from_(table_node(self.whole).as_("t"))

    def run(self, query: exp.Expr) -> Any:
        return self.own.query(query.sql(self.dialect), None)

    def value(self, column: str, table: str = "t") -> exp.Expr:
        return exp.Column(this=identifier(column, self.dialect), table=exp.to_identifier(table))

    def text(self, column: str) -> exp.Expr:
        if column in self.written:
            return self.value(self.written[column])
        is_text = self.own.columns[column] == "string" and self.dialect != "postgres"  # an enum
        return self.value(column) if is_text else exp.cast(self.value(column), "text")

    def breaks(self, rule: Rule) -> exp.Expr:
        """The condition that a row breaks a rule about one value. Raises Invalid."""
        column = rule.columns[0]
        is_null = self.value(self.written.get(column, column)).is_(exp.null())
        if rule.kind == "missing":
            return exp.or_(is_null, self._is_among(column, rule.values or ()))
        return exp.and_(exp.not_(is_null), exp.not_(self._holds(rule, column)))

    def _holds(self, rule: Rule, column: str) -> exp.Expr:
        value, kind = self.value(column), self.own.columns[column]
        if rule.kind == "invalid":
            among = None if rule.values is None else self._is_among(column, rule.values)
            return exp.and_(among, self._matches(column, rule.argument) if rule.argument else None)
        if rule.kind == "type" and self.dialect == "sqlite":
            return _filled(SQLITE_TYPES[rule.argument], v=value)
        if rule.kind == "type":
            is_typed = column in self.written
            return _filled("NOT :v IS NULL" if is_typed else ":v = FLOOR(:v)", v=value)
        number = _number(rule.argument)
        if rule.kind == "length":
            length = exp.Length(this=self.text(column))
            return _COMPARISONS[rule.comparison](this=length, expression=number)
        if self.dialect == "sqlite":  # its declared types promise nothing
            number = number or exp.Literal.string(rule.argument)
        elif kind in ("date", "timestamp", "time") and number is None:
            to = "timestamp" if kind == "date" and len(rule.argument) > len("2000-01-01") else kind
            number = exp.cast(exp.Literal.string(rule.argument.replace("T", " ")), to)
        elif kind not in NUMBERS or number is None:
            raise Invalid(f"The limit does not suit a column of type {kind}.")
        if rule.kind == "multiple":
            return _filled(MULTIPLE, v=value, n=number)
        return _COMPARISONS[rule.comparison](this=value, expression=number)

    def _is_among(self, column: str, values: tuple[str, ...]) -> exp.Expr:
        """Numbers and booleans are compared as values, and all else as it is written."""
        kind, text = self.own.columns[column], self.text(column)
        typed: list[exp.Expr] = []
        if kind in NUMBERS:
            typed = list(filter(None, map(_number, values)))
        elif kind == "boolean":
            typed = [exp.convert(_BOOLEANS[v.lower()]) for v in values if v.lower() in _BOOLEANS]
        if self.dialect == "mysql":  # which would ignore letter case
            text = exp.cast(text, "binary")
        tests: list[exp.Expr] = []
        if len(typed) < len(values):
            tests.append(text.isin(*map(exp.Literal.string, values)))
        if typed:
            tests.append(_filled("NOT :v IS NULL AND :test", v=self.value(column),
                                 test=self.value(column).isin(*typed)))  # fmt: skip
        return exp.or_(*tests) if tests else _filled("1 = 0")

    def _matches(self, column: str, pattern: str) -> exp.Expr:
        text, literal = self.text(column), exp.Literal.string
        if self.dialect in _STANDARD_REGEX.split():
            if self.dialect in ("postgres", "redshift"):
                pattern = pattern.replace(r"\b", r"\y")
            return exp.paren(exp.RegexpLike(this=text, expression=literal(pattern)))
        if self.dialect == "sqlite":
            return exp.Anonymous(this="matches", expressions=[text, literal(pattern)]).eq(1)
        if self.dialect in ("mysql", "snowflake"):
            pattern = "(?-i)" * (self.dialect == "mysql") + pattern
            found = exp.Anonymous(this="REGEXP_INSTR", expressions=[text, literal(pattern)])
            return found.neq(0)
        raise Invalid("Ground cannot test a pattern in this database.")


def identifier(name: str, dialect: str) -> exp.Identifier:
    """SQLAlchemy reports a name in lower case where these databases hold it in capitals."""
    is_folded = dialect in ("snowflake", "oracle") and name == name.lower()
    return exp.to_identifier(name.upper() if is_folded else name, quoted=True)


def table_node(table: SqlTable) -> exp.Table:
    *schema, name = (identifier(part, table.dialect) for part in table.names)
    return exp.Table(this=name, db=schema[0] if schema else None)


def _filled(template: str, **parts: exp.Expr) -> exp.Expr:
    return exp.paren(exp.replace_placeholders(sqlglot.parse_one(template), **parts))


def _number(text: str) -> exp.Expr | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return exp.Literal.number(str(number)) if number.is_finite() and math.isfinite(number) else None
