"""Parse one statement with sqlglot, trying each dialect and then simpler forms of it."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError

from ground.lineage.collector import WILDCARD

NAME = r"""(?:[\w$#@.-]|"[^"]*"|`[^`]*`|\[[^\]]*\])++"""
STRING = r"'(?:[^'\\]|''|\\.)*+'"
QUERY = r"(?:\(\s*)*+(?:SELECT|SEL|WITH)\b"
# In a CREATE or ALTER TABLE, signs of rows from elsewhere, which must not be simplified away.
HAS_SOURCE = (
    r"\b(?:SELECT|CLONE|SWAP|SWITCH|EXCHANGE|(?:TO|WITH)\s+TABLE|(?<!DISTINCT\s)FROM(?=\s+[^\s(])"
    r"|AS[\s(]+(?:TABLE|EXECUTE|(?:UN)?PIVOT))\b"
)

# Statements that sqlglot lacks or misreads, rewritten as ones with the same lineage.
EQUIVALENTS = {
    rf"^UNLOAD\s*(\(.*\))\s*TO\s+({STRING}).*": r"COPY \1 TO \2",
    rf"^BULK\s+INSERT\s+({NAME})\s+FROM\s+({STRING}).*": r"COPY \1 FROM \2",
    rf"^LOAD\s+DATA\s[\w\s]*?INFILE\s+({STRING})[\w\s]*?INTO\s+TABLE\s+({NAME}).*": (
        r"COPY \2 FROM \1"
    ),
    rf"^(SELECT\b.*?)\bINTO\s+(?:OUT|DUMP)FILE\s+({STRING})(?:.*?(\bFROM\b.*)|.*)": (
        r"COPY (\1 \3) TO \2"
    ),
    rf"^CREATE\s[\w\s]*?STAGE\s+(?:IF\s+NOT\s+EXISTS\s+)?({NAME}).*?\bURL\s*=\s*({STRING}).*": (
        r"COPY \1 FROM \2"
    ),
    rf"^ALTER\s+TABLE\s+({NAME})\s+EXCHANGE\s+PARTITION\b.*?\bWITH\s+TABLE\s+({NAME}).*": (
        r"INSERT INTO \1 SELECT * FROM \2"
    ),
    rf"^ALTER\s+TABLE\s+({NAME})\s+(?:SWITCH\b.*?\bTO|MOVE\s+PART.*?\bTO\s+TABLE)\s+({NAME}).*": (
        r"INSERT INTO \2 SELECT * FROM \1"
    ),
    rf"^ALTER\s+TABLE\s+({NAME})\s+(?:(?:APPEND|(?:REPLACE|ATTACH)\s+PART.*?)\s+FROM\s+(?!\()"
    rf"|ATTACH\s+PARTITION\s+(?={NAME}\s+(?:FOR|DEFAULT)\b))({NAME}).*": (
        r"INSERT INTO \1 SELECT * FROM \2"
    ),
    r"^CREATE\s+SNAPSHOT\s+TABLE\b": "CREATE TABLE",
    rf"^ALTER\s+TABLE\s+({NAME})\s+UPDATE\b": r"UPDATE \1 SET",
    rf"^EXCHANGE\s+TABLES\s+({NAME})\s+AND\s+({NAME}).*": r"ALTER TABLE \1 SWAP WITH \2",
    rf"^((?:CREATE\s[^(]*?\bAS|INSERT\s+INTO\s+{NAME}(?:\s*\([^()]*\))?(?:\s+BY\s+NAME)?)\s+)"
    r"((?:WITH\b.*\)\s*)?(?:UN)?PIVOT\s+(?:\(\s*(?:SELECT|FROM)\b|[^\s(]).*)": (
        r"\1SELECT * FROM (\2)"
    ),
    # The literal rows of a dump have no lineage, and would take most of the parsing time.
    rf"(?<=\))(?:\s*+,\s*+\((?:{STRING}|[-+\d.,\s]|NULL|TRUE|FALSE)*+\)){{20,}}+": "",
    r"^(?:REPLACE|UPSERT)\s+INTO\b": "INSERT INTO",
    r"^DELETE\s+FROM\s+TABLE\s+(?!WHERE\b)": "DELETE FROM ",
    r"^REPLACE\s+VIEW\b": "CREATE VIEW",
    rf"\bIDENTIFIER\s*\(\s*'({NAME})'\s*\)": r"\1",
    r"\bIDENTIFIER\((?:[^()]|\([^()]*\))*\)": WILDCARD,
    rf"\(\s*(?:TITLE|FORMAT)\s+{STRING}\s*\)": "",
}
# Applied cumulatively when a statement does not parse. Each drops a part that has no lineage.
SIMPLIFICATIONS = {
    r"(?<=[\w\]])\s*[-+*/]=": " =",
    r"\sDISTRIBUTED\s+(?:BY\s*\([^()]*\)|RANDOMLY|REPLICATED)": "",
    r"\bOUTPUT\s+(?:INSERTED|DELETED|\$action)\b.*?(?=\b(?:FROM|WHERE|SELECT|VALUES)\b|$)": "",
    r"(?:\sINTO\s+STRICT|(?<=^SELECT)\s+INTO)\s+\w+(?:\s*,\s*\w+)*": "",
    r"\bDELETE\s+WHERE\b": f"WHEN MATCHED THEN UPDATE SET {WILDCARD} = 1 WHERE",
    rf"^DELETE\s+FROM\s+({NAME}\s+FROM\b)": r"DELETE \1",
    rf"^(UPDATE\s+{NAME})(\s+FROM\s.*?)(\sSET\s.*?)(\sWHERE\s.*|$)": r"\1\3\2\4",
    r"^(INSERT\s.*?)\bEXEC(?:UTE)?\s.*": r"\1 VALUES (NULL)",
    rf"^(COPY\s.*?\b(?:FROM|TO)\s+{STRING}).*": r"\1",
    r"\s(?:WITH\s+(?:NO\s+)?DATA|WITH\s+\w*\s*CHECK\s+OPTION|WITH\s+READ\s+ONLY)\b[^)]*$": "",
    rf"^CREATE\s[^(]*?((?:TEMP(?:ORARY)?\s+)?(?:TABLE|VIEW)\s+(?:IF\s+NOT\s+EXISTS\s+)?{NAME})"
    rf"(?:(\s*\([\w\s,]*\))|).*?\bAS\s*(?={QUERY})": r"CREATE \1\2 AS ",
    rf"^CREATE\s(?!.*{HAS_SOURCE})[^(]*?((?:TEMP(?:ORARY)?\s+)?TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?"
    rf"{NAME}).*": r"CREATE \1",
    rf"^(?!.*{HAS_SOURCE})(ALTER\s+TABLE\s+(?:IF\s+EXISTS\s+)?(?:ONLY\s+)?{NAME})\s.*": (
        r"\1 SET TBLPROPERTIES (a=1)"
    ),
}
# Transact-SQL's OUTPUT ... INTO is parsed apart, and kept under this key in the tree's `meta`.
OUTPUT_INTO = "output_into"
OUTPUT_CLAUSE = (
    r"\bOUTPUT\s+((?:(?!\b(?:FROM|OUTPUT)\b).)*?)\bINTO\s+"
    rf"({NAME}(?:\s*\((?!\s*SELECT\b)[^()]*\))?)"
)
FLAGS = re.I | re.S

# sqlglot logs any statement that it gives up on, credentials and all; we report it instead.
_parsing = ContextVar("parsing", default=False)
logging.getLogger("sqlglot").addFilter(lambda _: not _parsing.get())


class Parsed(NamedTuple):
    tree: exp.Expr
    dialect: str


class Unparsed(NamedTuple):
    lines_in: int
    problem: str


def parse(text: str, dialects: Sequence[str]) -> Iterator[Parsed | Unparsed]:
    """The statement's tree, or why it has none. One that renames several tables gives several."""
    quiet = _parsing.set(True)
    try:
        results = [_parse_with_output(each, dialects) for each in _equivalents(text)]
    finally:
        _parsing.reset(quiet)
    return iter(results)


def _equivalents(text: str) -> list[str]:
    if renames := re.match(r"RENAME\s+(?:TABLE\s)?(.*)", text, FLAGS):
        pairs = re.findall(rf"({NAME})\s+TO\s+({NAME})", renames[1], FLAGS)
        return [f"ALTER TABLE {old} RENAME TO {new}" for old, new in pairs]
    if quoted := re.match(rf"UNLOAD\s*\(\s*({STRING}|\$\$.*\$\$)\s*\)(.*)", text, FLAGS):
        query = re.sub(r"['\\]'", "'", quoted[1][1:-1]).strip("$").rstrip("; \n")
        text = f"UNLOAD ({query}){quoted[2]}"
    for pattern, equivalent in EQUIVALENTS.items():
        text = _rewrite(pattern, equivalent, text)
    return [text]


def _parse_with_output(text: str, dialects: Sequence[str]) -> Parsed | Unparsed:
    changes_rows = re.match(r"INSERT|UPDATE|DELETE|MERGE|WITH", text, FLAGS)
    clause = changes_rows and re.search(OUTPUT_CLAUSE, text, FLAGS)
    if not clause or not re.search(r"\b(?:INSERTED|DELETED)\s*\.|\$action", clause[1], FLAGS):
        return _parse(text, dialects)
    main = _parse(text.replace(clause[0], "\n" * clause[0].count("\n"), 1), dialects)
    columns = re.sub(r"\$action", "NULL", clause[1], flags=FLAGS)
    lines, table = "\n" * text.count("\n", 0, clause.start(1)), " ".join(clause[2].split())
    logged = _parse(f"{lines}INSERT INTO {table} SELECT {columns}", dialects)
    if isinstance(logged, Unparsed):
        return logged
    if isinstance(main, Parsed):
        main.tree.meta[OUTPUT_INTO] = logged.tree
    return main


def _parse(text: str, dialects: Sequence[str]) -> Parsed | Unparsed:
    failures = []
    for variant in _simplified(text):
        for dialect in dialects:
            try:
                tree = sqlglot.parse_one(variant, dialect)
            except Exception as error:  # on bad input sqlglot can raise more than its own errors
                failures.append(error)
            else:
                if not isinstance(tree, exp.Command):
                    return Parsed(tree, dialect)
    return _explain(text, failures)


def _simplified(text: str) -> Iterator[str]:
    yield text
    for pattern, simpler in SIMPLIFICATIONS.items():
        if text != (text := _rewrite(pattern, simpler, text)):
            yield text


def _rewrite(pattern: str, template: str, text: str) -> str:
    def replacement(match: re.Match[str]) -> str:
        new = match.expand(template)
        return new + "\n" * (match[0].count("\n") - new.count("\n"))

    return re.sub(pattern, replacement, text, flags=FLAGS)


def _explain(text: str, failures: list[Exception]) -> Unparsed:
    """Say where the likeliest dialect failed. At most one word is quoted, so no secret leaks."""
    verb = re.match(r"\w*", text.lstrip("( \n"))
    problem = f"this {verb[0].upper() if verb else ''} statement could not be parsed"
    first = failures[0] if failures else None
    if not (isinstance(first, ParseError) and first.errors):
        return Unparsed(0, problem)
    place = first.errors[0]
    word = place.get("highlight") or ""
    return Unparsed((place.get("line") or 1) - 1, problem + f' near "{word}"' * word.isidentifier())
