"""Finding secrets and personal data in code and in messages, and taking them out."""

import re

from ground.model.flow import Language
from ground.model.names import without_credentials

MASK = "***"
NO_ADDRESS = "masked@masked.invalid"  # valid wherever the address was, even as Python's `a@b.c`
NO_CARD = "0" * 16

_WORD = (
    r"(?:pass(?:word|wd|phrase)|pwd|(?<=_)pass|secret|token|credentials"
    r"|(?:secret|access|account|private|api)[_-]?key)"
)
_QUOTE = r"""\\?["']"""  # a notebook is JSON, and so escapes its double quotes
_ASSIGNED = rf"(?:{_QUOTE}\]?|\s{{0,9}}:\s?str)?\s{{0,9}}(?:=[=>]?|:=?)\s{{0,9}}[rbu]?"
_QUOTED = re.compile(
    rf"""(?P<before>{_WORD}{_ASSIGNED}|(?:\bpassword|\bcredentials|identified\s+by)\s{{1,9}})"""
    rf"""(?P<quote>{_QUOTE})(?:''|\\.|[^\n\\])+?(?P=quote)(?!')""",
    re.IGNORECASE,
)
_IN_CONNECTION_STRING = re.compile(
    rf"""(?<![a-z0-9])(?P<before>(?:pg)?{_WORD}=)(?!=)[^\s;&'"\\]+""", re.IGNORECASE
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[,)(\[].*")
_HINTS = ("pass", "pwd", "secret", "token", "credentials", "key", "identified")
_KEY = re.compile(
    r"(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{36,}|xox[abps]-[\w-]{10,}|sk_live_\w{16,}"
    r"|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]*|ground_(?=[\w-]*[A-Z])[\w-]{43}"
)
_PRIVATE_KEY = re.compile(r"(?<=PRIVATE KEY-----)(?:[\w\s+/=]|\\n){40,}(?=-----END)")
_START = r"(?:(?<=\\[nrt])|(?<![\w.+%\\-]))"
_ADDRESS = re.compile(
    _START + r"(?<!://)(?<!(?i:from|join) )[\w.+%-]{1,64}@(?:[\w-]{1,63}\.){1,9}[A-Za-z]{2,}\b"
)
_ANY_ADDRESS = re.compile(r"\w@(?:[\w-]{1,63}\.){1,9}[A-Za-z]{2}")
_CARD = re.compile(r"[2-6](?<![\w.].)\d{3}([ -]?)(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{5})(?!\w)")


def without_secrets(text: str) -> str:
    """`text` with each password, key, e-mail address and card number masked.

    Its lines keep their numbers, and code still parses.

    >>> without_secrets("COPY t FROM 's3://in/t' CREDENTIALS 'aws_secret_access_key=abc'")
    "COPY t FROM 's3://in/t' CREDENTIALS '***'"
    >>> without_secrets("No route to jdbc:postgresql://db/shop?user=ann&password=abc")
    'No route to jdbc:postgresql://db/shop?user=ann&password=***'
    >>> without_secrets("WHERE card = 4111111111111111 OR email = 'ann@example.com'")
    "WHERE card = 0000000000000000 OR email = 'masked@masked.invalid'"
    """
    text = _without_passwords(text)
    text = _ADDRESS.sub(NO_ADDRESS, text) if "@" in text else text
    return _CARD.sub(lambda m: NO_CARD if _passes_luhn(m[0]) else m[0], text)


def code_without_secrets(code: str, language: Language = "sql") -> str:
    """The same for code, which still parses."""
    return without_secrets(code)


def holds_secret(value: str) -> bool:
    """Whether a value has a password, a key or a token in it."""
    return _without_passwords(value) != value


def holds_personal(value: str) -> bool:
    """Whether a value has an e-mail address or a card number in it."""
    if "@" in value and _ANY_ADDRESS.search(value):
        return True
    return any(_passes_luhn(found[0]) for found in _CARD.finditer(value))


def _without_passwords(text: str) -> str:
    folded = text.lower()
    text = without_credentials(text) if "://" in text else text
    if any(hint in folded for hint in _HINTS):  # many times quicker than the searches it spares
        text = _QUOTED.sub(rf"\g<before>\g<quote>{MASK}\g<quote>", text)
        text = _IN_CONNECTION_STRING.sub(_masked_setting, text)
        text = _PRIVATE_KEY.sub(lambda found: re.sub(r".+", MASK, found[0]), text)
    return _KEY.sub(MASK, text)


def _masked_setting(found: re.Match[str]) -> str:
    """Leaves `password=name` where it is code: an argument, or a variable that is set."""
    line = found.string[max(0, found.start() - 200) : found.start()].rpartition("\n")[2]
    is_argument = line.rstrip().endswith(("(", ","))
    is_code = is_argument or _CODE.fullmatch(found[0].removeprefix(found["before"]))
    return found[0] if is_code else found["before"] + MASK


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0
