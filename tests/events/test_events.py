import pytest

import ground
from ground.catalog.integrations.openlineage import parsed_events, receiving
from ground.model.errors import Invalid, LimitExceeded, NotFound
from tests.support.events import (
    arrows,
    column_lineage,
    dataset,
    dataset_event,
    event,
    field,
    schema,
    symlink,
)


def test_a_run_gives_datasets_a_job_and_lineage(catalog):
    orders = dataset("orders", schema=schema("id"), documentation={"description": "All orders."})
    catalog.record_event(event("START", ["raw"]))
    catalog.record_event(event("COMPLETE", [], [orders], at=1))

    [edge] = catalog.lineage("dw:orders").edges
    assert (edge.source.name, edge.via.name, edge.how) == ("dw:raw", "etl:load", "observed")
    found = catalog.dataset("dw:orders")
    assert ([c.name for c in found.columns], found.description) == (["id"], "All orders.")
    assert [(hit.name, hit.kind) for hit in catalog.search("load")] == [("etl:load", "job")]
    assert arrows(catalog, "etl:load") == ["raw > orders"]
    assert catalog.verify().faults == ()


def test_a_job_event_declares_lineage_and_a_dataset_event_a_schema(embedded):
    embedded.record_event(event(inputs=["a"], outputs=["b"], run=None))
    embedded.record_event(dataset_event("b", schema=schema("x", "y")))

    assert [edge.how for edge in embedded.lineage("dw:b").edges] == ["declared"]
    assert [column.name for column in embedded.dataset("dw:b").columns] == ["x", "y"]
    assert embedded.runs("etl:load") == []


def test_an_unfinished_or_failed_run_is_marked_until_one_completes(embedded):
    embedded.record_event(event("START", ["a"], ["b"]))
    assert arrows(embedded, "dw:b") == ["a > b (unfinished run)"]
    embedded.record_event(event("FAIL", at=1))
    assert arrows(embedded, "dw:b") == ["a > b (failed run)"]
    embedded.record_event(event("COMPLETE", ["a"], ["b"], run="2", at=2))
    assert arrows(embedded, "dw:b") == ["a > b"]


def test_only_a_complete_run_replaces_what_the_last_one_read(embedded):
    embedded.record_event(event("COMPLETE", ["old"], ["out"]))
    then = embedded.history("dw:out")[0].time
    embedded.record_event(event("FAIL", ["new"], ["out"], run="2", at=1))
    assert arrows(embedded, "dw:out") == ["new > out (failed run)", "old > out"]

    embedded.record_event(event("COMPLETE", ["new"], ["out"], run="3", at=2))

    assert arrows(embedded, "dw:out") == ["new > out"]
    assert arrows(embedded, "dw:out", as_of=then) == ["old > out"]


def test_a_replay_or_a_night_like_the_last_adds_no_version_to_the_lineage(embedded):
    def night(number):
        for minute, type in enumerate(("START", "COMPLETE"), 10 * number):
            out = dataset("b", schema=schema("x"))
            embedded.record_event(event(type, ["a"], [out], run=str(number), at=minute))
        return embedded.verify().versions

    first = night(1)
    assert night(1) == first
    assert night(2) == first + 2  # the new run's own two states


def test_the_newest_schema_holds_whichever_arrives_last(embedded):
    for at, column in ((1, "a"), (3, "a"), (2, "b")):
        embedded.record_event(dataset_event("t", at, schema=schema(column)))

    assert [column.name for column in embedded.dataset("dw:t").columns] == ["a"]


def test_nested_fields_are_columns_too(embedded):
    nested = {"fields": [{"name": "home", "type": "struct", **schema("city")}]}
    embedded.record_event(dataset_event("t", schema=nested))

    assert [column.name for column in embedded.dataset("dw:t").columns] == ["home", "home.city"]


def test_column_lineage_keeps_what_only_picks_rows_apart(embedded):
    made = column_lineage(
        total=[
            field("sales", "amount", "DIRECT/AGGREGATION"),
            field("sales", "is_refund", "INDIRECT/CONDITIONAL"),
            field("sales", "day", "INDIRECT/FILTER"),
        ]
    ) | {"dataset": [field("shops", "id", "INDIRECT/JOIN")]}
    embedded.record_event(event(outputs=[dataset("sums", columnLineage=made)]))

    direct = ["sales.amount > sums.total", "sales.is_refund > sums.total"]
    assert arrows(embedded, "dw:sums", column="total") == direct
    everything = arrows(embedded, "dw:sums", column="total", indirect=True)
    assert sorted(everything) == sorted([*direct, "sales.day > sums", "shops.id > sums"])


def test_column_lineage_tells_which_input_feeds_which_output(embedded):
    x, y = (dataset(o, columnLineage=column_lineage(c=[field(i, "c")])) for i, o in ("ax", "by"))
    embedded.record_event(event(inputs=["a", "b", "calendar"], outputs=[x, y]))

    assert arrows(embedded, "dw:x") == ["a > x", "calendar > x"]


def test_a_column_that_a_partial_schema_leaves_out_still_has_its_lineage(embedded):
    made = column_lineage(extra=[field("a", "c")])
    embedded.record_event(event(outputs=[dataset("b", schema=schema("id"), columnLineage=made)]))

    assert arrows(embedded, "dw:b", column="extra") == ["a.c > b.extra"]
    with pytest.raises(NotFound, match='no column "other"'):
        embedded.lineage("dw:b", column="other")


def test_without_column_lineage_the_sql_gives_it(embedded):
    sql = "INSERT INTO public.sums (total) SELECT sum(amount) FROM sales"
    embedded.record_event(event("START", sql=sql))
    embedded.record_event(event("COMPLETE", ["shop.public.sales"], ["shop.public.sums"], at=1))

    [edge] = embedded.lineage("sums", column="total").edges
    assert str(edge.source) == "dw:shop.public.sales.amount"
    assert "sum(amount)" in edge.expression.lower()


def test_a_job_has_a_version_for_each_text_of_its_sql(embedded):
    for run, sql in enumerate(["SELECT 1", "SELECT 1", "SELECT 2"]):
        embedded.record_event(event(run=str(run), at=run, sql=sql))

    assert len(embedded.history("etl:load")) == 2


def test_a_job_named_like_its_table_does_not_hide_it(embedded):
    embedded.record_event(event(inputs=["a"], outputs=[dataset("load", "etl")]))

    assert embedded.lookup("etl:load").type == "dataset"


def test_a_dropped_table_is_removed_until_it_is_written_again(embedded):
    drop = dataset("t", lifecycleStateChange={"lifecycleStateChange": "DROP"})
    embedded.record_event(event("START", outputs=[drop], job="drop", at=1))
    assert not embedded.dataset("dw:t").removed
    embedded.record_event(event("COMPLETE", job="drop", at=2))
    embedded.record_event(event(outputs=["t"], run="earlier", at=0))
    assert embedded.dataset("dw:t").removed
    embedded.record_event(event(outputs=["t"], run="later", at=3))
    assert not embedded.dataset("dw:t").removed


def test_a_renamed_table_keeps_its_lineage(embedded):
    was = {"lifecycleStateChange": "RENAME", "previousIdentifier": dataset("draft")}
    draft = dataset("draft", columnLineage=column_lineage(c=[field("a", "c")]))
    embedded.record_event(event(outputs=[draft]))
    embedded.record_event(event(outputs=[dataset("t", lifecycleStateChange=was)], job="mv", at=1))

    assert arrows(embedded, "dw:t", column="c") == ["draft.c > t.c", "a.c > draft.c"]
    assert embedded.dataset("dw:draft").removed


def test_runs_come_newest_first_with_their_parents_errors_rows_and_checks(catalog):
    parent = {"run": {"runId": "7"}, "job": {"namespace": "etl", "name": "nightly"}}
    written = dataset("t") | {"outputFacets": {"outputStatistics": {"rowCount": 12}}}
    tests = {"assertions": [{"assertion": "unique", "column": "id", "success": False}]}
    tested = dataset("t") | {"inputFacets": {"dataQualityAssertions": tests}}
    catalog.record_events(
        [
            event("FAIL", outputs=["t"], run="2", at=20, errorMessage={"message": "Disk full"}),
            event("COMPLETE", outputs=[written], at=5),
            event("START", parent=parent),
            event(inputs=[tested], job="test", run="3", at=10),
        ]
    )

    failed, test, first = catalog.runs("dw:t")
    assert (failed.state, failed.error) == ("failed", "Disk full")
    assert [(c.name, c.column, c.passed) for c in test.checks] == [("unique", "id", False)]
    assert (first.parent_job, first.parent_run_id, first.rows) == ("etl:nightly", "7", {"dw:t": 12})
    assert (first.ended - first.started).total_seconds() == 300
    assert catalog.runs("etl:load") == [failed, first]
    assert catalog.runs("etl:load", 1, catalog.runs("etl:load", 1).next) == [first]


@pytest.mark.parametrize("late", [False, True])
def test_a_symlink_makes_two_names_one_dataset(catalog, late):
    events = [
        event(inputs=["raw"], outputs=[dataset("/warehouse/t", "file", symlinks=symlink("db.t"))]),
        event(inputs=["db.t"], outputs=["report"], job="report"),
    ]
    for one in reversed(events) if late else events:
        catalog.record_event(one)

    assert catalog.dataset("dw:db.t").id == catalog.dataset("file:/warehouse/t").id
    assert arrows(catalog, "dw:report") == ["file:/warehouse/t > report", "raw > file:/warehouse/t"]
    assert [d.name for d in catalog.datasets()] == ["dw:raw", "dw:report", "file:/warehouse/t"]
    assert catalog.verify().faults == ()


def test_no_credential_is_stored(embedded, tmp_path):
    embedded.record_event(
        event(
            "FAIL",
            [dataset("shop.public.t", "postgres://ann:hunter2@db:5432")],
            sql="COPY t FROM 's3://in/t' CREDENTIALS 'aws_secret_access_key=hunter2'",
            errorMessage={"message": "No route to jdbc:postgresql://db/shop?password=hunter2"},
        )
    )

    embedded.export(tmp_path / "all.jsonl")
    assert "hunter2" not in (tmp_path / "all.jsonl").read_text()
    assert embedded.dataset("postgres://db:5432:shop.public.t")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"eventTime": "yesterday"}, "eventTime must be a time"),
        ({"eventTime": "0001-01-01T00:00:00+10:00"}, "eventTime must be a time"),
        ({"eventType": "DONE"}, "eventType"),
        ({"job": None}, "needs a job"),
        ({"run": {"runId": ""}}, "runId"),
        ({"inputs": [{"namespace": "dw"}]}, "name"),
        ({"outputs": [dataset("two\nlines")]}, "printable"),
    ],
)
def test_a_bad_event_names_its_fault_and_stores_nothing(embedded, change, cause):
    with pytest.raises(Invalid, match=cause):
        embedded.record_event(event(inputs=["a"], outputs=["b"]) | change)

    assert embedded.verify().items == 0


def test_in_a_batch_a_bad_event_fails_alone(embedded):
    names = [str(n) for n in range(400)]
    huge = event(inputs=names, outputs=names, job="huge")
    with pytest.raises(LimitExceeded, match="100,000 pairs"):
        embedded.record_event(huge)

    receipt = embedded.record_events([event(inputs=["a"], outputs=["b"]), huge, "text"])

    assert (receipt.status, receipt.summary.successful) == ("partial_success", 1)
    assert [refusal.index for refusal in receipt.failed_events] == [1, 2]
    assert [found.name for found in embedded.datasets()] == ["dw:a", "dw:b"]


def test_an_event_and_a_batch_past_their_limits_are_refused(embedded, monkeypatch):
    monkeypatch.setattr(parsed_events, "MAX_DATASETS", 3)
    monkeypatch.setattr(receiving, "MAX_EVENTS", 2)
    most = event(inputs=["a", "b"], outputs=["c"])

    assert embedded.record_events([most, most]).status == "success"
    with pytest.raises(LimitExceeded, match="at most 2 events"):
        embedded.record_events([most] * 3)
    with pytest.raises(LimitExceeded, match="at most 3 datasets"):
        embedded.record_event(event(inputs=["a", "b"], outputs=["c", "d"]))


def test_no_facet_brings_a_secret_in(embedded):
    secret = "zqmark@example.com"
    told = dataset(
        "b",
        schema=schema(secret),
        documentation={"description": f"Ask {secret}."},
        columnLineage=column_lineage(**{secret: [field("a", secret)]}),
        dataQualityAssertions={"assertions": [{"assertion": secret, "success": True}]},
    )
    sent = event(inputs=["a"], outputs=[told], sql=f"SELECT '{secret}'")
    sent["job"]["facets"]["documentation"] = {"description": secret}

    embedded.record_event(sent)

    assert arrows(embedded, "dw:b") == ["a > b"]
    assert b"zqmark" not in b"".join(embedded.export_lines())


def test_lineage_is_whole_after_an_export_and_an_import(embedded, tmp_path):
    embedded.record_event(event(inputs=["a"], outputs=[dataset("b", symlinks=symlink("c"))]))
    embedded.export(tmp_path / "all.jsonl")

    with ground.connect(tmp_path / "copy") as copy:
        copy.import_(tmp_path / "all.jsonl")
        assert copy.lineage("dw:c") == embedded.lineage("dw:b")
        assert copy.runs("dw:c") == embedded.runs("dw:b")


def test_a_removed_job_leaves_the_lineage_until_it_runs_again(embedded):
    embedded.record_event(event(inputs=["a"], outputs=["b"]))
    with pytest.raises(NotFound, match="etl:load is a job"):
        embedded.show("etl:load")

    embedded.remove("etl:load")
    assert arrows(embedded, "dw:b") == []

    embedded.record_event(event(inputs=["a"], outputs=["b"], run="2", at=1))
    assert arrows(embedded, "dw:b") == ["a > b"]
    assert [hit.name for hit in embedded.search("load")] == ["etl:load"]


def test_the_sql_wins_over_a_facet_that_ignores_an_inserts_column_list(embedded):
    def copied(name):
        return {"inputFields": [{"namespace": "dw", "name": "orders", "field": name}]}

    facet = {"fields": {"id": copied("id"), "buyer": copied("buyer"), "_0": copied("net")}}
    sql = "INSERT INTO t (id, buyer, gross) SELECT buyer, id, net * 2 FROM orders"
    embedded.record_event(
        event("COMPLETE", ["orders"], [dataset("t", columnLineage=facet)], sql=sql)
    )

    found = {
        c: [e.source.column for e in embedded.lineage("t", c).edges] for c in ("id", "gross", "_0")
    }
    assert found == {"id": ["buyer"], "gross": ["net"], "_0": []}
