"""One call in a script, as the models of libraries see it."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ground.lineage.collector import LineageCollector
from ground.lineage.python.values import Value, Variables
from ground.lineage.relation import Sources
from ground.lineage.sql.session import SqlSession
from ground.model.script_lineage import ExpressionStep

Beside = Callable[[Sequence[str]], Mapping[str, str]]
"""From paths, as seen from a script's folder, to the text of each script that is there."""


class ScriptState(Protocol):
    """What a model may ask of the walk that called it."""

    ledger: LineageCollector
    session: SqlSession
    dialect: str | None
    beside: Beside
    variables: Variables
    lines: dict[str, int]  # where each text that could be SQL is spelled
    touched: list[Sources]  # every column looked up so far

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
        """This call without the chain before it, or the one keyword argument."""
        if not isinstance(self.node, ast.Call):
            return step_of(self.node)
        for given in self.node.keywords:
            if keyword and given.arg == keyword:
                return step_of(given.value)
        alone = ast.Call(ast.Name(self.name), self.node.args, self.node.keywords)
        return ExpressionStep(ast.unparse(alone), self.line, self.node.end_lineno or self.line)

    def report(self, problem: str) -> None:
        self.script.ledger.report(self.line, problem)


def step_of(node: ast.expr | ast.stmt) -> ExpressionStep:
    return ExpressionStep(ast.unparse(node), node.lineno, node.end_lineno or node.lineno)
