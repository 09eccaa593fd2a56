"""Reduce Jinja templates, variables and client commands to plain SQL, keeping line numbers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ground.lineage.collector import WILDCARD
from ground.lineage.limits import MAX_NESTING

JINJA_TAG = re.compile(r"\{[{%#]")
# Jinja blocks whose content is captured for later, and not output.
CAPTURES = {"set", "macro", "call", "docs", "test", "materialization"}
BLOCKS = {*CAPTURES, "if", "for"}
MAX_RENDERINGS = 20  # each is parsed, and only an `if` with this many branches needs more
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


Choices = dict[int, int]  # from the position of an `if` tag to that of the branch to output


def renderings(template: str) -> list[str]:
    """Render with every `if` true, then with every `if` false, then with each branch left over.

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
    ways: list[tuple[bool, Choices]] = [(True, {}), (False, {})] if has_else else [(True, {})]
    ways += [(True, choices) for choices in _other_branches(parts)]
    return [_render(parts, *way) for way in ways[:MAX_RENDERINGS]]


def _opens_block(words: list[str]) -> bool:
    return bool(words) and words[0] in BLOCKS and not (words[0] == "set" and "=" in words)


def _closes_block(words: list[str]) -> bool:
    return len(words) == 1 and words[0].startswith("end") and words[0][3:] in BLOCKS


def _other_branches(parts: list[_Fragment]) -> list[Choices]:
    """Choices that reach each branch for which some `if` must be true and another false."""
    found: list[Choices] = []
    inside: Choices = {}  # the open blocks, outermost first, each with its present branch
    for at, (kind, _, words) in enumerate(parts):
        if kind != "block" or len(found) >= MAX_RENDERINGS or len(inside) > MAX_NESTING:
            continue
        if _opens_block(words):
            inside[at] = at
        elif inside and _closes_block(words):
            inside.popitem()
        elif inside and words[:1] in (["elif"], ["else"]):
            inside[next(reversed(inside))] = at
        else:
            continue
        verbs = {parts[branch].words[0] for branch in inside.values()} - {"for"}
        if "elif" in verbs or {"if", "else"} <= verbs:
            agreeing = (c for c in found if all(c.get(k, v) == v for k, v in inside.items()))
            if (choices := next(agreeing, None)) is None:
                found.append(choices := {})
            choices |= inside
    return found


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


def _render(parts: list[_Fragment], passes: bool, choices: Choices) -> str:
    """Render with each loop running once, and each `if` not in `choices` evaluating to `passes`."""
    output: list[str] = []
    line = 1
    opened: list[int] = []  # the position of each block that is open
    shown = [True]  # for the template and each of those, whether its present branch is output
    known: dict[str, str] = {}
    for at, (kind, start, words) in enumerate(parts):
        match kind, words:
            case "block", ["set", name, "=", *value]:
                known[name] = _value(value, known)
            case "block", [verb, *_] if _opens_block(words):
                is_true = choices[at] == at if at in choices else passes
                shown.append(shown[-1] and (verb == "for" or (verb == "if" and is_true)))
                opened.append(at)
            case "block", ["elif" | "else" as verb, *_] if opened:
                by_default = verb == "else" and not passes
                shown[-1] = shown[-2] and (choices.get(opened[-1]) == at or by_default)
            case "block", _ if opened and _closes_block(words):
                del opened[-1], shown[-1]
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
