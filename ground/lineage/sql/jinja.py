"""What a Jinja template would give, as far as that can be told without running it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ground.lineage.collector import HOLE

OPENING = re.compile(r"\{[{%#]")
# What stands between one of these and its end is kept for later, and is not output.
CAPTURES = {"set", "macro", "call", "docs", "test", "materialization"}


class _Piece(NamedTuple):
    """Plain text, or a tag as its tokens. A string keeps its quotes."""

    kind: str
    line: int
    words: list[str]


def renderings(template: str) -> list[str]:
    """The text if each `if` passes and, where that differs, if each takes its `else`.

    Lines keep their numbers. A text that is no template is given as it is.
    """
    if not OPENING.search(template):
        return [template]
    from jinja2 import TemplateSyntaxError

    try:
        pieces = list(_pieces(template))
    except TemplateSyntaxError:  # as for an array, such as '{{1, 2}, {3, 4}}'
        return [template]
    has_else = any(piece.kind == "block" and piece.words[:1] == ["else"] for piece in pieces)
    return [_render(pieces, passes) for passes in ((True, False) if has_else else (True,))]


def _pieces(template: str) -> Iterator[_Piece]:
    from jinja2 import Environment

    tag = None
    for line, kind, text in Environment(autoescape=True).lex(template):
        if kind == "data":
            yield _Piece(kind, line, [text])
        elif kind in ("variable_begin", "block_begin"):
            tag = _Piece(kind.removesuffix("_begin"), line, [])
        elif tag and kind.endswith("_end"):
            yield tag
            tag = None
        elif tag and kind != "whitespace":
            tag.words.append(text)


def _render(pieces: list[_Piece], passes: bool) -> str:
    """A loop goes round once."""
    parts: list[str] = []
    line = 1
    shown = [True]  # for each block that is open, whether its present branch is output
    known: dict[str, str] = {}
    for kind, start, words in pieces:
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
                parts += "\n" * (start - line), text
                line = max(line, start) + text.count("\n")
    return "".join(parts)


def _value(words: list[str], known: dict[str, str]) -> str:
    """dbt's `ref` and `source` name tables; what most other expressions give is not known."""
    texts = [word[1:-1] for word in words if word[0] in "'\""]
    match words:
        case ["config", *_]:
            return ""
        case ["ref", "(", *_, ")"] if texts and "~" not in words:
            return texts[-1]
        case ["source", "(", _, ",", _, ")"] if len(texts) == 2:
            return ".".join(texts)
        case [word]:
            return texts[0] if texts else known.get(word, word if word.isdecimal() else HOLE)
    return HOLE
