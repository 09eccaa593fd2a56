import pytest

from ground.catalog.lineage import same_as
from ground.model.errors import Invalid, LimitExceeded
from tests.support.events import arrows, dataset, event, schema, symlink


@pytest.fixture
def split(catalog):
    """One table, written under one name and read under another."""
    catalog.record_event(event(inputs=["raw"], outputs=["orders"]))
    catalog.record_event(event(inputs=["orders_v"], outputs=["report"], job="report"))
    return catalog


def test_an_alias_merges_lineage_keeps_both_ids_and_can_be_undone(split):
    main, other = (split.dataset(name).id for name in ("dw:orders", "dw:orders_v"))

    joined = split.alias("dw:orders_v", "dw:orders")

    assert (joined.name, joined.aliases) == ("dw:orders", ("dw:orders_v",))
    assert split.dataset(other).id == split.dataset("orders_v").id == main
    assert arrows(split, "dw:report") == ["orders > report", "raw > orders"]
    assert arrows(split, other, direction="downstream") == ["orders > report"]
    assert [hit.name for hit in split.search("orders")] == ["dw:orders"]

    split.unalias("orders_v")

    assert split.dataset("dw:orders_v").id == other
    assert arrows(split, "dw:report") == ["orders_v > report"]
    assert len(split.search("orders")) == 2
    assert split.verify().faults == ()
    with pytest.raises(Invalid, match="not joined"):
        split.unalias("orders_v")


def test_parting_one_of_three_leaves_the_other_two_joined(embedded):
    embedded.record_event(event(inputs=["a", "b", "c"]))
    embedded.alias("dw:b", "dw:a")
    embedded.alias("dw:c", "dw:a")

    embedded.unalias("dw:c")

    assert embedded.aliases("dw:a").aliases == ("dw:b",)


def test_edges_that_say_the_same_of_two_names_are_shown_once(embedded):
    embedded.record_event(event(inputs=["a", "b"], outputs=["out"]))
    embedded.record_event(event(inputs=["a"], outputs=["b"], job="view"))

    embedded.alias("dw:b", "dw:a")

    assert arrows(embedded, "dw:out") == ["a > out"]


def test_no_symlink_rejoins_what_a_person_parted(embedded):
    linked = dataset("a", symlinks=symlink("b"))
    embedded.record_event(event(outputs=[linked]))
    embedded.unalias("dw:b")

    embedded.record_event(event(outputs=[linked, dataset("b", symlinks=symlink("a"))], run="2"))

    assert embedded.aliases("dw:a").aliases == ()
    assert embedded.alias("dw:b", "dw:a").aliases == ("dw:b",)


def test_two_crawled_tables_share_their_lineage_and_keep_their_own_data(embedded, lake):
    (lake / "a.csv").write_text("id\n1\n")
    (lake / "b.csv").write_text("id\n1\n2\n")
    embedded.crawl(lake)
    embedded.record_event(event(inputs=["raw"], outputs=[dataset(str(lake / "b.csv"), "file")]))

    embedded.alias("b.csv", "a.csv")

    assert arrows(embedded, "a.csv") == arrows(embedded, "b.csv") == ["raw > lake/a.csv"]
    assert (embedded.dataset("a.csv").rows, embedded.dataset("b.csv").rows) == (1, 2)


@pytest.mark.parametrize("crawl_first", [False, True])
def test_a_crawl_and_an_event_about_one_file_give_one_dataset(catalog, lake, crawl_first):
    (lake / "t.csv").write_text("id\n1\n")
    output = dataset(str(lake / "t.csv"), "file", schema=schema("guess"))
    if not crawl_first:
        catalog.record_event(event(inputs=["raw"], outputs=[output]))
    assert catalog.crawl(lake).added == ["lake/t.csv"]
    versions = catalog.history("t.csv")

    catalog.record_event(event(inputs=["raw"], outputs=[output], at=1))

    assert catalog.history("t.csv") == versions
    found = catalog.dataset(f"file:{lake}/t.csv")
    assert (found.name, [column.name for column in found.columns]) == ("lake/t.csv", ["id"])
    assert arrows(catalog, "t.csv") == ["raw > lake/t.csv"]


def test_what_a_crawl_reads_becomes_the_main_one_of_its_names(embedded, lake):
    (lake / "t.csv").write_text("id\n1\n")
    linked = dataset("t", symlinks=symlink(str(lake / "t.csv"), "file"))
    embedded.record_event(event(inputs=["raw"], outputs=[linked]))

    embedded.crawl(lake)

    assert embedded.dataset("dw:t").rows == 1
    assert [found.name for found in embedded.datasets()] == ["dw:raw", "lake/t.csv"]
    assert embedded.verify().faults == ()


@pytest.mark.parametrize("script_first", [False, True])
def test_a_script_finds_a_table_that_only_an_event_named(embedded, script_first):
    steps = [
        lambda: embedded.record_event(event(inputs=["raw"], outputs=["shop.public.orders"])),
        lambda: embedded.register_script("s.sql", "CREATE VIEW v AS SELECT id FROM public.orders"),
    ]
    for step in reversed(steps) if script_first else steps:
        step()

    assert arrows(embedded, "v") == ["shop.public.orders > v", "raw > shop.public.orders"]


def test_unresolved_lists_what_matched_nothing_until_it_is_joined(embedded, lake, cli):
    (lake / "orders.csv").write_text("id\n1\n")
    (lake / "count.sql").write_text("SELECT count(*) FROM legacy_orders")
    embedded.crawl(lake)
    embedded.record_event(event(outputs=["sales.orders"]))

    assert [(one.name, one.by, one.like) for one in embedded.unresolved()] == [
        ("dw:sales.orders", ("etl:load",), ("lake/orders.csv",)),
        ("legacy_orders", ("lake/count.sql",), ()),
    ]
    assert "alias dw:sales.orders lake/orders.csv" in cli("unresolved")

    cli("alias", "dw:sales.orders", "lake/orders.csv")
    assert "is also legacy_orders" in cli("alias", "legacy_orders", "lake/orders.csv")
    assert "Every reference matches" in cli("unresolved")
    assert embedded.script("count.sql").inputs == ("lake/orders.csv",)

    cli("unalias", "legacy_orders")
    assert embedded.script("count.sql").inputs == ("legacy_orders",)


def test_a_partition_is_its_crawled_dataset(embedded, lake):
    days = [lake / "sales" / f"day={day}" for day in (1, 2)]
    for folder in days:
        folder.mkdir(parents=True)
        (folder / "part-0.csv").write_text("id\n1\n")
    embedded.crawl(lake)

    embedded.record_event(event(inputs=[dataset(str(days[0]), "file")], outputs=["daily"]))

    assert arrows(embedded, "dw:daily") == ["lake/sales > daily"]


def test_a_script_that_a_job_read_can_still_be_crawled(embedded, lake):
    (lake / "load.sql").write_text("SELECT 1")
    embedded.record_event(event(inputs=[dataset(str(lake / "load.sql"), "file")]))

    assert embedded.crawl(lake).added == ["lake/load.sql"]


def test_past_the_limit_on_names_an_event_is_still_stored(embedded, monkeypatch):
    monkeypatch.setattr(same_as, "MAX_MEMBERS", 2)

    for path in "abc":
        embedded.record_event(event(outputs=[dataset(path, symlinks=symlink("table"))]))

    assert embedded.aliases("dw:table").name == "dw:a"
    with pytest.raises(LimitExceeded, match="at most 2 names"):
        embedded.alias("dw:c", "dw:a")
