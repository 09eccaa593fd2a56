"""No command gives good news that it has not checked."""

import pytest

ROWS = "id,v\n" + "".join(f"{n},{n % 7}\n" for n in range(60))
CONTRACT = """apiVersion: v3.0.2
kind: DataContract
id: b
version: 1.0.0
status: active
schema:
- name: b
  physicalName: b.csv
  properties:
  - name: v
    required: true
"""


def test_a_crawl_reports_a_newly_broken_rule(lake, cli):
    (lake / "a.csv").write_text(ROWS + "61,3\n61,3\n")
    (lake / "b.csv").write_text(ROWS)
    (lake / "b.odcs.yaml").write_text(CONTRACT)
    cli("crawl", lake)
    (lake / "a.csv").write_text(ROWS + "61,3\n61,3\n62,1\n")
    (lake / "b.csv").write_text(ROWS + "60,\n")

    output = cli("crawl", lake)

    assert "What is failing:\n  lake/b.csv.v" in output
    assert "Nothing is newly wrong" not in output


@pytest.mark.parametrize(
    "command", ["diff --since 1d", "unchecked", "alerts", "holding x", "causes --state all"]
)
def test_a_mistyped_catalog_is_no_good_news(cli, command):
    assert "This catalog has no datasets." in cli(*command.split())


def test_why_reaches_past_500_upstream_tables(embedded, lake):
    (lake / "raw.csv").write_text(ROWS)
    (lake / "first.sql").write_text("CREATE TABLE t0 AS SELECT * FROM 'raw.csv'")
    union = " UNION ALL ".join(f"SELECT id FROM t{n}" for n in range(510))
    (lake / "wide.sql").write_text(f"CREATE TABLE wide AS {union}")
    embedded.crawl(lake)
    (lake / "raw.csv").write_text("id\n1\n2\n")
    embedded.crawl(lake)

    assert ("schema", "lake/raw.csv") in {(one.kind, one.name) for one in embedded.why("wide")}


def test_a_failure_is_not_hidden_by_newer_ones_in_another_source(lake, tmp_path, cli):
    (lake / "a.csv").write_text(ROWS + "61,3\n61,3\n")
    (lake / "b.csv").write_text(ROWS + "60,\n")
    (lake / "b.odcs.yaml").write_text(CONTRACT)
    cli("crawl", lake)
    (other := tmp_path / "other").mkdir()
    for content, status in ((ROWS, 0), ("", 1)):
        for n in range(9):
            (other / f"t{n}.csv").write_text(content)
        cli("crawl", other, status=status)

    assert "What is failing:\n  lake/b.csv.v" in cli("crawl", lake)


def test_a_crawl_reports_a_new_rule_that_old_data_breaks(lake, cli):
    rule = "logicalType: integer\n    logicalTypeOptions: {maximum: %d}"
    (lake / "b.csv").write_text(ROWS)
    for most in (6, 5):
        (lake / "b.odcs.yaml").write_text(CONTRACT.replace("required: true", rule % most))
        output = cli("crawl", lake)

    assert 'Breaks the rule "maximum 5"' in output
    assert "Nothing is newly wrong" not in output
