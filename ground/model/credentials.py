"""Finding secrets and personal data in messages, values and code, and masking them."""

import re
from functools import cache

from ground.model import secret_patterns
from ground.model.names import without_credentials
from ground.model.script_lineage import Language

MASK = "***"
NO_ADDRESS = "masked@masked.invalid"  # valid wherever the address was, even as Python's `a@b.c`
NO_CARD = "0" * 16
LOOKBEHIND = 120  # characters before a string in which to look for a name such as `password =`

_IN_PROSE = (*secret_patterns.ANYWHERE, *secret_patterns.IN_PROSE)


def without_secrets(text: str) -> str:
    """Prose with passwords, keys, e-mail addresses and card numbers masked. Lines are kept.

    >>> without_secrets("No route to jdbc:postgresql://db/shop?user=ann&password=abc")
    'No route to jdbc:postgresql://db/shop?user=ann&password=***'
    >>> without_secrets("Ask ann@example.com. The password is abc")
    'Ask masked@masked.invalid. The password is ***'
    """
    return _without_personal(_without_passwords(text, _IN_PROSE), secret_patterns.ADDRESS)


def code_without_secrets(code: str, language: Language = "sql") -> str:
    """The same for code, which still parses. `password = name` is masked only in a comment.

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
        before = piece.string[max(0, piece.start() - LOOKBEHIND) : piece.start()]
        if _has_hint(before) and _pattern(rf"{secret_patterns.PREFIX}\Z").search(before):
            return quote + _blanked(text) + quote
        is_query = not is_sql and _pattern(secret_patterns.QUERY).search(text)
        return quote + (code_without_secrets if is_query else without_secrets)(text) + quote

    if _has_hint(code) or _has_address(code):
        if is_sql:
            code = _pattern(secret_patterns.SECRET_ROWS).sub(_with_strings_blanked, code)
        pieces = secret_patterns.SQL_PIECE if is_sql else secret_patterns.PYTHON_PIECE
        code = _pattern(pieces).sub(masked, code)
    code = _without_passwords(code, secret_patterns.ANYWHERE)
    return _without_personal(code, secret_patterns.ADDRESS_IN_CODE)


def holds_secret(value: str) -> bool:
    """Whether a value has a password, a key or a token in it."""
    return _without_passwords(value, _IN_PROSE) != value


def holds_personal(value: str) -> bool:
    """Whether a value has an e-mail address or a card number in it."""
    cards = _pattern(secret_patterns.CARD).finditer(value)
    return _has_address(value) or any(_passes_luhn(card[0]) for card in cards)


@cache
def _pattern(text: str) -> re.Pattern[str]:
    """Compiled on first use, since most commands need none."""
    return re.compile(text, re.IGNORECASE | re.VERBOSE)


def _has_hint(text: str) -> bool:
    return any(map(text.lower().__contains__, secret_patterns.HINTS))


def _has_address(text: str) -> bool:
    return ("@" in text or "%40" in text) and bool(_pattern(secret_patterns.DOMAIN).search(text))


def _without_passwords(text: str, patterns: tuple[str, ...]) -> str:
    text = without_credentials(text) if "://" in text else text
    for pattern in patterns if _has_hint(text) else ():
        text = _pattern(pattern).sub(_with_secret_blanked, text)
    return _pattern(secret_patterns.KEY).sub(MASK, text)


def _without_personal(text: str, address: str) -> str:
    text = _pattern(address).sub(NO_ADDRESS, text) if _has_address(text) else text
    cards = _pattern(secret_patterns.CARD)
    return cards.sub(lambda card: NO_CARD if _passes_luhn(card[0]) else card[0], text)


def _with_secret_blanked(found: re.Match[str]) -> str:
    start, end = (place - found.start() for place in found.span("secret"))
    return found[0][:start] + _blanked(found["secret"]) + found[0][end:]


def _with_strings_blanked(found: re.Match[str]) -> str:
    return re.sub("'([^']*)'", lambda string: f"'{_blanked(string[1])}'", found[0])


def _blanked(secret: str) -> str:
    """Mask each line, keeping a final backslash so that the line still continues."""
    return re.sub(r"(?m)^.+?(?=\\\n|$)", MASK, secret)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0
