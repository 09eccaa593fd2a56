"""The rules of blame, each on the smallest lake that shows it."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from ground.catalog.blame import history_loader
from ground.catalog.catalog import Catalog, client_of
from ground.model.errors import NotFound

COPY = "COPY (SELECT id, code AS reference FROM 'orders.csv') TO 'report.csv'"
STARRED = COPY.replace("code AS", "CASE WHEN id = 7 THEN code || '*' ELSE code END AS")


def orders(start=0, odd=None, note="fine"):
    rows = [[n, f"AB-{1000 + start + n}", "fine"] for n in range(200)]
    rows[7][1:] = odd or rows[7][1], note
    return "id,code,note\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def deliver(embedded, team):
    def run(text, script=None):
        if script:
            team.write("report.sql", script)
        team.write("orders.csv", text)
        team.run("report.sql", "report.csv")
        embedded.crawl(team.lake)

    run(orders(), COPY)
    return run


def blamed(catalog, name="report.csv"):
    return catalog.blame(next(flag for flag in catalog.discrepancies(name) if flag.row).id)


def test_a_value_is_traced_to_the_first_version_that_held_it(embedded, deliver):
    deliver(orders(200, "oops"))
    first_bad = embedded.dataset("orders").version
    embedded.annotate("orders", description="Annotations are no new data.")
    deliver(orders(400, "oops"))

    blame = blamed(embedded)

    assert (blame.verdict, blame.how, blame.row) == ("source", "inferred", 8)
    assert (str(blame.origin), blame.origin.version) == ("lake/orders.csv.code", first_bad)
    assert [str(edge.target) for edge in blame.path] == ["lake/report.csv.reference"]
    assert blamed(embedded, "orders.csv").origin == blame.origin


def test_the_same_text_in_an_unrelated_column_is_no_evidence(embedded, deliver):
    deliver(orders(200, note="AB-1207*"), STARRED)

    blame = blamed(embedded)

    assert (blame.verdict, blame.origin.name, blame.line) == ("transform", "lake/report.sql", 1)


def test_a_bad_input_is_blamed_even_when_the_script_was_edited_too(embedded, deliver):
    deliver(orders(200, "oops"), COPY.replace("code AS", "UPPER(code) AS"))

    assert str(blamed(embedded).origin) == "lake/orders.csv.code"


def test_a_script_that_was_edited_and_not_run_is_never_blamed(embedded, deliver, team):
    team.write("orders.csv", orders(200))
    team.write("report.csv", orders(200, "AB-1207*").replace("code", "reference", 1))
    team.write("report.sql", STARRED)
    embedded.crawl(team.lake)

    blame = blamed(embedded)

    assert (blame.verdict, blame.origin) == ("unknown", None)
    assert "lake/report.sql was changed after" in blame.reason
    assert "edit" not in [suspect.kind for suspect in embedded.why("report.csv", "reference")]


def test_an_idle_edit_does_not_hide_the_one_that_ran(embedded, deliver, team):
    deliver(orders(200), STARRED)
    ran = embedded.script("report.sql").version
    team.write("report.sql", COPY)
    embedded.crawl(team.lake)

    assert blamed(embedded).origin.version == ran


def test_a_script_that_was_wrong_from_the_start_is_blamed(embedded, team):
    team.write("report.sql", STARRED)
    team.write("orders.csv", orders())
    team.run("report.sql", "report.csv")
    embedded.crawl(team.lake)

    assert (blamed(embedded).verdict, blamed(embedded).diff) == ("transform", None)


def test_files_copied_in_any_order_are_still_traced(embedded, deliver, team):
    team.write("report.csv", orders(200, "oops").replace("code", "reference", 1))
    team.write("orders.csv", orders(200, "oops"))
    embedded.crawl(team.lake)

    assert blamed(embedded).origin.version == embedded.dataset("orders").version


def test_an_input_that_was_never_crawled_is_named_as_what_is_missing(embedded, team):
    team.write("report.sql", "CREATE TABLE report AS SELECT id, code FROM warehouse.orders")
    team.write("report.csv", orders(odd="oops"))
    embedded.crawl(team.lake)

    blame = blamed(embedded)

    assert blame.verdict == "unknown"
    assert "warehouse.orders is in the catalog. Crawl that too" in blame.reason
    with pytest.raises(NotFound):
        embedded.blame("nonsense")


def test_one_fault_in_ten_tables_is_one_cause_with_ten_effects(embedded, team):
    steps = (f"COPY (FROM 't{n}.csv') TO 't{n + 1}.csv';\n" for n in range(10))
    team.write("chain.sql", "".join(steps))
    team.write("t0.csv", orders(odd="oops"))
    team.run("chain.sql", *(f"t{n + 1}.csv" for n in range(10)))
    embedded.crawl(team.lake)

    [cause] = embedded.causes()

    assert str(cause.blame.origin) == "lake/t0.csv.code"
    assert [flag.dataset for flag in cause.effects] == [f"lake/t{n}.csv" for n in range(11)]


def test_a_malformed_cell_that_its_key_lacks_is_one_cause(embedded, team):
    team.write("orders.csv", orders())
    codes = [f"AB-{1000 + n % 200}" for n in range(600)]
    codes[7] = "oops"
    team.write("lines.csv", "line,code\n" + "".join(f"L{n},{c}\n" for n, c in enumerate(codes)))
    team.write("both.sql", "CREATE VIEW both_ AS SELECT * FROM lines JOIN orders USING (code)")
    embedded.crawl(team.lake)

    [cause] = embedded.causes()

    assert {flag.kind for flag in cause.effects} == {"structure", "reference"}


def test_causes_takes_no_more_reads_for_more_tables(embedded, team):
    def reads(numbers):
        for number in numbers:
            team.write(f"in{number}.csv", orders(1000 * number, odd="oops"))
            team.write(f"copy{number}.sql", f"COPY (FROM 'in{number}.csv') TO 'out{number}.csv'")
            team.run(f"copy{number}.sql", f"out{number}.csv")
        embedded.crawl(team.lake)
        store = Mock(wraps=client_of(embedded).connection.store)
        assert (
            len(Catalog(replace(client_of(embedded).connection, store=store)).causes())
            == numbers.stop
        )
        return len([call for call in store.method_calls if call[0] != "scan_records"])

    assert reads(range(2)) == reads(range(2, 8))


@pytest.mark.parametrize("recent", [1, 2, 3])
def test_a_trail_goes_on_past_the_versions_that_are_read_first(
    embedded, deliver, monkeypatch, recent
):
    deliver(orders(200, "oops"))
    deliver(orders(400, "oops"))
    expected = blamed(embedded)
    monkeypatch.setattr(history_loader, "RECENT_VERSIONS", recent)

    assert blamed(embedded) == expected


def test_a_count_of_rows_does_not_depend_on_every_column(embedded, deliver, team):
    team.write("sums.sql", "CREATE TABLE sums AS SELECT count(*) n, max(id) top FROM orders")
    embedded.crawl(team.lake)

    dependents = embedded.impact("orders", "id").dependents

    assert [one.columns for one in dependents if one.name.endswith("sums")] == [("top",)]


def test_impact_tells_what_is_tainted_and_what_is_stale_in_rebuild_order(embedded, deliver, team):
    team.write(
        "final.sql",
        "COPY (SELECT reference FROM 'report.csv' JOIN 'orders.csv' USING (id)) TO 'a_final.csv'",
    )
    deliver(orders(200, "oops"))
    team.run("final.sql", "a_final.csv")
    embedded.crawl(team.lake)
    bad = embedded.dataset("orders").version

    def state(**asked):
        return [
            (d.name, d.tainted, d.stale)
            for d in embedded.impact("orders", version=bad, **asked).dependents
        ]

    assert state() == [("lake/report.csv", True, False), ("lake/a_final.csv", True, False)]
    assert state(column="note") == []
    deliver(orders(400))
    assert state() == [("lake/report.csv", False, False), ("lake/a_final.csv", True, True)]
    assert embedded.why("a_final.csv")[0].kind == "missing_run"


def test_an_output_that_was_rebuilt_and_came_out_the_same_is_not_stale(embedded, deliver):
    deliver(orders(note="another"))

    assert [one.stale for one in embedded.impact("orders").dependents] == [False]


def test_the_step_of_a_recipe_that_made_a_value_is_named(embedded, team, cli):
    team.write("orders.csv", orders())
    team.write(
        "tidy.recipe",
        '[[step]]\ndo = "drop"\ncolumns = ["note"]\n\n'
        '[[step]]\ndo = "replace"\ncolumn = "code"\nvalues = { "AB-1007" = "n/k?" }\n',
    )
    cli(
        "recipe", "run", team.lake / "tidy.recipe", team.lake / "orders.csv", team.lake / "tidy.csv"
    )

    blame = blamed(embedded, "tidy.csv")

    assert (blame.verdict, blame.line, blame.how) == ("transform", 5, "observed")
    assert "step 2" in blame.reason


@pytest.mark.parametrize(
    ("odd", "code", "origin"),
    [
        ("oops", "code", "lake/orders.csv.code"),
        (None, "CASE WHEN id = 7 THEN code || '*' ELSE code END", "lake/view.sql.reference"),
    ],
)
def test_a_view_with_no_data_of_its_own_is_seen_through(embedded, team, odd, code, origin):
    view = "CREATE VIEW tidy AS SELECT id, {} AS label FROM 'orders.csv';"
    report = "COPY (SELECT id, label AS reference FROM tidy) TO 'report.csv'"
    team.write("report.sql", report)
    for text, expression in ((orders(), "code"), (orders(200, odd), code)):
        team.write("view.sql", view.format(expression))
        team.write("orders.csv", text)
        team.write("both.tmp", view.format(expression) + report)
        team.run("both.tmp", "report.csv")
        embedded.crawl(team.lake)

    assert str(blamed(embedded).origin) == origin


def sales(paid, stray=0, scale=1):
    statuses = ["paid"] * paid + ["held"] * stray + ["void"] * (600 - paid - stray)
    rows = (f"{n},{status},{(20 + n % 50) * scale}\n" for n, status in enumerate(statuses))
    return "id,status,amount\n" + "".join(rows)


PAID = "COPY (SELECT id, amount FROM 'sales.csv' WHERE status = 'paid') TO 'paid.csv'"
TOTAL = "COPY (SELECT SUM(amount) AS total FROM 'sales.csv') TO 'paid.csv'"


@pytest.mark.parametrize(
    ("script", "edited", "second", "origin"),
    [
        (PAID, PAID, sales(80), "lake/sales.csv.status"),
        (
            PAID,
            PAID.replace("id, amount", "id, ROUND(amount) AS amount"),
            sales(80),
            "lake/sales.csv.status",
        ),
        (
            PAID,
            PAID.replace("'paid')", "'paid' AND id < 50)"),
            sales(400, stray=2),
            "lake/paid.sql",
        ),
        (PAID, PAID.replace("'paid')", "'paid' AND id < 50)"), sales(80), "None"),
        (
            TOTAL,
            TOTAL.replace("SUM(amount)", "SUM(ABS(amount))"),
            sales(400, scale=100),
            "lake/sales.csv.amount",
        ),
    ],
    ids=["other shares", "rounding", "stray cells", "two causes", "a measured cause"],
)
def test_a_cause_must_be_as_large_as_its_effect(embedded, team, script, edited, second, origin):
    for text, data in ((script, sales(400)), (edited, second)):
        team.write("paid.sql", text)
        team.write("sales.csv", data)
        team.run("paid.sql", "paid.csv")
        embedded.crawl(team.lake)

    [flag] = [
        f
        for f in embedded.discrepancies("paid.csv")
        if f.cause == ("scale" if script == TOTAL else "rows")
    ]

    assert str(embedded.blame(flag.id).origin) == origin


def test_an_edit_that_has_run_and_changed_nothing_is_not_in_the_way(embedded, team):
    team.write("paid.sql", PAID)
    for script, paid in (
        (None, 400),
        (PAID.replace("'paid')", "'paid' AND id >= 0)"), 400),
        (None, 80),
    ):
        if script:
            team.write("paid.sql", script)
        team.write("sales.csv", sales(paid))
        team.run("paid.sql", "paid.csv")
        embedded.crawl(team.lake)

    [flag] = [flag for flag in embedded.discrepancies("paid.csv") if flag.cause == "rows"]

    assert str(embedded.blame(flag.id).origin) == "lake/sales.csv.status"
    assert embedded.why("paid.csv")[0].name == "lake/sales.csv"


LATEST = """COPY (SELECT id, amount FROM 'sales.csv'
    WHERE day = (SELECT max(day) FROM 'sales.csv')) TO 'latest.csv'"""


def test_a_table_that_grows_is_judged_by_what_it_adds(embedded, team):
    team.write("latest.sql", LATEST)
    text = "id,day,amount\n"
    for day, scale in enumerate([1, 1, 1, 1, 1, 10], 1):
        text += "".join(f"{day}{n:03},{day},{(20.5 + n % 50) * scale}\n" for n in range(200 + day))
        team.write("sales.csv", text)
        team.run("latest.sql", "latest.csv")
        embedded.crawl(team.lake)

    [flag] = [flag for flag in embedded.discrepancies("latest.csv") if flag.cause == "scale"]
    blame, [first, *others] = embedded.blame(flag.id), embedded.why("sales.csv", "amount")

    assert str(blame.origin) == "lake/sales.csv.amount"
    assert "the mean in a delivery went from" in blame.reason
    assert first.version == blame.origin.version
    assert {other.version for other in others if other.kind == "shift"} <= {first.version}


def test_why_puts_a_leap_that_lasts_before_one_that_was_mended(embedded, team):
    versions = []
    for scale in (1, 1.01, 1, 1.01, 100, 1, 30):
        team.write("sales.csv", sales(400, scale=scale))
        embedded.crawl(team.lake)
        versions.append(embedded.dataset("sales.csv").version)

    scores = {suspect.version: suspect.score for suspect in embedded.why("sales.csv")[::-1]}

    assert max(scores, key=scores.get) == versions[-1]


def test_causes_are_paged_newest_first(embedded, team):
    for name in "abc":
        team.write(f"{name}.csv", orders(odd="oops"))
        embedded.crawl(team.lake)

    first = embedded.causes(limit=1)
    rest = embedded.causes(limit=5, cursor=first.next)

    assert [*first, *rest] == embedded.causes()
    assert [cause.blame.origin.name[5] for cause in (*first, *rest)] == list("cba")


def test_a_flag_that_comes_with_every_delivery_is_not_the_newest_cause(embedded, team):
    team.write("daily.csv", orders(odd="oops"))
    embedded.crawl(team.lake)
    team.write("other.csv", orders(odd="oops"))
    embedded.crawl(team.lake)
    team.write("daily.csv", orders(200, odd="ouch"))
    embedded.crawl(team.lake)

    assert embedded.causes()[0].blame.origin.name == "lake/other.csv"


def test_a_dropped_column_and_a_new_file_under_a_glob_are_traced(embedded, team):
    (team.lake / "in").mkdir()
    team.write("all.sql", "COPY (FROM read_csv('in/*.csv', union_by_name = true)) TO 'all.csv'")
    deliveries = [
        {"in/a.csv": sales(400), "in/b.csv": sales(300)},
        {"in/c.csv": sales(400, scale=1000)},
        {"in/a.csv": sales(400).replace("status", "state")},
    ]
    origins = []
    for files, cause in zip(deliveries, (None, "scale", "nulls"), strict=True):
        for name, text in files.items():
            team.write(name, text)
        team.run("all.sql", "all.csv")
        embedded.crawl(team.lake)
        flags = [flag for flag in embedded.discrepancies("all.csv") if flag.cause == cause]
        origins += [str(embedded.blame(flag.id).origin) for flag in flags]

    assert origins == ["lake/in/c.csv.amount", "lake/in/a.csv.status"]


def test_a_column_that_is_not_there_is_refused(embedded, deliver):
    for ask in (embedded.why, embedded.impact):
        with pytest.raises(NotFound, match='no column "nope"'):
            ask("orders", "nope")
