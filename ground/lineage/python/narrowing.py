"""Narrow a partly unknown file name by a condition on it, such as `if name.endswith(".csv")`."""

import ast
from collections.abc import Callable
from typing import TypeAlias

from ground.lineage.collector import WILDCARD
from ground.lineage.python.values import PathText, Value, either, flatten, names

Narrowed: TypeAlias = dict[str, Value]  # by variable
CASE_CHANGES = ("lower", "upper", "casefold")


def narrow(test: ast.expr, passes: bool, value_of: Callable[[ast.expr], Value]) -> Narrowed:
    """The narrowed variables in the branch where `test` evaluates to `passes`."""
    match test:
        case ast.UnaryOp(op=ast.Not()):
            return narrow(test.operand, not passes, value_of)
        case ast.BoolOp() if isinstance(test.op, ast.And) == passes:
            parts = [narrow(part, passes, value_of) for part in test.values]
            return {name: value for part in parts for name, value in part.items()}
        case ast.Call(func=ast.Attribute(attr="endswith", value=subject), args=[ends]) if passes:
            return _ending(subject, ends, value_of)
        case ast.Compare(left=left, ops=[op], comparators=[ends]):
            agrees = isinstance(op, ast.Eq | ast.In if passes else ast.NotEq | ast.NotIn)
            if agrees and (whole := _suffix_owner(left)):
                return _ending(whole, ends, value_of)
    return {}


def _uncased(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(func=ast.Attribute(value=subject, attr=method)) if method in CASE_CHANGES:
            return subject
    return node


def _suffix_owner(node: ast.expr) -> ast.expr | None:
    """The `name` of `name.suffix`, `name[-4:]` or `os.path.splitext(name)[1]`."""
    match _uncased(node):
        case ast.Attribute(value=whole, attr="suffix"):
            return whole
        case ast.Subscript(value=whole, slice=ast.Slice(lower=ast.UnaryOp(), upper=None)):
            return whole
        case ast.Subscript(value=ast.Call(func=ast.Attribute(attr="splitext"), args=[whole])) as s:
            return None if ast.unparse(s.slice) == "0" else whole
    return None


def _ending(subject: ast.expr, ends: ast.expr, value_of: Callable[[ast.expr], Value]) -> Narrowed:
    if not isinstance(variable := _uncased(subject), ast.Name):
        return {}
    start = value_of(variable)
    if not isinstance(start, str) or not start.endswith(WILDCARD):
        return {}
    given = flatten(value_of(ends))
    if not given or names(given) != given:
        return {}
    kind = PathText if isinstance(start, PathText) else str
    return {variable.id: either(kind(start + end) for end in given)}
