"""Labels, rules and descriptions stay with the data through renames, copies and moves."""

import json
import re
import shutil

import pytest

import ground
from ground.model.errors import Conflict, NotFound
from tests.governance.acting import acting
from tests.governance.test_masking import columns, stored, write

WAGE = "7654"  # every planted wage starts with this


def pay(path, rows=30, start=0, header=("id", "dept", "wage")):
    path.parent.mkdir(exist_ok=True)
    numbers = range(start, start + rows)
    cells = numbers, [f"d{n % 3}" for n in numbers], [f"{WAGE}{n * 37:05}.25" for n in numbers]
    write(path, **dict(zip(header, cells, strict=True)))


def has_wage(data):
    """A whole wage, since four digits could be part of any id."""
    return bool(re.search(rb"7654\d{5}\.25", data))


def names(catalog):
    return [one.name for one in catalog.datasets()]


def next_day(lake):
    (lake / "pay_2026-01-01.csv").unlink()
    pay(lake / "pay_2026-01-02.csv", start=100)


def renamed_with_a_new_row(lake):
    (lake / "pay_2026-01-01.csv").unlink()
    pay(lake / "people/earnings.csv", rows=31)


def replaced_by_other_rows_and_name(lake):
    (lake / "pay_2026-01-01.csv").unlink()
    pay(lake / "earnings.csv", start=100)


def rotated(lake):
    (lake / "pay_2026-01-01.csv").rename(lake / "last_old.csv")
    pay(lake / "pay_2026-01-01.csv", start=100)


def backed_up(lake):
    shutil.copy(lake / "pay_2026-01-01.csv", lake / "safe.csv")


def delivered_and_backed_up(lake):
    pay(lake / "pay_2026-01-01.csv", start=100)
    backed_up(lake)


def joined_by_a_partition_with_another_header(lake):
    pay(lake / "pay_2026-01-02.csv", start=100, header=("id", "dept", "gross"))


def header_in_capitals(lake):
    pay(lake / "pay_2026-01-01.csv", start=100, header=("ID", "Dept", "Wage"))


def column_renamed(lake):
    pay(lake / "pay_2026-01-01.csv", start=100, header=("id", "dept", "gross"))


def header_lost(lake):
    pay(file := lake / "pay_2026-01-01.csv", start=100)
    file.write_text(file.read_text().partition("\n")[2])


EVENTS = [
    *(next_day, renamed_with_a_new_row, replaced_by_other_rows_and_name, rotated, backed_up),
    *(joined_by_a_partition_with_another_header, header_in_capitals, column_renamed, header_lost),
    delivered_and_backed_up,
]


@pytest.mark.parametrize("event", EVENTS)
def test_a_label_and_a_rule_outlast(catalog, location, lake, event, caplog):
    pay(lake / "pay_2026-01-01.csv")
    write(lake / "prices.csv", id=range(30), price=range(30))
    catalog.crawl(lake)
    catalog.label("pay_2026-01-01.csv", "wage")
    catalog.restrict("dataset", "pay_2026-01-01.csv", deny=["bob"])
    event(lake)

    report = catalog.crawl(lake)

    assert not report.failed
    assert names(acting(catalog, "bob")) == ["lake/prices.csv"]
    assert columns(catalog, "prices.csv")["price"].max == 29
    assert not has_wage(stored(catalog, location) + f"{report}{caplog.text}".encode())


@pytest.mark.parametrize("event", [next_day, renamed_with_a_new_row, header_in_capitals])
def test_a_successor_keeps_its_id_and_its_descriptions(embedded, lake, event):
    pay(lake / "pay_2026-01-01.csv")
    embedded.crawl(lake)
    embedded.define("Pay", "What people earn.")
    edit = {
        "name": "pay_2026-01-01.csv",
        "column": "wage",
        "description": "Gross",
        "terms": ["Pay"],
    }
    embedded.edit([edit])
    [before] = embedded.datasets()
    event(lake)

    embedded.crawl(lake)

    assert [one.id for one in embedded.datasets()] == [before.id]
    wage = embedded.dataset(before.id).columns[2]
    assert (wage.description, [term.name for term in wage.terms]) == ("Gross", ["Pay"])


def test_a_backup_that_came_first_is_protected_until_an_admin_releases_it(catalog, location, lake):
    pay(lake / "pay.csv")
    pay(lake / "safe/it.csv")
    pay(lake / "other.csv", start=500, header=("id", "dept", "budget"))
    catalog.crawl(lake)
    bob = acting(catalog, "bob")

    catalog.label("pay.csv", "wage")
    catalog.restrict("dataset", "pay.csv", deny=["bob"])

    assert columns(catalog, "it.csv")["wage"].max is None
    assert names(bob) == ["lake/other.csv"]
    assert "a copy of lake/pay.csv" in catalog.dataset("it.csv").warnings[0]
    assert catalog.explain_access("bob", "it.csv").rules[0].through == "lake/pay.csv"

    catalog.unrestrict("dataset", "it.csv")
    pay(lake / "safe/it.csv", rows=31)
    catalog.crawl(lake)

    assert names(bob) == ["lake/other.csv", "lake/safe/it.csv"]
    assert "pay.csv" not in str(bob.dataset("it.csv"))


def test_a_table_with_the_same_header_and_other_rows_stays_visible(embedded, lake):
    pay(lake / "pay.csv")
    embedded.crawl(lake)
    embedded.restrict("dataset", "pay.csv", deny=["bob"])
    pay(lake / "ranges.csv", start=500)

    embedded.crawl(lake)

    assert names(acting(embedded, "bob")) == ["lake/ranges.csv"]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT dept, wage + 1 AS more FROM pay",
        "SELECT dept, w AS more FROM (SELECT dept, wage * 2 AS w FROM pay)",
    ],
)
def test_a_querys_output_inherits_labels(catalog, lake, query):
    pay(lake / "pay.csv")
    catalog.crawl(lake)
    catalog.label("pay.csv", "wage")

    catalog.query(query, "pay.csv", lake / "out.csv")
    catalog.crawl(lake)

    found = [(c.label, c.max) for c in catalog.dataset("out.csv").columns]
    assert found == [(None, "d2"), ("personal", None)]


def test_a_column_copied_under_another_name_inherits_its_label(embedded, lake):
    pay(lake / "pay.csv")
    embedded.crawl(lake)
    embedded.label("pay.csv", "wage")
    write(lake / "extract.csv", x=[f"{WAGE}{n * 37:05}.25" for n in range(10)], y=range(10))

    embedded.crawl(lake)

    assert [column.label for column in embedded.dataset("extract.csv").columns] == [
        "personal",
        None,
    ]


def logins(lake, *lines):
    (lake / "logins.csv").write_text("".join(f"{line}\n" for line in lines))


def served(folder, lake):
    folder.mkdir()
    (folder / "ground.toml").write_text(f"sources.lake.uri = {json.dumps(str(lake))}")
    return ground.connect(folder)


@pytest.mark.parametrize("typed", [True, False])
def test_a_delivery_without_its_header_stays_masked(lake, tmp_path, typed):
    def rows(start):
        last = (
            (lambda n: f"1931-01-{n % 28 + 1:02}")
            if typed
            else (lambda n: f"zqday{chr(97 + n % 26)}")
        )
        return [
            f"user{chr(97 + n % 26)},zqword{chr(97 + n % 26)},{last(n)}"
            for n in range(start, start + 20)
        ]

    logins(lake, "login,password,dob", *rows(0))
    with served(tmp_path / "catalog", lake) as catalog:
        catalog.crawl("lake")
        logins(lake, *rows(21))
        shown = str(catalog.rows("logins.csv"))
        catalog.crawl("lake")
        shown += str(catalog.rows("logins.csv"))

        seen = stored(catalog, tmp_path / "catalog") + shown.encode()

    assert [text for text in (b"zqword", b"zqday", b"1931-01") if text in seen] == []


@pytest.mark.parametrize(
    ("header", "row", "shifted"),
    [
        ("id,town,password,age", "{n},Oslo,Fake{n}pw,{age}", "99,Oslo,Norway,zqFake7pw,41"),
        ("id,town,password,age,note", "{n},Oslo,Fake{n}pw,{age},x", "99,Oslo,Norway,zqFake7,41"),
        ("id,town,password,team", "{n},Oslo,Fake{n}pw,red", "99,Oslo,Norway,zqfake,red"),
    ],
)
def test_a_password_shifted_into_the_next_column_is_masked(lake, tmp_path, header, row, shifted):
    logins(lake, header, *(row.format(n=n, age=20 + n % 40) for n in range(60)), shifted)
    with served(tmp_path / "catalog", lake) as catalog:
        catalog.crawl("lake")

        replies = f"{catalog.rows('logins.csv')} {catalog.discrepancies('logins.csv')}"

        assert b"zqfake" not in (stored(catalog, tmp_path / "catalog") + replies.encode()).lower()
        assert "Oslo" in replies


def protect(catalog):
    catalog.label("pay.csv", "wage")
    catalog.annotate("pay.csv", description="Monthly")
    catalog.restrict("source", "lake", deny=["bob"])
    return catalog.dataset("pay.csv").id


def assert_kept(catalog, id, new):
    found = catalog.dataset("lake/pay.csv")
    assert (found.id, found.description, found.rows) == (id, "Monthly", 31)
    assert (found.uri, found.columns[2].label) == (f"file://{new}/pay.csv", "personal")
    assert (names(catalog), names(acting(catalog, "bob"))) == (["lake/pay.csv"], [])
    assert not catalog.verify().faults


def test_a_source_moves_in_one_step(catalog, lake, tmp_path):
    pay(lake / "pay.csv")
    catalog.crawl(lake)
    id, new = protect(catalog), tmp_path / "disk/lake"
    shutil.move(lake, new)
    pay(new / "pay.csv", rows=31, start=100)
    with pytest.raises(Conflict, match=f"ground move lake {new}"):
        catalog.crawl(new)

    catalog.move_source("lake", new)

    assert catalog.crawl(new).changed == ["lake/pay.csv"]
    assert_kept(catalog, id, new)


def test_editing_a_sources_uri_moves_it(lake, tmp_path):
    pay(lake / "pay.csv")
    with served(tmp_path / "catalog", lake) as catalog:
        catalog.crawl("lake")
        id, new = protect(catalog), tmp_path / "elsewhere"
    pay(new / "pay.csv", rows=31, start=100)
    (tmp_path / "catalog/ground.toml").write_text('sources.lake.uri = "../elsewhere"')

    with ground.connect(tmp_path / "catalog") as catalog:
        catalog.crawl("lake")

        assert_kept(catalog, id, new)


def test_the_move_command(embedded, lake, tmp_path, cli):
    pay(lake / "pay.csv")
    embedded.crawl(lake)

    cli("move", "lake", lake.rename(tmp_path / "new"))

    assert embedded.crawl(tmp_path / "new").unchanged == ["lake/pay.csv"]
    with pytest.raises(NotFound):
        embedded.move_source("pond", tmp_path)
