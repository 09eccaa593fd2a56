"""The values that a function's parameters have in one call."""

import ast
from collections.abc import Callable

from ground.lineage.python.values import Unknown, Value


def given(
    signature: ast.arguments, arguments: list[Value], keywords: dict[str, Value]
) -> dict[str, Value]:
    """Those that the caller supplies."""
    positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    named = {*positional, *(parameter.arg for parameter in signature.kwonlyargs)}
    values = dict(zip(positional, arguments, strict=False))
    values |= {name: value for name, value in keywords.items() if name in named}
    if signature.vararg:
        values[signature.vararg.arg] = arguments[len(positional) :]
    if signature.kwarg:
        values[signature.kwarg.arg] = {k: value for k, value in keywords.items() if k not in named}
    return values


def defaults(
    signature: ast.arguments, supplied: dict[str, Value], value_of: Callable[[ast.expr], Value]
) -> dict[str, Value]:
    """The others. One with no default is unknown, and may be a session such as `spark`."""
    positional = [*signature.posonlyargs, *signature.args]
    declared: dict[ast.arg, ast.expr | None] = dict.fromkeys(positional)
    declared.update(zip(reversed(positional), reversed(signature.defaults), strict=False))
    declared.update(zip(signature.kwonlyargs, signature.kw_defaults, strict=True))
    return {
        parameter.arg: value_of(default) if default else Unknown(parameter.arg)
        for parameter, default in declared.items()
        if parameter.arg not in supplied
    }
