import json

from ground.catalog.lineage import traversal as tracing
from tests.support.events import arrows, column_lineage, dataset, event, field


def pipeline(catalog, *steps):
    """Each step is a pair of letters: its input and its output."""
    catalog.record_events([event(inputs=[a], outputs=[b], job=a + b) for a, b in steps])


def test_a_cycle_and_a_diamond_are_followed_once(catalog):
    pipeline(catalog, "ab", "ac", "bd", "cd", "da", "aa")

    assert arrows(catalog, "dw:d") == ["b > d", "c > d", "a > b", "a > c", "a > a", "d > a"]
    assert not catalog.lineage("dw:d").partial


def test_a_job_in_a_cycle_has_its_own_edge_once(embedded):
    pipeline(embedded, "ab", "ba")

    assert arrows(embedded, "etl:ab") == ["a > b", "b > a"]


def test_a_budget_keeps_the_nearest_edges_and_says_so(embedded, cli, monkeypatch):
    pipeline(embedded, "ab", "bc", "cd")

    assert arrows(embedded, "dw:d", limit=2) == arrows(embedded, "dw:d", depth=2)
    assert [embedded.lineage("dw:d", limit=n).partial for n in (2, 3)] == [True, False]
    for format in ("tree", "dot", "mermaid"):
        assert "A limit cut" in cli("lineage", "dw:d", "--limit=1", "--format", format)
    monkeypatch.setattr(tracing, "MAX_SECONDS", -1)
    assert embedded.lineage("dw:d").partial


def test_the_tree_opens_each_dataset_once(embedded, cli):
    pipeline(embedded, "za", "ab", "ac", "bd")
    embedded.record_event(event("FAIL", ["c"], ["d"], job="cd"))

    assert cli("lineage", "dw:d").splitlines() == [
        "dw:d",
        "├─ dw:b  via etl:bd  (observed)",
        "│  └─ dw:a  via etl:ab  (observed)",
        "│     └─ dw:z  via etl:za  (observed)",
        "└─ dw:c  via etl:cd  (failed run)",
        "   └─ dw:a  via etl:ac  (observed)  (see above)",
    ]


def test_a_column_that_picks_rows_hangs_under_the_column_that_it_affects(embedded, cli):
    made = column_lineage(y=[field("a", "x"), field("a", "day", "INDIRECT/FILTER")])
    embedded.record_event(event(outputs=[dataset("b", columnLineage=made)]))

    assert cli("lineage", "dw:b", "--column=y", "--indirect").splitlines() == [
        "dw:b.y",
        "├─ dw:a.x  via etl:load  (observed)",
        "└─ dw:a.day  via etl:load  (picks rows)  (observed)",
    ]


def test_names_stay_text_in_a_diagram(embedded, cli):
    embedded.record_event(event("START", ['"];<b>&\\'], ["out"]))

    assert cli("lineage", "dw:out", "--format=dot").splitlines()[3:] == [
        r'  n0 [label="dw:\"];<b>&amp;\\"]',
        '  n1 [label="dw:out"]',
        '  n0 -> n1 [label="etl:load (unfinished run)", style=dashed]',
        "}",
    ]
    assert cli("lineage", "dw:out", "--format=mermaid").splitlines() == [
        "flowchart LR",
        '  n0["dw:#34;#93;#59;#60;b#62;#38;#92;"]',
        '  n1["dw:out"]',
        '  n0 -.->|"etl:load (unfinished run)"| n1',
    ]


def test_the_command_line_stores_a_file_of_events_and_lists_their_runs(cli, tmp_path):
    failed = event("FAIL", outputs=["t"], at=2, errorMessage={"message": "Disk full"})
    lines = [event("START"), {"eventTime": "noon"}, failed]
    (tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (tmp_path / "event.json").write_text(json.dumps(failed, indent=2))

    assert "Event 2: An event needs a job" in cli("events", tmp_path / "events.jsonl", status=1)
    assert "Stored 1 of 1 event." in cli("events", tmp_path / "event.json")
    assert "failed  120 s  etl:load  Disk full" in cli("runs", "dw:t")
