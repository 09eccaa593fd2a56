"""Home, a cause, a dataset's status and the past, on a catalog with some days of history."""

import re
from datetime import UTC, datetime
from html import unescape

import pytest

import ground
from ground.catalog.catalog import client_of
from ground.model.errors import Conflict
from ground_api.web.app import OPEN_ENDPOINTS, create_pages
from tests.support.cluster import eventually
from tests.web.sites import Visitor, catalog_of

CONTRACT = """apiVersion: v3.0.2
kind: DataContract
id: orders
version: 1.0.0
status: active
schema:
  - name: orders
    physicalName: orders.csv
    properties:
      - {name: id, logicalType: integer, unique: true}
      - {name: amount, logicalType: number, logicalTypeOptions: {maximum: 100}}
"""


def text_of(reply):
    return unescape(" ".join(re.sub(r"<[^>]+>", " ", reply.text).split()))


def deliver(catalog, lake, day, factor=1):
    rows = (f"{40 * day + n},{(20 + n * 7 % 50) * factor}\n" for n in range(40))
    with (lake / "orders.csv").open("a") as file:
        file.writelines(["id,amount\n"] * (not day) + [*rows])
    (lake / "totals.csv").write_text("n\n1\n")
    catalog.crawl(lake)


@pytest.fixture
def broken(catalog, lake):
    """Amounts became 100 times too large on the last of seven days."""
    (lake / "totals.sql").write_text("CREATE TABLE totals AS SELECT count(*) AS n FROM orders")
    (lake / "orders.odcs.yaml").write_text(CONTRACT)
    for day in range(7):
        deliver(catalog, lake, day, 100 if day == 6 else 1)
    return catalog


def test_a_fault_leads_from_home_to_its_chart_and_marks_what_it_reaches(broken):
    visitor = Visitor(broken, "writer")
    [cause] = broken.causes()
    visitor.post(f"/causes/{cause.id}", assignee="Writer ", note="Asked the vendor.")

    home, page = visitor.get("/"), text_of(visitor.get(f"/causes/{cause.id}"))

    assert re.search(r'href="/causes/(\w+)', home.text)[1] == cause.id
    assert "Yours" in home.text
    assert all(words in page for words in ("range expected", "40 rows added", "Asked the vendor"))
    assert "Contract broken" in visitor.get("/item/orders.csv").text
    assert "Open causes in 1 table upstream" in visitor.get("/item/totals.csv").text
    assert "Open causes in lake/orders.csv" in visitor.get("/lineage/totals.csv").text
    assert "Failed amount" in text_of(visitor.get("/checks/orders.csv"))
    assert "1 failed" in text_of(visitor.get("/contracts"))
    assert [one.id for one in broken.causes(assignee="writer")] == [cause.id]


def test_every_page_honours_the_time_or_says_that_it_cannot(shop, lake, visitor):
    reader, shown = visitor("admin"), shop.history("stock.csv")[0].time
    (lake / "zzlater.csv").write_text("id\n1\n")
    (lake / "stock.csv").write_text("id,zzlater\n1,2\n")
    eventually(lambda: datetime.now(UTC).replace(microsecond=0) > shown)
    shop.crawl(lake)
    shop.define("zzlater", "New.")
    rules = create_pages(client_of(shop).connection).url_map.iter_rules()
    pages = [r for r in rules if "GET" in r.methods and r.endpoint not in OPEN_ENDPOINTS]
    as_of, honoured = {"as_of": f"{shown:%Y-%m-%d %H:%M:%S} UTC"}, 0

    for rule in (rule.rule for rule in pages if not rule.rule.startswith("/grid/")):
        reply = reader.get(re.sub("<.*?>", "stock.csv", rule), query_string=as_of)
        assert reply.status_code < 500, rule
        if reply.mimetype == "text/html" and reply.status_code == 200:
            is_past = "This is the catalog as of" in reply.text
            assert "zzlater" not in reply.text if is_past else "shows the present" in reply.text
            assert re.search(r'class="brand" href="/\?as_of=', reply.text)
            honoured += is_past

    assert honoured == 6


def test_an_old_version_marks_only_its_own_flagged_columns(shop, lake, visitor):
    good = shop.dataset("stock.csv").version
    (lake / "stock.csv").write_text((lake / "stock.csv").read_text() + "\n251,#REF!,3")
    shop.crawl(lake)
    reader = visitor("reader")

    assert ">flagged<" in reader.get("/item/stock.csv").text
    assert ">flagged<" not in reader.get(f"/item/stock.csv?version={good}").text


def test_tags_and_owners_are_shown_as_typed_and_found_again(shop, visitor):
    writer = visitor("writer")
    for form in ({"tag": "version=1.10"}, {"tag": "zip=12345"}, {"owner": "ops "}):
        writer.post("/item/stock.csv", **form)
    shop.annotate("stock.csv", tags={"a<b": True})

    page = writer.get("/item/stock.csv")
    links = re.findall(r'href="(/search\?(?:tag|owner)=[^"]*)"', page.text)

    assert all(words in text_of(page) for words in ("version: 1.10", "zip: 12345"))
    assert shop.dataset("stock.csv").owner == "ops"
    assert len(links) == 4 and all("1 result" in writer.get(unescape(url)).text for url in links)
    assert "zip=12345" in text_of(writer.get("/search"))


def test_a_term_with_other_symbols_is_refused(embedded):
    embedded.define("C++", "A language.")

    with pytest.raises(Conflict, match="C#"):
        embedded.define("C#", "Another.")


def test_closing_a_box_hides_all_that_lay_beyond_it(embedded):
    for n in range(4):
        embedded.register_script(f"s{n}.sql", "", inputs=[f"c{n + 1}"], outputs=[f"c{n}"])
    ids = [embedded.dataset(f"c{n}").id for n in range(5)]

    page = Visitor(embedded, "reader").get("/lineage/c0", query_string={"upstream": ids[2:4]})

    assert re.findall(r"<title>(c\d)</title>", page.text) == ["c1", "c0"]


def test_two_tables_are_compared_without_showing_a_masked_value(shop, lake, visitor):
    for name, total, email in (("old", 5, "a@example.com"), ("new", 7, "b@example.com")):
        (lake / f"{name}.csv").write_text(f"id,total,email\n1,{total},{email}\n2,1,c@example.com\n")
    shop.crawl(lake)
    reader = visitor("reader")

    page = text_of(reader.get("/compare?before=old.csv&after=new.csv&key=id"))

    assert "0 added, 0 removed, 1 changed, 1 unchanged" in page
    assert "not compared, in email" in page and "example.com" not in page
    assert 'role="alert"' in reader.get("/compare?before=old.csv&after=absent.csv").text


def test_a_source_crawled_under_another_name_is_crawled_from_its_page(tmp_path, lake):
    (lake / "a.csv").write_text("id\n1\n")
    with ground.connect(tmp_path / "catalog") as catalog:
        catalog.crawl(lake, "first")
    with catalog_of(tmp_path, 'schedule = "6h"\n') as catalog:
        writer = Visitor(catalog, "writer")

        writer.post("/sources", source="lake")

        eventually(lambda: catalog.last_crawl_runs()[0].state != "running")
        page = text_of(writer.get("/sources"))
        assert all(words in page for words in ("first On time", "next crawl is due", "1 unchanged"))


def test_browse_names_nodes_and_edges(embedded):
    embedded.register_script("make.sql", "", inputs=["raw"], outputs=["made"])
    reader = Visitor(embedded, "reader")

    assert "made" in text_of(reader.get("/browse?kind=node"))
    assert "raw → made" in text_of(reader.get("/browse?kind=lineage_edge"))
