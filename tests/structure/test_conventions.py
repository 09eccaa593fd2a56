"""What curated tables do on purpose is not flagged, and weak signs count only among clear ones."""

from ground.quality import audit
from tests.structure.cells import choices, draw, flagged, table

AGES = draw(lambda dice: dice.randrange(75), 900)
ZIP_CODES = draw(lambda dice: dice.randrange(10000, 99999))
CITIES = choices("Birmingham,Montgomery,Huntsville,Tuscaloosa")
TYPOS = [f"Birming{letter}ham" for letter in "abcdefijklmnop"]


def test_a_top_coded_age_is_no_violation():
    assert list(flagged([*AGES, *["75+"] * 9, "7o"])) == ["7o"]


def test_unknown_is_a_category_beside_age_bands():
    assert not flagged([*choices("18-24,25-34,35-44,45-54,55-64,65-74"), *["Unknown"] * 4])


def test_lists_of_valid_values_are_valid_once_there_are_several():
    lists = ["10001, 10002", "20001, 20002, 20003", "30001; 30002"]

    assert not flagged([*ZIP_CODES, *lists])
    assert list(flagged([*ZIP_CODES, lists[0]])) == [lists[0]]


def test_a_default_id_in_many_rows_is_flagged():
    found = audit(table(order_id=[*range(1000, 1300), *[1007] * 40], city=[*CITIES, *CITIES[:40]]))

    assert {(one.value, one.cause) for one in found} == {("1007", "overused")}


def test_customers_who_come_back_are_not():
    customers = draw(lambda dice: dice.randrange(100_000), 20_000)

    assert not list(audit(table(order_id=range(20_000), customer_id=customers)))


def test_weak_signs_count_only_in_a_table_with_many_errors():
    rest = {"side": ["Bay", *["Buy"] * 150, *["Sell"] * 149], "year": [*[2020] * 299, 2002]}

    tidy = {one.value for one in audit(table(city=CITIES, **rest))}
    messy = {one.value for one in audit(table(city=[*TYPOS, *CITIES[len(TYPOS) :]], **rest))}

    assert tidy == set()
    assert messy == {*TYPOS, "Bay", "2002"}
