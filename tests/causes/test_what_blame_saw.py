"""Blame states only what it saw, through cycles and streaming jobs too."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.causes.shop import COPY, deliver, orders
from tests.support.events import dataset, event


def blamed(catalog, name):
    return catalog.blame(next(one for one in catalog.discrepancies(name) if one.row).id)


def test_an_input_is_not_said_to_hold_what_only_its_output_has(catalog, team):
    pick = random.Random(0).choices
    notes = ["".join(pick("abcXYZ019 -/.", k=14)) + "z" for _ in range(3000)]
    team.write("report.sql", COPY)
    team.write(
        "orders.csv", "id,code\n" + "".join(f"{n},z{note}\n" for n, note in enumerate(notes))
    )
    team.run("report.sql", "report.csv")
    team.write(
        "report.csv", (team.lake / "report.csv").read_text().replace(f"z{notes[7]}", "#REF!")
    )
    catalog.crawl(team.lake)

    [error] = [one for one in catalog.discrepancies("report.csv") if one.value == "#REF!"]
    blame = catalog.blame(error.id)

    assert blame.verdict == "unknown"
    assert "copied from lake/orders.csv.code, where the value was not seen" in blame.reason


@pytest.mark.parametrize("backup", ["a_backup", "z_backup"])
def test_a_cycle_is_traced_however_its_names_sort(catalog, team, backup):
    team.write("add.sql", f"COPY (FROM '{backup}.csv' UNION ALL FROM 'new.csv') TO 'ledger.csv'")
    team.write("keep.sql", f"COPY (FROM 'ledger.csv') TO '{backup}.csv'")
    team.write(f"{backup}.csv", orders(0))
    for day, odd in enumerate((None, "oops", None), 1):
        team.write("new.csv", orders(day, odd))
        team.run("add.sql", "ledger.csv")
        team.run("keep.sql", f"{backup}.csv")
        catalog.crawl(team.lake)

    for name in ("ledger.csv", f"{backup}.csv"):
        [found] = [one for one in catalog.discrepancies(name) if one.value == "oops"]
        assert str(catalog.blame(found.id).origin) == "lake/new.csv.code"


@pytest.mark.parametrize("is_reported_first", [True, False])
def test_a_job_that_never_ends_is_traced_through(catalog, lake, is_reported_first):
    def report(type):
        ends = {f"{end}s": [dataset(f"{lake}/{end}.csv", "file")] for end in ("input", "output")}
        catalog.record_event(event(type, at=began, **ends))

    began = datetime.now(UTC) - timedelta(minutes=1)
    report("START")
    if is_reported_first:
        report("RUNNING")
    for name in ("input", "output"):
        (lake / f"{name}.csv").write_text(orders(odd="oops"))
    catalog.crawl(lake)
    if not is_reported_first:
        report("RUNNING")

    assert str(blamed(catalog, "output.csv").origin) == "lake/input.csv.code"
    assert len(catalog.causes()) == 1


def test_tables_that_hold_a_value_are_told_from_those_only_downstream(catalog, team):
    team.write("late.sql", "COPY (SELECT code FROM 'orders.csv' WHERE id > 50) TO 'late.csv'")
    team.write("report.sql", COPY)
    team.write("orders.csv", orders(odd="oops"))
    team.run("report.sql", "report.csv")
    team.run("late.sql", "late.csv")
    catalog.crawl(team.lake)

    dependents = catalog.impact("orders.csv", "code", value="oops").dependents

    assert [(one.name, one.tainted, one.holds) for one in dependents] == [
        ("lake/late.csv", True, False),
        ("lake/report.csv", True, True),
    ]


def test_why_on_a_whole_table_has_edits_and_ordinary_changes_of_inputs(catalog, team):
    deliver(catalog, team, orders(0))
    team.write("report.sql", COPY.replace("code AS", "code || '' AS"))
    deliver(catalog, team, orders(0).replace("AB-1005", "AB-1999"))

    found = [(one.kind, one.name) for one in catalog.why("report.csv")]

    assert found[0] == ("edit", "lake/report.sql")
    assert ("data", "lake/orders.csv") in found


def test_why_ranks_a_new_bad_value_above_a_new_table_s_growth(catalog, team):
    header, *rows = orders(0).splitlines(True)
    deliver(catalog, team, "".join([header, *rows[:170]]))
    deliver(catalog, team, orders(0).replace("AB-1190", "#REF!"))

    first = catalog.why("report.csv")[0]

    assert (first.kind, first.name, first.column) == ("discrepancy", "lake/orders.csv", "code")


@pytest.mark.parametrize("changed", ["all.sql", "day2.csv"])
def test_why_names_a_change_that_has_not_been_run_yet(embedded, team, changed):
    script = "COPY (FROM 'day*.csv') TO 'all.csv'"
    team.write("all.sql", script)
    team.write("day1.csv", orders(0))
    team.run("all.sql", "all.csv")
    embedded.crawl(team.lake)
    team.write(changed, script.replace("')", "' LIMIT 5)") if "sql" in changed else orders(1))
    embedded.crawl(team.lake)

    [change] = embedded.why("all.csv")

    assert changed in change.name + change.reason


def test_why_names_an_input_that_was_removed(embedded, team):
    deliver(embedded, team, orders(0))
    (team.lake / "orders.csv").unlink()
    embedded.crawl(team.lake)

    [change] = embedded.why("report.csv")

    assert (change.name, change.reason) == ("lake/orders.csv", "Was removed.")


def test_a_value_is_only_presumed_where_just_its_shape_was_seen(embedded, team):
    pick = random.Random(0).choices
    notes = ["".join(pick("abcXYZ019 -/.", k=14)) + "z" for _ in range(300)]
    notes[7] = "#TODO!"
    text = "id,code\n" + "".join(f"{n},{note.strip()}\n" for n, note in enumerate(notes))
    team.write("report.sql", COPY)
    team.write("orders.csv", text)
    team.write("report.csv", text.replace("code", "reference").replace("#TODO!", "#REF!"))
    embedded.crawl(team.lake)

    [error] = [one for one in embedded.discrepancies("report.csv") if one.value == "#REF!"]

    assert "orders.csv.code holds" not in embedded.blame(error.id).reason
    assert "not seen" in embedded.blame(error.id).reason


def test_impact_names_the_columns_of_a_table_that_is_also_filtered(embedded, team, cli):
    team.write("report.sql", COPY.replace("')", "' WHERE code IS NOT NULL)"))
    deliver(embedded, team, orders(0))

    [report] = embedded.impact("orders.csv", "code").dependents

    assert (report.columns, report.any_column) == (("reference",), True)
    assert "reference, and any other" in cli("impact", "orders.csv", "--column", "code")
