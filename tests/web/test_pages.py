"""What the pages do, where no browser is needed to see it."""

import html
import re
import sqlite3
from contextlib import closing

import pytest

from ground.catalog.datasets.reads import RECENT_COMMITS
from ground.wrangling import Recipe
from ground_api.web.transforms import TRANSFORMS
from tests.web.sites import Visitor, catalog_of

FORMS = {
    "split-by-example": {"column": "weight", "examples": ["{1.5}{kg}", "x"], "into": "n, unit"},
    "split-at-a-separator": {"column": "weight", "at": ".", "into": "a,b"},
    "split-at-a-pattern": {"column": "weight", "pattern": r"\.", "into": "a,b"},
    "divide-by-a-condition": {"column": "id", "where": "id > 9", "into": "a,b"},
    "replace-a-value": {"column": "id", "old": "1", "new": ""},
    "rewrite-by-a-pattern": {"columns": ["weight"], "pattern": "kg", "replacement": ""},
    "rewrite-by-a-formula": {"columns": ["weight"], "expression": "UPPER(value)"},
    "fill-empty-cells": {"columns": ["id", "shelf"], "value": "", "down": "on"},
    "change-the-type": {"columns": ["id"], "to": "float", "format": ""},
    "add-a-column": {"column": "twice", "expression": "id * 2"},
    "rename": {"column": "id", "to": "key"},
    "copy": {"column": "id", "into": "key"},
    "merge": {"columns": ["id", "shelf"], "into": "place", "glue": " "},
    "drop": {"columns": ["id"]},
    "keep-some-rows": {"where": "id > 9"},
    "fold-columns-into-rows": {"columns": ["id", "shelf"], "into": "value", "names": "name"},
    "unfold-rows-into-columns": {"names": "weight", "values": "id"},
    "query": {"text": "SELECT weight, SUM(shelf) GROUP BY weight"},
}


def link(reply, text):
    return html.unescape(re.search(rf'href="([^"]*)"[^>]*>(<svg.*?</svg>)?{text}', reply.text)[1])


def test_an_empty_catalog_says_how_to_fill_it(embedded):
    assert "crawl FOLDER" in Visitor(embedded, "reader").get("/").text


def test_another_items_version_is_not_found(shop, visitor):
    shop.create_item("model")

    reply = visitor("reader").get(f"/item/model?version={shop.dataset('stock.csv').version}")

    assert reply.status_code == 404


def test_a_tag_that_nests_too_deep_for_json_is_text(shop, visitor):
    visitor("writer").post("/item/stock.csv", tag="odd=" + "[" * 5000)

    assert shop.dataset("stock.csv").tags["odd"] == "[" * 5000


def test_a_sort_reads_numbers_as_the_file_spells_them(shop, lake):
    (lake / "prices.csv").write_text("item;price\na;10,5\nb;9,25\nc;\nd;100,0\n")
    shop.crawl(lake)

    grid = shop.rows("prices.csv", sort="price")

    assert [row.cells[1] for row in grid.rows] == ["9,25", "10,5", "100,0", None]


def test_a_recipe_needs_a_name(visitor):
    assert visitor("writer").post("/save-recipe/stock.csv", title=" ").status_code == 422


def test_each_transform_of_the_menus_adds_its_step(visitor):
    reader = visitor("reader")

    for key, transform in TRANSFORMS.items():
        assert transform.label in reader.get(f"/wrangle/stock.csv?do={key}&column=weight").text
        added = reader.post("/wrangle/stock.csv", do=key, **FORMS[key])
        assert added.status_code == 303, re.findall('role="alert">(.*)', added.text)
        file = reader.get(link(reader.get(added.location), "The recipe"))
        assert [step.verb for step in Recipe.parse(file.text).steps] == [transform.verb]


def test_a_step_that_does_not_suit_is_refused_and_its_form_kept(visitor):
    reply = visitor("reader").post(
        "/wrangle/stock.csv?do=keep-some-rows", do="keep-some-rows", where="shelves > 9"
    )

    assert "Step 1 (select)" in reply.text
    assert 'value="shelves &gt; 9"' in reply.text


def test_taking_out_a_step_that_another_needs_leaves_a_page_to_mend_it_on(visitor):
    reader = visitor("reader")
    url = reader.post("/wrangle/stock.csv", do="rename", column="id", to="key").location
    sheet = reader.get(reader.post(url, do="drop", columns="key").location)

    url = html.unescape(re.search(r'href="([^"]*)" aria-label="Take out step 1', sheet.text)[1])
    broken = reader.get(url)

    assert "Step 1 (drop)" in broken.text
    assert "<td>1</td>" in reader.get(link(broken, "Undo")).text


def test_a_saved_recipe_is_opened_on_a_table(shop, visitor):
    shop.save_recipe("tidy.recipe", '[[step]]\ndo = "rename"\ncolumn = "id"\nto = "key"')

    assert "Sort by key" in visitor("reader").get("/wrangle/stock.csv?saved=tidy.recipe").text


def test_a_download_carries_no_formula(visitor):
    reader = visitor("reader")
    url = reader.post("/wrangle/stock.csv", do="replace-a-value", column="id", old="1", new="=A1")

    lines = reader.get(link(reader.get(url.location), "Run on every row")).text.splitlines()

    assert lines[:2] == ["id,weight,shelf", "'=A1,1.5kg,37"]
    assert len(lines) == 251


def test_a_sampled_table_says_so_and_is_not_downloaded_as_if_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE t (n INTEGER)")
        database.executemany("INSERT INTO t VALUES (?)", zip(range(500)))
    settings = '[sources.shop]\nuri = "sqlite:///../shop.db"\nsample_rows = 50'
    with catalog_of(tmp_path, settings) as catalog:
        (name,) = catalog.crawl("shop").added
        reader = Visitor(catalog, "reader")

        assert "from a sample" in reader.get(f"/rows/{name}").text
        assert reader.get(f"/result/{name}").status_code == 413


def test_owners_and_tags_are_edited_in_place(shop, visitor):
    writer = visitor("writer")

    for form in ({"owner": "ann"}, {"tag": "tier=2"}, {"tag": "gold"}, {"untag": "gold"}):
        writer.post("/item/stock.csv", **form)

    found = shop.dataset("stock.csv")
    assert (found.owner, dict(found.tags)) == ("ann", {"tier": 2})
    assert shop.history("stock.csv")[0].author == "writer"


def test_a_term_is_defined_linked_to_a_column_and_found(visitor):
    writer = visitor("writer")

    writer.post("/glossary", term="Bay", definition="Where it is *kept*.")
    linked = writer.post("/column/stock.csv", column="shelf", description="From 0.", terms="bay")

    assert "Where it is kept." in writer.get(linked.location).text
    hit = link(writer.get("/search?q=bay&kind=term"), '<span class="name"')
    assert "Explains 1 column" in writer.get(hit, follow_redirects=True).text


def test_a_subscriber_sees_an_alert_until_unsubscribing(shop, lake, visitor):
    reader = visitor("reader")
    assert "Unsubscribe" in reader.get(reader.post("/subscription/stock.csv").location).text
    (lake / "stock.csv").write_text("id,<b>\n1,2\n")
    shop.crawl(lake)
    shop.send_alerts()

    assert "&lt;b&gt;" in reader.get("/alerts").text
    assert "<b>" not in reader.get("/alerts").text
    reader.post("/alerts", name="stock.csv", column="")
    assert "Unsubscribe" not in reader.get("/item/stock.csv").text


def test_a_discrepancy_is_accepted_and_reopened(shop, lake, visitor):
    (lake / "codes.csv").write_text("code\n" + "".join(f"K-{n:04}\n" for n in range(60)) + "#REF!")
    shop.crawl(lake)
    writer, id = visitor("writer"), shop.discrepancies("codes.csv")[0].id

    writer.post("/discrepancies/codes.csv", accept=id)
    assert "Accepted or muted" in writer.get("/discrepancies/codes.csv").text
    assert shop.discrepancies("codes.csv") == []
    writer.post("/discrepancies/codes.csv", reopen=id)

    assert shop.discrepancies("codes.csv")[0].id == id


def test_a_run_is_listed_with_its_job_and_its_error(shop, visitor):
    failed = {
        "eventType": "FAIL",
        "eventTime": "2026-03-01T12:00:00Z",
        "producer": "test",
        "run": {
            "runId": "0195508e-0000-7000-8000-000000000000",
            "facets": {"errorMessage": {"message": "<b>No space</b>"}},
        },
        "job": {"namespace": "nightly", "name": "load"},
        "outputs": [{"namespace": "s3://bucket", "name": "/out"}],
    }
    reader, token = visitor("reader"), shop.create_token("airflow", "writer").token
    reader.client.post("/api/v1/lineage", json=failed, headers={"Authorization": f"Bearer {token}"})

    job = reader.get(link(reader.get("/browse?kind=job"), '<span class="name"'))
    runs = reader.get(link(job, "Runs"))

    assert "&lt;b&gt;No space" in runs.text
    assert reader.get(link(runs, '<span class="name"><span class="folder">s3')).status_code == 200


@pytest.mark.parametrize("view", ["Overview", "History"])
def test_any_item_of_the_metamodel_has_pages(shop, visitor, view):
    ends = [shop.create_item(key, type="model").id for key in ("a//b", "..")]
    for end in ends:
        shop.add_version(end, {"accuracy": 0.9})
    edge = shop.create_item("uses", "edge", source=ends[0], target=ends[1])
    shop.add_version(edge.id, {"accuracy": 0.9}, kind="edge")
    reader = visitor("reader")

    for id in (*ends, edge.id):
        assert "accuracy" in reader.get(link(reader.get(f"/item/{id}"), view)).text


def test_why_lists_what_changed_upstream_and_a_new_fault_is_marked(shop, lake, visitor):
    stock = lake / "stock.csv"
    stock.write_text(stock.read_text().replace("shelf", "aisle", 1))
    shop.crawl(lake)
    reader = visitor("reader")

    assert "aisle" in reader.get("/why/stock.csv?since=1d").text.rpartition("</form>")[2]
    assert all(">New<" in reader.get(page).text for page in ("/", "/discrepancies/stock.csv"))


def test_a_dataset_shows_its_links_and_its_history_marks_a_leap(shop, lake, visitor):
    stock = lake / "stock.csv"
    (lake / "spare.csv").write_text(stock.read_text())
    shop.crawl(lake)
    reader = visitor("reader")
    assert "is a copy of" in reader.get("/item/stock.csv").text

    stock.write_text("\n".join(stock.read_text().splitlines()[:26]))
    shop.crawl(lake)

    assert "down 10x" in reader.get("/history/stock.csv").text


def test_a_script_and_a_table_that_it_only_names_break_no_page(shop, lake, visitor):
    (lake / "job.sql").write_text("CREATE TABLE ghost AS SELECT id FROM stock")
    shop.crawl(lake)
    reader = visitor("reader")

    for name in ("job.sql", "ghost"):
        for view in ("item", "why", "history", "lineage", "discrepancies", "related", "rows"):
            assert reader.get(f"/{view}/{name}").status_code < 500, (view, name)


@pytest.mark.parametrize("inner_hides", [True, False])
def test_the_inner_of_two_sources_decides_whether_rows_are_shown(tmp_path, lake, inner_hides):
    (lake / "hr").mkdir()
    (lake / "hr/pay.csv").write_text("grade,amount\nA,98765\n")
    (lake / "shops.csv").write_text("shop,area\nnorth,98765\n")
    hide, inner = "read_rows = false\n", '[sources.hr]\nuri = "../lake/hr"\n'
    with catalog_of(tmp_path, inner + hide if inner_hides else hide + inner) as catalog:
        catalog.crawl(lake)
        reader = Visitor(catalog, "reader")

        shown = ["98765" in reader.get(f"/rows/{name}").text for name in ("shops.csv", "pay.csv")]

    assert shown == [inner_hides, not inner_hides]


def test_a_catalog_is_not_called_empty_because_its_recent_changes_are_hidden(shop, lake, visitor):
    (lake / "pay.csv").write_text("grade\nA\n")
    shop.crawl(lake)
    shop.restrict("dataset", "pay.csv", ["ann"])
    for number in range(RECENT_COMMITS):
        shop.annotate("pay.csv", description=str(number))

    assert "This catalog is empty" not in visitor("reader").get("/").text
