"""Personal data and secrets never reach the store, and what does is purged."""

import pytest

from ground.catalog.catalog import client_of
from ground.catalog.privacy.pii_detection import label_by_name
from ground.catalog.privacy.row_masking import mask_table
from ground.model.errors import Invalid
from ground.tables import open_table

CARDS = ["4111111111111111", "5555555555554444", "4012888888881881", "378282246310005"]
PLANTED = ["zqmark", "Hunter2x", "hunter2x", *CARDS]


def write(path, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def stored(catalog, location):
    """The export, and every byte of an embedded catalog's files."""
    files = [path for path in location.rglob("*") if path.is_file()]
    return b"".join([*catalog.export_lines(), *(path.read_bytes() for path in files)])


def columns(catalog, name):
    return {column.name: column for column in catalog.dataset(name).columns}


def addresses(count=200):
    return [f"zqmark{n}@example.com" for n in range(count)]


@pytest.fixture
def planted(lake):
    write(
        lake / "people.csv",
        id=range(200),
        c1=[*addresses(199), "zqmark at example.com"],
        c2=CARDS * 50,
        password=[f"Hunter2x{n % 3}" for n in range(200)],
        city=["Oslo", "Lima"] * 99 + ["Oslo", "zqmark@example.com"],
        note=[f"call {n} times" for n in range(199)] + ["zz card 4111111111111111"],
        sender=["zqmark@example.com"] * 200,
    )
    return lake


def test_columns_are_recognised_by_domain_by_value_and_by_name(embedded, planted):
    embedded.crawl(planted)

    labels = {name: column.label for name, column in columns(embedded, "people.csv").items()}

    assert labels == {"id": None, "city": None, "note": None, "password": "secret"} | dict.fromkeys(
        ("c1", "c2", "sender"), "personal"
    )


@pytest.mark.parametrize("name", ["email_count", "has_phone", "name", "passengers", "headphones"])
def test_a_name_that_only_resembles_a_sensitive_one_is_ordinary(name):
    assert label_by_name(name) is None


def test_a_masked_column_still_joins(embedded, lake):
    write(lake / "users.csv", email=addresses())
    write(lake / "logins.csv", who=addresses(150))
    embedded.crawl(lake)

    assert embedded.related("logins.csv")[0].column == "email"


@pytest.mark.parametrize(
    ("upstream", "verdict"), [("nobody", "source"), ("Nobody", "source"), ("a@b.org", "transform")]
)
def test_blame_follows_a_masked_value(embedded, lake, upstream, verdict):
    write(lake / "raw.csv", email=[*addresses(), upstream])
    (lake / "clean.sql").write_text("CREATE TABLE clean AS SELECT lower(email) AS email FROM raw")
    write(lake / "clean.csv", email=[*addresses(), "nobody"])
    embedded.crawl(lake)

    [flag] = embedded.discrepancies("clean.csv")

    assert flag.value.startswith("[masked a #")
    assert embedded.blame(flag.id).verdict == verdict


def test_a_label_follows_values_downstream_but_not_their_count(embedded, lake, tmp_path):
    handles = [f"zqmark{n % 9}" for n in range(200)]
    write(lake / "a.csv", surname=handles)
    write(lake / "b.csv", Who=handles)
    write(lake / "c.csv", who=handles, n=range(200))
    (lake / "make.sql").write_text(
        "CREATE TABLE b AS SELECT lower(surname) AS who FROM a;"
        "CREATE TABLE c AS SELECT who, count(who) AS n FROM b GROUP BY who"
    )

    embedded.crawl(lake)

    assert [column.label for column in embedded.dataset("c.csv").columns] == ["personal", None]
    assert b"zqmark" not in stored(embedded, tmp_path / "catalog")


@pytest.mark.parametrize(
    ("query", "label"),
    [
        ("SELECT COUNT(DISTINCT lower(size)) AS n FROM a", None),
        ("SELECT 100.0 * COUNT(size) / COUNT(*) AS n FROM a", None),
        ("SELECT COUNT(size) OVER (PARTITION BY k) AS n FROM a", None),
        ("SELECT MAX(size) AS n FROM a", "special"),
        ("SELECT SUM(size) / COUNT(*) AS n FROM a", "special"),
        ("SELECT size || COUNT(*) AS n FROM a GROUP BY size", "special"),
        ("SELECT discount(MAX(size)) AS n FROM a", "special"),
        ("SELECT MAX(size) AS n FROM a UNION ALL SELECT COUNT(size) FROM a", "special"),
        ("a.groupby('k').agg(n=('size', 'count'))", None),
        ("a.assign(n=a['size'].nunique())", None),
        ("a.groupby('k').agg(n=('size', 'max'))", "special"),
        ("a.assign(n=a['size'].sum() / a['size'].count())", "special"),
    ],
)
def test_only_an_aggregate_that_is_wholly_a_count_sheds_a_label(embedded, lake, query, label):
    write(lake / "a.csv", k=range(20), size=range(100, 120))
    write(lake / "b.csv", n=range(500, 520))
    if query.startswith("SELECT"):
        (lake / "make.sql").write_text(f"CREATE TABLE b AS {query}")
    else:
        script = f"import pandas\na = pandas.read_csv('a.csv')\n{query}.to_csv('b.csv')"
        (lake / "make.py").write_text(script)
    embedded.crawl(lake)

    embedded.label("a.csv", "size", "special")

    assert [column.label for column in embedded.dataset("b.csv").columns] == [label]


def test_marking_a_column_purges_its_past_and_its_future(embedded, lake, cli, tmp_path):
    def deliver(rows):
        write(lake / "staff.csv", union=["zqmarked", "none"] * rows, pay=range(2 * rows))
        embedded.crawl(lake)

    deliver(50)
    deliver(51)
    cli("label", "staff.csv", "union", "special")
    deliver(52)

    assert b"zqmark" not in stored(embedded, tmp_path / "catalog")
    assert columns(embedded, "staff.csv")["pay"].max == 103
    assert not embedded.discrepancies()

    cli("label", "staff.csv", "union", "ordinary")
    embedded.crawl(lake)

    assert columns(embedded, "staff.csv")["union"].max == "zqmarked"


def test_a_forbidden_purpose_warns_with_its_reason(embedded, lake, cli):
    write(lake / "users.csv", email=addresses())
    embedded.crawl(lake)
    cli("policy", "add", "personal", "marketing", "No consent.")
    warning = "lake/users.csv.email is personal, and not for marketing: No consent."

    script = embedded.register_script("m.sql", "SELECT * FROM users", tags={"purpose": "Marketing"})

    assert script.warnings == (warning,)
    assert warning in cli("show", "users.csv", "--purpose", "marketing")
    assert not embedded.dataset("users.csv", purpose="billing").warnings
    assert cli("policy", "remove", "personal", "marketing", "--json")["results"] == []


def test_a_pasted_secret_is_redacted_from_every_version(catalog, location, lake):
    write(lake / "t.csv", n=range(5))
    catalog.crawl(lake)
    catalog.annotate("t.csv", description="Log in with zqmark77")
    catalog.annotate("t.csv", owner="ann")
    catalog.register_script("s.sql", "SELECT 'zqmark77' FROM t")
    assert catalog.search("zqmark77")

    purged = catalog.purge(text="zqmark77")

    assert (purged.versions, purged.records) == (2, 1)
    assert b"zqmark" not in stored(catalog, location)
    assert catalog.dataset("t.csv").description == "Log in with ***"
    assert not catalog.search("zqmark77")
    assert not catalog.verify().faults
    assert catalog.audit_trail()[0].action == "redact"


def test_purging_a_dataset_leaves_its_history_and_counts(embedded, lake, cli, tmp_path):
    write(lake / "t.csv", word=["zqmarked"] * 9)
    embedded.crawl(lake)

    cli("purge", "t.csv")

    assert b"zqmark" not in stored(embedded, tmp_path / "catalog")
    assert embedded.dataset("t.csv").rows == 9
    assert "purge" in cli("trail")


@pytest.mark.parametrize("text", ["a", "dataset", "lake/t.csv"])
def test_what_would_break_the_catalog_is_not_redacted(embedded, lake, text):
    write(lake / "t.csv", n=range(5))
    embedded.crawl(lake)

    with pytest.raises(Invalid):
        embedded.purge(text=text)


def test_a_recipe_that_masking_would_change_is_refused(embedded):
    with pytest.raises(Invalid, match="from a file"):
        embedded.save_recipe("r", "# ask ann@example.com\n")


def test_rows_that_are_read_to_be_shown_are_masked_too(embedded, planted):
    embedded.crawl(planted)
    id, table = embedded.dataset("people.csv").id, open_table(planted / "people.csv")

    rows = mask_table(client_of(embedded).connection.store, id, table).to_arrow().to_pylist()

    assert [text for text in PLANTED if text in str(rows)] == []
    assert (rows[0]["c1"], rows[0]["city"], rows[-1]["city"]) == ("***", "Oslo", "***")


def test_a_masked_number_has_no_figures_and_no_false_drift(embedded, lake):
    for day in range(6):
        write(lake / f"calls_2026-01-0{day + 1}.csv", phone=range(4700 + day, 4900 + day))
        write(lake / "all.csv", phone=range(4700 + day, 4900 + day))
        assert not embedded.crawl(lake).failed

    assert not embedded.discrepancies()
    assert {(c.min, c.avg, c.quantiles) for c in embedded.dataset("all.csv").columns} == {
        (None,) * 3
    }
    assert embedded.diff("all.csv").figures == ()


@pytest.mark.parametrize("by", ["query", "recipe"])
def test_an_output_inherits_the_label_of_a_field_in_an_array(embedded, lake, tmp_path, by):
    lines = (f'{{"id": {n}, "lines": [{{"code": "zqmark{n % 9}x{n}"}}]}}\n' for n in range(60))
    (lake / "orders.jsonl").write_text("".join(lines))
    embedded.crawl(lake)
    embedded.label("orders.jsonl#lines", "code", "special")
    query, output = "SELECT id, CONCAT(INFLATE(lines).code, id, '!') AS cut", tmp_path / "out.csv"

    if by == "query":
        embedded.query(f"{query} FROM data", "orders.jsonl", output)
    else:
        (recipe := tmp_path / "cut.recipe").write_text(f'[[step]]\ndo = "query"\ntext = "{query}"')
        embedded.run_recipe(recipe, "orders.jsonl", output)

    assert [column.label for column in embedded.dataset("out.csv").columns] == [None, "special"]
    assert b"zqmark" not in stored(embedded, tmp_path / "catalog")
