"""A cause is stored, has one id for as long as it lasts, and ends when its effects do."""

from ground.catalog.blame import tracing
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


def test_one_bad_delivery_is_one_cause_and_a_new_column_is_none(catalog, team):
    deliver(catalog, team, orders(0))
    deliver(catalog, team, orders(1))
    extra = ["odd one" if n == 9 else f"{n}" for n in range(200)]
    header, *rows = orders(2).splitlines()
    wider = [f"{header},extra", *map(",".join, zip(rows, extra, strict=True))]
    deliver(catalog, team, "\n".join(wider))
    assert [cause.standing for cause in catalog.causes()] == [True]

    deliver(catalog, team, orders(3, "oops", scale=100))

    [cause] = catalog.causes()
    assert {effect.column for effect in cause.effects} >= {"code", "amount", "reference"}


def test_what_a_table_has_always_had_is_listed_after_incidents(embedded, team, cli):
    deliver(embedded, team, orders(0))
    deliver(embedded, team, orders(1, "oops"))
    team.write("old.csv", orders(50, "n/k?").replace("id,code", "n,label"))
    embedded.crawl(team.lake)

    incident, standing = embedded.causes()

    assert (incident.standing, standing.standing) == (False, True)
    assert embedded.causes(name="old.csv") == [standing]
    before, after = cli("causes").split("There since Ground first checked:")
    assert incident.id in before
    assert standing.id in after
    assert "sure" not in cli("discrepancies", "orders.csv")


def test_a_cause_is_assigned_noted_accepted_and_reopened_through_rest(embedded, remote, team, cli):
    deliver(embedded, team, orders(0))
    deliver(embedded, team, orders(1, "oops"))
    [cause] = remote.causes()

    cli("cause", cause.id, "--assign", "ann", "--note", "Asked the vendor.")
    accepted = remote.update_cause(cause.id, "accepted")

    assert (accepted.state, accepted.assignee) == ("accepted", "ann")
    assert remote.causes() == remote.discrepancies() == []
    assert "Asked the vendor." in cli("cause", cause.id, "--reopen")
    assert [one.id for one in remote.causes()] == [cause.id]


def test_accepting_a_cause_covers_its_values_and_no_others(catalog, team):
    deliver(catalog, team, orders(0))
    deliver(catalog, team, orders(1, "oops"))
    accepted = catalog.update_cause(catalog.causes()[0].id, "accepted")
    deliver(catalog, team, orders(2, "oops"))
    assert catalog.causes() == []

    deliver(catalog, team, orders(3, "ouch"))

    [cause] = catalog.causes()
    assert (cause.standing, cause.effects[0].value) == (False, "ouch")
    assert catalog.cause(accepted.id).state == "accepted"


def test_a_long_chain_is_one_cause(embedded, team, monkeypatch):
    monkeypatch.setattr(tracing, "MAX_DEPTH", 3)
    team.write("chain.sql", "".join(f"COPY (FROM 't{n}.csv') TO 't{n + 1}.csv';" for n in range(9)))
    for n in range(10):
        team.write(f"t{n}.csv", orders(odd="oops"))
    embedded.crawl(team.lake)

    [cause] = embedded.causes()

    assert len(embedded.blame(cause.effects[-1].id).path) == 9


def test_what_cannot_be_traced_joins_the_incident_that_its_run_read(embedded, team):
    for day, odd in enumerate((None, "oops")):
        team.write("report.sql", COPY)
        team.write("orders.csv", orders(day, odd))
        team.write("report.csv", orders(day, odd and "#REF!").replace("code", "reference", 1))
        embedded.crawl(team.lake)

    [cause] = embedded.causes()

    assert str(cause.blame.origin) == "lake/orders.csv.code"
    assert {effect.value for effect in cause.effects} == {"oops", "#REF!"}
