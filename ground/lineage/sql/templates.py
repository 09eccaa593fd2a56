"""Take out of a script what a template engine or a SQL client would, keeping its line numbers."""

import re

from ground.lineage.collector import HOLE
from ground.lineage.sql.jinja import renderings

VARIABLE = re.compile(r"\$\{[\w:.-]+\}|%\(\w+\)s|(?<![\w'%])%s(?![\w%])")

PSQL_COPY = re.compile(r"^[ \t]*\\(copy\b.*)", re.I | re.M)
CLIENT_COMMAND = re.compile(
    r"^[ \t]*(?:GO(?:[ \t]+\d+)?|/|\\[a-z].*|\.(?:mode|headers?|timer|open|read|output)\b.*)\r?$",
    re.I | re.M,
)
DELIMITER = re.compile(r"^[ \t]*DELIMITER[ \t]+([^\s'\"]+)[ \t\r]*$", re.I | re.M)
# pg_dump follows such a COPY with its rows.
INLINE_ROWS = re.compile(r"(?<=FROM stdin;\n)(?:(?!COPY |\\\.$).*\n)*+\\\.$", re.M)


def plain_sql(script: str) -> list[str]:
    """Each text that the script can come to."""
    without_rows = INLINE_ROWS.sub(lambda rows: "\n" * rows[0].count("\n"), script)
    return [_as_sent(text) for text in renderings(without_rows)]


def _as_sent(script: str) -> str:
    script = VARIABLE.sub(HOLE, script)
    delimiters = set(DELIMITER.findall(script)) - {";"}
    script = DELIMITER.sub("", script)
    for delimiter in delimiters:
        script = re.sub(rf"{re.escape(delimiter)}(?=[ \t\r]*$)", ";", script, flags=re.M)
    return CLIENT_COMMAND.sub(";", PSQL_COPY.sub(r"\1;", script))
