"""What an import gives: a library's name, or a module of the script's own project."""

import ast
import posixpath
import sys
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ground.lineage.collector import HOLE, LineageCollector
from ground.lineage.python import source
from ground.lineage.python.strings import HERE
from ground.lineage.python.values import Object, Unknown, Value, text

if TYPE_CHECKING:
    from ground.lineage.python.interpreter import Walk

# Where `import a.b` is looked for, nearest first: a project's root is seldom further up.
ROOTS = [f"{'../' * up}{folder}" for up in range(5) for folder in ("", "src/")]
# A file with one of these names is an example of the library, not a stand-in for it.
LIBRARIES = {*sys.stdlib_module_names, "duckdb", "numpy", "pandas", "polars", "pyarrow", "pyspark"}
MAX_MODULES, MAX_MODULE_LENGTH = 30, 500_000
# Of expressions evaluated in modules: for one import or call, and for all of them together.
VISIT_EFFORT, MODULES_EFFORT = 5_000, 50_000


class Imports:
    """All that happens in a module is given the line on which the script imports it."""

    def __init__(self, walk: "Walk") -> None:
        self._walk = walk
        self._modules: dict[str, Object] = {}  # by path
        self._effort_left = MODULES_EFFORT

    def run(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                self._import(alias, node.lineno)
            else:
                self._import_from(alias, node)

    def _import(self, alias: ast.alias, line: int) -> None:
        variables, module = self._walk.variables, self._module(alias.name, 0, line)
        root, *inner = [alias.asname] if alias.asname else alias.name.split(".")
        if inner and isinstance(module, Unknown):
            module = Unknown(root)
        elif inner:
            earlier = tuple(each for each in [variables.get(root)] if isinstance(each, Object))
            for name in reversed(inner):
                module = Object({name: module}, earlier, is_class=True)
        variables[root] = module

    def _import_from(self, alias: ast.alias, node: ast.ImportFrom) -> None:
        variables, name = self._walk.variables, node.module or ""
        module = self._module(name, node.level, node.lineno)
        members = module.attributes if isinstance(module, Object) else {}
        if alias.name == "*" and members:
            variables.update({key: value for key, value in members.items() if key[0] != "_"})
        elif alias.name == "*":
            self._walk.star_import = name
        elif alias.name in members:
            variables[alias.asname or alias.name] = members[alias.name]
        else:
            inner = f"{name}.{alias.name}".lstrip(".")
            variables[alias.asname or alias.name] = self._module(inner, node.level, node.lineno)

    def _module(self, name: str, level: int, line: int) -> Object | Unknown:
        """`level` counts the dots before a relative name."""
        if not level and name.partition(".")[0] in LIBRARIES:
            return Unknown(name)
        paths = _paths(name, level, text(self._walk.variables.get("__file__")))
        if known := next(filter(None, map(self._modules.get, paths)), None):
            return known
        found = self._walk.beside(paths) if len(self._modules) < MAX_MODULES else {}
        path = next(filter(found.__contains__, paths), None)
        if path and len(found[path]) <= MAX_MODULE_LENGTH:
            return self._load(path, found[path], line)
        return Unknown(f"{HOLE}.{name}" if level else name)

    def _load(self, path: str, code: str, line: int) -> Object:
        own: dict[str, Value] = {"__name__": path, "__file__": f"{HERE}/{path}"}
        module = self._modules[path] = Object(own, is_class=True)
        statements = source.parse(source.Cell(None, 1, code), LineageCollector())
        for node in (node for statement in statements for node in ast.walk(statement)):
            vars(node).update(lineno=line, end_lineno=line)
        walk = self._walk
        outer = walk.variables, walk.star_import, dict(walk.uncalled)
        walk.variables = ChainMap(own)
        for statement in statements:
            with self.visit():
                walk.statement(statement)
        walk.variables, walk.star_import, walk.uncalled = outer
        return module

    @contextmanager
    def visit(self) -> Iterator[None]:
        """A module may be a whole library, so what is too involved in it is left in silence."""
        walk = self._walk
        start, left, outer = walk.effort, self._effort_left, walk.most_effort
        walk.most_effort = min(outer, start + min(VISIT_EFFORT, left))
        with walk.guarded():
            yield
        walk.most_effort, self._effort_left = outer, left - (walk.effort - start)


def _paths(name: str, level: int, importer: str) -> list[str]:
    """Where a module could be, as seen from the script's folder."""
    folder = posixpath.dirname(importer).removeprefix(HERE).lstrip("/")
    roots = [posixpath.join(folder, "../" * (level - 1))] if level else ROOTS
    stems = [root + name.replace(".", "/") for root in roots]
    endings = (".py", "/__init__.py") if name else ("./__init__.py",)
    return [posixpath.normpath(stem + ending) for stem in stems for ending in endings]
