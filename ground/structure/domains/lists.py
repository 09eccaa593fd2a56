"""Domains that are lists, each read from its library on first use."""

import gzip
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files

from pyarrow import csv

from ground.model.codec import decode
from ground.structure.domains.base import ListDomain

# A few short values may be in a list by chance, so a column needs this many to match one.
MIN_VALUES = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class Codes(ListDomain):
    """Codes in capitals."""

    distinctive: bool = False

    def applies_to(self, values: Collection[str]) -> bool:
        return len(values) >= MIN_VALUES and super().applies_to(values) and max(values).isupper()


@dataclass(frozen=True, eq=False, kw_only=True)
class Vocabulary(ListDomain):
    """Words in any letter case."""

    closed: bool = False
    distinctive: bool = False
    min_values: int = 3

    def match(self, text: str) -> bool:
        return text.lower() in self.values

    def applies_to(self, values: Collection[str]) -> bool:
        return (
            len(values) >= self.min_values and super().applies_to(values) and min(values).isalpha()
        )


def _english() -> Collection[str]:
    """pyspellchecker's words. Its own loader takes five times as long, to list their letters."""
    packed = (files("spellchecker") / "resources" / "en.json.gz").read_bytes()
    return decode(gzip.decompress(packed), dict[str, int])


@cache
def _common_words(*lists: str) -> Collection[str]:
    """The words of some of zxcvbn's lists. Its names are the commonest of the US census."""
    from zxcvbn.frequency_lists import FREQUENCY_LISTS

    return frozenset().union(*(FREQUENCY_LISTS[name] for name in lists))


_names = partial(_common_words, "female_names", "male_names", "surnames")


def _countries() -> Collection[str]:
    import iso3166

    return frozenset({*iso3166.countries_by_alpha2, *iso3166.countries_by_alpha3})


def _currencies() -> Collection[str]:
    import iso4217

    return frozenset(filter(None, iso4217.raw_table))


def _airports() -> Collection[str]:
    """One column of airportsdata's table, whose own loader makes a record of every airfield."""
    options = csv.ConvertOptions(include_columns=["iata"])
    with (files("airportsdata") / "airports.csv").open("rb") as file:
        codes = csv.read_csv(file, csv.ReadOptions(use_threads=False), convert_options=options)
    return frozenset(filter(None, codes["iata"].unique().to_pylist()))


ENGLISH_WORD = Vocabulary("EnglishWord", load=_english, lengths=range(4, 30))
# Most short lists of words, such as colours or directions, are surnames too.
NAME = Vocabulary("Name", load=_names, lengths=range(4, 14), min_values=15)
COUNTRY = Codes("CountryCode", load=_countries, lengths=range(2, 4))
CURRENCY = Codes("CurrencyCode", load=_currencies, lengths=range(3, 4))
AIRPORT = Codes("AirportCode", load=_airports, lengths=range(3, 4))
LISTS = (COUNTRY, CURRENCY, AIRPORT, ENGLISH_WORD, NAME)


def is_word(text: str) -> bool:
    """Whether this is an English word, a person's name, or a proper noun common in Wikipedia."""
    known = ENGLISH_WORD.match(text) or NAME.match(text)
    return known or text.lower() in _common_words("english_wikipedia")
