from array import array
from contextlib import suppress
from dataclasses import replace
from itertools import product

import httpx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ground
from ground.catalog.catalog import client_of
from ground.catalog.ingest.registering import register_content
from ground.catalog.related.search import related_to_sketch
from ground.model.codec import decode, encode
from ground.model.errors import Invalid, NotFound
from ground.model.observation import Content
from ground.related import candidates
from ground.related.links import MAX_COPIES
from ground.related.tasks import TASKS
from tests.related.lakes import places, save, shop, sketch


def stated(links):
    return [f"{link.source} {link.kind} {link.target}".replace("lake/", "") for link in links]


def test_every_interface_gives_the_same_matches(embedded, remote, cli, lake, tmp_path):
    tables = shop()
    save(tmp_path, fresh=tables.pop("orders"))
    embedded.crawl(save(lake, **tables))
    expected = embedded.related(tmp_path / "fresh.csv")

    uploaded = httpx.post(
        f"{remote.url}/api/v1/related",
        headers={"Authorization": f"Bearer {remote.token}"},
        files={"file": ("fresh.csv", (tmp_path / "fresh.csv").read_bytes())},
        timeout=None,
    ).json()["results"]

    assert sorted(places(expected)) == ["customers.id", "products.id", "reviews.CustomerID"]
    assert remote.related(tmp_path / "fresh.csv") == expected
    assert remote.related("reviews", "keys") == embedded.related("reviews", "keys")
    for results in (uploaded, cli("related", tmp_path / "fresh.csv", "--json")["results"]):
        assert [tuple(match["reasons"]) for match in results] == [m.reasons for m in expected]
    assert "LEFT JOIN" in cli("related", "reviews", "--code", "sql")


def test_a_cataloged_file_does_not_find_itself(embedded, lake):
    embedded.crawl(save(lake, **shop()))

    assert "orders" not in places(embedded.related(lake / "orders.csv", "union"))


def test_a_changed_or_removed_table_leaves_no_stale_match_or_link(catalog, lake):
    catalog.crawl(save(lake, **shop()))
    assert len(catalog.links("orders")) == 2

    (lake / "products.csv").unlink()
    catalog.crawl(save(lake, customers={"id": ["x", "y"]}))

    assert catalog.related("orders", "keys") == []
    assert catalog.links("orders") == []
    assert catalog.holding("product 3") == []
    assert not catalog.verify().faults


@pytest.mark.parametrize("order", [1, -1])
def test_links_are_the_same_whichever_table_came_first(catalog, lake, order):
    tables = shop()
    orders = pd.DataFrame(tables["orders"])
    tables |= {"backup": tables["products"], "recent": orders[-50:]}
    for name, table in list(tables.items())[::order]:
        catalog.crawl(save(lake, **{name: table}))

    assert stated(catalog.links("orders")) == [
        "orders.csv.customer_id foreign_key customers.csv.id",
        "orders.csv.product_id foreign_key products.csv.id",
        "recent.csv subset orders.csv",
    ]
    assert stated(catalog.links("backup")) == ["products.csv copy backup.csv"]


def test_a_code_beside_a_numbered_key_is_linked_to_and_its_near_copy_is_not(embedded, lake):
    codes = [f"pl{n:03}" for n in range(40)]
    people = {"id": range(1, 41), "web_id": [*codes[1:], "x"], "player_id": codes}
    embedded.crawl(save(lake, people=people, pay={"year": 2000, "player_id": codes * 2}))

    assert stated(embedded.links("pay")) == ["pay.csv.player_id foreign_key people.csv.player_id"]


def test_a_table_does_not_refer_to_a_summary_that_was_made_from_it(embedded, lake):
    codes = [f"DR-{n:03}" for n in range(30)]
    visits, totals = {"doctor_id": codes * 3, "fee": 5}, {"doctor_id": codes, "paid": 15}
    embedded.crawl(save(lake, visits=visits, totals=totals))
    assert embedded.links("visits")

    summing = "CREATE TABLE totals AS SELECT doctor_id, SUM(fee) AS paid FROM visits GROUP BY 1"
    (lake / "sum.sql").write_text(summing)
    embedded.crawl(lake)

    assert embedded.links("visits") == embedded.links("totals") == []


def test_a_link_is_an_edge_that_keeps_its_history(embedded, lake, cli):
    tables = shop()
    embedded.crawl(save(lake, **tables))
    [edge] = [n.edge for n in embedded.neighbours(embedded.dataset("products").id)]
    assert "refers to lake/products.csv.id" in cli("links", "orders")

    embedded.crawl(save(lake, products={"id": [900]}))
    embedded.crawl(save(lake, products=tables["products"]))

    assert [v.removed for v in embedded.versions(edge.id, "edge")] == [False, True, False]


def test_a_value_is_found_however_it_is_spelled(catalog, lake):
    catalog.crawl(
        save(lake, a={"code": ["007", "007", "x"]}, b={"n": [7.0, 0.5], "s": ["X ", "y"]})
    )

    def found(value):
        return [(holder.column, holder.rows) for holder in catalog.holding(value)]

    assert found("7") == [("code", 2), ("n", 1)]
    assert found("x") == [("code", 1), ("s", 1)]
    assert found("8") == []


def test_a_column_too_varied_to_tell_is_listed_as_perhaps(embedded, cli):
    ids = pd.DataFrame({"n": range(100_000), "sku": [f"SKU-{n}" for n in range(100_000)]})
    embedded.register(ids, "stock")

    assert [(h.column, h.rows) for h in embedded.holding("123")] == [("n", None)]
    assert [(h.column, h.rows) for h in embedded.holding("SKU-124")] == [("sku", None)]
    assert embedded.holding("100000") == embedded.holding("a sentence") == []
    assert "perhaps" in cli("holding", "123")


def test_a_user_defines_a_task_in_the_settings(tmp_path, lake):
    (tmp_path / "ground.toml").write_text(
        "[tasks.widest]\nweights = { new_columns = 1 }\nat_least = { link = 0.5 }\n"
        "finds = 'columns'\n[tasks.broken]\nweights = { colour = 1 }"
    )
    with ground.connect(tmp_path) as catalog:
        catalog.crawl(save(lake, **shop()))

        assert places(catalog.related("customers", "widest", "id"))[0] == "orders.customer_id"
        with pytest.raises(Invalid, match='no measure "colour"'):
            catalog.related("customers", "broken")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("nothing",), NotFound, "nothing"),
        (("orders", "blend"), Invalid, "Use: join, keys"),
        (("orders", "join", "colour"), NotFound, "It has: order_id"),
        (("orders", "union", "quantity"), Invalid, "whole tables"),
        (("orders", "join", None, 0), Invalid, "limit"),
        (("declared",), Invalid, "has not been read"),
    ],
)
def test_a_bad_question_gets_a_clear_error(embedded, lake, arguments, error, message):
    embedded.crawl(save(lake, **shop()))
    embedded.register_dataset("declared", [{"name": "id"}])

    with pytest.raises(error, match=message):
        embedded.related(*arguments)


@pytest.mark.parametrize("task", ["join", "keys", "union", "features", "cleaning", "contains"])
@pytest.mark.parametrize("cells", [[], [None], [float("inf"), 1e308, -1e308], ["", " "]])
def test_a_degenerate_table_is_compared_like_any_other(embedded, task, cells):
    frame = pd.DataFrame({"id": cells, "": cells})
    embedded.register(frame, "twin")

    assert places(embedded.related(frame, task)) in ([], ["twin"], ["twin.id"])


def test_a_notebook_shows_matches_as_a_table_of_plain_text(embedded):
    frame = pd.DataFrame({"<b>id</b>": ["a1", "b2", "c3"], "<script>": [1, 2, 3]})
    embedded.register(frame, "<i>")

    page = embedded.related(frame, "union")._repr_html_()

    assert "&lt;i&gt;" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<script>"))


def test_more_equal_partitions_than_the_index_is_asked_for_come_by_name(catalog, lake, monkeypatch):
    monkeypatch.setattr(candidates, "TABLES_BY_TERMS", 20)
    days = {f"day{n:02}": {"shop": ["north", "south"], "sold": [1, 2]} for n in range(50)}
    catalog.crawl(save(lake, **days))

    assert places(catalog.related("day07", "union", limit=3)) == ["day00", "day01", "day02"]
    joins = [(-match.score, match.name) for match in catalog.related("day07", "join", limit=9)]
    assert len(joins) == 9 and joins == sorted(joins)
    assert len(catalog.related("day07", "union", limit=45)) == 45
    assert len(catalog.links("day07")) == MAX_COPIES


def test_of_many_partitions_those_that_share_most_values_are_weighed(embedded, lake):
    def day(n):
        return pd.DataFrame({"ticket": [f"T{n}-{row}" for row in range(9)], "open": True})

    last = candidates.ENOUGH_ALIKE + 5
    embedded.crawl(save(lake, **{f"day{n:02}": day(n) for n in range(last + 1)}))

    assert places(embedded.related(day(last)[:6], "contains")) == [f"day{last}"]


def test_tables_whose_digests_are_not_known_are_not_copies(embedded):
    for name, size in (("a", 1), ("b", 2)):
        made = replace(sketch({"town": [*"abcde"], name: [size] * 5}), prints=b"")
        client_of(embedded).call(register_content, name, Content("dataset", name, sketch=made))

    assert embedded.links("a") == []


def test_a_masked_column_can_be_joined_but_not_searched_by_value(embedded, cli):
    people = {"email": [f"person{n}@example.org" for n in range(20)]}
    content = Content("dataset", "digest", sketch=sketch(people).mask({"email"}))
    client_of(embedded).call(register_content, "people", content)

    assert places(embedded.related(pd.DataFrame(people))) == ["people.email"]
    assert embedded.holding("person1@example.org") == []
    assert "Masked columns are not searched" in cli("holding", "person1@example.org")


def as_doubles(numbers):
    return array("d", numbers).tobytes()


damage = st.one_of(
    st.tuples(st.sampled_from(["distinct", "nulls", "flagged"]), st.integers(0, 500)),
    st.tuples(st.sampled_from(["complete", "numbers_rows"]), st.booleans()),
    st.tuples(st.just("kind"), st.sampled_from(["text", "integer", "real", "moment"])),
    st.tuples(st.just("quantiles"), st.lists(st.floats(), min_size=9, max_size=9).map(as_doubles)),
    st.tuples(st.sampled_from(["hashes", "counts", "labels", "words"]), st.binary(max_size=16)),
)


def test_a_damaged_sketch_is_refused_or_answered(embedded, lake):
    embedded.crawl(save(lake, **shop()))
    whole = encode(sketch(shop()["orders"]))

    @given(st.lists(damage, max_size=3), st.booleans(), st.sampled_from(sorted(TASKS)))
    def ask(changes, keeps_rows, task):
        sent = decode(whole, dict)
        sent["columns"][1] |= dict(changes)
        sent["sample"] |= {} if keeps_rows else {"cells": b""}
        with suppress(Invalid):
            assert all(
                0 <= match.score <= 1
                for match in client_of(embedded).call(related_to_sketch, sent, task)
            )

    ask()


def test_each_set_up_gives_the_answers_of_the_embedded_one(catalog, tmp_path, lake):
    tables = shop()
    save(lake, **tables, more_orders=pd.DataFrame(tables["orders"])[100:].assign(quantity=2))
    with ground.connect(tmp_path / "other") as other:
        answers = []
        for each in (catalog, other):
            each.crawl(lake)
            asked = product(["lake/orders.csv", "customers"], TASKS)
            answers.append([[replace(m, id="") for m in each.related(*one)] for one in asked])

    assert any(answers[0])
    assert answers[0] == answers[1]
