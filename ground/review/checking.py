"""Parsing a query, and running each check on it."""

from collections.abc import Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import OptimizeError, ParseError, SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from ground.lineage.limits import check_length
from ground.lineage.sql.dialects import candidate_dialects
from ground.model.errors import Invalid, LimitExceeded
from ground.model.review import Issue
from ground.review.fan_out import check_sums
from ground.review.filters import check_filters, check_joins
from ground.review.names import Names
from ground.review.report import FindTable, Report

MAX_CHARACTERS = 200_000


def check_query(sql: str, dialect: str | None, find_table: FindTable) -> Report:
    """Raises Invalid for an empty query or an unknown dialect, and LimitExceeded."""
    check_length(len(sql), MAX_CHARACTERS)
    report = Report()
    try:
        statements, dialect = _parsed(sql, dialect, report)
        names = Names(find_table, report, dialect)
        for statement in statements:
            for scope in _scopes(statement, report):
                names.check(scope)
                check_filters(scope, names, report)
                check_joins(scope, names, report)
                check_sums(scope, names, report)
            if isinstance(statement, exp.Create) and (made := statement.this.find(exp.Table)):
                names.created.add(made.name.casefold())
    except RecursionError:
        raise LimitExceeded("The query is nested too deeply to review.") from None
    return report


def _parsed(sql: str, dialect: str | None, report: Report) -> tuple[list[exp.Expr], str]:
    """The statements, in the first dialect that can read them all."""
    failures = []
    for each in candidate_dialects(sql, dialect)[: 1 if dialect else None]:
        try:
            statements = [statement for statement in sqlglot.parse(sql, each) if statement]
        except (SqlglotError, ValueError) as error:
            failures.append(error)
        else:
            if not statements:
                raise Invalid("sql has no statement to review.")
            return statements, each
    first = failures[0]
    place = first.errors[0] if isinstance(first, ParseError) and first.errors else {}
    near = f' near "{place["highlight"]:.40}"' if place.get("highlight") else ""
    message = f"The query cannot be parsed{near}. Fix it, or name its dialect."
    report.add(Issue("syntax", message, line=place.get("line")))
    return [], ""


def _scopes(statement: exp.Expr, report: Report) -> Iterator[Scope]:
    query = statement.expression if isinstance(statement, exp.Create | exp.Insert) else statement
    if isinstance(statement, exp.Drop | exp.Use | exp.Set | exp.Semicolon):
        return
    if not isinstance(query, exp.Query):
        report.unchecked[f"Only queries are reviewed, and not {statement.key.upper()}."] = None
        return
    try:
        yield from traverse_scope(statement)
    except OptimizeError as error:
        report.add(Issue("syntax", f"{error}."))
