"""Python's operators on numbers, strings, paths and lists."""

import ast
import operator
from collections.abc import Callable
from contextlib import suppress

from ground.lineage.python import strings
from ground.lineage.python.values import (
    MAX_ITEMS,
    UNKNOWN,
    PathText,
    UnsizedList,
    Value,
    is_known,
    loop_items,
    text,
)

ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
DIVISION = {ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod}
COMPARISONS: dict[type[ast.cmpop], Callable[[Value, Value], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, whole: item in whole,
    ast.NotIn: lambda item, whole: item not in whole,
}
LARGEST_NUMBER = 2**63


def evaluate(node: ast.expr, operands: list[Value]) -> Value:
    """The result of an operator, or NotImplemented if the code does not determine it."""
    match node, operands:
        case ast.BinOp(op=ast.Div()), [left, right] if _joins_paths(left, right):
            return strings.as_path(left, right)
        case ast.BinOp(op=ast.Mod()), [str() as template, given]:
            return strings.percent_format(template, given)
        case ast.BinOp(op=ast.Add()), [left, right] if _is_text(left) or _is_text(right):
            return strings.bounded(text(left) + text(right))
        case ast.BinOp(op=ast.Add()), [list() | UnsizedList(), list() | UnsizedList()]:
            return [item for side in operands for item in loop_items(side)][:MAX_ITEMS]
        case ast.BinOp(op=op), [int() as left, int() as right] if type(op) in ARITHMETIC:
            number = ARITHMETIC[type(op)](left, right)
            return number if abs(number) < LARGEST_NUMBER else UNKNOWN
        case ast.BinOp(op=op), [int() as left, int() as right] if type(op) in DIVISION and right:
            return DIVISION[type(op)](left, right)
        case ast.UnaryOp(op=ast.USub()), [int() as number]:
            return -number
        case ast.UnaryOp(op=ast.Not()), [operand] if is_known(operand):
            return not operand
        case ast.BoolOp(op=ast.Or()), _ if any(isinstance(part, str) for part in operands):
            return next((part for part in operands if is_known(part) and part), operands[-1])
        case ast.Compare(ops=[op]), [left, right] if is_known(left):
            if all(map(is_known, right if isinstance(right, list) else [right])):
                with suppress(TypeError):
                    return COMPARISONS[type(op)](left, right)
    return NotImplemented


def _is_text(value: Value) -> bool:
    return isinstance(value, str) and not isinstance(value, PathText)


def _joins_paths(left: Value, right: Value) -> bool:
    return isinstance(left, PathText) or isinstance(right, str)
