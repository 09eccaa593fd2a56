"""A query without its values, which is the same for every run of it."""

from sqlglot import Dialect, TokenType
from sqlglot.errors import SqlglotError

from ground.model.credentials import code_without_secrets
from ground.model.errors import Invalid

_NUMBERS = (TokenType.NUMBER, TokenType.HEX_STRING, TokenType.BIT_STRING)


def dialect_named(name: str | None) -> Dialect:
    """Raises Invalid."""
    try:
        return Dialect.get_or_raise(name)
    except ValueError:
        raise Invalid(f'"{name}" is not one of sqlglot\'s dialects.') from None


def without_literals(sql: str, dialect: Dialect) -> str:
    """The query on one line with no comment, and still SQL. Empty if it cannot be read.

    >>> without_literals("SELECT a FROM t -- for Ann\\n WHERE b='x' AND c > 3.5", Dialect())
    "SELECT a FROM t WHERE b='?' AND c > 0"
    """
    try:
        tokens = dialect.tokenize(sql)
    except SqlglotError:
        return ""
    parts, end = [], -1
    for token in tokens:
        text = "0" if token.token_type in _NUMBERS else sql[token.start : token.end + 1]
        if token.token_type.name.endswith("STRING") and token.token_type not in _NUMBERS:
            text = "'?'"
        parts.append(f" {text}" if token.start > end + 1 else text)
        end = token.end
    return code_without_secrets("".join(parts).strip())
