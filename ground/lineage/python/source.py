"""Parse a script or a notebook into syntax trees, skipping what is not Python."""

import ast
import json
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ground.lineage.collector import LineageCollector
from ground.lineage.limits import MAX_NOTEBOOK_CHARACTERS, check_length
from ground.model.errors import Unreadable

# Starts each cell in a notebook's code, as in the "percent" format that editors share.
CELL_MARK = "# %% cell "
CELL = re.compile(rf"^{CELL_MARK}(\d+)\n", re.M)
CELL_MAGIC = re.compile(r"\s*(?:%%(\w+).*|%(sql)\b)")
# A cell of SQL in a Databricks notebook that was saved as a script.
DATABRICKS_SQL = re.compile(r"^# MAGIC %sql\b(.*(?:\n# MAGIC.*)*)", re.M)
# `%run PATH` becomes an import of everything from a module named RUN plus the path in hex.
RUN_MAGIC = re.compile(r"""^([ \t]*)(?:# MAGIC )?%run(?: +-\w+)* +['"]?([^\s'"$]+).*""", re.M)
RUN = "_run_"
MAGICS_OF_PYTHON = {"time", "timeit", "capture", "prun", "pyspark", "spark"}
MAGICS_OF_SQL = {"sql", "sparksql", "bigquery", "duckdb", "dql"}
# Rewrites of IPython and Python 2 syntax into Python 3 with the same lineage.
REWRITES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"^([ \t]*)%time(?:it)?[ \t]+(?!-)": r"\1",
    r"^([ \t]*(?:\w+ *= *)?)%sql[ \t]+(.*)": lambda line: f"{line[1]}_.sql({line[2]!r})",
    r"^([ \t]*(?:\w+ *= *)?)[%!][\w./~{](?:.*\\\n)*.*": lambda line: (
        f"{line[1]}_" + "\n" * line[0].count("\n")
    ),
    r"(^[ \t]*|: +)print\b[ \t]*(?=[^(=.\s])(?:>>)?": r"\1_ = ",
    r"(?<!\\)\\(?=Users)": r"\\\\",
    r"^[ \t]+": lambda indent: indent[0].expandtabs(),
    r"^([ \t]*except [\w.]+), *(\w+):": r"\1 as \2:",
}
# Limited because each repair parses the whole cell again.
MAX_REPAIRS = 40
# Matches every call that `files`, `databases` and `spark` know.
IO_NAME = re.compile(
    r"open|read|writ|load|save|dump|sql|execute|^(?:to|from|scan|sink|new)_|^(?:query|run|table)$"
    r"|(?:File|Table|[dD]ataset|txt|_map)$|Writer|^shutil$|^copy(?:2|file|tree)$|^mergeInto$"
)


class Cell(NamedTuple):
    number: int | None
    line: int
    code: str


def notebook_code(notebook: str) -> str:
    """A notebook's code cells as one text, without their outputs. Line numbers refer to this.

    Raises Unreadable if the text is not a notebook.
    """
    check_length(len(notebook), MAX_NOTEBOOK_CHARACTERS)
    try:
        document = json.loads(notebook)
        sheets = document.get("worksheets") or [document]
        cells = [cell for sheet in sheets for cell in sheet["cells"]]
        return "".join(
            f"{CELL_MARK}{number}\n{''.join(cell.get('source') or cell.get('input') or '')}\n"
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable(
            "This is not a Jupyter notebook, or it is damaged. Open it in Jupyter and save it."
        ) from error


def cells(code: str) -> Iterator[Cell]:
    """The cells of a notebook's code. A script is one cell, with no number."""
    head, *rest = CELL.split(code)
    yield Cell(None, 1, head)
    line = 1 + head.count("\n")
    for number, text in zip(rest[::2], rest[1::2], strict=True):
        yield Cell(int(number), line + 1, text)
        line += 1 + text.count("\n")


def parse(cell: Cell, collector: LineageCollector) -> list[ast.stmt]:
    """A cell's statements, with the script's line numbers. Reports what does not parse."""
    code = DATABRICKS_SQL.sub(_as_spark_sql, _without_cell_magic(cell.code))
    code = RUN_MAGIC.sub(
        lambda m: f"{m[1]}from {RUN}{m[2].encode(errors='replace').hex()} import *", code
    )
    tree = _tree(code)
    if isinstance(tree, int):
        for pattern, python in REWRITES.items():
            code = re.sub(pattern, python, code, flags=re.M)
        tree = _repaired(textwrap.dedent(code).split("\n"), cell.line, collector)
    return ast.increment_lineno(tree, cell.line - 1).body


def _without_cell_magic(code: str) -> str:
    if not (magic := CELL_MAGIC.match(code)):
        return code
    name, skipped, body = magic[1] or magic[2], "\n" * magic[0].count("\n"), code[magic.end() :]
    if name in MAGICS_OF_SQL:
        return f"{skipped}_.sql({body!r})"
    return skipped + body if name in MAGICS_OF_PYTHON else ""


def _as_spark_sql(cell: re.Match[str]) -> str:
    return f"spark.sql({cell[1].replace('# MAGIC', '')!r})" + "\n" * cell[0].count("\n")


def _tree(code: str) -> ast.Module | int:
    """The tree, or the line at which parsing stopped."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about the script's escapes, not ours
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return getattr(error, "lineno", None) or 1


def _repaired(lines: list[str], start: int, collector: LineageCollector) -> ast.Module:
    """Leave out each line that does not parse or, if that is not enough, its whole block."""
    replaced = set()
    for _ in range(MAX_REPAIRS + 1):
        tree = _tree("\n".join(lines))
        if not isinstance(tree, int):
            return tree
        at = min(tree, len(lines)) - 1
        collector.unparsed_lines.add(start + at)
        collector.report(start + at, "this line is not valid Python, so it was skipped")
        if at in replaced:
            _blank_block(lines, at)
        else:
            indent = lines[at][: len(lines[at]) - len(lines[at].lstrip())]
            lines[at] = indent + ("if _:" if lines[at].rstrip().endswith(":") else "_")
            replaced.add(at)
    collector.report(start, f"over {MAX_REPAIRS} lines do not parse, so none of this is followed")
    return ast.Module([], [])


def _blank_block(lines: list[str], at: int) -> None:
    starts = [n for n, line in enumerate(lines) if line[:1].isalpha() or line[:1] in ("_", "@")]
    start = max((n for n in starts if n <= at), default=0)
    end = min((n for n in starts if n > at), default=len(lines))
    lines[start:end] = [""] * (end - start)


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
