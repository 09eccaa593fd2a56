"""What kind of sensitive value a column's name announces. Its type and values may disagree."""

import re
from collections.abc import Iterable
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
    MAYBE_BIRTH_DATE = auto()  # `born` may be a year or a place
    PERSON = auto()
    USER_NAME = auto()
    MAYBE_PERSON = auto()  # `name`, `owner` or `first`, which may be a thing's or a company's
    ADDRESS = auto()


_PEOPLE = """customer|cust|patient|pat|employee|emp|staff|student|stu|person|people|contact
    |member|guest|visitor|passenger|author|teacher|instructor|professor|doctor|physician|nurse
    |manager|supervisor|applicant|candidate|recipient|sender|beneficiary|donor|buyer|resident
    |borrower|insured|subscriber|(card|account|policy) ?holder|guardian|spouse|mother|father|kin
    |legal|billing|real|nick"""
_PEOPLE_OR_THINGS = """client|driver|owner|tenant|parent|child|user|player|artist|director|agent
    |rep|coach|captain|winner|reviewer|assignee|by|judge|justice|officer|principal|president|ceo
    |chair|mayor|senator|governor|representative|pilot|actor|actress|writer|editor|producer|composer
    |speaker|host|lead|attorney|lawyer|surgeon|provider|prescriber|inspector|analyst|engineer|broker
    |sales ?(person|man)|umpire|referee|nominee|athlete|victim|defendant|approver|creator|who"""
_PARTS = "first|last|given|family|middle|maiden"
# Each is matched against the end of a name, so `work_email` matches and `email_opened` does not.
_NAMES = {
    Announced.PASSWORD: r"""\w*(passwor[dt]|kennwort)|pass ?(word|wd|phrase|code)s?|pwd?
        |(user|db|admin) pass|secrets?|credentials?|cv[vc]
        |(api|access|secret|private|license|encryption|account) ?key
        |security (code|answer)|(api|access|auth|oauth|refresh|session|reset|bearer|id) ?token""",
    Announced.TOKEN: "tokens?|pass|jwt|otp",
    Announced.PIN: "pin",
    Announced.EMAIL: r"\w*email|e ?mails?|mail addr(ess)?",
    Announced.PHONE: r"""(tele|cell|mobile|home|work|day|office|contact)?phones?|msisdn|fax
        |\w*tele?fon([eo]|nummer)?|handynummer
        |(mobile|tel|cell|contact|sms) ?(no|num|number)|(num|no) tel""",
    Announced.MAYBE_PHONE: "mobile|mob|tel|cell|whats ?app|sms|contact",
    Announced.ID_NUMBER: """ssn|soc(ial)? ?sec(urity)?( id)?|national (id|insurance)|tax ?id
        |passport|driv(ers?|ing) licen[cs]e|(credit|debit|payment) ?card|(card|cc) ?(no|num|number)
        |iban|bank account|ip ?addr(ess)?|medical record (no|number)|mrn|nhs (no|number)""",
    Announced.BIRTH_DATE: "dob|d o b|date ?(of ?)?birth|birth ?(date|day|dt)|bdate|born date"
    "|geburtsdatum|(date|fecha) (de )?(naissance|nacimiento)",
    Announced.MAYBE_BIRTH_DATE: "born( on| at)?|birth|birth ?(date ?)?time",
    Announced.PERSON: rf"""\w*(first|last|sur|fore)name|({_PARTS}|sur|fore|f|l|m) ?(names?|nm)
        |name ?({_PARTS})|(vor|nach)name( de[rs] \w+)?|prenom|apellidos?
        |({_PEOPLE}) ?s? ?(full ?)?name|^full ?name|name of ({_PEOPLE})""",
    Announced.USER_NAME: """user ?name|login( ?(name|id))?|screen ?name
        |(facebook|twitter|instagram|linked ?in|skype|telegram)( ?(handle|name|id|profile))?""",
    Announced.ADDRESS: r"""((home|billing|shipping|ship|mailing|street|postal)?addr(ess)?
        |\w*adresse)( ?(line|street|details?|content))?|street( name)?""",
    Announced.ACCOUNT: "account|acct|cc|card|drivers|licen[cs]e",
    Announced.MAYBE_PERSON: f"names?|{_PARTS}|{_PEOPLE}|{_PEOPLE_OR_THINGS}",
}
_SUFFIXES = r"""( ?(address|addr|number|num|no|hash|salt|value|raw|plain|text|\d+
    |home|work|mobile|office|main|primary|secondary|other|c))*"""  # Salesforce adds `__c`
# A name with one of these is of a flag or a measure: `has_email` holds no address.
_ABOUT = re.compile(
    r"^(is|has|n|num|no of|number of) (?!tel)|(^| )(count|total|sum|avg|mean|pct|percent|share"
    r"|revenue|cost|(days|hours|weeks|months|years) (since|to|until)|opt(ed)? ?(in|out)) "
)
_OF_PEOPLE = re.compile(r"gender|sex|nationality|dob|ssn|date of birth|birth ?(date|day|year)")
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


def describes_people(columns: Iterable[str]) -> bool:
    """Whether a table has a column that only a table of people would have."""
    return any(_OF_PEOPLE.fullmatch(" ".join(words(name))) for name in columns)


@cache
def _patterns() -> dict[Announced, re.Pattern[str]]:
    return {
        kind: re.compile(re.sub(r"\n +", "", f"(^| )({names}){_SUFFIXES}$"))
        for kind, names in _NAMES.items()
    }
