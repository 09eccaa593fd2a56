"""Lineage read from code, which is parsed and never run."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path

from ground.lineage.collector import LineageCollector
from ground.lineage.limits import MAX_NOTEBOOK_CHARACTERS, check_length
from ground.lineage.python.call import LoadScripts
from ground.lineage.python.interpreter import Interpreter
from ground.lineage.python.notebook_cell import CellTracer
from ground.lineage.python.source import notebook_code
from ground.lineage.sql.session import SqlSession
from ground.lineage.sql.tables import Schemas
from ground.model.errors import GroundError, Invalid
from ground.model.names import language_of
from ground.model.script_lineage import Language, ScriptLineage

__all__ = [
    "CellTracer",
    "code_lineage",
    "collect_lineage",
    "notebook_code",
    "script_lineage",
    "sql_lineage",
]


def sql_lineage(
    sql: str, dialect: str | None = None, schemas: Schemas | None = None
) -> ScriptLineage:
    """The tables and columns that a SQL script reads and writes.

    `schemas` maps a table's name to its column names. A statement that cannot be followed is
    listed in `unresolved`. Raises Invalid for an unknown dialect, and LimitExceeded.

    >>> sql_lineage("CREATE VIEW busy AS SELECT fare + tip AS paid FROM trips").columns
    (('trips.fare', 'busy.paid'), ('trips.tip', 'busy.paid'))
    """
    return code_lineage(sql, "sql", dialect, schemas)


def code_lineage(
    text: str,
    language: Language,
    dialect: str | None = None,
    schemas: Schemas | None = None,
    *,
    beside: LoadScripts = lambda _: {},
    parts: bool = False,
) -> ScriptLineage:
    """The lineage of a script's text. In Python, `dialect` is that of the SQL in its strings.

    A notebook's line numbers refer to its `notebook_code`, which can also be given as "python".
    `beside` loads the modules and SQL files that the script uses. With `parts`, a workbook's sheet
    or an archive's member is added to the file's name, as in `book.xlsx#Sheet`.
    """
    return collect_lineage(text, language, dialect, schemas, beside=beside, parts=parts).lineage()


def collect_lineage(
    text: str,
    language: Language,
    dialect: str | None,
    schemas: Schemas | None,
    *,
    beside: LoadScripts,
    parts: bool,
) -> LineageCollector:
    """As `code_lineage`, with all that was collected on the way."""
    collector = LineageCollector(parts)
    if language in ("recipe", "contract"):  # a recipe's runs record their own lineage
        return collector
    code = notebook_code(text) if language == "notebook" else text.removeprefix("\ufeff")
    check_length(len(code))
    code = code.replace("\r\n", "\n").replace("\r", "\n")
    session = SqlSession(collector, schemas, embedded=language != "sql")
    if language == "sql":
        session.run(code, dialect)
    else:
        interpreter = Interpreter(session, dialect, beside)
        interpreter.run(code)
        interpreter.run_uncalled()
    session.tables.close()
    return collector


def script_lineage(
    path: str | PathLike[str], dialect: str | None = None, schemas: Schemas | None = None
) -> ScriptLineage:
    """The lineage of a `.sql`, `.py` or `.ipynb` file.

    Raises Invalid for any other kind of file, Unreadable, and LimitExceeded.
    """
    file = Path(path)
    if (language := language_of(file.name)) is None:
        raise Invalid(f"{file} is not a script. Give a .sql, .py or .ipynb file.")
    beside = partial(_read_scripts, file.parent)
    return code_lineage(_read(file), language, dialect, schemas, beside=beside)


def _read(path: Path) -> str:
    from ground.tables.decoding import DecodedText
    from ground.tables.files import locate

    file = locate(path)
    with file.reading():
        check_length(file.size, MAX_NOTEBOOK_CHARACTERS)
        with DecodedText(file).open() as stream:
            return stream.read().decode()


def _read_scripts(folder: Path, paths: Sequence[str]) -> dict[str, str]:
    found = {}
    for path in paths:
        with suppress(GroundError, OSError):
            if (folder / path).is_file():
                found[path] = _read(folder / path)
    return found
