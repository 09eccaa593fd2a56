"""Finding phone, card and bank account numbers and vendors' keys in text.

A cheap pattern finds candidates, and a library checks them. Each library loads only when a text
has a candidate, which most crawls never meet.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from importlib import import_module

from ground.model import secret_patterns

Span = tuple[int, int]

# The countries in which a number with no country code is tried.
REGIONS = ("US", "GB", "DE", "FR", "AU", "IN", "JP", "NL", "BR")
MAX_PHONE_DIGITS = 15
# The plugins of detect-secrets that know a key by its format alone.
_VENDORS = (
    *("aws", "azure_storage_key", "discord", "github_token", "gitlab_token", "openai"),
    *("pypi_token", "sendgrid", "slack", "square_oauth", "stripe", "telegram_token"),
)
_KEY_CONTEXT = 60  # characters on each side of a candidate that may belong to the key


def card_numbers(text: str) -> Iterator[Span]:
    return _checked(secret_patterns.CARD, _is_card, text)


def ibans(text: str) -> Iterator[Span]:
    return _checked(secret_patterns.IBAN, _is_iban, text)


def phone_numbers(text: str) -> Iterator[Span]:
    """Numbers with a country code, grouped as phone numbers are, or after a word such as "call"."""
    for found in _pattern(secret_patterns.PHONE).finditer(text):
        before = text[max(0, found.start() - 20) : found.start()]
        is_announced = bool(_pattern(secret_patterns.BEFORE_PHONE).search(before))
        if (is_announced or not found[0].isdigit()) and _is_phone(found[0], is_announced):
            yield found.span()


def vendor_keys(text: str) -> Iterator[Span]:
    for found in _pattern(secret_patterns.RANDOM_TEXT).finditer(text):
        start, end = max(0, found.start() - _KEY_CONTEXT), found.end() + _KEY_CONTEXT
        for pattern in _vendor_patterns():
            yield from (key.span() for key in pattern.finditer(text, start, end))


def replaced(text: str, spans: Iterator[Span], replacement: Callable[[str], str]) -> str:
    """`text` with each span replaced. Spans that overlap are replaced as one."""
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += text[done:start], replacement(text[start:end])
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _checked(pattern: str, is_valid: Callable[[str], bool], text: str) -> Iterator[Span]:
    return (found.span() for found in _pattern(pattern).finditer(text) if is_valid(found[0]))


@cache
def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.VERBOSE)


def _is_card(number: str) -> bool:
    from stdnum import luhn

    return bool(luhn.is_valid(re.sub(r"\D", "", number)))


def _is_iban(number: str) -> bool:
    from stdnum import iban

    return bool(iban.is_valid(number, check_country=False))


@lru_cache(maxsize=1024)
def _is_phone(number: str, is_announced: bool) -> bool:
    """A number that is written only as phones are need not be in service. Any other must be."""
    if is_announced or _pattern(secret_patterns.NORTH_AMERICAN_PHONE).fullmatch(number):
        return 7 <= sum(map(str.isdigit, number)) <= MAX_PHONE_DIGITS
    if not _pattern(secret_patterns.PHONE_START).match(number):
        return False
    import phonenumbers

    if number.startswith("+"):
        return phonenumbers.is_possible_number_string(number, "ZZ")
    grouping = phonenumbers.Leniency.EXACT_GROUPING
    return any(
        phonenumbers.PhoneNumberMatcher(number, region, grouping).has_next() for region in REGIONS
    )


@cache
def _vendor_patterns() -> list[re.Pattern[str]]:
    """Only the patterns are used, since the scanner itself may send a key to its vendor."""
    modules = (import_module(f"detect_secrets.plugins.{name}") for name in _VENDORS)
    return [
        pattern
        for module in modules
        for plugin in vars(module).values()
        if getattr(plugin, "__module__", None) == module.__name__
        for pattern in getattr(plugin, "denylist", ())
        if "(=|," not in pattern.pattern  # AWS's guess at any 40 characters in a call
    ]
