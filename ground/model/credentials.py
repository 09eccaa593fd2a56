"""Finding secrets and personal data in messages, values and code, and taking them out."""

import re
from functools import cache

from ground.model import secret_patterns
from ground.model.names import without_credentials
from ground.model.script_lineage import Language

MASK = "***"
NO_ADDRESS = "masked@masked.invalid"  # valid wherever the address was, even as Python's `a@b.c`
NO_CARD = "0" * 16
LEAD_CHARACTERS = 120  # how far before a string its name may stand

_IN_WORDS = (*secret_patterns.ANYWHERE, *secret_patterns.IN_WORDS)


def without_secrets(text: str) -> str:
    """Words with each password, key, e-mail address and card number masked. No line is lost.

    >>> without_secrets("No route to jdbc:postgresql://db/shop?user=ann&password=abc")
    'No route to jdbc:postgresql://db/shop?user=ann&password=***'
    >>> without_secrets("Ask ann@example.com. The password is abc")
    'Ask masked@masked.invalid. The password is ***'
    """
    return _without_personal(_without_passwords(text, _IN_WORDS), secret_patterns.ADDRESS)


def code_without_secrets(code: str, language: Language = "sql") -> str:
    """The same for code, which still parses: `password = name` is no secret, unless in a comment.

    >>> code_without_secrets("COPY t FROM 's3://in/t' CREDENTIALS 'aws_secret_access_key=abc'")
    "COPY t FROM 's3://in/t' CREDENTIALS '***'"
    >>> code_without_secrets("WHERE card = 4111111111111111 OR a.token=b.token -- pwd: abc")
    'WHERE card = 0000000000000000 OR a.token=b.token -- pwd: ***'
    """
    is_sql = language == "sql"

    def masked(piece: re.Match[str]) -> str:
        if comment := piece["comment"]:
            return without_secrets(comment)
        quote, text = piece["quote"], piece["text"]
        lead = piece.string[max(0, piece.start() - LEAD_CHARACTERS) : piece.start()]
        if _is_hinted(lead) and _pattern(rf"{secret_patterns.LEAD}\Z").search(lead):
            return quote + _blanked(text) + quote
        is_query = not is_sql and _pattern(secret_patterns.QUERY).search(text)
        return quote + (code_without_secrets if is_query else without_secrets)(text) + quote

    if _is_hinted(code) or _has_address(code):
        if is_sql:
            code = _pattern(secret_patterns.SECRET_ROWS).sub(_with_strings_blanked, code)
        code = _pattern(secret_patterns.SQL_PIECE if is_sql else secret_patterns.PYTHON_PIECE).sub(
            masked, code
        )
    code = _without_passwords(code, secret_patterns.ANYWHERE)
    return _without_personal(code, secret_patterns.ADDRESS_IN_CODE)


def holds_secret(value: str) -> bool:
    """Whether a value has a password, a key or a token in it."""
    return _without_passwords(value, _IN_WORDS) != value


def holds_personal(value: str) -> bool:
    """Whether a value has an e-mail address or a card number in it."""
    cards = _pattern(secret_patterns.CARD).finditer(value)
    return _has_address(value) or any(_passes_luhn(card[0]) for card in cards)


@cache
def _pattern(text: str) -> re.Pattern[str]:
    """Compiled on first use, since most commands need none."""
    return re.compile(text, re.IGNORECASE | re.VERBOSE)


def _is_hinted(text: str) -> bool:
    return any(map(text.lower().__contains__, secret_patterns.HINTS))


def _has_address(text: str) -> bool:
    return ("@" in text or "%40" in text) and bool(_pattern(secret_patterns.DOMAIN).search(text))


def _without_passwords(text: str, patterns: tuple[str, ...]) -> str:
    text = without_credentials(text) if "://" in text else text
    for pattern in patterns if _is_hinted(text) else ():
        text = _pattern(pattern).sub(_with_secret_blanked, text)
    return _pattern(secret_patterns.KEY).sub(MASK, text)


def _without_personal(text: str, address: str) -> str:
    text = _pattern(address).sub(NO_ADDRESS, text) if _has_address(text) else text
    return _pattern(secret_patterns.CARD).sub(
        lambda n: NO_CARD if _passes_luhn(n[0]) else n[0], text
    )


def _with_secret_blanked(found: re.Match[str]) -> str:
    start, end = (place - found.start() for place in found.span("secret"))
    return found[0][:start] + _blanked(found["secret"]) + found[0][end:]


def _with_strings_blanked(found: re.Match[str]) -> str:
    return re.sub("'([^']*)'", lambda string: f"'{_blanked(string[1])}'", found[0])


def _blanked(secret: str) -> str:
    """Each line masked. One that ends in a backslash still runs on into the next."""
    return re.sub(r"(?m)^.+?(?=\\\n|$)", MASK, secret)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0
