"""Resolve an import to a library's name, or to a module of the script's own project."""

import ast
import posixpath
import re
import sys
from collections.abc import Callable
from contextlib import suppress

from ground.lineage.collector import WILDCARD, LineageCollector
from ground.lineage.python import source
from ground.lineage.python.call import LoadScripts
from ground.lineage.python.strings import SCRIPT_DIR
from ground.lineage.python.values import Object, Unknown, Value, Variables, text
from ground.model.errors import GroundError

# Where `import a.b` is looked for, nearest first: a project's root is seldom further up.
ROOTS = [f"{'../' * up}{folder}" for up in range(5) for folder in ("", "src/")]
# A file with one of these names is assumed to be an example, and never shadows the library.
LIBRARIES = {*sys.stdlib_module_names, "duckdb", "numpy", "pandas", "polars", "pyarrow", "pyspark"}
MAX_MODULES, MAX_MODULE_LENGTH = 30, 500_000

RunModule = Callable[[list[ast.stmt], dict[str, Value]], None]  # given its statements and globals


class ModuleLoader:
    """Loads each module once. Its lineage is recorded at the line where the script imports it."""

    def __init__(self, load_scripts: LoadScripts, run_module: RunModule) -> None:
        self._load_scripts, self._run_module = load_scripts, run_module
        self._modules: dict[str, Object] = {}  # by path

    def run_import(self, node: ast.Import, variables: Variables) -> None:
        for alias in node.names:
            module = self._module(alias.name, node, variables)
            root, *inner = [alias.asname] if alias.asname else alias.name.split(".")
            if inner and isinstance(module, Unknown):
                module = Unknown(root)
            elif inner:
                earlier = tuple(each for each in [variables.get(root)] if isinstance(each, Object))
                for name in reversed(inner):
                    module = Object({name: module}, earlier, is_class=True)
            variables[root] = module

    def run_import_from(self, node: ast.ImportFrom, variables: Variables) -> bool:
        """Bind the imported names. Returns False for a `*` whose names are unknown."""
        name = node.module or ""
        for alias in node.names:
            module = self._module(name, node, variables)
            members = module.attributes if isinstance(module, Object) else {}
            if alias.name == "*":
                variables.update({key: value for key, value in members.items() if key[0] != "_"})
                return bool(members)
            if alias.name in members:
                variables[alias.asname or alias.name] = members[alias.name]
            else:
                submodule = f"{name}.{alias.name}".lstrip(".")
                variables[alias.asname or alias.name] = self._module(submodule, node, variables)
        return True

    def _module(self, name: str, node: ast.stmt, variables: Variables) -> Object | Unknown:
        level = getattr(node, "level", 0)  # the number of dots before a relative name
        if not level and name.partition(".")[0] in LIBRARIES:
            return Unknown(name)
        paths = _paths(name, level, text(variables.get("__file__")))
        if known := next(filter(None, map(self._modules.get, paths)), None):
            return known
        found = self._load_scripts(paths) if len(self._modules) < MAX_MODULES else {}
        path = next(filter(found.__contains__, paths), None)
        if path and len(found[path]) <= MAX_MODULE_LENGTH:
            return self._load(path, found[path], node.lineno)
        return Unknown(f"{WILDCARD}.{name}" if level else name)

    def _load(self, path: str, code: str, line: int) -> Object:
        namespace: dict[str, Value] = {"__name__": path, "__file__": f"{SCRIPT_DIR}/{path}"}
        module = self._modules[path] = Object(namespace, is_class=True)
        if path.endswith(".ipynb") and code.lstrip().startswith("{"):
            with suppress(GroundError):
                code = source.notebook_code(code)
        statements = [
            s for cell in source.cells(code) for s in source.parse(cell, LineageCollector())
        ]
        for node in (node for statement in statements for node in ast.walk(statement)):
            vars(node).update(lineno=line, end_lineno=line)
        self._run_module(statements, namespace)
        return module


def _paths(name: str, level: int, importer: str) -> list[str]:
    """Where a module could be, as seen from the script's folder."""
    folder = posixpath.dirname(importer).removeprefix(SCRIPT_DIR).lstrip("/")
    if run := re.fullmatch(rf"{source.RUN}((?:[0-9a-f]{{2}})+)", name):
        path = posixpath.join(folder, bytes.fromhex(run[1]).decode(errors="replace"))
        return [posixpath.normpath(path + ending) for ending in ("", ".py", ".ipynb")]
    roots = [posixpath.join(folder, "../" * (level - 1))] if level else ROOTS
    stems = [root + name.replace(".", "/") for root in roots]
    endings = (".py", "/__init__.py") if name else ("./__init__.py",)
    return [posixpath.normpath(stem + ending) for stem in stems for ending in endings]
