import re
import string
import uuid

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.model.discrepancy import value_key
from ground.model.errors import Invalid
from ground.model.shapes import shape_of
from ground.quality import audit
from ground.structure.domains import Domain, ListDomain, PatternDomain
from ground.structure.shapes import count_shapes
from tests.structure.cells import choices, dates, draw, flagged, structure

AIRPORTS = "SFO,LAX,JFK,OAK,ORD,SEA,BOS,DEN,ATL,MIA,PHX,DFW"
SURNAMES = """Kowalski Nguyen Olsen Petrov Yamamoto Schneider Lindquist Romano Ortega Haddad
Ferreira Novak Jansen Moreau Ivanov Castillo Murphy Chaudhry Takahashi Bianchi Dubois Mueller"""
PATHS = [
    "/postmodern/lecs/xia/sld013.htm",
    "/",
    "/~jmh/papers/index.html?from=home&to=2",
    "/images/logo_2.gif",
    "/cgi-bin/search.pl?q=wheel",
    "/courses/cs286/2001/notes/",
    "/a/b.ps.gz",
    "/robots.txt",
]


def addresses(dice):
    return ".".join(str(dice.randrange(256)) for _ in range(4))


FIGURE_5 = [
    (draw(lambda dice: dice.randint(-60, 90)), "Integer", None),
    (choices("UNITED,DELTA,AMERICAN,CONTINENTAL,SOUTHWEST,ALASKA"), "EnglishWord", None),
    (choices(AIRPORTS), "AirportCode", "JFK to OAK"),
    (dates("{y}/{m:02}/{d:02}"), "Date", "19998/05/31"),
    (choices("M,Tu,W,Thu,F,Sat,Sun"), "CapitalWord", None),
    (draw(lambda dice: f"{dice.randrange(24):02}:{dice.randrange(60):02}"), "Time", None),
    (draw(addresses), "IPAddress", "ferret03.webtop.com"),
    (choices('"GET\\b,"POST\\b,"HEAD\\b'), "'\"' UpperWord '\\\\b'", "\\b"),
    ([f"{path}{end}" for path in PATHS for end in ("", "#top", "?page=2")] * 10, "Text", None),
    (["HTTP"] * 300, "'HTTP'", None),
    (["/1.0"] * 300, "'/' Decimal", None),
]


@pytest.mark.parametrize(("cells", "pattern", "error"), FIGURE_5, ids=[row[1] for row in FIGURE_5])
def test_the_columns_of_the_papers_figure_5(cells, pattern, error):
    cells = [*cells, error] if error else cells

    assert structure(cells).pattern == pattern
    assert list(flagged(cells)) == ([error] if error else [])


@pytest.mark.parametrize(
    ("make", "domain"),
    [
        (lambda dice: f"user{dice.randrange(999)}@example.com", "Email"),
        (lambda dice: f"https://example.com/{dice.randrange(999)}?a=b", "URL"),
        (lambda dice: uuid.UUID(int=dice.getrandbits(128)), "UUID"),
        (lambda dice: f"2001:db8::{dice.randrange(9999):x}", "IPv6Address"),
        (lambda dice: f"(510) 555-{dice.randrange(9999):04}", "Phone"),
        (lambda dice: f"+44 20 7946 {dice.randrange(9999):04}", "Phone"),
        (lambda dice: f"${dice.randrange(99999):,}.50", "Money"),
        (lambda dice: f"{dice.randint(1, 12)}:{dice.randrange(60):02} p.m.", "Time"),
        (lambda dice: f"March {dice.randint(1, 28)}, {dice.randint(1990, 2020)}", "Date"),
        (
            lambda dice: dice.choice(
                ["DE", "FR", "US", "JP", "BR", "IN", "ZA", "MX", "NZ", "KE", "SE", "PT"]
            ),
            "CountryCode",
        ),
        (
            lambda dice: dice.choice(["USD", "EUR", "GBP", "JPY", "CHF", "SEK", "NOK"]),
            "CurrencyCode",
        ),
        (
            lambda dice: dice.choice(SURNAMES.split()),
            "Name",
        ),
    ],
)
def test_a_well_known_kind_of_value_is_named(make, domain):
    assert structure(draw(make)).domain == domain


def test_state_codes_are_not_taken_for_countries():
    assert structure(choices("NY,CA,TX,FL,WA,OH,MI,GA,PA,IL")).pattern == "UpperWord(2)"


def test_constants_lengths_and_named_parts_are_found_inside_a_value():
    airports = AIRPORTS.split(",")
    cells = draw(
        lambda dice: (
            f"PO-{dice.randrange(10**5):05} to {dice.choice(airports)} on "
            f"2020-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}"
        )
    )

    assert structure(cells).pattern == "'PO-' Integer(5) ' to ' AirportCode ' on ' Date"


def test_a_column_may_have_two_legitimate_structures():
    def postcode(dice):
        if dice.random() < 0.7:
            return f"{dice.randrange(10**5):05}"
        return f"K{dice.randrange(10)}{dice.choice(string.ascii_uppercase)} {dice.randrange(10)}B1"

    found = structure(cells := draw(postcode))

    assert [round(form.coverage, 1) for form in found.forms] == [0.7, 0.3]
    assert all(re.fullmatch(form.regex, form.example) for form in found.forms)
    assert found.coverage == 1
    assert not flagged(cells)


def test_a_users_pattern_is_a_domain():
    sku = PatternDomain("SKU", pattern=r"(AB|CD)-\d+x?")
    cells = [*draw(lambda dice: f"{dice.choice(['AB', 'CD'])}-{dice.randrange(999)}"), "EF-12"]

    assert structure(cells, domains=[sku]).pattern == "SKU"
    assert list(flagged(cells, domains=[sku])) == ["EF-12"]


def test_a_users_list_is_a_domain():
    cabin = ListDomain("Cabin", load=lambda: {"coach", "business", "first"})
    cells = [*choices("coach,business,first"), *["steerage"] * 20]

    assert flagged(cells, domains=[cabin])["steerage"].reason == "Is not a valid Cabin."


def test_a_domain_needs_only_a_match_function():
    class Palindrome(Domain):
        def match(self, text):
            return text == text[::-1]

    cells = [*choices("level,rotor,kayak,civic"), "wheel"]

    assert list(flagged(cells, domains=[Palindrome("Palindrome")])) == ["wheel"]


def test_a_faulty_pattern_is_refused_by_name():
    with pytest.raises(Invalid, match='"SKU" cannot be read'):
        PatternDomain("SKU", pattern="(a")


@given(st.lists(st.text(max_size=12), min_size=1, max_size=20, unique=True))
def test_shapes_of_an_array_are_those_of_its_values(values):
    shapes, complete = count_shapes(pa.array(values), np.ones(len(values), np.int64), 100)

    assert complete
    assert sorted(s for s, rows in shapes.items() for _ in range(rows)) == sorted(
        map(shape_of, values)
    )


def test_shapes_and_keys_never_change_and_survive_a_cast():
    assert [shape_of(text) for text in ("N725MQ", "12.5", "-3", "Zoë  B.")] == [
        "A9A",
        "9",
        "-9",
        "Aa A.",
    ]
    assert value_key("-999") == value_key("-999.0") == "9d5a3ec4ad3f47e8"


PIECES = st.sampled_from([*"aB7-./ :,é€\\'$+e\n", "12", "Jan", "1999", "0", "@x.org", "inf"])


@given(st.lists(st.lists(PIECES, max_size=6).map("".join), min_size=1, max_size=8), st.data())
def test_any_text_has_a_structure_that_fits_its_example(values, data):
    cells = [value for value in values for _ in range(data.draw(st.integers(1, 40)))]
    found = audit(pa.table({"value": cells}))

    for form in found.structures["value"].forms:
        assert re.fullmatch(form.regex, form.example)
    assert all(cells[one.row - 1] == one.value for one in found)
