"""Tables past `whole_rows`, which the database summarises."""

import pytest

import ground
from ground_crawlers.databases.pushdown import reading
from tests.crawling.shops import on

pytestmark = on("postgresql", "mariadb")
EXACT = ("total", "null_count", "min", "max", "avg", "variance", "min_col_len", "max_col_len")


def sales(shop, first, last, amount="10 + n % 90", note="concat('AB-', 1000 + n % 700)"):
    is_postgresql = shop.kind == "postgresql"
    numbers = (
        f"generate_series({first}, {last}) n"
        if is_postgresql
        else f"(SELECT seq AS n FROM seq_{first}_to_{last}) s"
    )
    day = "date '2026-01-01' + " + ("n / 500" if is_postgresql else "INTERVAL n DIV 500 DAY")
    return f"INSERT INTO sales SELECT n, {day}, {amount}, {note} FROM {numbers}"


@pytest.fixture
def pushed(configured, shop, monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_ROWS", 500)
    shop.run(
        "CREATE TABLE sales (id INT PRIMARY KEY, day DATE, amount DECIMAL(9, 2), note VARCHAR(9))",
        sales(shop, 1, 20_000),
    )
    settings = f"[sources.shop]\nuri = '{shop.url}'\nwhole_rows = 1000\ninclude = ['sales']"
    with configured(settings) as catalog:
        yield catalog


def test_exact_statistics_equal_a_whole_reads_and_the_others_say_so(pushed, shop):
    shop.run("UPDATE sales SET note = NULL, amount = 0.5 WHERE id = 777")

    assert pushed.crawl("shop").failed == []

    dataset = pushed.dataset("sales")
    whole = ground.profile(f"{shop.url}{'/public' * (shop.kind == 'postgresql')}/sales")
    assert (dataset.rows, dataset.rows_seen < 1000) == (20_000, True)
    for ours, theirs in zip(dataset.columns, whole.columns, strict=True):
        exact = [name for name in EXACT if name not in ours.estimated]
        assert [getattr(ours, n) for n in exact] == pytest.approx(
            [getattr(theirs, n) for n in exact]
        )
        assert "distinct_count" in ours.estimated
    assert not {"min", "max", "avg", "null_count"} & set(dataset.columns[2].estimated)


@pytest.mark.parametrize("has_key", [True, False])
def test_a_bad_delivery_and_an_update_in_the_middle_are_found(pushed, shop, has_key):
    if not has_key:
        shop.run("ALTER TABLE sales DROP COLUMN id", "ALTER TABLE sales ADD id VARCHAR(9)")
    pushed.crawl("shop")
    shop.run("UPDATE sales SET note = note")
    report = pushed.crawl("shop")
    assert (len(report.unchanged), report.unchecked) == (1, [])

    last = "id BETWEEN 9000 AND 9004" if has_key else "day = '2026-01-09' AND amount = 50"
    shop.run(f"UPDATE sales SET note = '#REF!' WHERE {last}")
    assert len(pushed.crawl("shop").changed) == 1
    assert "at least 1 row changed, in note" in pushed.history("sales")[0].tags.values()
    assert "#REF!" in {found.value for found in pushed.discrepancies("sales")}

    if has_key:
        shop.run(sales(shop, 20_001, 20_200, amount="1000 + n % 90 * 100", note="NULL"))
        pushed.crawl("shop")
        assert "200 rows added" in pushed.history("sales")[0].tags.values()
        found = pushed.discrepancies("sales")
        assert {each.column for each in found if each.new} >= {"amount", "note"}
        assert "#REF!" in {each.value for each in found}
