"""Finding secrets and personal data in messages, values and code, and masking them."""

import re
from functools import cache

from ground.model import secret_patterns
from ground.model.identifiers import card_numbers, ibans, phone_numbers, replaced, vendor_keys
from ground.model.names import without_credentials
from ground.model.script_lineage import Language

MASK = "***"
NO_ADDRESS = "masked@masked.invalid"  # valid wherever the address was, even as Python's `a@b.c`
NO_CARD = "0" * 16
LOOKBEHIND = 320  # characters before a string in which to look for a name such as `password =`

_IN_PROSE = (*secret_patterns.ANYWHERE, *secret_patterns.IN_PROSE)


def without_secrets(text: str) -> str:
    """Prose with passwords, keys, e-mail addresses and personal numbers masked. Lines stay.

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
    if language == "contract":
        return _yaml_without_secrets(code)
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

    if _has_hint(code) or "@" in code or "%40" in code:
        if is_sql:
            code = _pattern(secret_patterns.SECRET_ROWS).sub(_with_strings_blanked, code)
        pieces = secret_patterns.SQL_PIECE if is_sql else secret_patterns.PYTHON_PIECE
        code = _pattern(pieces).sub(masked, code)
    code = _without_passwords(code, secret_patterns.ANYWHERE)
    return _without_personal(code, secret_patterns.ADDRESS_IN_CODE)


def without_pasted_secrets(text: str) -> str:
    """What a person wrote, with passwords and keys masked. They may name whom to contact.

    >>> without_pasted_secrets("The password is hashed. Ask ann@example.com, or try password=abc")
    'The password is hashed. Ask ann@example.com, or try password=***'
    """
    if not holds_secret(text):
        return text
    pieces = _pattern(f"({secret_patterns.DESCRIPTIVE})").split(text)
    return "".join(
        piece if index % 2 else _without_passwords(piece, _IN_PROSE)
        for index, piece in enumerate(pieces)
    )


def _yaml_without_secrets(text: str) -> str:
    """A bare mask would be an alias in YAML, so one that is a whole value is quoted."""
    masked = without_secrets(text)
    return re.sub(rf"(?m)(?<=[:-] ){re.escape(MASK)}\S*(?=\s*$)", r'"\g<0>"', masked)


def holds_secret(value: str) -> bool:
    """Whether a value has a password, a key or a token in it."""
    return _without_passwords(value, _IN_PROSE) != value


def holds_personal(value: str) -> bool:
    """Whether a value has an e-mail address, or a card, bank account or phone number in it."""
    return _has_address(value) or any(
        any(find(value)) for find in (card_numbers, ibans, phone_numbers)
    )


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
    if patterns is _IN_PROSE and "@" in text and "/" in text:
        text = _pattern(secret_patterns.LOGIN).sub(_with_secret_blanked, text)
    text = _pattern(secret_patterns.KEY).sub(MASK, text)
    return replaced(text, vendor_keys(text), lambda _: MASK)


def _without_personal(text: str, address: str) -> str:
    """A number becomes zeros, which are valid wherever it was."""
    text = _pattern(address).sub(NO_ADDRESS, text) if _has_address(text) else text
    text = replaced(text, ibans(text), lambda iban: iban[:2] + "0" * (len(iban) - 2))
    text = replaced(text, card_numbers(text), lambda _: NO_CARD)
    return replaced(text, phone_numbers(text), lambda number: re.sub(r"\d", "0", number))


def _with_secret_blanked(found: re.Match[str]) -> str:
    start, end = (place - found.start() for place in found.span("secret"))
    return found[0][:start] + _blanked(found["secret"]) + found[0][end:]


def _with_strings_blanked(found: re.Match[str]) -> str:
    return re.sub("'([^']*)'", lambda string: f"'{_blanked(string[1])}'", found[0])


def _blanked(secret: str) -> str:
    """Mask each line, keeping a final backslash so that the line still continues."""
    return re.sub(r"(?m)^.+?(?=\\\n|$)", MASK, secret)
