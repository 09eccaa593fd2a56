"""Previews of SQL and Python."""

import shutil

import pytest

import ground
from tests.gate.contracts import column, contract

CLEAN = """CREATE TABLE clean AS
WITH kept AS (SELECT o.id, o.price, o.country FROM orders o WHERE o.price > 0 AND o.id > 0)
SELECT id, price * 2 AS gross, country, 1 AS one FROM kept"""
FILES = {
    "orders.csv": "id,price,country,email\n1,5,DE,a@example.com\n2,7,NO,b@example.com\n",
    "clean.csv": "id,gross,country,one\n1,10,DE,1\n2,14,NO,1\n",
    "everything.csv": "id,gross,country,one\n1,10,DE,1\n2,14,NO,1\n",
    "totals.csv": "country,total\nDE,10\nNO,14\n",
    "top.csv": "id,best\n1,10\n",
    "clean.sql": CLEAN,
    "everything.sql": "CREATE TABLE everything AS SELECT * FROM clean",
    "totals.sql": "CREATE TABLE totals AS\nSELECT country, sum(gross) AS total\n"
    "FROM everything GROUP BY country",
    "top.py": "import pandas as pd\nfrom rates import RATE\nrows = pd.read_csv('clean.csv')\n"
    "rows['best'] = rows['gross'] * RATE\nrows[['id', 'best']].to_csv('top.csv')\n",
    "rates.py": "RATE = 1\n",
}


@pytest.fixture
def crawled(lake):
    for name, text in FILES.items():
        (lake / name).write_text(text)
    return lake


@pytest.fixture
def branch(embedded, crawled, tmp_path):
    """Previews another checkout, in which each file has one text replaced by another."""
    embedded.crawl(crawled)
    folder = shutil.copytree(crawled, tmp_path / "branch", ignore=shutil.ignore_patterns("*.csv"))

    def preview(*edits, catalog=embedded, **more):
        for name, old, new in edits:
            text = (folder / name).read_text() if old else ""
            assert old in text
            (folder / name).write_text(text.replace(old, new))
        return catalog.preview(folder, **more)

    preview.folder = folder
    return preview


def places(found):
    return {(one.name.removeprefix("lake/"), one.column) for one in found}


def test_a_renamed_column_breaks_its_readers_and_nothing_is_written(catalog, crawled):
    catalog.crawl(crawled)
    changes = list(catalog.changes())
    (crawled / "clean.sql").write_text(CLEAN.replace("AS gross", "AS amount"))

    found = catalog.preview(crawled)

    assert places(found.breaking) == {("totals.sql", "gross"), ("top.py", "gross")}
    assert {(one.line, one.edits) for one in found.breaking} == {
        (2, ("clean.sql",)),
        (4, ("clean.sql",)),
    }
    assert list(catalog.changes()) == changes


def test_a_rename_that_its_readers_follow_breaks_nothing(branch):
    found = branch(*((name, "gross", "amount") for name in ("clean.sql", "totals.sql", "top.py")))

    assert not found.breaking


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM clean WHERE one = 1",
        "SELECT id FROM clean ORDER BY one",
        "SELECT * EXCLUDE (one) FROM clean",
        "SELECT a.id FROM clean a JOIN everything b USING (one)",
        "SELECT id FROM orders WHERE id IN (SELECT c.one FROM clean c)",
    ],
)
def test_a_column_is_needed_in_any_clause(embedded, crawled, query):
    (crawled / "use.sql").write_text(query)
    embedded.crawl(crawled)
    (crawled / "clean.sql").write_text(CLEAN.replace(", 1 AS one", ""))

    assert places(embedded.preview(crawled).breaking) == {("use.sql", "one")}


@pytest.mark.parametrize(
    "edit",
    [
        ("clean.sql", "SELECT id", "-- doubled\nselect\n  ID"),
        ("clean.sql", "kept", "valid"),
        ("clean.sql", "o.price > 0 AND o.id > 0", "(id > 0) and price > 0"),
        ("clean.sql", "country, 1 AS one", "1 one, kept.country"),
        ("everything.sql", "*", "id, gross, country, one"),
        ("totals.sql", "BY country", "BY 1"),
        ("top.py", "import pandas as pd", '"""The best."""\nimport pandas as pd  # fast'),
    ],
)
def test_an_edit_that_changes_nothing_is_passed_over(branch, edit):
    found = branch(edit)

    assert (found.breaking, found.changed, found.no_effect) == ((), (), (edit[0],))


GROSS = {("clean.csv", "gross"), ("everything.csv", "gross"), ("totals.csv", "total")}
ROWS = {(name, None) for name in ("clean.csv", "everything.csv", "totals.csv", "top.csv")}


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        (("clean.sql", "* 2", "* 200"), {*GROSS, ("top.csv", "best")}),
        (("clean.sql", "1 AS one", "2 AS one"), {("clean.csv", "one"), ("everything.csv", "one")}),
        (("clean.sql", "price > 0", "price > 5"), ROWS),
        (("clean.sql", "SELECT id", "SELECT DISTINCT id"), ROWS),
        (("totals.sql", "AS total", "AS total, count(*) AS n"), {("totals.csv", "n")}),
        (("top.py", "* RATE", "+ RATE"), {("top.csv", "best")}),
        (("rates.py", "1", "2"), {("top.csv", None)}),
    ],
)
def test_a_change_of_meaning_is_followed_downstream(branch, edit, changed):
    found = branch(edit)

    assert not found.breaking
    assert places(found.changed) == changed
    assert {one.edits for one in found.changed} == {(edit[0],)}


def test_a_removed_script_breaks_the_readers_of_its_table_unless_it_was_renamed(branch):
    moved = (branch.folder / "everything.sql").rename(branch.folder / "all.sql")
    found = branch()
    assert (found.breaking, found.changed) == ((), ())

    moved.unlink()
    assert places(branch().breaking) == {("totals.sql", None)}


def test_a_misspelt_name_breaks_the_edited_script(branch):
    found = branch(("totals.sql", "sum(gross)", "sum(gros)"), ("everything.sql", "clean", "claen"))

    assert ("everything.sql", None) in places(found.breaking)
    assert ("totals.sql", "gros") in places(branch(("everything.sql", "claen", "clean")).breaking)


def test_what_cannot_be_read_is_not_called_safe(branch, cli):
    found = branch(("clean.sql", "FROM kept", "FROM (((kept"))

    assert places(found.unchecked) == {("clean.sql", None)}
    assert not found.no_effect
    assert "Nothing that could be checked breaks" in cli("preview", branch.folder)


def test_a_contract_and_a_pin_need_their_columns(embedded, crawled):
    file = contract(crawled / "totals.odcs.yaml", column("total", "integer"), name="totals")
    embedded.crawl(crawled)
    embedded.pin("totals.csv", "total", "[0-9]+")
    (crawled / "totals.sql").write_text(FILES["totals.sql"].replace("AS total", "AS sum"))
    pin = ("totals.csv", "total")
    assert places(embedded.preview(crawled).breaking) == {pin, ("totals.odcs.yaml", "total")}

    contract(file, column("sum", "integer"), name="totals")
    assert places(embedded.preview(crawled).breaking) == {pin}


def test_personal_data_is_followed_to_where_it_would_be_new(branch):
    found = branch(
        ("clean.sql", "o.country", "o.country, o.email"),
        ("clean.sql", "1 AS one", "1 AS one, lower(email) AS contact"),
    )

    assert places(found.personal) == {("clean.csv", "contact"), ("everything.csv", "contact")}


def test_the_data_diff_is_traced_to_the_edit(branch, tmp_path):
    (built := tmp_path / "built").mkdir()
    (built / "clean.csv").write_text("id,gross,country,one\n1,1000,DE,1\n2,1400,NO,1\n")

    found = branch(("clean.sql", "* 2", "* 200"), against=built)

    [table] = found.diffs
    assert (table.name, table.edits) == ("lake/clean.csv", ("clean.sql",))
    assert table.diff.columns == {"gross": 2}
    assert ("totals.csv", None) in places(found.unchecked)


def test_a_reader_previews_over_http_and_is_told_that_something_is_hidden(embedded, remote, branch):
    with ground.connect(remote.url, embedded.create_token("ci", "reader").token) as reader:
        assert len(branch(("clean.sql", "AS gross", "AS net"), catalog=reader).breaking) == 2

        embedded.restrict("dataset", "top.csv", deny=["ci"])
        found = branch(catalog=reader)

    assert "lake/top.csv" not in repr(found)
    assert places(found.unchecked) == {("clean.csv", None)}


def test_the_command_exits_1_and_its_markdown_fits_in_a_comment(embedded, crawled, cli):
    wide = ", ".join(f"price + {n} AS column_{n}" for n in range(900))
    (crawled / "wide.sql").write_text(f"CREATE TABLE wide AS SELECT {wide} FROM orders")
    embedded.crawl(crawled)
    (crawled / "wide.sql").write_text(
        f"CREATE TABLE wide AS SELECT {wide}, x FROM orders".replace("+", "-")
    )

    comment = cli("preview", crawled, "--format", "markdown", status=1)

    assert len(comment) < 65_536
    assert "more." in comment
