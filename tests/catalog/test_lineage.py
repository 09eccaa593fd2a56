import pytest

from ground.catalog.lineage import linking
from ground.model.errors import Ambiguous, NotFound
from tests.catalog.shop import REPORT


def steps(lineage):
    return [(str(edge.source), str(edge.target)) for edge in lineage.edges]


def test_tables_and_columns_are_followed_both_ways(catalog, shop):
    catalog.crawl(shop)

    [edge] = catalog.lineage("report.csv", column="REFERENCE").edges

    assert (str(edge.source), edge.via.name) == ("lake/raw/orders.csv.code", "lake/report.sql")
    assert (edge.expression, edge.line, edge.how) == ("UPPER(o.code)", 2, "inferred")
    assert edge.source.version == catalog.dataset("orders").version
    assert steps(catalog.lineage("customers", "SalesRegion", "downstream")) == [
        ("lake/raw/customers.csv.SalesRegion", "lake/report.csv.region")
    ]
    assert [source for source, _ in steps(catalog.lineage("report.csv"))] == [
        "lake/raw/customers.csv",
        "lake/raw/orders.csv",
    ]


def test_columns_that_only_choose_rows_are_kept_apart(embedded, shop):
    embedded.crawl(shop)

    assert all(edge.indirect for edge in embedded.lineage("orders", "total", "downstream").edges)
    [edge] = embedded.lineage("orders", "total", "downstream", indirect=True).edges
    assert (edge.indirect, edge.target.column) == (True, None)
    with pytest.raises(NotFound, match="It has: id, customer"):
        embedded.lineage("orders", "nonsense")


@pytest.mark.parametrize("mentions_per_query", [0, 99])
def test_a_script_and_its_tables_join_up_whichever_arrives_first(
    embedded, shop, monkeypatch, mentions_per_query
):
    monkeypatch.setattr(linking, "MENTIONS_PER_QUERY", mentions_per_query)
    embedded.register(shop / "report.sql")
    assert [source for source, _ in steps(embedded.lineage("report"))] == ["customers", "orders"]

    embedded.crawl(shop)

    assert steps(embedded.lineage("orders", direction="downstream")) == [
        ("lake/raw/orders.csv", "lake/report.csv")
    ]
    assert len(embedded.lineage("report.sql").edges) == 2


def test_an_edit_changes_the_present_lineage_and_an_idle_crawl_nothing(embedded, shop):
    embedded.crawl(shop)
    (shop / "report.sql").write_text("CREATE TABLE report AS SELECT * FROM orders")
    embedded.crawl(shop)
    log = embedded.changes()

    embedded.crawl(shop)

    assert steps(embedded.lineage("report.csv", "id")) == [
        ("lake/raw/orders.csv.id", "lake/report.csv.id")
    ]
    assert len(embedded.lineage("report.csv").edges) == 1
    assert embedded.changes(log.next) == []
    assert (
        embedded.script("report.sql", version=embedded.history("report.sql")[1].id).text == REPORT
    )


def test_a_table_name_that_fits_two_files_is_listed_and_not_guessed(embedded, shop):
    (shop / "old").mkdir()
    (shop / "old" / "orders.csv").write_text("id\n1\n")
    embedded.crawl(shop)

    [problem] = embedded.script("report.sql").unresolved

    assert "lake/old/orders.csv, lake/raw/orders.csv" in problem
    assert steps(embedded.lineage("report.csv")) == [("lake/raw/customers.csv", "lake/report.csv")]


def test_a_cycle_ends_and_a_cut_answer_says_so(embedded):
    text = "".join(f"INSERT INTO t{(n + 1) % 5} SELECT x FROM t{n};" for n in range(5))
    embedded.register_script("ring.sql", text)

    whole, cut = embedded.lineage("t0", "x"), embedded.lineage("t0", limit=3)

    assert (len(whole.edges), whole.partial, len(cut.edges), cut.partial) == (5, False, 3, True)
    assert len(embedded.lineage("t0", depth=2).edges) == 2


def test_a_count_and_a_join_key_show_the_rows_that_they_depend_on(embedded, lake):
    (lake / "n.sql").write_text("CREATE TABLE o AS SELECT count(*) n FROM t JOIN u ON t.k = u.j")
    embedded.crawl(lake)

    assert {("t", "o.n"), ("u.j", "o")} <= set(steps(embedded.lineage("o", "n")))
    assert steps(embedded.lineage("t", "k", "downstream")) == [("t.k", "o")]


def test_problems_of_one_kind_are_one_thing_to_do(embedded, lake):
    for name in "ab":
        (lake / f"{name}.sql").write_text(f"\nSELECT {name} FROM t, u")
    embedded.crawl(lake)

    [entry] = (one for one in embedded.unresolved() if one.problem)

    assert entry.places == ("lake/a.sql:2", "lake/b.sql:2")
    assert entry.problem.endswith("give their schemas (and 1 more like it)")


def test_the_hint_for_an_ambiguous_name_finds_one_dataset(embedded, lake):
    for folder in ("a/raw", "b/raw"):
        (lake / folder).mkdir(parents=True)
        (lake / folder / "t.csv").write_text(f"x\n{folder}\n")
    embedded.crawl(lake)

    with pytest.raises(Ambiguous, match=r"such as a/raw/t\.csv"):
        embedded.dataset("t.csv")
