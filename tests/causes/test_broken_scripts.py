"""A script that can no longer write its table is a cause, though nothing reports its runs."""

import pytest
from click.testing import CliRunner

from ground_api.cli import main
from tests.causes.shop import COPY, deliver, heard, orders, places

PANDAS = """import pandas as pd
orders = pd.read_csv("orders.csv")
orders[["id", "code"]].to_csv("report.csv", index=False)
"""


def test_a_removed_input_is_a_cause_until_it_is_back(catalog, team):
    deliver(catalog, team, orders(0))
    (team.lake / "orders.csv").unlink()

    for _ in range(2):
        catalog.crawl(team.lake)
        [cause] = catalog.causes()
        assert places(cause) == [("report.csv", "failed_run")]
        assert (cause.blame.verdict, cause.blame.origin.name) == ("source", "lake/orders.csv")
    team.write("orders.csv", orders(0))
    catalog.crawl(team.lake)
    assert catalog.causes() == []


def test_an_input_that_its_run_uses_up_is_no_cause(embedded, team):
    deliver(embedded, team, orders(0))
    team.write("orders.csv", orders(1))
    team.run("report.sql", "report.csv")
    (team.lake / "orders.csv").unlink()

    embedded.crawl(team.lake)
    team.write("report.sql", f"-- nightly\n{COPY}")
    embedded.crawl(team.lake)

    assert embedded.causes() == []


@pytest.mark.parametrize("removed", ["report.sql", "report.csv"])
def test_retiring_the_rest_of_the_pipeline_ends_it(embedded, team, removed):
    team.write("other.csv", orders(5))
    deliver(embedded, team, orders(0))
    for name, causes in (("orders.csv", 1), (removed, 0)):
        (team.lake / name).unlink()
        embedded.crawl(team.lake)
        assert len(embedded.causes()) == causes


@pytest.mark.parametrize(
    ("script", "text", "old", "new", "line", "problem"),
    [
        ("report.sql", COPY, "SELECT id,", "SELEC id,,", 1, "cannot be parsed"),
        ("report.sql", COPY, "code AS", "sku AS", 1, 'reads "sku"'),
        ("report.py", PANDAS, '"code"]]', '"code"]', 3, "cannot be parsed"),
        ("report.py", PANDAS, '"code"', '"sku"', 3, 'reads "sku"'),
    ],
)
def test_an_edit_that_cannot_run_is_a_cause_until_it_is_undone(
    embedded, team, script, text, old, new, line, problem
):
    team.write("orders.csv", orders(0))
    team.write(script, text)
    team.run(script, "report.csv")
    embedded.crawl(team.lake)
    embedded.subscribe("report.csv")

    team.write(script, text.replace(old, new))
    embedded.crawl(team.lake)

    [cause] = embedded.causes()
    assert f"line {line} {problem}" in cause.effects[0].reason
    assert (cause.blame.origin.name, cause.blame.line) == (f"lake/{script}", line)
    assert ("failure", cause.id) in heard(embedded)[0]
    assert embedded.why("report.csv")[0].name == f"lake/{script}"
    team.write(script, text)
    embedded.crawl(team.lake)
    assert embedded.causes() == []


@pytest.mark.parametrize("day", [0, 1])
def test_a_table_that_is_written_again_shows_that_its_script_runs(embedded, team, day):
    deliver(embedded, team, orders(0))
    team.write("report.sql", COPY.replace("SELECT id,", "SELEC id,,"))
    embedded.crawl(team.lake)

    team.write("report.csv", (team.lake / "report.csv").read_text() + "200,AB-1200\n" * day)
    embedded.crawl(team.lake)

    assert embedded.causes() == []


def test_a_column_that_an_edit_upstream_will_add_is_not_missing(embedded, team):
    last = "COPY (SELECT id FROM 'report.csv') TO 'last.csv'"
    deliver(embedded, team, orders(0))
    team.write("last.sql", last)
    team.run("last.sql", "last.csv")
    embedded.crawl(team.lake)

    team.write("report.sql", COPY.replace("id,", "id, amount,"))
    team.write("last.sql", last.replace("id", "id, amount"))
    embedded.crawl(team.lake)

    assert embedded.causes() == []


def test_a_crawl_says_what_is_failing(team, tmp_path):
    def crawl():
        arguments = ["--catalog", str(tmp_path / "catalog"), "crawl", str(team.lake)]
        return CliRunner().invoke(main, arguments).output

    team.write("orders.csv", orders(0))
    team.write("report.sql", COPY)
    team.run("report.sql", "report.csv")
    assert "failing" not in crawl()
    (team.lake / "orders.csv").unlink()

    assert "What is failing:\n  lake/report.csv: Its script reads a table that no" in crawl()
