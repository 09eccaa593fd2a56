"""A cause is stored, has one id for as long as it lasts, and ends when its effects do."""

from ground.catalog.quality.checks import report_check
from tests.causes.shop import COPY, deliver, orders, places, transact
from tests.governance.acting import acting


def test_a_cause_keeps_its_id_until_the_data_is_right_and_then_resolves(catalog, team):
    deliver(catalog, team, orders(0))
    deliver(catalog, team, orders(1, "oops"))
    [opened] = catalog.causes()
    deliver(catalog, team, orders(2, "oops"))
    [still] = catalog.causes()

    deliver(catalog, team, orders(3))

    [ended] = catalog.causes(state="resolved")
    assert (opened.state, opened.standing, opened.ended) == ("open", False, None)
    assert places(opened) == [("orders.csv", "structure"), ("report.csv", "structure")]
    assert (still.id, still.began, still.effects[0].new) == (opened.id, opened.began, False)
    assert (ended.id, ended.blame.origin) == (opened.id, opened.blame.origin)
    assert ended.ended > ended.began
    assert catalog.cause(opened.id) == ended
    assert catalog.causes() == []


def test_a_failed_test_shares_the_cause_of_what_it_found_until_it_passes(catalog, team):
    deliver(catalog, team, orders(0))
    deliver(catalog, team, orders(1, "AB-1200"))
    id = catalog.dataset("report.csv").id

    def report(failure):
        facts = {"column": "reference", "asserts": "unique"}
        transact(catalog, lambda tx: report_check(tx, id, "failed_test", "u", failure, **facts))

    report("1 reference repeats.")
    [cause] = catalog.causes()
    [failed] = [effect for effect in cause.effects if effect.kind == "failed_test"]
    assert str(catalog.blame(failed.id).origin) == "lake/orders.csv.code"

    deliver(catalog, team, orders(2))
    assert [places(one) for one in catalog.causes()] == [[("report.csv", "failed_test")]]
    report(None)
    assert catalog.cause(cause.id).state == "resolved"


def test_causes_are_merged_when_the_script_that_joins_them_is_crawled(catalog, team, tmp_path):
    for day, odd in enumerate((None, "oops")):
        team.write("orders.csv", orders(day, odd))
        team.write("report.csv", orders(day, odd).replace("code", "reference", 1))
        catalog.crawl(team.lake)
    apart = catalog.causes()

    catalog.register_script("report.sql", COPY)

    [cause] = catalog.causes(state="all")
    assert str(cause.blame.origin) == "lake/orders.csv.code"
    assert [catalog.cause(one.id) for one in apart] == [cause, cause]


def test_a_barred_reader_is_told_only_that_the_cause_is_out_of_sight(catalog, team):
    deliver(catalog, team, orders(0))
    deliver(catalog, team, orders(1, "oops"))
    catalog.restrict("dataset", "orders.csv", deny=["bob"])
    bob = acting(catalog, "bob")

    [cause] = bob.causes()

    assert places(cause) == [("report.csv", "structure")]
    for blame in (cause.blame, bob.blame(cause.effects[0].id)):
        assert blame.reason.endswith("The cause is in something that you can't see.")
        assert "orders" not in repr(blame)


def test_a_column_that_is_labelled_later_is_masked_in_its_causes_too(embedded, team):
    deliver(embedded, team, orders(0))
    deliver(embedded, team, orders(1, "oopsie"))
    deliver(embedded, team, orders(2))

    embedded.label("orders.csv", "code", "personal")

    assert embedded.causes(state="resolved")
    assert b"oopsie" not in b"".join(embedded.export_lines())
