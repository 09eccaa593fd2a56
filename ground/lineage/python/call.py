"""One call in a script: its arguments, and how they bind to a function's parameters."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ground.lineage.collector import LineageCollector
from ground.lineage.python.values import Unknown, Value, Variables
from ground.lineage.relation import Sources
from ground.lineage.sql.session import SqlSession
from ground.model.script_lineage import ExpressionStep

LoadScripts = Callable[[Sequence[str]], Mapping[str, str]]
"""Given paths relative to the script's folder, returns the text of each that exists."""


class ScriptState(Protocol):
    """The part of the interpreter that the model of a library call may use."""

    collector: LineageCollector
    session: SqlSession
    dialect: str | None
    load_scripts: LoadScripts
    variables: Variables
    lines: dict[str, int]  # the line of each string literal, in case it is run as SQL
    columns_read: list[Sources]  # every column looked up so far

    def apply(self, function: Value, arguments: Sequence[Value], node: ast.expr) -> Value: ...


@dataclass(frozen=True)
class PythonCall:
    script: ScriptState
    node: ast.expr
    receiver: Value  # what is before the dot; for a plain function, its module
    name: str
    arguments: Sequence[Value]
    keywords: dict[str, Value]

    def argument(self, position: int | None, *keywords: str, default: Value = None) -> Value:
        if position is not None and position < len(self.arguments):
            return self.arguments[position]
        return next((self.keywords[k] for k in keywords if k in self.keywords), default)

    @property
    def values(self) -> list[Value]:
        return [*self.arguments, *self.keywords.values()]

    @property
    def library(self) -> str:
        """The package from which the receiver was reached, if that is known."""
        return str(getattr(self.receiver, "name", "")).partition(".")[0]

    @property
    def line(self) -> int:
        """The line of the call's name, which in a chain is not where the expression starts."""
        callee = self.node.func if isinstance(self.node, ast.Call) else self.node
        return callee.end_lineno or callee.lineno

    def step(self, keyword: str | None = None) -> ExpressionStep:
        """The text of this call without the chain before it, or of one keyword argument."""
        if not isinstance(self.node, ast.Call):
            return step_of(self.node)
        for given in self.node.keywords:
            if keyword and given.arg == keyword:
                return step_of(given.value)
        alone = ast.Call(ast.Name(self.name), self.node.args, self.node.keywords)
        return ExpressionStep(ast.unparse(alone), self.line, self.node.end_lineno or self.line)

    def report(self, problem: str) -> None:
        self.script.collector.report(self.line, problem)


def step_of(node: ast.expr | ast.stmt) -> ExpressionStep:
    return ExpressionStep(ast.unparse(node), node.lineno, node.end_lineno or node.lineno)


def bind_arguments(
    signature: ast.arguments, arguments: list[Value], keywords: dict[str, Value]
) -> dict[str, Value]:
    """The values of the parameters that the caller supplies."""
    positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    named = {*positional, *(parameter.arg for parameter in signature.kwonlyargs)}
    values = dict(zip(positional, arguments, strict=False))
    values |= {name: value for name, value in keywords.items() if name in named}
    if signature.vararg:
        values[signature.vararg.arg] = arguments[len(positional) :]
    if signature.kwarg:
        values[signature.kwarg.arg] = {k: value for k, value in keywords.items() if k not in named}
    return values


def bind_defaults(
    signature: ast.arguments, supplied: dict[str, Value], value_of: Callable[[ast.expr], Value]
) -> dict[str, Value]:
    """The values of the other parameters. One with no default keeps its name, such as `spark`."""
    positional = [*signature.posonlyargs, *signature.args]
    declared: dict[ast.arg, ast.expr | None] = dict.fromkeys(positional)
    declared.update(zip(reversed(positional), reversed(signature.defaults), strict=False))
    declared.update(zip(signature.kwonlyargs, signature.kw_defaults, strict=True))
    return {
        parameter.arg: value_of(default) if default else Unknown(parameter.arg)
        for parameter, default in declared.items()
        if parameter.arg not in supplied
    }
