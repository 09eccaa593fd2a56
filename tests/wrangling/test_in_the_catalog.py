import json

import pytest

from ground.model.errors import Invalid, NotFound

TIDY = """\
[[step]]
do = "select"
where = "price > 0"

# Codes are stored in lower case.
[[step]]
do = "format"
column = "code"
expression = "LOWER(value)"

[[step]]
do = "rename"
column = "code"
to = "ref"
"""
FAULT = """
[[step]]
do = "format"
column = "ref"
pattern = "-1300"
replacement = "!!"
"""


def write_orders(path, bad_code="AB-1007"):
    codes = [bad_code if n == 7 else f"AB-{1000 + n}" for n in range(400)]
    path.write_text("code,price\n" + "".join(f"{c},{10 + n % 80}\n" for n, c in enumerate(codes)))
    return path


@pytest.fixture
def orders(lake):
    return write_orders(lake / "orders.csv")


@pytest.fixture
def tidy(lake):
    (lake / "tidy.recipe").write_text(TIDY)
    return lake / "tidy.recipe"


def test_a_recipe_has_versions_and_a_step_can_be_undone(catalog):
    first = catalog.save_recipe("tidy", TIDY)
    assert catalog.save_recipe("tidy", TIDY).version == first.version

    undone = catalog.undo_step("tidy", 1)

    assert undone.text == TIDY[TIDY.index("# Codes") :]
    assert [version.id for version in catalog.history("tidy")] == [undone.version, first.version]
    assert len(catalog.recipe("tidy", first.version).steps) == 3


def test_what_is_not_a_recipe_is_refused(embedded):
    embedded.register_script("load.sql", "SELECT 1")

    with pytest.raises(Invalid, match="Step 1"):
        embedded.save_recipe("bad", "[[step]]\ndo = 'mend'")
    with pytest.raises(Invalid, match="not a recipe"):
        embedded.undo_step("load.sql")


def test_a_run_records_observed_lineage_by_column(catalog, lake, orders, tidy):
    catalog.crawl(lake)

    run = catalog.run_recipe("tidy.recipe", "orders.csv", lake / "clean.parquet")

    assert run.dataset == "lake/clean.parquet"
    ref, price = sorted(
        catalog.lineage(run.dataset, "ref", indirect=True).edges, key=lambda edge: edge.indirect
    )
    assert (str(ref.source), ref.via.name, ref.how, ref.line) == (
        "lake/orders.csv.code",
        "lake/tidy.recipe",
        "observed",
        6,
    )
    assert ref.source.version == catalog.dataset("orders.csv").version
    assert ref.expression.startswith("step 2: format") and "step 3: rename" in ref.expression
    assert (price.source.column, price.indirect) == ("price", True)


def test_a_later_crawl_keeps_a_runs_lineage(embedded, lake, orders, tidy):
    embedded.run_recipe(tidy, orders, lake / "clean.csv")

    embedded.crawl(lake)

    (edge,) = embedded.lineage("lake/clean.csv").edges
    assert (edge.source.name, edge.via.name) == ("lake/orders.csv", "lake/tidy.recipe")


def test_an_output_has_only_its_last_runs_source(embedded, lake, orders, tidy):
    (lake / "old").mkdir()
    embedded.run_recipe(tidy, write_orders(lake / "old" / "orders.csv", "AB-9"), lake / "out.csv")

    embedded.run_recipe(tidy, orders, lake / "out.csv")

    (edge,) = embedded.lineage("out.csv").edges
    assert edge.source.id == embedded.dataset(orders).id


def test_the_step_behind_each_fault_is_known_after_the_files_are_gone(embedded, lake, tidy):
    orders = write_orders(lake / "orders.csv", "see note")
    tidy.write_text(TIDY + FAULT)
    embedded.run_recipe(tidy, orders, lake / "clean.csv")
    orders.unlink()

    blames = {flag.value: embedded.blame(flag.id) for flag in embedded.discrepancies("clean.csv")}

    assert blames.keys() == {"see note", "ab!!"}
    assert blames["see note"].verdict == "source"
    assert "step 4," in blames["ab!!"].reason


def test_suggestions_mend_faults_and_offer_what_others_ran(embedded, lake, orders, tidy):
    embedded.run_recipe(tidy, orders, lake / "clean.csv")
    write_orders(lake / "june.csv", "AB/1007")
    (lake / "cost.csv").write_text("code,cost\nAB-1,3\n")
    embedded.crawl(lake)

    fix, others = embedded.suggestions("june.csv")

    assert fix.column == "code" and "[[step]]" in fix.recipe
    assert (others.name, others.recipe) == ("lake/tidy.recipe", TIDY)
    assert "lake/orders.csv" in others.reason
    assert embedded.suggestions("cost.csv") == []


def test_a_run_against_a_server_reads_and_writes_here(remote, lake, orders):
    remote.save_recipe("tidy", TIDY)

    run = remote.run_recipe("tidy", orders, lake / "clean.csv")

    assert remote.recipe_run(run.dataset).steps == run.steps
    assert [each.name for each in remote.suggestions("orders.csv")] == ["tidy"]
    with pytest.raises(NotFound, match="No recipe"):
        remote.recipe_run("orders.csv")


def test_nested_json_is_crawled_as_tables_that_can_be_searched(embedded, lake):
    records = [{"id": n, "lines": [{"product": {"sku": f"S{n}"}}]} for n in range(3)]
    (lake / "orders.json").write_text(json.dumps({"page": 1, "orders": records}))

    report = embedded.crawl(lake)

    assert report.added == [f"lake/orders.json{part}" for part in ("", "#envelope", "#lines")]
    assert [hit.name for hit in embedded.search("sku")] == ["lake/orders.json#lines"]


def test_a_query_names_a_dataset_and_may_write_a_file(embedded, lake, tmp_path):
    (lake / "nums.jsonl").write_text('{"nums": [1, 2]}\n{"nums": [6]}\n')
    embedded.crawl(lake)
    text = 'SELECT SUM(INFLATE(nums)) AS total FROM "lake/nums.jsonl"'

    answer = embedded.query(text, output=tmp_path / "totals.csv")

    assert answer["total"].to_pylist() == [3, 6]
    assert (tmp_path / "totals.csv").read_text() == "total\n3\n6\n"


def test_query_command(cli, lake):
    path = lake / "nums.jsonl"
    path.write_text('{"nums": [1, 2]}\n{"nums": [6]}\n')
    text = "SELECT AVERAGE(INFLATE(nums)) AS mean FROM"

    assert cli("query", f"{text} data", path).split() == ["mean", "1.5", "6"]
    assert cli("query", f'{text} "{path}"', "--json") == [{"mean": 1.5}, {"mean": 6}]
    cli("query", f"{text} d", f"d={path}", "-o", lake / "means.csv")
    assert (lake / "means.csv").read_text() == "mean\n1.5\n6\n"
    assert "is the source" in cli("query", f"{text} d", path, "-o", path, status=1)


def test_split_by_example_then_run_trace_and_undo(cli, lake):
    source, recipe = lake / "stock.csv", lake / "stock.recipe"
    source.write_text("item,weight\nnails,300g\nsand,heavy\n")
    examples = ("-e", "{12}{kg}", "-e", "{7.5}{lb}")

    shown = cli("split", source, "weight", *examples, "--into", "n,unit", "--save", recipe)

    assert "nails  300  g" in shown and "1 value did not fit" in shown
    assert cli("recipe", "preview", recipe, source) == shown
    assert "Wrote 2 rows" in cli("recipe", "run", recipe, source, lake / "out.csv")
    assert "unit <- weight" in cli("recipe", "trace", "out.csv")
    assert "steps.Split(" in cli("recipe", "compile", "stock.recipe")
    cli("recipe", "undo", recipe)
    assert recipe.read_text() == ""
    assert cli("recipe", "save", recipe, "--json")["text"] == ""


def test_suggested_steps_are_printed_as_a_recipe_that_runs(cli, lake):
    source = write_orders(lake / "june.csv", "AB/1007")
    (lake / "fix.recipe").write_text(cli("recipe", "suggest", source))

    cli("recipe", "run", lake / "fix.recipe", source, lake / "out.csv", "--no-record")

    assert (lake / "out.csv").read_text() == write_orders(lake / "good.csv").read_text()


def test_split_asks_for_the_row_that_tells_two_splits_apart(cli, tmp_path):
    (tmp_path / "t.csv").write_text("name,n\nLi Ito,1\nEve Patel,2\nTom van Dyke,3\n")
    split = ("split", tmp_path / "t.csv", "name", "-e", "{Li} {Ito}", "-e", "{Eve} {Patel}")

    asked, answered = cli(*split), cli(*split, "-e", "{Tom} {van Dyke}")

    assert "two splits of row 3" in asked
    assert "-e '{Tom} {van Dyke}'" in asked
    assert "two splits" not in answered


def test_a_crawl_says_which_rows_it_skipped(cli, lake):
    (lake / "sums.csv").write_text("item,n\na,1\nb,2\nTotal,3\n")

    assert "sums.csv: Skipped 1 row of totals" in cli("crawl", lake)


@pytest.mark.parametrize("by_path", [False, True])
def test_the_output_of_the_query_command_inherits_labels(embedded, cli, lake, orders, by_path):
    embedded.crawl(lake)
    embedded.label("orders.csv", "code")

    source = orders if by_path else "orders.csv"
    cli("query", "SELECT code || '!' AS loud FROM data", source, "-o", lake / "loud.csv")
    embedded.crawl(lake)

    assert [(c.label, c.max) for c in embedded.dataset("loud.csv").columns] == [("personal", None)]


def test_no_step_is_suggested_for_a_value_that_is_masked(embedded, lake):
    write_orders(lake / "orders.csv", bad_code="not available")
    embedded.crawl(lake)
    assert "not available" in embedded.suggestions("orders.csv")[0].recipe

    embedded.label("orders.csv", "code")

    assert list(embedded.suggestions("orders.csv")) == []


@pytest.mark.parametrize(
    ("text", "labelled"),
    [
        ("SELECT *, code FROM d", ["code", "b.tag", "code_2"]),
        ("SELECT a.tag, b.tag FROM d", ["tag_2"]),
        ("SELECT a.*, b.* FROM d", ["tag_2"]),
        ("SELECT tag AS x, tag_2 AS y FROM (SELECT a.tag, b.tag FROM d)", ["y"]),
        ("SELECT (b ?? b).* FROM d", ["tag"]),
    ],
)
def test_a_label_follows_its_column_under_any_name(embedded, lake, text, labelled):
    rows = ({"code": f"c{n}", "a": {"tag": f"a{n}"}, "b": {"tag": f"b{n}"}} for n in range(3))
    (lake / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    embedded.crawl(lake)
    embedded.label("in.jsonl", "code")
    embedded.label("in.jsonl", "b.tag")

    embedded.query(text, "in.jsonl", lake / "out.jsonl")

    assert [c.name for c in embedded.dataset("out.jsonl").columns if c.label] == labelled


def test_steps_for_a_file_are_not_those_of_its_namesake(embedded, cli, lake, tmp_path, monkeypatch):
    write_orders(lake / "o.csv", "AB/1007")
    embedded.crawl(lake)
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    assert "[[step]]" in cli("recipe", "suggest", "o.csv")

    write_orders(tmp_path / "other" / "o.csv")

    assert "nothing to suggest" in cli("recipe", "suggest", "o.csv")
