"""Tell from its names alone whether code may read or write, and so is worth walking."""

import ast
import re

# Matches every call that `files`, `databases` and `spark` know.
SOUNDS_LIKE_IO = re.compile(
    r"open|read|writ|load|save|dump|sql|execute|^(?:to|from|scan|sink|new)_|^(?:query|run|table)$"
    r"|(?:File|Table|[dD]ataset|txt|_map)$|Writer|^shutil$|^copy(?:2|file|tree)$"
)


def mentions(code: ast.AST) -> set[str]:
    """Every name, attribute and keyword in some code."""
    return {
        getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "arg", None) or ""
        for node in ast.walk(code)
    }


def leads_to_files(functions: list[ast.AST]) -> set[str]:
    """The names that may read or write, and those of the functions through which they are used."""
    users: dict[str, set[str]] = {}
    for function in functions:
        for name in mentions(function):
            users.setdefault(name, set()).add(getattr(function, "name", ""))
    leads = list(filter(SOUNDS_LIKE_IO.search, users))
    for name in leads:
        leads += users.pop(name, ())
    return set(leads)
