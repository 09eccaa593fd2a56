"""Domains with a well-known spelling. Layouts of one thing share a name."""

from ground.structure.domains.basic import LETTER, TokenDomain

_SIXTY = "[0-5][0-9]"
_SECONDS = r"(?::[0-9]{2}(?:\.[0-9]+)?)?"
_VALID_MINUTES = rf":{_SIXTY}(?::(?:{_SIXTY}|60)(?:\.[0-9]+)?)?"
_HALF_DAY = r" ?[AaPp](?:\.[Mm]\.|[Mm])"
_OCTET = "(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"
_HEX = "[0-9A-Fa-f]"
_GROUPS = f"{_HEX}{{1,4}}(?::{_HEX}{{1,4}})*"
_AMOUNT = r"[0-9]+(?:,[0-9]{2,3})*(?:\.[0-9]+)?"
_SYMBOL = "[$€£¥₹]"

TIMES = (
    TokenDomain(
        "Time",
        pattern=f"[0-9]{{1,2}}:[0-9]{{2}}{_SECONDS}{_HALF_DAY}",
        valid=f"(?:0?[0-9]|1[0-2]){_VALID_MINUTES}{_HALF_DAY}",
        alphabet=2.5,
    ),
    TokenDomain(
        "Time",
        pattern=f"[0-9]{{1,2}}:[0-9]{{2}}{_SECONDS}",
        valid=f"(?:[01]?[0-9]|2[0-4]){_VALID_MINUTES}",
        alphabet=4,
    ),
)
PHONES = tuple(
    TokenDomain("Phone", pattern=pattern, alphabet=6)
    for pattern in (
        r"\([0-9]{3}\) ?[0-9]{3}-[0-9]{4}",
        r"(?:1-)?[0-9]{3}-[0-9]{3}-[0-9]{4}",
        r"[0-9]{3}\.[0-9]{3}\.[0-9]{4}",
        r"\+[1-9](?:[-. ()]{0,2}[0-9]){7,14}",
    )
)
IP_ADDRESSES = (
    TokenDomain(
        "IPAddress",
        pattern=r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}",
        valid=rf"{_OCTET}(?:\.{_OCTET}){{3}}",
        alphabet=5,
    ),
    TokenDomain(
        "IPv6Address",
        pattern=f"{_HEX}{{1,4}}(?::{_HEX}{{1,4}}){{7}}|{_GROUPS}::(?:{_GROUPS})?|::{_GROUPS}",
        alphabet=10,
    ),
)
EMAIL = TokenDomain(
    "Email",
    pattern=rf"[-+.%'_0-9{LETTER}]+@(?:[-0-9{LETTER}]+\.)+[A-Za-z]{{2,}}",
    alphabet=20,
)
URL = TokenDomain("URL", pattern=r'(?:(?:https?|ftp)://|www\.)[^\s"<>]+', alphabet=20)
UUID = TokenDomain("UUID", pattern=f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}", alphabet=11)
MONEY = TokenDomain(
    "Money",
    pattern=f"-?{_SYMBOL} ?-?{_AMOUNT}|-?[0-9]+(?:[.,][0-9]+)* ?{_SYMBOL}",
    alphabet=7,
)
