from datetime import UTC, datetime, timedelta

import pytest

from ground.catalog.ingest import closing_steps, recording
from ground.catalog.search import indexing, ranking
from ground.model.dataset import Declared
from ground.model.errors import Invalid, LimitExceeded


def declare(catalog, name, *columns, **words):
    catalog.register_dataset(name, [Declared(column) for column in columns], **words)


def found(catalog, text="", **rest):
    return [hit.name for hit in catalog.search(text, **rest)]


def test_a_column_is_found_however_it_is_asked_for(catalog):
    declare(catalog, "customers", "id", "SalesRegion")
    declare(catalog, "products", "id", "price")

    for text in (
        "SalesRegion",
        "sales_region",
        "salesregion",
        "region",
        "reg",
        "SalesRegoin",
        "regon",
    ):
        [hit] = catalog.search(text)
        assert (hit.name, hit.kind, hit.columns) == ("customers", "dataset", ("SalesRegion",))


def test_an_exact_name_comes_before_columns_words_and_beginnings(catalog):
    declare(catalog, "a_notes", "text", description="About an order.")
    declare(catalog, "b_items", "order")
    declare(catalog, "c_order_lines", "id")
    declare(catalog, "d_ordering", "id")
    declare(catalog, "z/order.csv", "id")

    assert found(catalog, "order") == [
        "z/order.csv",
        "b_items",
        "c_order_lines",
        "a_notes",
        "d_ordering",
    ]


def test_a_name_in_the_plural_comes_before_a_word_of_a_column(embedded):
    declare(embedded, "a_sales", "store_id")
    declare(embedded, "ref/stores.xlsx#Stores", "id", owner="ann", tags={"gold": True, "tier": "a"})

    first, second = embedded.search("store")

    assert (first.owner, first.tags, second.name) == ("ann", ("gold", "tier=a"), "a_sales")


def test_a_word_that_is_there_is_not_taken_for_a_slip(embedded):
    declare(embedded, "people", "male")
    declare(embedded, "shop", "sale")

    assert found(embedded, "male") == ["people"]


@pytest.mark.parametrize(
    "text", ['"', "a OR b", "NEAR(x", "*", "title: x", "'; DROP TABLE terms", "\0"]
)
def test_the_text_is_never_a_query_language(embedded, text):
    declare(embedded, "products", "price")

    assert found(embedded, text) == []


def test_tags_are_found_by_key_value_and_range(catalog):
    march = datetime(2026, 3, 1, tzinfo=UTC)
    declare(
        catalog, "a", "x", tags={"gold": True, "rows": 10, "seen": march, "teams": ["bi", "ml"]}
    )
    declare(catalog, "b", "x", tags={"rows": 9.5, "seen": march.replace(year=2027), "code": "10"})
    declare(catalog, "c", "y", tags={"rows": "many", "gold": False})

    asked = {
        ("gold",): ["a", "c"],
        ("gold=true",): ["a"],
        ("rows>=9.5",): ["a", "b"],
        ("rows>9.5", "teams=ml"): ["a"],
        ("rows<10",): ["b"],
        ("rows=many",): ["c"],
        ("code=10",): ["b"],
        ("seen>2026-06-01",): ["b"],
        ("seen=2026-03-01T01:00:00+01:00",): ["a"],
    }
    assert {tags: found(catalog, tags=list(tags)) for tags in asked} == asked
    assert found(catalog, "y", tags=["gold"]) == ["c"]
    with pytest.raises(Invalid, match="condition"):
        catalog.search(tags=["=5"])


def test_tags_combine_with_lineage(catalog):
    declare(catalog, "raw", "x", tags=["gold"])
    declare(catalog, "middle", "x", inputs=["raw"])
    declare(catalog, "mart", "x", inputs=["middle"], tags=["gold"])
    declare(catalog, "apart", "x", tags=["gold"])

    assert found(catalog, tags=["gold"], downstream_of="raw") == ["mart"]
    assert found(catalog, "x", upstream_of="mart") == ["middle", "raw"]


def test_pages_join_up(embedded):
    for n in range(7):
        declare(embedded, f"table{n}", "x")

    first = embedded.search("x", limit=4)
    rest = embedded.search("x", limit=4, cursor=first.next)

    assert ([*first, *rest], rest.next) == (embedded.search("x"), None)


def test_a_rebuilt_index_answers_as_the_incremental_one_did(catalog, shop):
    catalog.crawl(shop)
    catalog.annotate("orders", description="Sales by region", tags={"tier": 2})
    (shop / "report.csv").unlink()
    catalog.crawl(shop)

    def answers():
        searches = [catalog.search(text) for text in ("region", "ord", "report", "custmer", "")]
        return (
            searches,
            catalog.search(tags=["tier>1"]),
            catalog.related("orders", column="customer"),
        )

    before = answers()
    assert catalog.reindex() == 3
    assert answers() == before


def test_a_source_is_searched_even_where_others_fill_the_count(embedded, monkeypatch):
    monkeypatch.setattr(ranking, "COUNTED_HITS", 2)
    for name in ("a/one", "a/two", "a/three", "z/four"):
        declare(embedded, name, "x")

    every, narrowed = (embedded.faceted_search("x", source=source) for source in (None, "z"))

    assert (every.total, every.partial) == (2, True)
    assert ([hit.name for hit in narrowed.hits], narrowed.partial) == (["z/four"], False)


@pytest.fixture
def unfinished(embedded, lake, monkeypatch):
    """A crawl that has committed a batch, and has not ended."""
    monkeypatch.setattr(indexing, "MAX_READER_LAG", timedelta(days=1))
    monkeypatch.setattr(recording, "index_if_lagging", lambda _: None)
    (lake / "orders.csv").write_text("id\n1\n")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(closing_steps, "match_crawl_to_runs", lambda *_: 1 / 0)
        embedded.crawl(lake)


def test_a_search_waits_for_a_write_that_has_returned_and_not_for_a_crawl(embedded, unfinished):
    assert found(embedded, "orders") == []

    declare(embedded, "orders_by_day", "x")

    assert "orders_by_day" in found(embedded, "orders")


def test_what_a_killed_crawl_stored_is_soon_found(embedded, unfinished, monkeypatch):
    monkeypatch.setattr(indexing, "MAX_READER_LAG", timedelta())

    assert found(embedded, "orders") == ["lake/orders.csv"]


@pytest.mark.parametrize(
    ("most", "asked"),
    [
        (ranking.MAX_TEXT, lambda count: {"text": " ".join(map(str, range(count)))[:count]}),
        (ranking.MAX_TEXT, lambda count: {"text": "w" * count}),
        (ranking.MAX_TAGS, lambda count: {"tags": ["rows>1"] * count}),
    ],
)
def test_a_search_past_a_limit_is_refused(embedded, most, asked):
    assert embedded.search(**asked(most)) == []
    with pytest.raises(LimitExceeded, match=f"{most:,}"):
        embedded.search(**asked(most + 1))


def test_a_page_has_a_limit(embedded):
    assert embedded.search(limit=100_000) == list(embedded.faceted_search(limit=100).hits) == []
    with pytest.raises(Invalid, match="100000"):
        embedded.search(limit=100_001)
    with pytest.raises(Invalid, match="100"):
        embedded.faceted_search(limit=101)
