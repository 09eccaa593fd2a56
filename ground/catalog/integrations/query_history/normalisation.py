"""A query without its values, which is the same for every run of it."""

import re
from collections.abc import Iterable
from dataclasses import replace

from sqlglot import Dialect, TokenType
from sqlglot.dialects import Postgres
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token

from ground.model.credentials import code_without_secrets
from ground.model.errors import Invalid
from ground.model.usage import Use

_NUMBERS = (TokenType.NUMBER, TokenType.HEX_STRING, TokenType.BIT_STRING)
_BY = (TokenType.GROUP_BY, TokenType.ORDER_BY)
_SIZED = (TokenType.DECIMAL, TokenType.VARCHAR, TokenType.NVARCHAR)
MAX_POSITION_DIGITS = 2
# Quick, and good enough to tell that two queries differ only in their values. What is stored always
# comes from the dialect's own tokenizer.
_VALUE = re.compile(
    r"""("[^"]*"|`[^`]*`|--.*|/\*(?s:.*?)\*/|[Bb][Yy]\s[\d\s,]+)|'[^']*'|(?<![\w$-])\d[\d.]*\b"""
)
_ONE = r"(?:-?\?|'\?'|NULL)"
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

    A number becomes ? and a string '?'. A list of values keeps only its first. What is no value
    stays: a column's position in GROUP BY or ORDER BY, the size of a type, and TOP's count.

    >>> without_literals("SELECT a FROM t -- for Ann\\n WHERE b='x' AND c IN (3.5, 4)", Dialect())
    "SELECT a FROM t WHERE b='?' AND c IN (?)"
    """
    try:
        tokens = dialect.tokenize(sql)
    except SqlglotError:
        return ""
    if isinstance(dialect, Postgres):
        tokens = _with_parameters_as_numbers(tokens)
    types = dialect.parser_class.TYPE_TOKENS
    parts, end, in_positions, in_size = [], -1, False, False
    for at, token in enumerate(tokens):
        kind, text = token.token_type, sql[token.start : token.end + 1]
        before = tokens[at - 1].token_type if at else None
        if kind in _NUMBERS:
            is_position = in_positions and len(text) <= MAX_POSITION_DIGITS and text.isdigit()
            if not (is_position or in_size or before in (TokenType.PARAMETER, TokenType.TOP)):
                # pg_stat_statements writes DATE $1, and ?:: is an operator of its own.
                is_typed = before in types or sql.startswith("::", token.end + 1)
                text = "'?'" if is_typed else "?"
        elif kind.name.endswith("STRING"):
            text = "'?'"
        in_list = kind in (TokenType.NUMBER, TokenType.COMMA, TokenType.ASC, TokenType.DESC)
        in_positions = kind in _BY or (in_positions and in_list)
        in_size = (kind == TokenType.L_PAREN and before in _SIZED) or (in_size and in_list)
        parts.append(f" {text}" if token.start > end + 1 else text)
        end = token.end
    text = _ROWS.sub(r"\1", _LIST.sub(r"\1", "".join(parts).strip()))
    return code_without_secrets(text)


def _with_parameters_as_numbers(tokens: list[Token]) -> list[Token]:
    """With `$1` as one token. In other dialects it names a column."""
    joined: list[Token] = []
    for token in tokens:
        if token.token_type == TokenType.NUMBER and joined and joined[-1].text == "$":
            token.start = joined.pop().start
        joined.append(token)
    return joined
