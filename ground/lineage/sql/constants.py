"""The strings that a script gives to its variables, and later uses as names or statements."""

import re

from ground.lineage.collector import WILDCARD
from ground.lineage.sql.tokens import SIGILS, Tokens

MAX_LENGTH = 200_000  # a longer string counts as unknown
MAX_DEPTH = 10  # of calls within calls
NAMES_A_TABLE = ("IDENTIFIER", "TABLE", "QUERY_TABLE")
QUOTES_A_NAME = ("(", "QUOTENAME", "QUOTE_IDENT")
FORMAT_SPECIFIER = re.compile(r"%[sIL]")


class Constants:
    """`branch` rises at each word of control flow, after which an assignment may not have run."""

    def __init__(self) -> None:
        self.branch = 0
        self._texts: dict[str, dict[int, str]] = {}  # by variable, then by branch

    def assign(self, name: str, text: str) -> None:
        self._texts.setdefault(name, {})[self.branch] = text[:MAX_LENGTH] + WILDCARD * (
            len(text) > MAX_LENGTH
        )

    def get(self, name: str) -> str:
        """A variable's text, or WILDCARD if it is unknown or depends on the branches taken."""
        texts = self._texts.get(name, {})
        possible = {texts[self.branch]} if self.branch in texts else set(texts.values())
        return possible.pop() if len(possible) == 1 else WILDCARD

    def evaluate(self, code: Tokens, start: int, end: int, depth: int = 0) -> str:
        """The text of an expression, with a WILDCARD for each part that only a run would give."""
        terms = code.parts(("||", "+"), start, end)
        return "".join(self._term(code, *term, depth) for term in terms)

    def _term(self, code: Tokens, start: int, end: int, depth: int) -> str:
        if start >= end or depth > MAX_DEPTH:
            return WILDCARD
        if end == start + 1 and code.is_string(start):
            return code.tokens[start].text
        if end == start + 1 + (code.word(start) in SIGILS):
            return self.get(code.variable(start)[0])
        function = code.word(start)
        opening = start + (function != "(")
        if code.word(opening) != "(" or code.closing(opening) != end - 1:
            return WILDCARD
        arguments = code.parts((",",), opening + 1, end - 1)
        first, *rest = (self.evaluate(code, *argument, depth + 1) for argument in arguments)
        if function == "GETVARIABLE":
            return self.get(first.lower())
        if function == "CONCAT":
            return "".join([first, *rest])
        if function == "FORMAT":
            values = iter(rest)
            return FORMAT_SPECIFIER.sub(lambda m: _formatted(m[0], next(values, WILDCARD)), first)
        return first if function in QUOTES_A_NAME else WILDCARD

    def substituted(self, code: Tokens, start: int, end: int) -> str:
        """A statement's text, with the constants put in where it names a table or a file."""
        pieces: list[str] = []
        done = code.tokens[start].start
        for at in range(start, end) if self._texts else ():
            word, is_call = code.words[at], code.word(at + 1) == "("
            if not is_call or word not in (*NAMES_A_TABLE, "GETVARIABLE"):
                continue
            if code.tokens[at].start < done or (last := code.closing(at + 1)) >= end:
                continue
            if word == "GETVARIABLE":
                text = _formatted("%L", self.evaluate(code, at, last + 1))
            else:
                text = self.evaluate(code, at + 2, last)
            if WILDCARD not in text:
                lines = "\n" * code.text(at, last + 1).count("\n")
                pieces += code.script[done : code.tokens[at].start], text, lines
                done = code.tokens[last].end + 1
        return "".join([*pieces, code.script[done : code.tokens[end - 1].end + 1]])


def _formatted(specifier: str, text: str) -> str:
    return "'{}'".format(text.replace("'", "''")) if specifier == "%L" else text
