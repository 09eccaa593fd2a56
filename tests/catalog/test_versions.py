"""What crawls and people do to a dataset's history."""

import os
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from ground.model.errors import Ambiguous, Conflict, Invalid, NotFound, Unreadable
from tests.catalog.shop import REPORT, deliver, orders

ORDERS = "lake/raw/orders.csv"


def test_a_crawl_adds_then_skips_then_versions_then_removes(catalog, shop):
    assert len(catalog.crawl(shop).added) == 4
    assert len(catalog.crawl(shop).unchanged) == 4

    (shop / "raw" / "orders.csv").write_text(orders(rows=150))
    (shop / "report.csv").unlink()
    report = catalog.crawl(shop)

    assert (report.changed, report.removed) == ([ORDERS], ["lake/report.csv"])
    assert catalog.dataset("orders.csv").rows == 150
    assert catalog.dataset("report.csv").removed
    assert catalog.verify().faults == ()


def test_csv_parquet_and_json_lines_are_all_profiled(embedded, lake):
    (lake / "a.csv").write_text("n\n1\n2\n")
    (lake / "b.jsonl").write_text('{"n": 1}\n{"n": 2}\n')
    pq.write_table(pa.table({"n": [1, 2]}), lake / "c.parquet")

    embedded.crawl(lake)

    assert [embedded.dataset(name).columns[0].avg for name in "abc"] == [1.5] * 3


def test_a_file_of_the_same_size_and_time_is_not_read(embedded, shop):
    file = shop / "raw" / "orders.csv"
    embedded.crawl(shop)
    stat = file.stat()
    file.write_bytes(b"\0" * stat.st_size)
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    assert ORDERS in embedded.crawl(shop).unchanged


def test_equal_content_adds_no_version_but_a_return_to_it_does(embedded, shop):
    counts = []
    for text in (orders(), orders().replace("\n", "\r\n"), orders(rows=9), orders()):
        (shop / "raw" / "orders.csv").write_text(text, newline="")
        embedded.crawl(shop)
        counts.append(len(embedded.history("orders.csv")))

    assert counts == [1, 1, 2, 3]


@pytest.mark.parametrize(
    ("name", "content"), [("bad.parquet", b"PAR1 nonsense"), ("bad.csv", b""), ("bad.jsonl", b"{")]
)
def test_a_bad_file_fails_alone_with_its_name_and_cause(embedded, shop, name, content):
    (shop / name).write_bytes(content)

    report = embedded.crawl(shop)

    [failure] = report.failed
    assert (failure.name, len(report.added)) == (f"lake/{name}", 4)
    assert failure.cause and "Unexpected" not in failure.cause


def test_a_file_that_goes_bad_keeps_its_last_version(embedded, shop):
    embedded.crawl(shop)
    (shop / "raw" / "orders.csv").write_bytes(b"")

    report = embedded.crawl(shop)

    assert ([failure.name for failure in report.failed], report.removed) == ([ORDERS], [])
    assert embedded.dataset("orders.csv").rows == 200


def test_a_missing_folder_removes_nothing(embedded, shop):
    embedded.crawl(shop)
    shop.rename(shop.with_name("elsewhere"))

    with pytest.raises(NotFound):
        embedded.crawl(shop)

    assert len(embedded.datasets()) == 3


def test_a_crawl_never_erases_a_persons_words(catalog, shop):
    catalog.crawl(shop)
    catalog.annotate("orders", description="One row an order.", tags={"tier": 1}, owner="sales")
    catalog.annotate("orders", tags=["gold"])
    deliver(shop, last="ab-0001")

    catalog.crawl(shop)

    found = catalog.dataset("orders")
    assert (found.description, found.owner) == ("One row an order.", "sales")
    assert found.tags == {"tier": 1, "gold": True}
    assert len(catalog.history("orders")) == 4


def test_saying_the_same_again_adds_no_version_and_a_tag_can_be_taken_off(embedded, shop):
    embedded.crawl(shop)
    first = embedded.annotate("orders", tags=["gold"])

    assert embedded.annotate("orders", tags=["gold"]) == first
    embedded.annotate("orders", untag=["gold"])
    assert embedded.dataset("orders").tags == {}
    with pytest.raises(Invalid, match=r"ground\.digest"):
        embedded.annotate("orders", tags={"ground.digest": "x"})


def test_every_read_can_be_made_as_of_a_time(catalog, shop):
    deliver(shop, last="oops!")
    before_all = datetime.now(UTC)
    catalog.crawl(shop)
    then = datetime.now(UTC)
    deliver(shop)
    (shop / "report.sql").unlink()
    (shop / "raw" / "customers.csv").unlink()
    catalog.crawl(shop)

    assert catalog.dataset("orders", as_of=then).flagged == 1
    assert [flag.value for flag in catalog.discrepancies("orders", as_of=then)] == ["oops!"]
    assert "oops!" in [flag.value for flag in catalog.discrepancies(as_of=then)]
    assert "oops!" not in [flag.value for flag in catalog.discrepancies()]
    assert (len(catalog.history("orders", as_of=then)), len(catalog.history("orders"))) == (1, 2)
    assert (len(catalog.datasets(as_of=then)), len(catalog.datasets())) == (3, 2)
    assert len(catalog.lineage("report.csv", as_of=then).edges) == 2
    assert catalog.lineage("report.csv").edges == ()
    with pytest.raises(NotFound, match="had no version"):
        catalog.dataset("orders", as_of=before_all)


def test_a_diff_has_the_schema_the_figures_the_tags_and_the_text(embedded, shop):
    embedded.crawl(shop)
    first, then = embedded.dataset("orders").version, datetime.now(UTC)
    (shop / "raw" / "orders.csv").write_text("id,total,note\n1,x,a\n")
    (shop / "report.sql").write_text(REPORT.replace("> 0", "> 5"))
    (shop / "report.csv").rename(shop / "kept.txt.bak")
    (shop / "new.csv").write_text("a\n1\n")
    embedded.crawl(shop)
    embedded.annotate("orders", tags=["gold"])

    diff = embedded.diff("orders", before=first)

    columns = {change.name: (change.before, change.after) for change in diff.columns}
    assert columns["total"] == ("integer", "string")
    assert (columns["note"], columns["code"]) == ((None, "string"), ("string", None))
    assert [(f.before, f.after) for f in diff.figures if f.figure == "rows"] == [(200, 1)]
    assert (diff.tags.before, diff.tags.after) == ({}, {"gold": True})
    assert "-WHERE o.total > 0;\n+WHERE o.total > 5;" in embedded.diff("report.sql").text
    assert [(change.name, change.state) for change in embedded.diff_catalog(then)] == [
        ("lake/new.csv", "added"),
        (ORDERS, "changed"),
        ("lake/report.csv", "removed"),
        ("lake/report.sql", "changed"),
    ]


def test_reverting_a_dataset_restores_words_and_leaves_its_data(embedded, shop):
    embedded.crawl(shop)
    good = embedded.annotate("orders", description="right")
    embedded.annotate("orders", description="wrong")
    (shop / "raw" / "orders.csv").write_text(orders(rows=5))
    embedded.crawl(shop)

    embedded.revert("orders", good.id)

    assert (embedded.dataset("orders").description, embedded.dataset("orders").rows) == ("right", 5)
    assert embedded.verify().faults == ()


def test_a_dataset_answers_to_its_id_path_and_any_unique_ending(embedded, shop, monkeypatch):
    embedded.crawl(shop)
    monkeypatch.chdir(shop / "raw")
    id, path = embedded.dataset(ORDERS).id, shop / "raw" / "orders.csv"

    for name in (id, path, str(path), path.as_uri(), "./orders.csv", "ORDERS.CSV", "raw.orders"):
        assert embedded.dataset(name).id == id
    with pytest.raises(NotFound):
        embedded.dataset("ders.csv")


def test_an_ambiguous_name_lists_its_candidates(embedded, shop):
    (shop / "orders.csv").write_text("a\n1\n")
    embedded.crawl(shop)

    with pytest.raises(Ambiguous, match=r"lake/orders\.csv, lake/raw/orders\.csv"):
        embedded.dataset("orders.csv")


def test_a_workbook_stands_for_its_one_sheet_and_lists_several(embedded, lake):
    for name, sheets in {"regions": ["Sheet1"], "stores": ["List", "Summary"]}.items():
        with xlsxwriter.Workbook(lake / f"{name}.xlsx") as book:
            for sheet in sheets:
                book.add_worksheet(sheet).write_column(0, 0, [sheet, 1, 2])
    embedded.crawl(lake)

    for name in ("regions.xlsx", "Regions", lake / "regions.xlsx"):
        assert embedded.dataset(name).name == "lake/regions.xlsx#Sheet1"
    with pytest.raises(Ambiguous, match=r"#List, lake/stores\.xlsx#Summary"):
        embedded.dataset("stores.xlsx")


def test_a_path_in_a_source_belongs_to_it_and_a_clash_is_refused(embedded, shop, tmp_path):
    alone = embedded.register(shop / "raw" / "orders.csv")
    embedded.crawl(shop)
    (tmp_path / "other" / "lake").mkdir(parents=True)

    assert embedded.dataset(ORDERS).id == alone.id
    assert embedded.crawl(shop / "raw").unchanged == ["lake/raw/customers.csv", ORDERS]
    assert [source.name for source in embedded.sources()] == ["lake"]
    with pytest.raises(Conflict, match="already named"):
        embedded.crawl(tmp_path / "other" / "lake")


def test_a_removed_source_keeps_its_history_and_can_come_back(embedded, shop):
    embedded.crawl(shop)

    assert len(embedded.remove("lake")) == 4
    assert (embedded.datasets(), embedded.search("orders"), embedded.sources()) == ([], [], [])
    assert len(embedded.crawl(shop).added) == 4
    assert len(embedded.history("orders")) == 3


def test_registering_takes_a_file_a_dataframe_or_a_script_with_declared_lineage(catalog, shop):
    (shop / "opaque.py").write_text("import vendor\nvendor.go()\n")
    catalog.register(shop / "raw" / "orders.csv", description="Orders", tags=["gold"])
    frame = catalog.register(pa.table({"n": [1, 2]}), "sums", inputs=["orders.csv"], owner="bi")
    catalog.register(shop / "opaque.py", inputs=["sums"], outputs=["chart"])

    edges = catalog.lineage("chart").edges

    assert (frame.rows, frame.owner, len(catalog.history("orders.csv"))) == (2, "bi", 1)
    assert [(e.source.name, e.via and e.via.name, e.how) for e in edges] == [
        ("sums", "opaque.py", "declared"),
        ("orders.csv", None, "declared"),
    ]
    assert catalog.history("chart") == []


def test_registering_refuses_what_is_not_one_readable_thing(embedded, shop):
    (shop / "empty.csv").touch()

    with pytest.raises(Invalid, match="needs a name"):
        embedded.register(pa.table({"n": [1]}))
    with pytest.raises(Invalid, match="Crawl it"):
        embedded.register(shop)
    with pytest.raises(Unreadable, match=r"empty\.csv"):
        embedded.register(shop / "empty.csv")
