"""Finding filters on a value that their column never holds."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import reduce
from typing import NamedTuple

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from ground.model.dataset import Column
from ground.model.null_markers import TEXT_NULL_MARKERS
from ground.model.review import Issue
from ground.review.names import Names
from ground.review.report import KnownTable, Report, did_you_mean, line_of
from ground.review.values import every_value, is_held, likely_meant, nearest_value, share_no_value

# With this many rows for each value, a column has shown all the values that it takes.
SETTLED_ROWS_PER_VALUE = 20

_FUNCTIONS: dict[type[exp.Expr], Callable[[str], str]] = {
    exp.Lower: str.lower,
    exp.Upper: str.upper,
    exp.Trim: str.strip,
}
_LIKE_TO_GLOB = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"})


class _Finding(NamedTuple):
    """Whether a column holds a literal, or None if that is unknown; and what was likely meant."""

    held: bool | None
    meant: str | None = None


def check_filters(scope: Scope, names: Names, report: Report) -> None:
    """A missing value is an issue if it looks like a typo, or if it surely empties the result.

    Otherwise it is a note, since people do filter on values that have not arrived yet.
    """
    for test, compared, literals in _comparisons(scope):
        column, functions = _unwrapped(compared)
        if not (origin := names.origin(names.resolve(scope, column))):
            continue
        table, profile = origin
        where = f"{table.dataset.name}.{profile.name}"
        is_pattern = isinstance(test, exp.Like | exp.ILike)
        found = {
            literal: _among_values(*origin, literal.name, functions, is_pattern)
            if functions or is_pattern
            else _in_column(*origin, literal)
            for literal in literals
        }
        held = {finding.held for finding in found.values()}
        if None in held and any(literal.is_string for literal in literals):
            report.notes[f"The catalog cannot tell which values {where} holds."] = None
        matches_nothing = held == {False} and _is_required(test) and _is_settled(profile)
        subject = f"{compared.sql():.80} of {where}" if functions else where
        verb = "never matches" if is_pattern else "never holds"
        for literal, (_, meant) in (each for each in found.items() if each[1].held is False):
            message = f"{subject} {verb} {literal.sql():.100}.{did_you_mean(meant, chr(39))}"
            if meant or matches_nothing:
                place = table.dataset.name, profile.name, line_of(test)
                report.add(Issue("unknown_value", message, *place, meant))
            else:
                report.notes[message] = None


def check_joins(scope: Scope, names: Names, report: Report) -> None:
    """Report a join of two tables' columns that have no value in common."""
    for test in scope.find_all(exp.EQ):
        left, right = (names.origin(names.resolve(scope, side)) for side in (test.left, test.right))
        if not (left and right and _is_required(test)) or left[0] is right[0]:
            continue
        if left[1].data_type == right[1].data_type and share_no_value(left, right):
            one, other = (f"{table.dataset.name}.{column.name}" for table, column in (left, right))
            message = f"{one} and {other} have no value in common, so the join matches no row."
            join = test.find_ancestor(exp.Join, exp.Select)
            # An outer or anti join, or a subquery, may be there to find rows with no partner.
            is_outer = isinstance(join, exp.Join) and (join.side or join.kind == "ANTI")
            if is_outer or scope.is_subquery:
                report.notes[message] = None
            else:
                place = left[0].dataset.name, left[1].name, line_of(test)
                report.add(Issue("unknown_value", message, *place))


def _in_column(table: KnownTable, column: Column, literal: exp.Literal) -> _Finding:
    held = is_held(table, column, literal.name)
    may_be_typo = held is False and literal.is_string
    return _Finding(held, likely_meant(table, column, literal.name) if may_be_typo else None)


def _among_values(
    table: KnownTable,
    column: Column,
    text: str,
    functions: list[Callable[[str], str]],
    is_pattern: bool,
) -> _Finding:
    """Try a test on each of a column's values. LIKE ignores letter case in some databases."""
    stored = every_value(table, column)
    if stored is None or text.strip() in TEXT_NULL_MARKERS or (is_pattern and "\\" in text):
        return _Finding(None)
    values = {reduce(lambda value, apply: apply(value), functions, each) for each in stored}
    if is_pattern:
        glob = text.casefold().translate(_LIKE_TO_GLOB)
        held, text = any(fnmatchcase(value.casefold(), glob) for value in values), text.strip("%")
    else:
        held = text in values
    return _Finding(held, None if held else nearest_value(text, values))


def _unwrapped(node: exp.Expr) -> tuple[exp.Expr, list[Callable[[str], str]]]:
    """The column in an expression such as `lower(trim(city))`, and its functions, inmost first."""
    functions: list[Callable[[str], str]] = []
    while type(node := node.unnest()) in _FUNCTIONS and sum(map(bool, node.args.values())) == 1:
        functions.insert(0, _FUNCTIONS[type(node)])
        node = node.this
    return node, functions


def _comparisons(scope: Scope) -> Iterator[tuple[exp.Expr, exp.Expr, list[exp.Literal]]]:
    """Each test of an expression against literals, with that expression and those literals."""
    for node in scope.walk():
        sides: list[tuple[exp.Expr, list[exp.Expr]]] = []
        if isinstance(node, exp.EQ | exp.NEQ | exp.NullSafeEQ | exp.NullSafeNEQ):
            sides = [(node.left, [node.right]), (node.right, [node.left])]
        elif isinstance(node, exp.Like | exp.ILike) and not isinstance(node.parent, exp.Escape):
            sides = [(node.left, [node.right])]
        elif isinstance(node, exp.In):
            sides = [(node.this, node.expressions)]
        elif isinstance(node, exp.Case) and node.this:
            sides = [(node.this, [branch.this for branch in node.args["ifs"]])]
        for compared, others in sides:
            literals = [each for each in map(_uncast, others) if isinstance(each, exp.Literal)]
            if literals and len(literals) == len(others):
                yield node, compared, literals


def _uncast(node: exp.Expr) -> exp.Expr:
    """PostgreSQL writes text as `'open'::text`."""
    is_text = isinstance(node, exp.Cast) and node.is_type("text", "varchar")
    return node.this if is_text else node


def _is_required(test: exp.Expr) -> bool:
    """Whether no row passes a WHERE or an ON unless it passes this test."""
    parent = test.parent
    while isinstance(parent, exp.And | exp.Paren):
        parent = parent.parent
    selects = isinstance(test, exp.EQ | exp.NullSafeEQ | exp.In | exp.Like | exp.ILike)
    return selects and not test.args.get("negate") and isinstance(parent, exp.Where | exp.Join)


def _is_settled(column: Column) -> bool:
    rows = column.total - column.null_count
    return 0 < column.distinct_count <= rows / SETTLED_ROWS_PER_VALUE
