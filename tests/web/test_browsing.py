"""The reads that the pages are built on."""

import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.catalog.catalog import client_of
from ground.catalog.datasets.contents import declared_content
from ground.catalog.ingest.registering import register_content
from ground.model.dataset import Declared
from ground.model.errors import Forbidden, GroundError, NotFound
from ground.tables.table import Table
from ground.wrangling import Recipe, steps
from ground.wrangling.grid import SortOrder, Window, grid
from tests.web.sites import catalog_of


def column(found, at=0):
    return [row.cells[at] for row in found.rows]


def in_batches(values, size):
    rows = pa.table({"n": pa.array(values, pa.string())})
    return Table(rows.schema, lambda _: rows.to_batches(size), 0, frozenset({"n"}))


def test_facets_count_the_hits_and_narrow_them(shop):
    shop.register_script("jobs/stock.sql", "SELECT 1", owner="ann", tags=["gold"])
    shop.annotate("stock.csv", tags={"gold": True, "tier": "top"})

    found = shop.faceted_search("stock")

    assert {(facet.field, facet.value): facet.count for facet in found.facets} == {
        ("tag", "gold"): 2,
        ("tag", "tier=top"): 1,
        ("owner", "ann"): 1,
        ("kind", "dataset"): 1,
        ("kind", "script"): 1,
        ("source", "lake"): 1,
        ("source", "jobs"): 1,
    }
    for narrower in ({"owner": "ann"}, {"source": "jobs"}, {"kind": "script"}):
        assert [hit.name for hit in shop.faceted_search(**narrower).hits] == ["jobs/stock.sql"]


def test_recent_tells_of_each_item_once_newest_first(shop):
    shop.register_script("load.sql", "SELECT 1")
    shop.annotate("stock.csv", owner="ann")

    told = [(update.name, update.state) for update in shop.recent()]

    assert told == [("lake/stock.csv", "changed"), ("load.sql", "added")]


def test_attention_and_rows_point_to_the_same_discrepancy(shop, lake):
    (lake / "codes.csv").write_text("code\n" + "".join(f"K-{n:04}\n" for n in range(60)) + "#REF!")
    shop.crawl(lake)

    (trouble,) = shop.attention()
    marked = {row.number: row.marks[0].id for row in shop.rows("codes.csv").rows if row.marks}

    assert (trouble.name, trouble.count) == ("lake/codes.csv", 1)
    assert marked == {61: trouble.worst.id}
    assert shop.discrepancy(trouble.worst.id) == trouble.worst


def test_a_recipes_result_is_audited_afresh_and_its_misfits_marked(shop):
    spoil = steps.Replace("id", {"7": "#N/A!"}), steps.Replace("shelf", {"74": "#REF!"})
    recipe = Recipe.of(*spoil, steps.Cast(("id",), "integer"))

    found = shop.rows("stock.csv", str(recipe), limit=10)

    marks = {(row.number, mark.column) for row in found.rows for mark in row.marks}
    assert marks == {(2, "shelf"), (7, None)}
    assert found.misfit_count == 1


def test_rows_are_read_from_a_database_in_a_source(shop, lake):
    with closing(sqlite3.connect(lake / "shop.db")) as database:
        database.executescript("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (4), (5);")
    shop.crawl(lake)

    found = shop.rows("shop.db/t")

    assert (column(found), found.is_sample) == (["4", "5"], False)


def test_rows_outside_the_named_sources_are_not_read(shop, tmp_path):
    (tmp_path / "private.csv").write_text("a,b\n1,2\n")
    shop.crawl(tmp_path / "private.csv")

    with pytest.raises(Forbidden, match="sources"):
        shop.rows("private.csv")


@pytest.mark.parametrize("path", ["../private.csv", "hidden.csv", "open.csv#"])
def test_a_registered_uri_opens_nothing_that_a_crawl_would_not(tmp_path, lake, path):
    (lake / path.rstrip("#")).write_text("a,b\n1,2\n")
    with catalog_of(tmp_path, 'exclude = ["hidden.csv"]') as catalog:
        catalog.crawl(lake)
        content = declared_content([Declared("a")])
        client_of(catalog).call(register_content, "forged", content, uri=f"file://{lake}/{path}")

        with pytest.raises((Forbidden, NotFound)):
            catalog.rows("forged")


def test_a_masked_column_shows_through_no_step_and_no_sort(shop):
    shop.label("stock.csv", "shelf")
    probe = Recipe.of(steps.Copy("shelf", "again"), steps.Select("shelf != '37'"))

    found = shop.rows("stock.csv", str(probe), limit=2, sort="shelf")

    assert [row.cells for row in found.rows] == [
        ("1", "1.5kg", "***", "***"),
        ("2", "2.5kg", "***", "***"),
    ]


def test_a_file_that_has_gone_is_a_clear_error(shop, lake):
    shop.rows("stock.csv")
    (lake / "stock.csv").unlink()

    with pytest.raises(GroundError):
        shop.rows("stock.csv")


def test_a_sort_refines_as_more_is_read():
    table = in_batches([str(n) for n in range(5000)], 700)

    some, every = (
        grid(Recipe(), table, "t", Window(0, 1, SortOrder("n", True), n)) for n in (100, 10_000)
    )

    assert (column(some), some.whole) == (["99"], False)
    assert (column(every), every.whole) == (["4999"], True)


def test_the_grid_reads_on_until_a_rare_row_turns_up():
    table = in_batches([str(n) for n in range(5000)], 700)

    assert column(grid(Recipe.of(steps.Select("n = 4321")), table, "t", Window(0, 5))) == ["4321"]


@given(
    values=st.lists(st.none() | st.integers(-99, 99) | st.sampled_from("abc"), max_size=30),
    sizes=st.tuples(st.integers(1, 9), st.integers(0, 35), st.integers(1, 9)),
    descending=st.booleans(),
)
def test_any_stretch_is_that_of_the_whole_table_however_it_is_batched(values, sizes, descending):
    def spelled(cells):
        return [cell if cell is None else str(cell) for cell in cells]

    batch, start, limit = sizes
    table, stretch = in_batches(spelled(values), batch), slice(start, start + limit)
    kinds = ([v for v in values if isinstance(v, kind)] for kind in (int, str))
    ordered = [v for kind in kinds for v in sorted(kind, reverse=descending)]
    batches = ({*values[at : at + batch]} - {None} for at in range(0, len(values), batch))
    first = next(filter(None, batches), set())
    if 2 * len(first & set("abc")) > len(first):  # the first cells are mostly words
        ordered.sort(key=str, reverse=descending)
    ordered += [None] * values.count(None)

    plain = grid(Recipe(), table, "t", Window(start, limit))
    by_value = grid(Recipe(), table, "t", Window(start, limit, SortOrder("n", descending), 100))

    assert column(plain) == spelled(values)[stretch]
    assert column(by_value) == spelled(ordered)[stretch]


@pytest.mark.parametrize("batch", [3, 9])
def test_a_column_of_words_sorts_as_text_although_some_are_numbers(batch):
    table = in_batches(["Up", "Alien", "Jaws", "300", "1917", "Heat"], batch)

    found = grid(Recipe(), table, "t", Window(0, 9, SortOrder("n", True), 100))

    assert column(found) == ["Up", "Jaws", "Heat", "Alien", "300", "1917"]
