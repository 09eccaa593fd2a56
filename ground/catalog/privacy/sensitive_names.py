"""What kind of sensitive value a column's name announces. Its type and values may disagree."""

import re
from enum import Enum, auto
from functools import cache, lru_cache

from ground.model.search_terms import words


class Announced(Enum):
    PASSWORD = auto()
    TOKEN = auto()  # a word that ordinary columns have too, such as `token` or `pass`
    PIN = auto()
    EMAIL = auto()
    PHONE = auto()
    MAYBE_PHONE = auto()  # `mobile` may be a share of visits, and `cell` a place in a grid
    ID_NUMBER = auto()
    ACCOUNT = auto()
    BIRTH_DATE = auto()
    PERSON = auto()
    MAYBE_PERSON = auto()  # `name` or `owner`, which may be a thing's or a company's
    ADDRESS = auto()


_PEOPLE = """customer|cust|client|patient|employee|emp|staff|student|stu|person|people|contact
    |member|guest|visitor|passenger|driver|owner|author|teacher|instructor|professor|doctor
    |physician|nurse|manager|supervisor|applicant|candidate|recipient|sender|beneficiary|donor
    |buyer|tenant|resident|borrower|insured|(card|account|policy) ?holder|parent|guardian|spouse
    |mother|father|child|kin|legal|billing|real|nick"""
# Each is matched against the end of a name, so `work_email` matches and `email_opened` does not.
_NAMES = {
    Announced.PASSWORD: """pass ?(word|wd|phrase|code)s?|pwd?|(user|db|admin) pass|secrets?
        |credentials?|cv[vc]|(api|access|secret|private|license|encryption|account) ?key
        |security (code|answer)|(api|access|auth|oauth|refresh|session|reset|bearer|id) ?token""",
    Announced.TOKEN: "tokens?|pass|jwt|otp",
    Announced.PIN: "pin",
    Announced.EMAIL: "e ?mails?|mail addr(ess)?",
    Announced.PHONE: """(tele|cell|mobile|home|work)?phones?|msisdn|fax|tele?fon[eo]?
        |(mobile|tel|cell|contact) ?(no|num|number)|(num|no) tel""",
    Announced.MAYBE_PHONE: "mobile|mob|tel|cell|whats ?app",
    Announced.ID_NUMBER: """ssn|social security|national (id|insurance)|passport|tax ?id
        |drivers? licen[cs]e|(credit|debit|payment) ?card|(card|cc) ?(no|num|number)|iban
        |bank account|ip ?addr(ess)?|medical record (no|number)|mrn""",
    Announced.BIRTH_DATE: "dob|date of birth|birth ?(date|day|dt)|bdate|born date",
    Announced.PERSON: f"""(first|last|given|family|middle|maiden|sur|fore|f|l|m) ?names?
        |names? (first|last|middle|given|family)|(vor|nach)name|prenom|apellidos?|user ?name
        |({_PEOPLE}) ?s? ?(full ?)?name|^full ?name|name of ({_PEOPLE})""",
    Announced.ADDRESS: """(home|billing|shipping|mailing|street|postal)?(addr|address|adresse)
        ( ?(line|street|details?|content))?|street( name)?""",
    Announced.ACCOUNT: "account|acct",
    Announced.MAYBE_PERSON: f"name|{_PEOPLE}",
}
_SUFFIXES = r"( ?(address|addr|number|num|no|hash|salt|value|raw|plain|text|home|work|\d+))*"
# A name with one of these is of a flag or a measure: `has_email` holds no address.
_ABOUT = re.compile(
    r"^(is|has|n|num|no of|number of) (?!tel)|(^| )(count|total|sum|avg|mean|pct|percent|share"
    r"|revenue|cost|(days|hours|weeks|months|years) (since|to|until)|opt(ed)? ?(in|out)) "
)
_NOT_POSTAL = re.compile(r"\b(web|url|site|memory|contract|base|mac|net|network) addr")


@lru_cache(maxsize=4096)
def announced_by(column: str) -> Announced | None:
    """
    >>> [announced_by(name) for name in ("workEmail2", "days_since_password", "email_opened")]
    [<Announced.EMAIL: 4>, None, None]
    """
    name = " ".join(words(column))
    if _ABOUT.search(name) or _NOT_POSTAL.search(name):
        return None
    return next((kind for kind, names in _patterns().items() if names.search(name)), None)


@cache
def _patterns() -> dict[Announced, re.Pattern[str]]:
    return {
        kind: re.compile(r"(^| )(" + re.sub(r"\n +", "", names) + f"){_SUFFIXES}$")
        for kind, names in _NAMES.items()
    }
