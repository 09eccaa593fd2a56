"""Contracts that a crawl finds: their causes, the gate, pins and drafts."""

import pytest

import ground
from tests.gate.contracts import column, contract, invalid, problems

STATUS = column("status", "string", invalid(validValues=["paid", "open"]), required=True)


def orders(rows=60, **changed):
    lines = [f"{n},{('paid', 'open')[n % 2]},AB-{1000 + n},{n % 9}.5" for n in range(1, rows + 1)]
    for at, line in changed.items():
        lines[int(at[1:]) - 1] = line
    return "\n".join(["id,status,code,price", *lines, ""])


@pytest.fixture
def deliver(lake):
    (lake / "copy.sql").write_text("CREATE TABLE orders AS SELECT * FROM raw")

    def write(catalog, text):
        (lake / "raw.csv").write_text(text)
        (lake / "orders.csv").write_text(text)
        return catalog.crawl(lake)

    return write


def test_a_broken_rule_is_an_open_cause_with_blame_until_it_is_mended(catalog, lake, deliver):
    contract(lake / "orders.odcs.yaml", STATUS)
    deliver(catalog, orders())
    assert catalog.check().passed

    deliver(catalog, orders(r7="7,refunded,AB-1007,1.5"))
    [cause] = catalog.causes()
    assert cause.blame.origin.name == "lake/raw.csv"
    assert ("expectation", "refunded", 7) in [(e.kind, e.value, e.row) for e in cause.effects]
    assert problems(catalog.check("orders.csv"))["status", "invalid", "failed"] == 1
    assert not catalog.check("lake").passed

    deliver(catalog, orders(61, r7="7,refunded,AB-1007,1.5"))
    assert [one.id for one in catalog.causes(state="all")] == [cause.id]

    deliver(catalog, orders(62))
    assert not catalog.causes()
    assert catalog.check().passed


def test_a_contract_is_versioned_and_a_rule_that_is_dropped_resolves(embedded, lake, deliver):
    deliver(embedded, orders(r3="3,,AB-1003,1.5"))
    file = contract(lake / "orders.odcs.yaml", STATUS)
    embedded.crawl(lake)
    assert [e.kind for c in embedded.causes() if not c.standing for e in c.effects] == [
        "failed_test"
    ]

    contract(file, column("status", "string"))
    embedded.crawl(lake)

    assert len(embedded.history("orders.odcs.yaml")) == 2
    assert embedded.check().passed


def test_removing_a_contract_resolves_its_causes(embedded, lake, deliver):
    file = contract(lake / "orders.odcs.yaml", STATUS)
    deliver(embedded, orders(r3="3,,AB-1003,1.5", r4="4,lost,AB-1004,1.5"))
    assert [cause for cause in embedded.causes() if not cause.standing]

    file.unlink()
    embedded.crawl(lake)

    assert embedded.check().passed


def test_a_malformed_contract_fails_its_crawl_and_the_gate(embedded, lake, deliver):
    contract(lake / "orders.odcs.yaml", column("id", "whole"))

    [failure] = deliver(embedded, orders()).failed

    assert "orders.odcs.yaml:10: logicalType" in failure.cause
    assert not embedded.check().passed


def test_nothing_passes_that_was_not_checked(embedded, lake, deliver):
    assert not embedded.check().passed

    contract(lake / "returns.odcs.yaml", STATUS, name="returns")
    deliver(embedded, orders())

    assert problems(embedded.check()) == {(None, "column", "not_checked"): None}


def test_a_new_cause_fails_the_gate_with_no_contract(embedded, deliver):
    deliver(embedded, orders())
    deliver(embedded, orders(61, r61="61,open,#REF!,1.5"))

    assert problems(embedded.check()) == {("code", "cause", "failed"): None}


def test_check_and_audit_obey_a_pin(embedded, lake, deliver, cli):
    deliver(embedded, orders())
    embedded.pin("orders.csv", "code")
    cli("audit", "orders.csv", "--fail-on", "expectation")

    (lake / "orders.csv").write_text(orders(r5="5,open,1005,1.5"))

    assert problems(embedded.check("orders.csv")) == {("code", "pin", "failed"): 1}
    assert "pinned" in cli("audit", "orders.csv", "--fail-on", "expectation", status=1)
    cli("audit", lake / "orders.csv", "--fail-on", "expectation", status=1)


def test_a_reader_can_check_and_sees_no_masked_value(embedded, remote, lake, deliver):
    contract(lake / "orders.odcs.yaml", STATUS)
    deliver(embedded, orders())
    embedded.label("orders.csv", "status", "personal")
    deliver(remote, orders(r7="7,pregnant,AB-1007,1.5"))

    with ground.connect(remote.url, embedded.create_token("ci", "reader").token) as reader:
        report, draft = reader.check("orders.csv"), reader.draft_contract("orders.csv")
        shown = repr((report, draft, list(reader.causes())))

    assert not report.passed
    assert "pregnant" not in shown


def test_a_draft_passes_on_its_history_and_catches_faults(embedded, lake, deliver, cli, tmp_path):
    deliver(embedded, orders())
    deliver(embedded, orders(70))
    file = lake / "orders.odcs.yaml"
    file.write_text(cli("contract", "orders.csv"))
    deliver(embedded, orders(90))
    assert embedded.check().passed

    (tmp_path / "bad.csv").write_text(orders(20, r2="1,lost,1002,850", r3="3,,AB-1003,1.5"))

    assert {key[:2] for key in problems(ground.check(tmp_path / "bad.csv", file))} == {
        ("id", "duplicates"),
        ("status", "invalid"),
        ("status", "missing"),
        ("code", "invalid"),
        ("price", "range"),
        (None, "rows"),
    }
