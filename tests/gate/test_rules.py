"""Each kind of rule, on files and dataframes."""

from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ground
from tests.gate.contracts import column, contract, invalid, problems, sql

ORDERS = """id,buyer,price,country,day
1,7,2.50,NO,2024-01-31
2,8,10,DE,2024-02-01
2,,-1,N/A,2024-02-30
4,9,x,de,
"""


@pytest.fixture
def check(tmp_path):
    def run(*properties, rows=ORDERS, **table):
        (tmp_path / "orders.csv").write_text(rows)
        file = contract(tmp_path / "orders.odcs.yaml", *properties, **table)
        return ground.check(tmp_path / "orders.csv", file)

    return run


def missing(*values, **threshold):
    return {"metric": "missingValues", "arguments": {"missingValues": list(values)}, **threshold}


@pytest.mark.parametrize(
    ("described", "kind", "value"),
    [
        (column("gone"), "column", None),
        (column("price", "number"), "type", 1),
        (column("price", "integer"), "type", 2),
        (column("day", "date"), "type", 1),
        (column("buyer", "integer", required=True), "missing", 1),
        (column("ID", "integer", unique=True), "duplicates", 1),
        (column("id", primaryKey=True), "duplicates", 1),
        (column("id", "integer", options={"maximum": 3}), "range", 1),
        (column("id", "integer", options={"exclusiveMinimum": 2}), "range", 3),
        (column("id", "integer", options={"minimum": 2, "exclusiveMinimum": True}), "range", 3),
        (column("id", "integer", options={"multipleOf": 2}), "multiple", 1),
        (column("country", "string", options={"maxLength": 2}), "length", 1),
        (column("country", "string", options={"pattern": "^[A-Z]{2}$"}), "invalid", 2),
        (column("country", "string", invalid(validValues=["NO", "DE"])), "invalid", 2),
        (column("buyer", "integer", invalid(validValues=[7, 8.0])), "invalid", 1),
        (column("country", "string", missing(None, "N/A", mustBe=0)), "missing", 1),
        (column("buyer", None, missing(mustBeLessThan=25, unit="percent")), "missing", 25),
        (column("id", "integer", sql("SELECT sum({property}) FROM {object}")), "sql", 9),
    ],
)
def test_a_broken_rule_fails_with_its_count(check, described, kind, value):
    report = check(described)

    assert not report.passed
    assert problems(report) == {(described["name"], kind, "failed"): value}


def test_a_table_that_keeps_its_contract_passes(check):
    report = check(
        column("id", "integer", primaryKey=True),
        column("country", "string", primaryKey=True),
        column("buyer", "integer", unique=True, options={"minimum": 7, "maximum": 9}),
        quality=[
            {"metric": "rowCount", "mustBeBetween": [4, 5]},
            sql("WITH o AS (SELECT * FROM orders) SELECT count(*) > 3 FROM o", mustBe=True),
            {"type": "text", "description": "Finance has seen it."},
            {"metric": "rowCount", "mustBe": 0, "severity": "warning"},
        ],
    )

    assert report.passed
    assert set(problems(report)) == {(None, "unsupported", "not_checked"), (None, "rows", "failed")}


def test_a_file_in_another_locale_gets_the_same_verdict(check):
    described = (
        column("price", "number", options={"maximum": 1000}),
        column("day", "date", options={"minimum": "2024-02-01"}),
    )
    clean = check(*described, rows="price,day\n1234.5,2024-01-31\n2.25,2024-02-13\n")
    saved = check(*described, rows="Orders\n\nPRICE;Day\n1.234,5;31.01.2024\n2,25;13.02.2024\n")

    assert problems(saved) == problems(clean)
    assert list(problems(clean).values()) == [1, 1]


@pytest.mark.parametrize(
    "rule",
    [
        {"type": "custom", "engine": "soda", "implementation": "x"},
        {"metric": "entropy", "mustBe": 0},
        invalid(pattern="(?<!a)b"),
        sql("SELECT nothing FROM orders"),
        sql("SELECT id FROM orders"),
        sql("SELECT count(*) FROM read_csv('orders.csv')"),
        sql("SELECT count(*) FROM 'orders.csv'"),
        sql("SELECT count(*) FROM read_text('orders.csv')"),
        sql("SELECT 0; DROP VIEW orders"),
        sql("COPY orders TO 'copy.csv'"),
    ],
)
def test_a_rule_that_cannot_be_run_is_not_checked_and_does_not_pass(check, rule):
    report = check(column("country", "string", rule))

    assert not report.passed
    assert [status for *_, status in problems(report)] == ["not_checked"]


def test_a_slow_query_is_stopped(tmp_path):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT sum(i) FROM n"
    file = contract(tmp_path / "a.odcs.yaml", quality=[sql(endless)])

    [result] = ground.check(pa.table({"id": [1]}), file, timeout=1).results

    assert result.status == "not_checked"
    assert "timeout" in result.reason


def test_a_relationship_is_checked_against_the_table_beside_it(check, tmp_path):
    buyer = column("buyer", "integer", relationships=[{"to": "people.id"}])
    people = [{"name": "people", "properties": [column("id", "integer")]}]
    assert problems(check(buyer, others=people)) == {("buyer", "reference", "not_checked"): None}

    (tmp_path / "people.csv").write_text("id\n7\n8\n")
    [orphans] = [one for one in check(buyer, others=people).results if one.status == "failed"]

    assert [(bad.value, bad.row) for bad in orphans.examples] == [("9", 4)]


@pytest.mark.parametrize(("hours", "passed"), [(23, True), (25, False)])
def test_freshness_is_the_age_of_the_newest_row(check, hours, passed):
    level = {"property": "latency", "value": 1, "unit": "d", "element": "orders.at"}
    rows = f"at\n2001-01-01T00:00:00Z\n{datetime.now(UTC) - timedelta(hours=hours):%FT%TZ}\n"

    report = check(column("at", "timestamp"), rows=rows, top={"slaProperties": [level]})

    assert report.passed == passed


@settings(max_examples=15)
@given(st.lists(st.none() | st.integers(-3, 3), max_size=12))
def test_counts_equal_those_made_in_python(tmp_path_factory, values):
    described = column("n", "integer", required=True, unique=True, options={"minimum": 0})
    file = contract(tmp_path_factory.mktemp("c") / "a.odcs.yaml", described)
    known = [value for value in values if value is not None]

    report = ground.check(pa.table({"n": pa.array(values, pa.int64())}), file)

    counts = {one.kind: one.value for one in report.results}
    assert counts["missing"] == len(values) - len(known)
    assert counts["range"] == sum(value < 0 for value in known)
    assert counts["duplicates"] == len({value for value in known if known.count(value) > 1})


HEAD = "apiVersion: v3.1.0\nkind: DataContract\nschema:\n- name: a\n  properties:\n  - name: id\n"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("", 1),
        ("apiVersion: v2.2.0\nkind: DataContract\n", 1),
        (HEAD + "    requierd: true\n", 7),
        (HEAD + "    required: maybe\n", 7),
        (HEAD + "    logicalType: text\n", 7),
        (HEAD + "    name: other\n", 7),
        (HEAD + "    quality: none\n", 7),
        (HEAD + "    quality:\n    - metric: nullValues\n", 8),
        (HEAD + "    quality:\n    - metric: nullValues\n      mustBe: few\n", 9),
        (HEAD + "    logicalTypeOptions:\n      pattern: '[a'\n", 8),
        (HEAD + "   unique: true\n", 7),
        (HEAD + "    properties: &loop\n    - name: b\n      properties: *loop\n", "[7-9]"),
    ],
)
def test_a_malformed_contract_is_refused_with_its_file_and_line(tmp_path, text, line):
    (tmp_path / "a.odcs.yaml").write_text(text)

    with pytest.raises(ground.GroundError, match=rf"a\.odcs\.yaml:{line}: "):
        ground.check(pa.table({"id": [1]}), tmp_path / "a.odcs.yaml")


def test_the_command_needs_no_catalog_and_prints_in_each_format(check, cli, tmp_path):
    check(column("country", "string", invalid(validValues=["DE"])), rows="country\n<b>@x|`\nDE\n")
    words = "check", tmp_path / "orders.csv", "--contract", tmp_path / "orders.odcs.yaml"

    assert '"<b>@x|`" (row 1)' in cli(*words, status=1)
    assert cli(*words, "--json", status=1)["passed"] is False
    assert ElementTree.fromstring(cli(*words, "--format", "junit", status=1)).get("failures") == "1"
    assert cli(*words, "--format", "markdown", status=1).splitlines()[-1].count("|") == 6
    assert "1 failed" in cli("check", tmp_path / "orders.odcs.yaml", status=1)
    assert not (tmp_path / "catalog").exists()


@pytest.mark.parametrize(("rules", "passes"), [({}, True), ({"required": True}, False)])
def test_a_rule_on_a_whole_object_is_not_passed_over_in_silence(check, rules, passes):
    address = column("address", "object", properties=[column("city", "string")], **rules)

    report = check(address, rows="address.city,n\nOslo,1\n")

    assert report.passed == passes
    assert passes or set(problems(report)) == {("address", "unsupported", "not_checked")}
