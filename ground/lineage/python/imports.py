"""Follow a script into the modules that lie beside it, for their paths and their functions."""

import ast
import posixpath
import sys
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ground.lineage.ledger import Ledger
from ground.lineage.python import source
from ground.lineage.python.call import Call
from ground.lineage.python.texts import HERE
from ground.lineage.python.values import UNKNOWN, Function, Object, Unknown, Value, opaque
from ground.lineage.python.walk import FAILURES, Walk
from ground.lineage.sql.session import Session

Beside = Callable[[Sequence[str]], Mapping[str, str]]
"""From paths, as seen from a script's folder, to the text of each module that is there."""

# Where `import a.b` is looked for, nearest first: a project's root is seldom further up.
ROOTS = [f"{'../' * up}{folder}" for up in range(5) for folder in ("", "src/")]
# A file with one of these names is an example of the library, not a stand-in for it.
LIBRARIES = {*sys.stdlib_module_names, "duckdb", "numpy", "pandas", "polars", "pyarrow", "pyspark"}
MAX_MODULES, MAX_MODULE_LENGTH = 30, 500_000
# Of expressions evaluated in modules: for one import or call, and for all of them together.
VISIT_EFFORT, MODULES_EFFORT = 5_000, 50_000


class ImportingWalk(Walk):
    """All that happens in a module is given the line on which the script imports it."""

    def __init__(self, ledger: Ledger, session: Session, dialect: str | None, beside: Beside):
        super().__init__(ledger, session, dialect)
        self._beside = beside
        self._modules: dict[str, Object] = {}  # by path
        self._effort_left = MODULES_EFFORT

    def module(self, name: str, level: int, line: int) -> Value:
        if not level and name.partition(".")[0] in LIBRARIES:
            return super().module(name, level, line)
        folder = posixpath.dirname(self.variables["__file__"]).removeprefix(HERE).lstrip("/")
        roots = [posixpath.join(folder, "../" * (level - 1))] if level else ROOTS
        stems = [root + name.replace(".", "/") for root in roots]
        endings = (".py", "/__init__.py") if name else ("./__init__.py",)
        paths = [posixpath.normpath(stem + ending) for stem in stems for ending in endings]
        if known := next(filter(None, map(self._modules.get, paths)), None):
            return known
        found = self._beside(paths) if len(self._modules) < MAX_MODULES else {}
        path = next(filter(found.__contains__, paths), None)
        if path and len(found[path]) <= MAX_MODULE_LENGTH:
            return self._load(path, found[path], line)
        return super().module(name, level, line)

    def _load(self, path: str, text: str, line: int) -> Object:
        own: dict[str, Value] = {"__name__": path, "__file__": f"{HERE}/{path}"}
        module = self._modules[path] = Object(own, is_class=True)
        statements = source.parse(source.Cell(None, 1, text), Ledger())
        for node in (node for statement in statements for node in ast.walk(statement)):
            node.__dict__.update(lineno=line, end_lineno=line)
        outer = self.variables, self.star_import, dict(self.uncalled)
        self.variables = ChainMap(own)
        for statement in statements:
            with self._visit():
                self.statement(statement)
        self.variables, self.star_import, self.uncalled = outer
        return module

    def invoke(self, callee: Function | Object, call: Call) -> Value:
        if isinstance(callee, Object) or callee.variables.maps[-1]["__name__"] == "__main__":
            return super().invoke(callee, call)
        result = UNKNOWN
        with self._visit():
            result = super().invoke(callee, call)
        # What could not be followed may still hold the data that went in.
        return opaque([result, *call.values], result.name) if type(result) is Unknown else result

    @contextmanager
    def _visit(self) -> Iterator[None]:
        """A module may be a whole library, so what is too involved in it is left in silence."""
        start, left, outer = self.effort, self._effort_left, self.most_effort
        self.most_effort = min(outer, start + min(VISIT_EFFORT, left))
        try:
            with self.unwinding():
                yield
        except FAILURES:
            pass
        self.most_effort, self._effort_left = outer, left - (self.effort - start)
