"""A query without its values, which is the same for every run of it."""

import re
from collections.abc import Iterable
from dataclasses import replace

from sqlglot import Dialect, TokenType
from sqlglot.errors import SqlglotError

from ground.model.credentials import code_without_secrets
from ground.model.errors import Invalid
from ground.model.usage import Use

_NUMBERS = (TokenType.NUMBER, TokenType.HEX_STRING, TokenType.BIT_STRING)
_BY = (TokenType.GROUP_BY, TokenType.ORDER_BY)
MAX_POSITION_DIGITS = 2
# Quick, and good enough to tell that two queries differ only in their values. What is stored always
# comes from the dialect's own tokenizer.
_VALUE = re.compile(
    r"""("[^"]*"|`[^`]*`|--.*|/\*(?s:.*?)\*/|[Bb][Yy]\s[\d\s,]+)|'[^']*'|(?<![\w$-])\d[\d.]*\b"""
)
_ONE = r"(?:-?\$?0|'\?'|\?|NULL)"
_LIST = re.compile(rf"(\bIN ?\( ?{_ONE})(?: ?, ?{_ONE})+", re.I)
_ROWS = re.compile(r"(\bVALUES ?\([^()]*\))(?: ?, ?\([^()]*\))+", re.I)


def dialect_named(name: str | None) -> Dialect:
    """Raises Invalid."""
    try:
        return Dialect.get_or_raise(name)
    except ValueError:
        raise Invalid(f'"{name}" is not one of sqlglot\'s dialects.') from None


def normalised(uses: Iterable[Use], dialect: str | None) -> list[Use]:
    """The uses, each with its query `without_literals`. Each fingerprint is tokenised only once."""
    named, known = dialect_named(dialect), dict[str, str]()

    def text(query: str) -> str:
        fingerprint = "\0".join(filter(None, _VALUE.split(query)))
        if fingerprint not in known:
            known[fingerprint] = without_literals(query, named)
        return known[fingerprint]

    return [replace(use, query=text(use.query)) if use.query else use for use in uses]


def without_literals(sql: str, dialect: Dialect) -> str:
    """The query on one line with no comment, and still SQL. Empty if it cannot be read.

    A list of values keeps only its first, and a column's position in GROUP BY or ORDER BY stays.

    >>> without_literals("SELECT a FROM t -- for Ann\\n WHERE b='x' AND c IN (3.5, 4)", Dialect())
    "SELECT a FROM t WHERE b='?' AND c IN (0)"
    """
    try:
        tokens = dialect.tokenize(sql)
    except SqlglotError:
        return ""
    parts, end, in_positions = [], -1, False
    for token in tokens:
        kind, text = token.token_type, sql[token.start : token.end + 1]
        if kind in _NUMBERS:
            text = text if in_positions and len(text) <= MAX_POSITION_DIGITS else "0"
        elif kind.name.endswith("STRING"):
            text = "'?'"
        in_positions = kind in _BY or (in_positions and kind in (TokenType.NUMBER, TokenType.COMMA))
        parts.append(f" {text}" if token.start > end + 1 else text)
        end = token.end
    text = _ROWS.sub(r"\1", _LIST.sub(r"\1", "".join(parts).strip()))
    return code_without_secrets(text)
