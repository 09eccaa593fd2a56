"""Reduce Jinja templates, variables and client commands to plain SQL, keeping line numbers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ground.lineage.collector import WILDCARD

JINJA_TAG = re.compile(r"\{[{%#]")
# Jinja blocks whose content is captured for later, and not output.
CAPTURES = {"set", "macro", "call", "docs", "test", "materialization"}
VARIABLE = re.compile(r"\$\{[\w:.-]+\}|%\(\w+\)s|(?<![\w'%])%s(?![\w%])")
# The command by which psql, sqlcmd, SQL*Plus and Hive define a variable, and how its use starts.
CLIENT_SIGILS = {"\\set": ":", ":setvar": "$", "define": "&", "set": "$"}
CLIENT_VARIABLE = re.compile(
    r"^[ \t]*(?P<verb>\\set|:setvar|define(?=[ \t]+\w+[ \t]*=)|set(?=[ \t]+[\w:]+[ \t]*=))[ \t]+"
    r"(?:hive(?:var|conf):)?(?P<defined>\w+)[ \t=]+(?P<value>[^\n;$]{1,200}+)(?!\$);?"
    r"|\$\{(?:\w+:)?(?P<braced>\w+)\}|\$\((?P<bracketed>\w+)\)"
    r"|(?:(?<![:\w]):(?P<quote>['\"])?|&&?)(?P<used>\w+)(?(quote)(?P=quote))(?:\.(?=\.))?",
    re.I | re.M,
)

PSQL_COPY = re.compile(r"^[ \t]*\\(copy\b.*)", re.I | re.M)
CLIENT_COMMAND = re.compile(
    r"^[ \t]*(?:GO(?:[ \t]+\d+)?|/|\\[a-z].*|\.(?:mode|headers?|timer|open|read|output)\b.*)\r?$",
    re.I | re.M,
)
DELIMITER = re.compile(r"^[ \t]*DELIMITER[ \t]+([^\s'\"]+)[ \t\r]*$", re.I | re.M)
# pg_dump follows such a COPY with its rows.
INLINE_ROWS = re.compile(r"(?<=FROM stdin;\n)(?:(?!COPY |\\\.$).*\n)*+\\\.$", re.M)


def plain_sql(script: str) -> list[str]:
    """The SQL that the database would receive, once for each rendering of the template."""
    without_rows = INLINE_ROWS.sub(lambda rows: "\n" * rows[0].count("\n"), script)
    return [_as_sent(text) for text in renderings(without_rows)]


def _with_definitions(script: str) -> str:
    """Put in the text of each variable that the script defines for its client, such as psql."""
    values: dict[tuple[str, str], str] = {}

    def substitute(found: re.Match[str]) -> str:
        if found["verb"]:
            sigil = CLIENT_SIGILS[found["verb"].lower()]
            values[sigil, found["defined"].lower()] = found["value"].strip("'\" \t\r;")
            return ";" if found["verb"].lower() != "set" else found[0]
        name = found["braced"] or found["bracketed"] or found["used"]
        value = values.get((found[0][0], name.lower()))
        if value is None:
            return WILDCARD if found["bracketed"] else found[0]
        return f"{found['quote'] or ''}{value}{found['quote'] or ''}"

    return CLIENT_VARIABLE.sub(substitute, script)


def _as_sent(script: str) -> str:
    script = VARIABLE.sub(WILDCARD, _with_definitions(script))
    delimiters = set(DELIMITER.findall(script)) - {";"}
    script = DELIMITER.sub("", script)
    for delimiter in delimiters:
        script = re.sub(rf"{re.escape(delimiter)}(?=[ \t\r]*$)", ";", script, flags=re.M)
    return CLIENT_COMMAND.sub(";", PSQL_COPY.sub(r"\1;", script))


class _Fragment(NamedTuple):
    """Plain text, or a tag as its tokens. A string keeps its quotes."""

    kind: str
    line: int
    words: list[str]


def renderings(template: str) -> list[str]:
    """Render with every `if` true and, if the template has an `else`, with every `if` false.

    Line numbers are preserved. A text that is not a template is returned unchanged.
    """
    if not JINJA_TAG.search(template):
        return [template]
    from jinja2 import TemplateSyntaxError

    try:
        parts = list(_fragments(template))
    except TemplateSyntaxError:  # as for an array, such as '{{1, 2}, {3, 4}}'
        return [template]
    has_else = any(part.kind == "block" and part.words[:1] == ["else"] for part in parts)
    return [_render(parts, passes) for passes in ((True, False) if has_else else (True,))]


def _fragments(template: str) -> Iterator[_Fragment]:
    from jinja2 import Environment

    tag = None
    for line, kind, text in Environment(autoescape=True).lex(template):
        if kind == "data":
            yield _Fragment(kind, line, [text])
        elif kind in ("variable_begin", "block_begin"):
            tag = _Fragment(kind.removesuffix("_begin"), line, [])
        elif tag and kind.endswith("_end"):
            yield tag
            tag = None
        elif tag and kind != "whitespace":
            tag.words.append(text)


def _render(parts: list[_Fragment], passes: bool) -> str:
    """Render with each `if` evaluating to `passes`, and each loop running once."""
    output: list[str] = []
    line = 1
    shown = [True]  # for each block that is open, whether its present branch is output
    known: dict[str, str] = {}
    for kind, start, words in parts:
        match kind, words:
            case "block", ["set", name, "=", *value]:
                known[name] = _value(value, known)
            case "block", ["set", *_] if "=" in words:
                pass  # of several names, or an attribute
            case "block", [verb, *_] if verb in CAPTURES or verb in ("if", "for"):
                shown.append(shown[-1] and (verb == "for" or (verb == "if" and passes)))
            case "block", ["elif" | "else" as verb, *_] if len(shown) > 1:
                shown[-1] = shown[-2] and verb == "else" and not passes
            case "block", [verb] if verb.removeprefix("end") in {*CAPTURES, "if", "for"}:
                shown = shown[:-1] or shown
            case "data" | "variable", _ if shown[-1]:
                text = words[0] if kind == "data" else _value(words, known)
                output += "\n" * (start - line), text
                line = max(line, start) + text.count("\n")
    return "".join(output)


def _value(words: list[str], known: dict[str, str]) -> str:
    """The text of a Jinja expression: a table for dbt's `ref` and `source`, else mostly unknown."""
    texts = [word[1:-1] for word in words if word[0] in "'\""]
    match words:
        case ["config", *_]:
            return ""
        case ["ref", "(", *_, ")"] if texts and "~" not in words:
            return texts[-1]
        case ["source", "(", _, ",", _, ")"] if len(texts) == 2:
            return ".".join(texts)
        case [word]:
            return texts[0] if texts else known.get(word, word if word.isdecimal() else WILDCARD)
    return WILDCARD
