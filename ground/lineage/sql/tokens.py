"""A script as a list of words, for the procedural code that is scanned and not parsed."""

from collections.abc import Container, Iterator

from sqlglot import TokenType
from sqlglot.tokenizer_core import Token

STRINGS = {
    TokenType.STRING,
    TokenType.NATIONAL_STRING,
    TokenType.HEREDOC_STRING,
    TokenType.RAW_STRING,
}
NAME = "?"  # the word of a token that cannot be a keyword
SIGILS = ("@", "$", ":")  # come before a variable's name


class Tokens:
    """`words` has each token in upper case. Past either end, the word is a semicolon."""

    def __init__(self, script: str, tokens: list[Token]) -> None:
        self.script, self.tokens = script, tokens
        self.words: list[str] = []
        for token in tokens:
            quoted = token.token_type in STRINGS or token.token_type is TokenType.IDENTIFIER
            qualified = self.words[-1:] in (["."], ["@"], ["#"])
            self.words.append(NAME if quoted or qualified else token.text.upper())

    def word(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ";"

    def is_string(self, at: int) -> bool:
        return at < len(self.tokens) and self.tokens[at].token_type in STRINGS

    def text(self, start: int, end: int) -> str:
        return self.script[self.tokens[start].start : self.tokens[end - 1].end + 1]

    def variable(self, at: int) -> tuple[str, int]:
        """The name that starts here, in lower case and without a sigil, and the token after it."""
        at += self.word(at) in SIGILS
        name = self.tokens[at].text if at < len(self.tokens) else ""
        return name.lower().lstrip("@$"), at + 1

    def variable_list(self, at: int) -> tuple[tuple[str, ...], int]:
        """The names in a list such as `@a, @b`, and the token after it."""
        name, at = self.variable(at)
        names = [name]
        while self.word(at) == ",":
            name, at = self.variable(at + 1)
            names.append(name)
        return tuple(names), at

    def outermost(self, start: int, end: int) -> Iterator[int]:
        """The tokens outside parentheses, up to a semicolon or a parenthesis that closes."""
        depth = 0
        for at in range(start, min(end, len(self.words))):
            word = self.words[at]
            if not depth or word == ";":
                yield at
            depth += (word in ("(", "[")) - (word in (")", "]"))
            if depth < 0 or word == ";":
                return

    def find(self, words: Container[str], start: int, end: int) -> int | None:
        """The first of these words that is outside parentheses."""
        return next((at for at in self.outermost(start, end) if self.words[at] in words), None)

    def closing(self, opening: int) -> int:
        """The parenthesis that closes the one here."""
        return self.find((")", ";"), opening + 1, len(self.words)) or len(self.words)

    def parts(self, separators: Container[str], start: int, end: int) -> list[tuple[int, int]]:
        """The start and end of each part of a list."""
        cuts = [at for at in self.outermost(start, end) if self.words[at] in separators]
        return list(zip([start, *(cut + 1 for cut in cuts)], [*cuts, end], strict=True))
