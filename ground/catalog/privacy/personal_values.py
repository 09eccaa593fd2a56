"""Whether a column holds people's names or street addresses, judged by a sample of its values."""

import re
from collections.abc import Callable, Collection
from functools import cache

from ground.model.search_terms import words

MIN_VALUES = 5  # fewer prove little about a column
# The lists have the names that are common in the US, so they know only some of any group of people.
# They also know a few of any list of places or firms.
KNOWN_IF_ANNOUNCED, KNOWN_OTHERWISE = 0.25, 0.5
MOST, NEARLY_ALL = 0.6, 0.8

_TITLES = frozenset(words("mr mrs ms miss dr prof jr sr ii iii md"))
_NAME = re.compile(r"[^\W\d_]+(?:[ .,'\N{RIGHT SINGLE QUOTATION MARK}-]{1,2}[^\W\d_]+){0,5}\.?")
_STREET = re.compile(
    r"""\b \d{1,6} [a-z]? ,? [ ] (?: [\w.'-]+ [ ] ){1,4}
        (?: street | st | road | rd | avenue | ave | lane | ln | drive | dr | boulevard | blvd | way
          | court | ct | place | pl | terrace | parkway | pkwy | highway | hwy | circle
          | crescent ) \b
    | \b (?: apt | suite | p\.?o\.? [ ] box ) \.? [ ] \d
    | (?: stra(?:ss|ß)e | str\. | straat | gatan | vägen | veien | vej | gasse | weg ) [ ] \d
    | ^ \d{1,4} ,? [ ] (?: rue | avenue | boulevard | chemin ) [ ]
    | ^ (?: calle | avenida | rua | via | viale | piazza ) [ ] \D{3,40} \d""",
    re.IGNORECASE | re.VERBOSE,
)


def share(values: Collection[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(value)) for value in values) / len(values) if values else 0


def are_street_addresses(values: Collection[str]) -> bool:
    return len(values) >= MIN_VALUES and share(values, _STREET.search) > 1 / 2


def are_full_names(values: Collection[str]) -> bool:
    """For a column whose name says nothing. Most values must be a given name and a surname."""
    if len(values) < MIN_VALUES or share(values, _could_be_full_name) < NEARLY_ALL:
        return False
    return share(values, _has_given_name) >= KNOWN_OTHERWISE and share(values, _has_surname) >= MOST


def could_be_names(values: Collection[str]) -> bool:
    return share(values, _NAME.fullmatch) >= NEARLY_ALL


def are_names(values: Collection[str]) -> bool:
    """For a column such as `name`, `owner` or `last`, which may have just one part of each name."""
    if not could_be_names(values):
        return False
    if share(values, _could_be_full_name) > 1 / 2:
        enough = KNOWN_IF_ANNOUNCED if len(values) >= MIN_VALUES else KNOWN_OTHERWISE
        return share(values, _has_given_name) >= enough and share(values, _has_surname) >= MOST
    return len(values) >= MIN_VALUES and share(values, _is_one_name) > KNOWN_OTHERWISE


def _parts(value: str) -> list[str]:
    """The words of a name, given name first."""
    last, _, first = value.partition(",")
    return [word for word in (*words(first), *words(last)) if word not in _TITLES] or [""]


def _could_be_full_name(value: str) -> bool:
    return " " in value and value[0].isupper() and bool(_NAME.fullmatch(value))


def _has_given_name(value: str) -> bool:
    return _parts(value)[0] in _common_names()[0]


def _has_surname(value: str) -> bool:
    """A word that English lacks is taken for a surname, since the lists have few of the world's."""
    last = _parts(value)[-1]
    return last in _common_names()[1] or last not in _english_words()


def _is_one_name(value: str) -> bool:
    return value[0].isupper() and value.casefold() in _common_names()[1]


@cache
def _common_names() -> tuple[frozenset[str], frozenset[str]]:
    """Given names, and all names. zxcvbn lists each word once, so "Lee" is on only one list."""
    from zxcvbn.frequency_lists import FREQUENCY_LISTS as LISTS

    given = frozenset(LISTS["female_names"] + LISTS["male_names"])
    return given, given.union(LISTS["surnames"])


@cache
def _english_words() -> frozenset[str]:
    from zxcvbn.frequency_lists import FREQUENCY_LISTS as LISTS

    return frozenset(LISTS["english_wikipedia"] + LISTS["us_tv_and_film"] + LISTS["passwords"])
