"""The tokenizer of expressions, and a cursor over its tokens."""

import re
from dataclasses import dataclass

from ground.model.errors import Invalid, LimitExceeded

MAX_LENGTH = 100_000

_TOKEN = re.compile(
    r"""
    (?P<space>  \s+ | --[^\n]* )
  | (?P<number> (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? )
  | (?P<text>   '(?:[^']|'')*+' )
  | (?P<quoted> "(?:[^"]|"")*+" | `(?:[^`]|``)*+` )
  | (?P<word>   [^\W\d]\w* )
  | (?P<symbol> \?\? | \|\| | <= | >= | <> | != | == | \S )
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class LexicalToken:
    kind: str
    text: str
    start: int

    @property
    def unquoted(self) -> str:
        if self.kind not in ("text", "quoted"):
            return self.text
        quote = self.text[0]
        return self.text[1:-1].replace(quote * 2, quote)


class Tokens:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise LimitExceeded(f"An expression may have up to {MAX_LENGTH:,} characters.")
        self.text = text = text.encode(errors="replace").decode()  # Arrow rejects lone surrogates
        found = (LexicalToken(m.lastgroup or "", m[0], m.start()) for m in _TOKEN.finditer(text))
        self._left = [token for token in found if token.kind != "space"]
        self._left.append(LexicalToken("end", "", len(text)))
        self._left.reverse()

    @property
    def next(self) -> LexicalToken:
        return self._left[-1]

    def pop(self) -> LexicalToken:
        return self._left.pop()

    def at(self, *words: str) -> bool:
        """Whether these keywords or symbols come next, in this order."""
        return [token.text.upper() for token in self._left[: -len(words) - 1 : -1]] == [*words]

    def skip(self, *words: str) -> bool:
        """Consume these words if they come next, and return whether they did."""
        if found := self.at(*words):
            del self._left[-len(words) :]
        return found

    def expect(self, *words: str) -> None:
        if not self.skip(*words):
            raise self.expected(f'"{" ".join(words)}"')

    def expected(self, what: str) -> Invalid:
        token = self.next
        found = "the end" if token.kind == "end" else f'"{token.text[:30]}"'
        return Invalid(f"Expected {what} at character {token.start + 1}, but found {found}.")
