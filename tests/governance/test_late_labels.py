"""A label or a rule that comes late reaches all that earlier crawls worked out from the data."""

import re

import pytest

from ground.catalog.catalog import client_of
from ground.catalog.datasets.row_indexes import row_indexes
from tests.governance.acting import acting
from tests.governance.asking import Asker
from tests.governance.test_identity import has_wage, served
from tests.governance.test_masking import stored, write

# Wages, their mean and spread, the dates and the unions, however they are formatted or stemmed.
PLANTED = re.compile(
    rb"(?<![\w+/.,-])(?:765,?\d{3}|76,?5\d\d,?\d{3}|1931-0\d-\d\d)(?!\w)|(?i:zqunion)"
)
LABELLED = ("wage", "guild", "joined")


def deliver(lake, day, faulty=False):
    """The table grows daily. A faulty day has wages in cents, a new category and a typo."""
    rows, last = range(60 * day), range(60 * (day - 1), 60 * day) if faulty else ()
    guilds = ["Zqunionist", "Zqunionite", "Zqunioneer"]
    columns = {
        "id": rows,
        "wage": [(765_000 + n * 7 % 900) * (100 if n in last else 1) for n in rows],
        "guild": ["Zqunionary" if n in last else guilds[n % 3] for n in rows],
        "joined": [f"1931-0{n % 9 + 1}-{n % 18 + 10}" + "x" * (n == 3) for n in rows],
    }
    write(lake / "pay.csv", **columns, **({"grade": rows} if faulty else {}))
    write(lake / "report.csv", **columns)
    write(lake / "towns.csv", town=["Oslo", "Lima"], **({"size": [1, 2]} if faulty else {}))


def history(catalog, lake):
    (lake / "report.sql").write_text(
        "CREATE TABLE report AS SELECT id, wage, guild, joined FROM pay"
    )
    for day in range(1, 7):
        deliver(lake, day, faulty=day == 6)
        catalog.crawl(lake)
        if day == 5:
            catalog.send_alerts()
            for name in ("pay.csv", "report.csv", "towns.csv"):
                acting(catalog, "bob").subscribe(name)
    catalog.send_alerts()


def found(data):
    return [data[max(0, m.start() - 60) : m.end() + 20] for m in PLANTED.finditer(data)][:5]


def test_a_late_label_leaves_no_value_in_drift_causes_alerts_or_search(catalog, location, lake):
    history(catalog, lake)
    assert catalog.search("which table has Zqunionist")
    assert {"drift", "structure"} <= {one.kind for one in catalog.discrepancies("pay.csv")}

    for column in LABELLED:
        catalog.label("pay.csv", column)

    assert found(stored(catalog, location)) == []
    assert found(f"{catalog.causes()} {acting(catalog, 'bob').alerts()}".encode()) == []
    assert not catalog.search("Zqunionist")
    assert not catalog.holding("Zqunionist")


@pytest.fixture
def site(lake, tmp_path):
    with served(tmp_path / "catalog", lake) as catalog:
        history(catalog, lake)
        yield catalog


def test_nor_in_any_reply_or_page(site):
    for column in LABELLED:
        site.label("pay.csv", column)
    reader = Asker(site, site.create_token("bob", "writer").token)
    flags = {(d.dataset, d.kind): d.id for d in site.discrepancies()}.values()
    subjects = ["pay.csv", "report.csv", *flags, *(cause.id for cause in site.causes())]

    replies = [*reader.routes(reader.document(), subjects), *reader.pages(subjects)]

    assert [route for route, _, reply in replies if reply.status_code >= 500] == []
    assert {route: found(r.data) for route, _, r in replies if found(r.data)} == {}


def test_a_writer_gets_no_row_index_of_what_is_masked_or_hidden(site, lake):
    def indexed(name):
        [parts] = client_of(acting(site, "bob", "writer")).call(row_indexes, [name]).values() or [
            {}
        ]
        return any(index.entries or index.checksums or index.salt for index in parts.values())

    assert all(map(indexed, ("lake/pay.csv", "lake/report.csv", "lake/towns.csv")))

    site.label("pay.csv", "wage")
    site.restrict("dataset", "towns.csv", deny=["bob"])

    assert not any(map(indexed, ("lake/pay.csv", "lake/report.csv", "lake/towns.csv")))


BAD_LINES = {
    "31,d1,x,y,z,765499999.25": "csv",
    "31,d1765499999.25": "csv",
    "31;d1;765499999.25": "csv",
    '{"id": 31, "wage": {"amount": 765499999.25}}': "jsonl",
    '{"id": 31, "wage": [765499999.25]}': "jsonl",
}


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("line", BAD_LINES)
def test_a_label_covers_a_value_in_a_malformed_row(lake, tmp_path, line, late):
    file = lake / f"pay.{BAD_LINES[line]}"
    row = (
        "{0},d{1},7654{0:05}.25\n"
        if file.suffix == ".csv"
        else '{{"id": {0}, "wage": 7654{0:05}.25}}\n'
    )
    rows = [row.format(n, n % 3) for n in range(30)]
    header = "id,dept,wage\n" * (file.suffix == ".csv")
    file.write_text(header + "".join(rows))
    with served(tmp_path / "catalog", lake) as catalog:
        catalog.crawl("lake")
        file.write_text(header + "".join([*rows[:20], f"{line}\n", *rows[20:]]))
        steps = [lambda: catalog.label(f"lake/{file.name}", "wage"), lambda: catalog.crawl("lake")]

        for step in reversed(steps) if late else steps:
            step()

        replies = f"{catalog.causes()} {[catalog.rows(one.id) for one in catalog.datasets()]}"
        assert not has_wage(stored(catalog, tmp_path / "catalog") + replies.encode())


def test_a_late_rule_hides_the_cause_and_keeps_alerts_about_other_tables(site):
    bob = acting(site, "bob")
    assert "pay.csv" in str(bob.alerts())

    site.restrict("dataset", "pay.csv", deny=["bob"])

    flag = next(one for one in bob.discrepancies("report.csv") if one.column == "wage")
    assert "something that you can't see" in bob.blame(flag.id).reason
    assert all("something that you can't see" in one.blame.reason for one in bob.causes())
    told = f"{bob.alerts()} {bob.causes()} {bob.why('report.csv')}"
    assert ("towns.csv" in told, "pay.csv" in told) == (True, False)
