"""One event is one cause, from the delivery that brings it until it is repaired or accepted."""

import json
import random

import pytest
import xlsxwriter

from tests.blame.conftest import Team
from tests.causes.shop import COPY, deliver, heard, orders, places

SCRIPTS = {
    "paid": "SELECT id, batch, code, amount FROM 'sales.csv' WHERE id % 10 > 0",
    "totals": "SELECT batch, sum(amount) AS revenue FROM 'paid.csv' GROUP BY 1 ORDER BY 1",
}


def batch(number, unit=1, prefix="AB"):
    pick = random.Random(number)
    amounts = (pick.uniform(20, 40) * unit for _ in range(60))
    return [
        f"{100 * number + n},b{number:02},{prefix}-{pick.randrange(1000, 9999)},{amount:.2f}"
        for n, amount in enumerate(amounts)
    ]


@pytest.fixture
def sell(catalog, team):
    """Writes six good batches and then the given ones, and runs the pipeline."""

    def write(*more, good=6, prefix="AB"):
        batches = [*(batch(n, prefix=prefix) for n in range(good)), *more]
        rows = (row for one in batches for row in one)
        team.write("sales.csv", "\n".join(["id,batch,code,amount", *rows]))
        for name in SCRIPTS:
            team.run(f"{name}.sql", f"{name}.csv")
        catalog.crawl(team.lake)

    for name, query in SCRIPTS.items():
        team.write(f"{name}.sql", f"COPY ({query}) TO '{name}.csv'")
    for good in (4, 5, 6):
        write(good=good)
    catalog.subscribe("totals.csv")
    return write


def test_amounts_that_stay_too_large_are_one_open_cause_until_they_are_corrected(catalog, sell):
    sell(batch(6, 100))
    [cause] = catalog.causes()
    sell(batch(6, 100), batch(7))
    [still] = catalog.causes()

    sell(batch(6), batch(7), batch(8))

    assert {name for name, _ in places(cause)} == {"sales.csv", "paid.csv", "totals.csv"}
    assert (still.id, str(still.blame.origin)) == (cause.id, "lake/sales.csv.amount")
    assert "60 rows added" in cause.blame.reason
    assert catalog.causes() == []
    assert heard(catalog) == [[("resolved", cause.id)], [("discrepancies", cause.id)]]


def test_an_accepted_level_covers_more_rows_like_those_and_not_one_far_beyond(catalog, sell):
    sell(batch(6, 100))
    [accepted] = catalog.causes()
    catalog.update_cause(accepted.id, "accepted")
    sell(batch(6, 100), batch(7, 100))
    assert catalog.causes() == []

    sell(batch(6, 100), batch(7, 100), [*batch(8, 100)[:-1], batch(8, 100_000)[-1]])

    [cause] = catalog.causes()
    assert ("sales.csv", "amount") in {(e.dataset[5:], e.column) for e in cause.effects}
    assert heard(catalog)[0] == [("discrepancies", cause.id)]


def test_rewritten_text_is_traced_by_the_rows_that_changed(catalog, sell):
    sell(batch(6), prefix="CD")

    [copied] = [one for one in catalog.discrepancies("paid.csv") if one.kind == "drift"]

    assert str(catalog.blame(copied.id).origin) == "lake/sales.csv.code"
    assert len(catalog.causes()) == 1
    first = catalog.why("paid.csv")[0]
    assert (first.name, first.column) == ("lake/sales.csv", "code")


def test_a_cause_that_gets_far_worse_is_told_again(catalog, team):
    deliver(catalog, team, orders(0))
    catalog.subscribe("orders.csv")
    for day, largest in enumerate((2_000, 2_100, 3_000_000), 1):
        deliver(catalog, team, orders(day) + f"200,AB-9999,{largest}\n")

    [cause] = catalog.causes()

    assert heard(catalog) == [[("discrepancies", cause.id)]] * 2


def test_a_far_larger_outlier_is_no_part_of_a_standing_one(embedded, team):
    for day, largest in enumerate((2_000, 2_100, 3_000_000)):
        team.write("orders.csv", orders(day) + f"200,AB-9999,{largest}\n")
        embedded.crawl(team.lake)

        assert [cause.standing for cause in embedded.causes()] == [day < 2]


def test_the_sheets_of_one_workbook_share_a_cause(catalog, team):
    for day, odd in enumerate((None, "oops")):
        with xlsxwriter.Workbook(team.lake / "book.xlsx") as book:
            for sheet in (book.add_worksheet(), book.add_worksheet()):
                for at, row in enumerate(orders(day + 5 * sheet.index, odd).splitlines()):
                    sheet.write_row(at, 0, row.split(",")[1:2])
        catalog.crawl(team.lake)

    [cause] = catalog.causes()

    assert {name for name, _ in places(cause)} == {"book.xlsx#Sheet1", "book.xlsx#Sheet2"}


def test_many_added_columns_are_news_and_what_they_hold_is_one_standing_cause(catalog, team):
    deliver(catalog, team, orders(0))
    catalog.subscribe("orders.csv")
    header, *rows = orders(0).splitlines()
    extra = [[f"x{c}" for c in range(20)]]
    extra += [["#REF!" if n == c else f"{n * c}" for c in range(20)] for n in range(200)]
    lines = (",".join([old, *new]) for old, new in zip([header, *rows], extra, strict=True))

    deliver(catalog, team, "\n".join(lines))

    assert [(cause.standing, len(cause.effects)) for cause in catalog.causes()] == [(True, 20)]
    assert heard(catalog) == [[("schema", None)]]


def test_a_late_table_and_its_copy_are_one_cause_until_data_arrives(catalog, lake, team):
    long_ago = Team(lake)
    long_ago.write("report.sql", COPY)
    for day in range(5):
        deliver(catalog, long_ago, orders(day))
    [cause] = catalog.causes()

    deliver(catalog, team, orders(5))

    assert places(cause) == [("orders.csv", "late"), ("report.csv", "late")]
    assert catalog.cause(cause.id).state == "resolved"


def test_the_links_of_nested_tables_are_not_checked_against_other_tables(catalog, lake):
    records = [{"id": n, "items": [{"size": n}, {"size": n + 1}]} for n in range(200)]
    (lake / "nested.json").write_text(json.dumps(records))
    (lake / "parent.csv").write_text(
        "parent_id,size\n" + "".join(f"{n},{n}\n" for n in range(1, 196))
    )

    catalog.crawl(lake)

    assert "_parent_id" in [one.name for one in catalog.dataset("nested.json#items").columns]
    assert catalog.causes() == []
