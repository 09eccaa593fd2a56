"""Finding filters on a value that their column never holds."""

from collections.abc import Iterator

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from ground.model.dataset import Column
from ground.model.review import Issue
from ground.review.names import Names
from ground.review.report import KnownTable, Report, did_you_mean, line_of
from ground.review.values import is_held, likely_meant

# With this many rows for each value, a column has shown all the values that it takes.
SETTLED_ROWS_PER_VALUE = 20


def check_filters(scope: Scope, names: Names, report: Report) -> None:
    """A missing value is an issue if it looks like a typo, or if it surely empties the result.

    Otherwise it is a note, since people do filter on values that have not arrived yet.
    """
    for test, column, literals in _comparisons(scope):
        if not (origin := names.origin(names.resolve(scope, column))):
            continue
        table, profile = origin
        where = f"{table.dataset.name}.{profile.name}"
        held = {literal: is_held(table, profile, literal.name) for literal in literals}
        if None in held.values() and any(literal.is_string for literal in literals):
            report.notes[f"The catalog cannot tell which values {where} holds."] = None
        matches_nothing = set(held.values()) == {False} and _is_required(test)
        for literal in (literal for literal in literals if held[literal] is False):
            meant = likely_meant(table, profile, literal.name) if literal.is_string else None
            message = f"{where} never holds {literal.sql():.100}.{did_you_mean(meant, chr(39))}"
            if meant or (matches_nothing and _is_settled(table, profile)):
                place = table.dataset.name, profile.name, line_of(test)
                report.add(Issue("unknown_value", message, *place, meant))
            else:
                report.notes[message] = None


def _comparisons(scope: Scope) -> Iterator[tuple[exp.Expr, exp.Expr, list[exp.Literal]]]:
    """Each test of a column against literals for equality, with that column and those literals."""
    for node in scope.walk():
        sides: list[tuple[exp.Expr, list[exp.Expr]]] = []
        if isinstance(node, exp.EQ | exp.NEQ):
            sides = [(node.left, [node.right]), (node.right, [node.left])]
        elif isinstance(node, exp.In):
            sides = [(node.this, node.expressions)]
        elif isinstance(node, exp.Case) and node.this:
            sides = [(node.this, [branch.this for branch in node.args["ifs"]])]
        for column, others in sides:
            if others and all(isinstance(other, exp.Literal) for other in others):
                yield node, column.unnest(), [o for o in others if isinstance(o, exp.Literal)]


def _is_required(test: exp.Expr) -> bool:
    """Whether no row passes a WHERE or an ON unless it passes this test."""
    parent = test.parent
    while isinstance(parent, exp.And | exp.Paren):
        parent = parent.parent
    return isinstance(test, exp.EQ | exp.In) and isinstance(parent, exp.Where | exp.Join)


def _is_settled(table: KnownTable, column: Column) -> bool:
    rows = column.total - column.null_count
    return 0 < column.distinct_count <= rows / SETTLED_ROWS_PER_VALUE
