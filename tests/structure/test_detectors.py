import random

import numpy as np
import pyarrow as pa
import pytest

from ground.catalog.privacy.masking import Mask
from ground.quality import audit
from ground.quality.detectors import duplicate_rows
from tests.structure.cells import amounts, choices, dates, draw, flagged, table
from tests.structure.histories import History

CITIES = choices("Birmingham,Montgomery,Huntsville,Tuscaloosa")
STREETS = draw(
    lambda dice: f"{dice.randrange(999)} {dice.choice(['MAPLE', 'CHURCH', 'HARBOR'])} BOULEVARD"
)
CODES = draw(lambda dice: f"AB-{dice.randrange(10**5):05}")
PAGES = draw(lambda dice: f"{dice.randint(1, 300)}-{dice.randint(301, 400)}")
VOCABULARY = ["carefully", "regular", "deposits", "packages", "furiously", "pending", "accounts"]
DAYS = dates("{y}-{m:02}-{d:02}")

CASES = [
    (CODES, "AB-1234", "structure", None),
    (CODES, "XB-12345", "structure", None),
    (amounts(), "5o.1", "structure", None),
    (amounts(), "tbd", "placeholder", None),
    (amounts(), "50,25", "notation", "50.25"),
    (amounts(), "inf", "invalid", None),
    (amounts(), "-999", "placeholder", None),
    (DAYS, "9999-12-31", "placeholder", None),
    (amounts(), "5012.3", "outlier", None),
    (amounts(), "-48.2", "outlier", None),
    (DAYS, "2998-05-31", "outlier", None),
    ([f"{amount} kg" for amount in amounts()], "5012.3 kg", "outlier", None),
    (DAYS, "1999-02-30", "invalid", None),
    (draw(lambda dice: f"{dice.randrange(24)}:{dice.randrange(60):02}"), "25:61", "invalid", None),
    (choices("USD,EUR,GBP,JPY,CHF,SEK,NOK,DKK,PLN"), "QQQ", "invalid", None),
    (PAGES, "12-Mar", "invalid", None),
    (CITIES, "#REF!", "invalid", None),
    (CITIES, "Birmingam", "misspelling", "Birmingham"),
    (CITIES, "MONTGOMERY", "misspelling", "Montgomery"),
    (STREETS, "12 MAPLE BOULEVRAD", "misspelling", "12 MAPLE BOULEVARD"),
    (STREETS, "12 ELmM BOULEVARD", "characters", None),
    (CITIES, "Huntsville ", "characters", "Huntsville"),
    (CITIES, "MontrÃ©al", "characters", "Montréal"),
    (CITIES, "Coeur d&#39;Alene", "characters", "Coeur d'Alene"),
    (CITIES, "35233", "characters", None),
]


@pytest.mark.parametrize(("clean", "fault", "kind", "advice"), CASES, ids=[c[1] for c in CASES])
def test_one_fault_is_flagged_and_nothing_else(clean, fault, kind, advice):
    found = flagged([*clean[:100], fault, *clean[100:]])

    assert list(found) == [fault]
    assert (found[fault].row, found[fault].kind, found[fault].suggestion) == (101, kind, advice)


def package_size(dice):
    """Nearly always an amount and a unit, and else whatever a buyer typed."""
    if dice.random() < 0.96:
        return f"{dice.randint(1, 64)} {dice.choice(['OZ', 'LB', 'CT'])}"
    return "".join(dice.choices(["12", "PK", "/", " ", "X", "(", ")", "-"], k=6)).strip()


@pytest.mark.parametrize(
    "cells",
    [
        draw(lambda dice: round(dice.lognormvariate(3, 2), 2), 3000),
        draw(lambda dice: round(dice.paretovariate(1.2), 2), 3000),
        draw(lambda dice: (dice.random() > 0.9 and dice.randint(1, 5000)) or 0, 3000),
        draw(lambda dice: round(dice.gauss(5, 2), 1), 3000),
        draw(lambda dice: dice.randint(-1, 99)),
        [*choices("male"), *["female"] * 4],
        [*choices("Iran,Peru,Chad,Mali"), "Iraq"],
        [*choices("NY,NJ,CT,PA,MA,VT,NH"), "NC", "WY", "TX", "OR"],
        [*CITIES, "Bay St. Louis", "Winston-Salem"],
        choices("1,2,3,4+"),
        [code + ("" if row % 50 == 0 else "XYZ"[row % 3]) for row, code in enumerate(CODES)],
        draw(lambda dice: " ".join(dice.sample(VOCABULARY, 6))[dice.randrange(4) : 30]),
        [f"item {number}" for number in range(1000)],
        draw(lambda dice: f"{dice.randrange(10 ** dice.randint(1, 7)):,}"),
        [*choices("15-24K,25-34K,35-49K,50-74K,75-99K"), "250K+", "Under 15K"],
        [*choices("9,10,11,12", 3000), *["other"] * 6],
        draw(lambda dice: dice.choice(["", "S"]) + str(dice.randrange(10**5, 10**6))),
        draw(lambda dice: dice.choice([*range(300, 450, 4), 31_742, 31_782, 32_004])),
        draw(package_size, 3000),
        [*draw(lambda dice: "M" + "".join(dice.choices("ABCDE", k=2)), 3000), *["ML4"] * 20],
    ],
    ids=range(20),
)
def test_natural_variety_is_left_alone(cells):
    assert not flagged(cells)


def test_a_minority_with_a_unit_is_flagged_with_the_bare_number():
    cells = [f"{amount} kg" if row % 4 == 0 else amount for row, amount in enumerate(amounts())]

    found = flagged(cells)

    assert set(found) == {cell for cell in cells if isinstance(cell, str)}
    assert all(one.value == f"{one.suggestion} kg" for one in found.values())


def test_a_minority_of_percentages_is_flagged_though_they_read_as_numbers():
    cells = [f"{amount}%" if row % 4 == 0 else amount for row, amount in enumerate(amounts())]

    assert set(flagged(cells)) == {cell for cell in cells if isinstance(cell, str)}


def test_a_second_date_layout_is_flagged():
    other = dates("{m:02}/{d:02}/{y}", 80)

    found = flagged([*DAYS, *other])

    assert set(found) == set(other)
    assert {one.kind for one in found.values()} == {"notation"}


def test_strays_scattered_far_from_a_compact_column_are_all_found():
    strays = draw(lambda dice: round(dice.uniform(150, 900), 2), 30)

    assert set(flagged([*amounts(), *strays])) == set(map(str, strays))


def test_flipped_signs_mirror_a_column_and_a_tail_that_crosses_zero_does_not():
    sizes = draw(lambda dice: round(dice.lognormvariate(3, 1), 2), 1000)
    cells = [-size if row % 20 == 0 else size for row, size in enumerate(sizes)]

    assert set(flagged(cells)) == {str(cell) for cell in cells if cell < 0}
    assert not flagged([round(size - 4, 2) for size in sizes])


def test_regular_refunds_are_no_flipped_signs():
    sizes = draw(lambda dice: round(dice.uniform(20, 90), 2), 1000)
    cells = [-size if row % 20 == 0 else size for row, size in enumerate(sizes)]

    found = audit(table(row=range(1000), line_amount=cells, weight=cells))

    assert {one.column for one in found} == {"weight"}


def test_many_numbers_among_a_few_words_are_flagged():
    numbers = [str(number) for number in range(100, 160)]

    assert set(flagged([*choices("red,green,blue", 600), *numbers])) == set(numbers)


def test_a_common_value_with_a_decimal_comma_is_no_misspelling():
    found = flagged([*amounts(), *[1.89] * 30, "1,89", "1,89", "2,5"])

    assert {value: (one.kind, one.suggestion) for value, one in found.items()} == {
        "1,89": ("notation", "1.89"),
        "2,5": ("notation", "2.5"),
    }


def test_a_recurring_category_with_a_mark_on_it_is_still_a_stray():
    assert list(flagged([*choices("9,10,11,12", 3000), *["10?"] * 6])) == ["10?"]


def test_marks_that_recur_among_codes_are_no_category():
    assert list(flagged([*choices("AB-1,AB-2,AB-3", 3000), *["?!"] * 12])) == ["?!"]


def sales(fuel_rows):
    products = choices("bread,milk,eggs,rice", 1000)
    quantities = draw(lambda dice: dice.randint(1, 6), 1000)
    for row in fuel_rows:
        products[row], quantities[row] = "fuel", 9000 + 13 * row
    return {"row": range(1000), "product": products, "quantity": quantities}


def test_far_values_that_another_column_sets_apart_are_a_kind_of_their_own():
    columns = sales(range(0, 1000, 50))
    with_unit = [f"{quantity} ml" for quantity in columns["quantity"]]

    assert not list(audit(table(**columns)))
    assert not list(audit(table(**columns | {"quantity": with_unit})))


def test_far_values_are_outliers_among_others_of_their_kind_and_in_the_last_delivery():
    scattered = sales(range(0, 1000, 50)) | {"product": choices("bread,milk", 1000)}

    for columns in (scattered, sales(range(980, 1000))):
        assert [one.kind for one in audit(table(**columns))] == ["outlier"] * 20


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("area_code", [*draw(lambda dice: dice.randint(1000, 1300)), 81_010]),
        ("ship.store", [*draw(lambda dice: dice.randint(280, 450)), 31_862]),
        ("growth", [*draw(lambda dice: round(dice.expovariate(0.2), 1)), -3.5]),
        ("postal_code", [*draw(lambda dice: dice.randint(1000, 99_999)), *CODES[:40]]),
        (
            "school_id",
            [*choices("kentucky,michigan,stanford,ncstate"), "ekentucky", "yale", "rice"],
        ),
        (
            "player_id",
            [*draw(lambda dice: "".join(dice.sample("abcdefghijklmnop", 5)) + "001"), "o'nei001"],
        ),
    ],
)
def test_a_name_may_say_that_values_are_codes_or_have_a_sign(name, cells):
    assert not list(audit(table(row=range(len(cells)), **{name: cells})))


def shops(rows=400):
    dice = random.Random(0)
    codes = [dice.randrange(20) for _ in range(rows)]
    towns = [
        "Leeds",
        "York",
        "Hull",
        "Bath",
        "Derby",
        "Exeter",
        "Oxford",
        "Luton",
        "Dover",
        "Wigan",
    ]
    return {
        "row": list(range(rows)),
        "shop": [f"S{code:02}" for code in codes],
        "town": [towns[code % 10] for code in codes],
    }


def test_a_value_is_outvoted_by_the_rows_that_share_its_determinant():
    columns = shops()
    right, columns["town"][200] = columns["town"][200], columns["town"][201]

    [found] = audit(table(**columns))

    assert (found.row, found.column, found.suggestion) == (201, "town", right)
    assert found.reason == "Differs from most rows with the same shop."


def test_a_value_that_changed_for_good_is_not_outvoted():
    columns = shops()
    for row in range(370, 400):
        columns["town"][row] = columns["town"][0]

    assert not list(audit(table(**columns)))


def test_a_column_that_mostly_equals_another_may_differ_from_it():
    before = shops()["town"]
    after = [before[0] if row % 50 == 25 else town for row, town in enumerate(before)]

    assert repr(audit(table(row=range(400), before=before, after=after))) == (
        "<Audit discrepancies=0 groups=0>"
    )


def test_a_row_that_disagrees_in_many_columns_has_the_wrong_determinant():
    columns = shops()
    for name, groups in (("owner", 7), ("bank", 6)):
        columns[name] = [f"{name} {int(shop[1:]) % groups}" for shop in columns["shop"]]
    columns["shop"][200] = f"S{(int(columns['shop'][200][1:]) + 1) % 20:02}"

    assert [(one.row, one.column) for one in audit(table(**columns))] == [(201, "shop")]


def test_both_rows_of_a_repeated_key_are_flagged():
    found = audit(table(order_id=[*range(100), 7], amount=amounts(101)))

    assert [(one.row, one.kind) for one in found] == [(8, "duplicate_key"), (101, "duplicate_key")]


def test_half_of_a_key_may_repeat_as_often_as_chance_would_have_it():
    homes = draw(lambda dice: dice.randrange(2500), 150)

    assert len(set(homes)) < len(homes)
    assert not list(audit(table(home_id=homes, shop_id=[row % 7 for row in range(150)])))


def test_a_load_that_ran_twice_is_flagged_as_repeated_rows():
    columns = {"day": DAYS, "city": CITIES, "amount": amounts(), "code": CODES}

    found = audit(table(**{name: cells + cells[:150] for name, cells in columns.items()}))

    assert [(one.row, one.column, one.kind) for one in found] == [
        (row, None, "duplicate_row") for row in range(301, 451)
    ]


def test_a_few_copies_in_a_table_far_larger_than_its_sample_are_all_found(monkeypatch):
    monkeypatch.setattr(duplicate_rows, "HASHES_AT_ONCE", 100_000)
    dice, size = np.random.default_rng(0), 300_000
    rows = pa.table({name: dice.integers(0, 50_000, size) for name in "abcd"})
    rows = pa.concat_tables([rows, rows[1000:1005]])

    audited = [one.row for one in audit(rows) if one.kind == "duplicate_row"]
    crawled = History.of([rows]).analysis.findings.groups

    assert audited == list(range(size + 1, size + 6))
    assert [group.count for group in crawled if group.kind == "duplicate_row"] == [5]


def test_checks_that_a_table_is_too_large_for_are_named():
    dice = random.Random(0)
    notes = [" ".join(dice.choices(VOCABULARY, k=dice.randint(6, 9))) for _ in range(70_000)]

    in_text, in_sample = audit(table(note=notes)).report().notes

    assert in_text.endswith("in the free text of note.")
    assert in_sample.startswith("Dependencies")


def test_an_outer_space_matters_in_a_name_and_not_in_a_sentence():
    sentence = " ".join(VOCABULARY * 2)

    assert not flagged([*(f"{sentence} {n}" for n in STREETS), f"{sentence} 1 MAPLE BOULEVARD "])
    assert flagged([*CITIES, "Mobile "])["Mobile "].cause == "padding"


def test_rows_that_coincide_by_chance_are_not_repeats():
    answers = {f"q{n}": draw(lambda dice: dice.randint(1, 5), 500, seed=n) for n in range(4)}

    assert not list(audit(table(**answers)))


def test_a_pattern_violation_is_explained_by_a_usual_value():
    codes = [f"N{10000 + 7 * row}" for row in range(200)]

    found = flagged([*codes, "N14228", "N14228", "D942DN"])["D942DN"]

    assert found.reason == 'Does not look like the other values, such as "N14228".'


@pytest.mark.parametrize("layout", ["N{}", "N' {}", 'N" {}', "u{}@example.com"])
def test_masking_leaves_no_value_in_a_reason(layout):
    cells = [*(layout.format(10000 + 7 * row) for row in range(200)), "?!"]
    summary = audit(table(value=cells)).findings()

    [group] = Mask({"value": "personal"}, b"salt").summary(summary).groups

    assert not any(map(str.isdigit, group.reason))
