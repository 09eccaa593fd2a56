"""The lineage of one cell of a running notebook, whose variables are known."""

import ast
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from types import ModuleType

from ground.lineage.collector import LineageCollector
from ground.lineage.python import source
from ground.lineage.python.interpreter import Interpreter
from ground.lineage.python.values import (
    MAX_ITEMS,
    MAX_TEXT,
    Frame,
    PathText,
    Unknown,
    Value,
    relation_of,
)
from ground.lineage.relation import Relation, RelationColumn
from ground.lineage.sql.session import SqlSession
from ground.model.script_lineage import ScriptLineage

DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


class CellTracer:
    """Traces cells as they run. The dataframe in a variable is named `prefix + variable`."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._definitions: dict[str, None] = {}  # those of earlier cells, latest last

    def follow(
        self,
        cell: str,
        namespace: Mapping[str, object],
        before: Mapping[str, Sequence[str]],
        after: Mapping[str, Sequence[str]],
    ) -> ScriptLineage:
        """What a cell did, given each dataframe's columns before and after it.

        Its outputs are the files that it wrote and the dataframes that it was seen to assign.
        """
        collector = LineageCollector()
        interpreter = Interpreter(SqlSession(collector, None, embedded=True), None, lambda _: {})
        interpreter.variables.update({name: _abstract(value) for name, value in namespace.items()})
        interpreter.run("\n".join(self._definitions))
        start = {name: collector.read(self._prefix + name, names) for name, names in before.items()}
        for name, rows in start.items():
            interpreter.variables[name] = Frame(rows, _package(namespace.get(name)))
        interpreter.run(cell)
        for name, columns in after.items():
            rows = relation_of(interpreter.variables.get(name))
            if rows is not start.get(name) and rows.tables:
                collector.write(self._prefix + name, _with_columns(rows, columns), 1)
        self._remember(cell)
        return collector.lineage()

    def _remember(self, cell: str) -> None:
        for statement in source.parse(source.Cell(None, 1, cell), LineageCollector()):
            if isinstance(statement, DEFINITIONS):
                self._definitions.pop(text := ast.unparse(statement), None)
                self._definitions[text] = None


def _with_columns(rows: Relation, columns: Sequence[str]) -> Relation:
    """The columns that the dataframe really has, each with the sources found for it."""
    return rows.with_fields(
        rows.column(name) or RelationColumn(name, rows.find(name) or {}) for name in columns
    )


def _package(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def _abstract(value: object, depth: int = 2) -> Value:
    match value:
        case str() if len(value) <= MAX_TEXT:
            return str(value)
        case int() | float() | None:
            return value
        case PurePath():
            return PathText(value.as_posix())
        case ModuleType():
            return Unknown(value.__name__)
        case list() | tuple() if depth and len(value) <= MAX_ITEMS:
            return [_abstract(item, depth - 1) for item in value]
        case dict() if depth and len(value) <= MAX_ITEMS:
            return {k: _abstract(v, depth - 1) for k, v in value.items() if isinstance(k, str)}
    return Unknown(_package(value).lstrip("_"))
