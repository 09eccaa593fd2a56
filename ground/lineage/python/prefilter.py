"""Decide from its names alone whether code may read or write, and so is worth interpreting."""

import ast
import re

# Matches every call that `files`, `databases` and `spark` know.
IO_NAME = re.compile(
    r"open|read|writ|load|save|dump|sql|execute|^(?:to|from|scan|sink|new)_|^(?:query|run|table)$"
    r"|(?:File|Table|[dD]ataset|txt|_map)$|Writer|^shutil$|^copy(?:2|file|tree)$"
)


def names_used(code: ast.AST) -> set[str]:
    """Every name, attribute and keyword in some code."""
    return {
        getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "arg", None) or ""
        for node in ast.walk(code)
    }


def names_reaching_io(functions: list[ast.AST]) -> set[str]:
    """The names that look like I/O, and the functions that use them directly or indirectly."""
    users: dict[str, set[str]] = {}
    for function in functions:
        for name in names_used(function):
            users.setdefault(name, set()).add(getattr(function, "name", ""))
    found = list(filter(IO_NAME.search, users))
    for name in found:
        found += users.pop(name, ())
    return set(found)
