"""An access rule does what it says, and says what it does."""

import json

import pytest
import xlsxwriter

from ground.catalog.catalog import client_of
from ground.catalog.core.principals import PRINCIPAL
from ground.catalog.ingest.crawl_by_name import _crawl_on_server
from ground.model.errors import Conflict, Forbidden
from tests.governance.acting import acting
from tests.governance.asking import Asker
from tests.governance.test_identity import names, pay, served
from tests.governance.test_masking import addresses, write


@pytest.fixture
def ledger(catalog):
    catalog.register_dataset("ledger", [{"name": "amount"}])
    return lambda *users: [user for user in users if names(acting(catalog, user))]


def test_a_second_rule_adds_to_the_first(catalog, ledger):
    catalog.restrict("dataset", "ledger", deny=["ann"])
    catalog.restrict("dataset", "ledger", deny=["bob"])
    assert ledger("ann", "bob", "cy") == ["cy"]

    catalog.restrict("dataset", "ledger", allow=["cy", "di"])
    catalog.restrict("dataset", "ledger", deny=["di"])
    assert ledger("ann", "cy", "di", "ed") == ["cy"]

    with pytest.raises(Conflict, match="seen only by cy, di"):
        catalog.restrict("dataset", "ledger", allow=["ann"])
    catalog.restrict("dataset", "ledger", allow=["ann"], replace=True)
    assert ledger("ann", "cy") == ["ann"]


def test_a_name_is_one_user_in_any_letter_case(catalog, ledger):
    catalog.set_user("Ann@Example.com", groups=["interns"])
    catalog.set_user("ann@example.com", full_name="Ann")
    catalog.restrict("dataset", "ledger", deny=["group:interns"])

    assert ledger("ANN@example.com", "bob") == ["bob"]
    assert len(catalog.users()) == 1


def test_users_that_an_earlier_release_kept_apart_are_one(catalog, ledger):
    def plan(tx):
        for name, group in (("Ann", "interns"), ("ann", "sales")):
            item = tx.create("node", f"{PRINCIPAL}:{name}", PRINCIPAL)
            tx.add(item.id, {"name": name, "groups": [group]})

    client_of(catalog).connection.own_context().transact(plan)
    catalog.restrict("dataset", "ledger", deny=["group:interns"])

    assert ledger("ann") == []
    assert catalog.set_user("ANN", full_name="Ann").groups == ("interns", "sales")
    assert len(catalog.users()) == 1


def test_a_users_last_group_can_be_removed(embedded, remote, cli):
    def on_the_page():
        admin = Asker(embedded, remote.token)
        admin.post("/access/users", name="ann", leave="finance")

    for remove in (
        lambda: remote.set_user("ann", groups=[]),
        lambda: cli("user", "set", "ann", "--groups", ""),
        on_the_page,
    ):
        embedded.set_user("ann", groups=["finance"])
        remove()
        assert embedded.users()[0].groups == ()


def test_a_rule_says_what_it_covers_and_what_matches_nothing(embedded, lake, cli):
    pay(lake / "pay.csv")
    embedded.crawl(lake)
    embedded.set_user("ann", groups=["hr"])

    cli("access", "set", "source", "LAKE", "--allow", "group:hr")
    typo = cli("access", "set", "source", "laek", "--deny", "anne")

    assert "Not in force" in typo
    assert '"anne" matches no user' in typo
    assert [(r.covers, len(r.warnings)) for r in embedded.access_rules()] == [
        (("lake/pay.csv",), 0),
        ((), 2),
    ]
    assert "ann can see lake/pay.csv" in cli("access", "explain", "ann", "pay.csv")
    barred = cli("access", "explain", "bob", "pay.csv")
    assert "cannot see" in barred
    assert "allows only group:hr" in barred
    page = Asker(embedded, embedded.create_token("root", "admin").token).get("/access").text
    assert "Covers lake/pay.csv" in page
    assert "Not in force" in page


def test_a_sources_rule_outlasts_a_crawl_of_its_parent(catalog, lake):
    pay(lake / "hr/pay.csv")
    write(lake / "open.csv", n=range(3))
    catalog.crawl(lake / "hr")
    catalog.restrict("source", "hr", allow=["ann"])
    write(lake / "hr/new.csv", m=range(3))

    catalog.crawl(lake)
    assert names(acting(catalog, "bob")) == ["lake/open.csv"]

    (lake / "hr/new.csv").rename(lake / "new.csv")
    catalog.crawl(lake)
    assert names(acting(catalog, "bob")) == ["lake/open.csv"]
    assert len(names(acting(catalog, "ann"))) == 3


def test_hiding_a_nested_table_hides_its_children(catalog, lake):
    rows = [{"id": n, "pay": [{"m": 1, "bonus": [{"k": n}]}], "pets": [{"p": n}]} for n in range(5)]
    (lake / "staff.json").write_text(json.dumps(rows))
    catalog.crawl(lake)
    catalog.restrict("dataset", "lake/staff.json", deny=["ann"])
    catalog.restrict("dataset", "lake/staff.json#pay", deny=["bob"])

    assert len(names(catalog)) == 4
    assert names(acting(catalog, "ann")) == []
    assert names(acting(catalog, "bob")) == ["lake/staff.json", "lake/staff.json#pets"]


def test_hiding_one_sheet_leaves_the_rows_of_the_others(lake, tmp_path):
    with xlsxwriter.Workbook(lake / "book.xlsx") as book:
        for name in ("pay", "towns"):
            book.add_worksheet(name).write_column(0, 0, [name, *range(len(name))])
    with served(tmp_path / "catalog", lake) as catalog:
        catalog.crawl("lake")
        catalog.restrict("dataset", "book.xlsx#pay", deny=["bob"])

        assert acting(catalog, "bob").rows("book.xlsx#towns") == catalog.rows("book.xlsx#towns")


def test_a_barred_writer_can_start_a_crawl_and_sees_only_their_part(lake, tmp_path):
    pay(lake / "pay.csv")
    write(lake / "open.csv", n=range(3))
    with served(tmp_path / "catalog", lake) as catalog:
        _crawl_on_server(client_of(catalog), "lake", None, False)
        catalog.restrict("dataset", "pay.csv", deny=["bob"])
        bob = acting(catalog, "bob", "writer")
        pay(lake / "pay.csv", rows=31)

        report = _crawl_on_server(client_of(bob), "lake", None, False)

        assert (report.changed, report.unchanged) == ([], ["lake/open.csv"])
        assert catalog.dataset("pay.csv").rows == 31
        with pytest.raises(Forbidden, match="may not see"):
            bob.crawl(lake)


def test_a_hidden_source_keeps_no_writer_from_adding_their_own(catalog, lake):
    pay(lake / "hr/pay.csv")
    write(lake / "mine.csv", n=range(3))
    catalog.crawl(lake / "hr")
    catalog.restrict("source", "hr", allow=[])
    bob = acting(catalog, "bob", "writer")

    assert bob.crawl(lake / "mine.csv").added == ["mine.csv"]
    for place in (lake, lake / "hr"):
        with pytest.raises(Forbidden):
            bob.crawl(place)
    assert names(catalog) == ["hr/pay.csv", "mine.csv"]


@pytest.mark.parametrize("task", ["join", "keys", "union", "augment", "contains"])
def test_an_upload_cannot_test_guesses_against_a_masked_column(catalog, lake, tmp_path, task):
    write(lake / "patients.csv", email=addresses(40), ward=["a", "b"] * 20)
    catalog.crawl(lake)
    reader = acting(catalog, "bob")

    def answer(who, guesses):
        write(tmp_path / "guess.csv", email=guesses)
        return list(who.related(tmp_path / "guess.csv", task))

    right, wrong = addresses(15)[10:], addresses(95)[90:]
    assert answer(reader, right) == answer(reader, wrong)
    assert task != "join" or answer(catalog, right) != answer(catalog, wrong)
