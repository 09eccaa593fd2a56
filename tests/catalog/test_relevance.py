"""Search by a question in plain words."""

import pytest

from ground.model.dataset import Declared
from ground.model.usage import Use
from tests.governance.acting import acting


def declare(catalog, name, columns, **words):
    catalog.register_dataset(name, [Declared(column) for column in columns.split()], **words)


def found(catalog, text, **rest):
    return [hit.name for hit in catalog.search(text, **rest)]


def test_a_question_needs_only_some_of_its_words_in_any_form(catalog):
    declare(catalog, "shop/refunds", "id cust_id amt")
    declare(catalog, "shop/order_lines", "id qty")
    declare(catalog, "hr/employees", "id firstname")

    first = catalog.search("What amount was refunded per customer?")[0]

    assert (first.name, first.columns) == ("shop/refunds", ("cust_id", "amt"))
    assert first.reasons == ("column: amount, customer", "name: refunded")
    assert (
        found(catalog, "quantity") == found(catalog, "the total quantities") == ["shop/order_lines"]
    )
    assert found(catalog, "everyone's first name") == ["hr/employees"]
    assert (
        found(catalog, "list the emplyees") == found(catalog, "all the emplo") == ["hr/employees"]
    )
    assert found(catalog, "nothing of this sort") == []


def test_an_exact_name_of_several_words_comes_first(embedded):
    declare(embedded, "a/lines", "order line order_line_total")
    declare(embedded, "z/order_lines", "id")

    assert embedded.search("order lines")[0].reasons == ("exact name: orderlines",)


def test_a_table_that_joins_the_best_hit_is_lifted(catalog):
    declare(catalog, "bank/loans", "loan_id district_id duration")
    declare(catalog, "bank/districts", "id a2 a3")
    declare(catalog, "bank/cards", "id kind")
    declare(catalog, "zoo/districts", "id a2")

    best, joined = catalog.search("loans with a long duration in Bohemia")

    assert (best.name, joined.name) == ("bank/loans", "bank/districts")
    assert joined.reasons == ("joins bank/loans",)


def test_the_certified_and_used_come_before_their_equals_and_the_deprecated_after(embedded):
    for name, status in ("a", "deprecated"), ("b", None), ("c", None), ("d", "certified"):
        declare(embedded, f"{name}/refunds", "customer", tags={"status": status} if status else {})
    embedded.record_usage([Use("ann", dataset="c/refunds")] * 3)

    for text in "refunds", "refunds per customer":
        assert [name[0] for name in found(embedded, text)] == list("dcba")


def test_a_glossary_definition_leads_to_the_columns_of_its_term(embedded):
    embedded.define("ARR", "Yearly recurring revenue.")
    declare(embedded, "finance/plans", "id arr")

    assert found(embedded, "our recurring revenue") == ["ARR", "finance/plans"]
    assert found(embedded, "our recurring revenue", kind="dataset") == ["finance/plans"]


@pytest.fixture
def cities(catalog, lake):
    (lake / "orders_north.csv").write_text("id,town\n1,Oslo\n2,Bergen\n3,Oslo\n")
    (lake / "orders_south.csv").write_text("id,town\n1,Rome\n2,Zagreb\n3,Zagreb\n")
    catalog.crawl(lake)
    return catalog


def test_a_frequent_value_finds_its_table(cities):
    hit = cities.search("orders in Zagreb")[0]

    assert (hit.name, hit.columns) == ("lake/orders_south.csv", ("town",))
    assert hit.reasons == ("name: orders", "value of town: zagreb")
    assert found(cities, "oslo") == ["lake/orders_north.csv"]


def test_a_value_is_not_found_once_it_is_masked_or_purged(cities, tmp_path):
    assert found(cities, "oslo") and found(cities, "zagreb")

    cities.label("orders_north", "town")
    assert found(cities, "oslo") == found(cities, "in Oslo") == []
    index_files = (path for path in (tmp_path / "catalog/index").rglob("*") if path.is_file())
    assert not any(b"oslo" in path.read_bytes().lower() for path in index_files)

    cities.purge("orders_south")
    assert found(cities, "zagreb") == []


def test_hidden_tables_change_nothing_that_a_barred_user_sees(catalog):
    declare(catalog, "open/a", "apple")
    declare(catalog, "open/b", "banana")
    declare(catalog, "secret/first", "other")
    catalog.restrict("source", "secret", deny=["eve"])
    barred, questions = (
        acting(catalog, "eve", "reader"),
        ["apple or banana", "the bananas", "a bananna"],
    )
    before = [barred.search(question) for question in questions]

    for number in range(4):
        declare(catalog, f"secret/t{number}", "apple bananna")

    assert [barred.search(question) for question in questions] == before
    assert [hit.name for hit in before[0]] == ["open/a", "open/b"]


@pytest.mark.parametrize(
    ("column", "word"),
    [
        ("设备维修记录", "维修"),
        ("设备维修记录", "哪些设备需要维修"),
        ("顧客データベース", "データ"),
        ("고객주문번호", "주문"),
        ("รายชื่อลูกค้าใหม่", "ลูกค้า"),
    ],
)
def test_a_word_is_found_inside_a_name_with_no_spaces(embedded, column, word):
    declare(embedded, "t", f"id {column}")
    declare(embedded, "u", "id 编号")

    assert [(hit.name, hit.columns) for hit in embedded.search(word)] == [("t", (column,))]


def test_a_tag_may_be_typed_among_the_words(embedded):
    declare(embedded, "a/orders", "amount", tags={"tier": 2})
    declare(embedded, "b/orders", "amount", tags={"tier": 3})

    assert found(embedded, "tier=2") == found(embedded, "all orders tier<3") == ["a/orders"]
    assert found(embedded, "orders with amount>5") == ["a/orders", "b/orders"]


def test_the_pages_of_a_question_join_up(embedded):
    for number in range(60):
        declare(embedded, f"s{number % 7}/t{number}", "price " + "colour" * (number % 3 == 0))

    pages = [found(embedded, "price by colour", limit=20, cursor=str(n)) for n in (0, 20, 40)]

    assert [name for page in pages for name in page] == found(embedded, "price by colour", limit=99)
    assert len({name for page in pages for name in page}) == 60


def test_tables_do_not_join_because_they_all_number_their_rows(catalog):
    declare(catalog, "cup/stadiums", "row_id stadium_id capacity")
    declare(catalog, "cup/matches", "row_id stadium_id score")
    declare(catalog, "cup/awards", "row_id title")

    assert found(catalog, "the largest capacity") == ["cup/stadiums", "cup/matches"]


def test_a_late_page_of_a_faceted_search_has_the_hits_and_reasons_of_a_plain_one(embedded, lake):
    for n in range(70):
        (lake / f"t{n:02}.csv").write_text(f"refund_amount,c{n}\n1,2\n")
    embedded.crawl(lake)
    plain = embedded.search("refunds by shop", limit=70)

    page = embedded.faceted_search("refunds by shop", limit=10, cursor="50")

    assert list(page.hits) == plain[50:60]
    assert all(hit.reasons for hit in page.hits)
