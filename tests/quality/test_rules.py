import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import ground
from ground.catalog.core.operation import Upload
from ground.model.errors import Invalid, LimitExceeded, NotFound
from tests.structure.orders import changed, orders, with_cells


def places(catalog, name, kind):
    found = catalog.discrepancies(name)
    return [(one.row, one.column, one.value) for one in found if one.kind == kind]


def values(catalog):
    return [(one.value, one.count) for one in catalog.discrepancies("orders.csv")]


def recoded(day):
    """A third of the codes change, which without a pin is only a second structure."""
    cells = orders(day)["code"].to_pylist()
    return with_cells(orders(day), "code", {r: f"{cells[r - 1]}-{r}" for r in range(1, 400, 3)})


def test_an_accepted_value_stays_quiet_and_hides_no_other(catalog, lake, deliver):
    deliver("orders.csv", with_cells(orders(0), "code", {5: "gift"}))
    catalog.crawl(lake)
    [gift] = catalog.discrepancies()

    catalog.accept(gift.id)
    assert not catalog.discrepancies()

    deliver(
        "orders.csv", with_cells(orders(1), "code", dict.fromkeys(range(1, 9), "gift") | {99: "?!"})
    )
    assert catalog.crawl(lake).flagged == {"lake/orders.csv": 1}
    assert values(catalog) == [("?!", 1)]

    catalog.reopen(gift.id)
    assert values(catalog) == [("gift", 9)] * 8 + [("?!", 9)]


def test_accepting_a_group_silences_any_value_with_its_cause(embedded, lake, deliver):
    deliver("orders.csv", with_cells(orders(0), "code", {5: "gift"}))
    embedded.crawl(lake)
    embedded.accept(embedded.discrepancies()[0].id, group=True)

    deliver("orders.csv", with_cells(orders(1), "code", {9: "?!"}))

    assert not embedded.crawl(lake).flagged


@pytest.mark.parametrize("through", ["catalog", "remote"])
def test_later_versions_are_held_to_a_pinned_structure(request, through, catalog, lake, deliver):
    catalog = request.getfixturevalue(through)
    deliver("orders.csv", orders(0))
    catalog.crawl(lake)

    assert catalog.pin("orders.csv", "code").pins["code"].pattern == "'AB-' Integer(5)"

    deliver("orders.csv", recoded(1))
    catalog.crawl(lake)

    first = catalog.discrepancies("orders.csv")[0]
    assert (first.kind, first.row, first.column, first.count) == ("expectation", 1, "code", 133)


def test_dataframes_and_uploads_are_held_to_their_pins(embedded, lake, deliver):
    embedded.register(orders(0), "orders")
    embedded.pin("orders", "channel", regex="web|shop|phone")

    embedded.register(with_cells(orders(1), "channel", {7: "post"}), "orders")
    assert places(embedded, "orders", "expectation") == [(7, "channel", "post")]

    deliver("upload.csv", orders(2).drop_columns("channel"))
    embedded.register_dataset("orders", file=Upload(str(lake / "upload.csv")))
    assert places(embedded, "orders", "expectation") == [(None, "channel", None)]

    embedded.unpin("orders")
    embedded.register(with_cells(orders(3), "channel", {7: "post"}), "orders")
    assert not places(embedded, "orders", "expectation")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"column": "price"}, NotFound, 'a column "price"'),
        ({"column": "code", "regex": "(a"}, Invalid, "of the pin cannot be read"),
        ({"regex": "a"}, Invalid, "Name the column"),
    ],
)
def test_a_pin_that_cannot_hold_is_refused(embedded, arguments, error, message):
    embedded.register(orders(0), "orders")

    with pytest.raises(error, match=message):
        embedded.pin("orders", **arguments)


def customers(count):
    ids = np.arange(count) * 3 + 5000
    return pa.table({"customer_id": ids, "name": [f"Customer {id}" for id in ids]})


def purchases(count):
    ids = np.random.default_rng(0).integers(0, count, 3 * count) * 3 + 5000
    return pa.table({"purchase_id": np.arange(3 * count), "customer_id": ids})


@pytest.mark.parametrize("size", [200, 20_000])
def test_a_value_missing_from_its_key_is_placed_until_the_key_gains_it(
    catalog, lake, deliver, size
):
    deliver("customers.csv", customers(size))
    deliver("purchases.csv", with_cells(purchases(size), "customer_id", {17: 5001}))

    assert catalog.crawl(lake).flagged == {"lake/purchases.csv": 1}
    assert places(catalog, "purchases.csv", "reference") == [(17, "customer_id", "5001")]

    late = pa.table({"customer_id": [5001], "name": ["Customer 5001"]})
    deliver("customers.csv", pa.concat_tables([customers(size), late]))
    catalog.crawl(lake)

    assert not catalog.discrepancies("purchases.csv")


def test_a_key_that_cannot_be_read_again_still_gives_a_count(embedded, lake, deliver):
    embedded.register(customers(200), "customers")
    deliver("purchases.csv", with_cells(purchases(200), "customer_id", {17: 5001, 18: 5001}))
    embedded.crawl(lake)

    [found] = embedded.discrepancies("purchases.csv")

    assert (found.kind, found.row, found.count) == ("reference", None, 2)
    assert found.reason == "Is missing from the key that it refers to, customer_id in customers."


def test_domains_in_the_settings_are_used_by_the_next_crawl(tmp_path, lake, deliver):
    deliver(
        "orders.csv",
        changed(orders(0), "channel", lambda c: pc.replace_substring(c, "phone", "fax")),
    )
    with ground.connect(tmp_path / "catalog") as catalog:
        assert not catalog.crawl(lake).flagged
    settings = '[analysis.domains.Channel]\nvalues = ["web", "shop", "phone"]'
    (tmp_path / "catalog" / "ground.toml").write_text(settings)

    with ground.connect(tmp_path / "catalog") as catalog:
        catalog.crawl(lake)

        assert catalog.dataset("orders.csv").columns[4].structure.pattern == "Channel"
        assert {one.value for one in catalog.discrepancies()} == {"fax"}


def test_a_faulty_domain_stops_the_crawl_with_its_name(tmp_path, lake):
    (tmp_path / "catalog").mkdir()
    (tmp_path / "catalog" / "ground.toml").write_text("[analysis.domains.SKU]")

    with ground.connect(tmp_path / "catalog") as catalog, pytest.raises(Invalid, match="SKU"):
        catalog.crawl(lake)


def test_tables_that_merely_share_names_do_not_bind_each_other(embedded, lake, deliver):
    names = [f"{a}{b}land" for a in ("Ar", "Bel", "Cor", "Dun", "Es", "Fal") for b in "aeiouy"]
    deliver("countries.csv", pa.table({"country": names[:-5], "area": range(31)}))
    deliver("visits.csv", pa.table({"visit": range(144), "country": names * 4}))
    embedded.crawl(lake)

    assert [link.kind for link in embedded.links("visits.csv")] == ["foreign_key"]
    assert not embedded.discrepancies()


@pytest.mark.parametrize(("known", "confidence"), [(198, 0.75), (170, 0.3)])
def test_a_key_that_many_rows_miss_is_taken_for_a_partial_list(
    embedded, lake, deliver, known, confidence
):
    deliver("customers.csv", customers(known))
    deliver("purchases.csv", purchases(200))
    embedded.crawl(lake)

    assert {one.confidence for one in embedded.discrepancies("purchases.csv")} == {confidence}


def test_a_pinned_regex_has_a_longest(embedded, lake, deliver):
    deliver("orders.csv", orders(0))
    embedded.crawl(lake)

    assert embedded.pin("orders.csv", "code", "a" * 10_000).pins
    with pytest.raises(LimitExceeded, match="10,000"):
        embedded.pin("orders.csv", "code", "a" * 10_001)


@pytest.mark.parametrize(("most", "row"), [(200, 17), (199, None)])
def test_values_missing_from_too_large_a_key_are_counted_and_not_placed(
    embedded, lake, deliver, monkeypatch, most, row
):
    monkeypatch.setattr("ground.catalog.quality.foreign_key_rule.MAX_KEYS", most)
    deliver("customers.csv", customers(200))
    deliver("purchases.csv", with_cells(purchases(200), "customer_id", {17: 5001}))
    embedded.crawl(lake)

    assert [(one.row, one.count) for one in embedded.discrepancies("purchases.csv")] == [(row, 1)]


def test_a_copy_of_a_key_does_not_take_its_place(embedded, lake, deliver):
    deliver("purchases.csv", with_cells(purchases(200), "customer_id", {17: 5001}))
    for copy in ("a_customers", "z_customers"):
        (lake / f"{copy}.sql").write_text(f"CREATE TABLE {copy} AS SELECT * FROM customers")
    for name in ("customers", "a_customers", "z_customers"):
        deliver(f"{name}.csv", customers(200))
    embedded.crawl(lake)

    [found] = embedded.discrepancies("purchases.csv")

    assert found.reason.endswith("in lake/customers.csv.")
