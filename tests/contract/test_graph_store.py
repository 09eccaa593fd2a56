"""What every graph store does."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from ground.model.errors import StaleHead
from ground.model.graph import Change, Draft, HeadMove, Item, Span
from ground.model.tags import Tags

# In order of code point, which UTF-16 would upset.
KEYS = ["A", "a", "a b", "a'\"$x", "a/b", "é", "\uff5e", "\U0001f600", "\U0001f600" * 2000]


def new(id, key=None, kind="node", type=None, source=None, target=None, **draft):
    """An item with one version, which is its id and a 1."""
    item = Item(id, kind, key or id, type, source, target, (f"{id}1",))
    return Change("ann", [item], [Draft(f"{id}1", id, (), Tags({"n": 1}), **draft)])


def step(id, number):
    """Version `number` of an item, after the one before."""
    parent, version = f"{id}{number - 1}", f"{id}{number}"
    draft = Draft(version, id, (parent,), Tags({"n": number}))
    return Change("bob", drafts=[draft], moves={id: HeadMove((parent,), (version,))})


def edge(id, source, target, kind="lineage_edge"):
    item = Item(id, kind, id, "feeds", source, target, (f"{id}1",))
    spans = {"source": Span(f"{source}1"), "target": Span(f"{target}1")}
    return Change("ann", [item], [Draft(f"{id}1", id, (), Tags({}), **spans)])


def put(**values):
    return Change("ann", records={("s", key): value for key, value in values.items()})


def ids(things):
    return [thing.id for thing in things]


def test_an_empty_store_has_nothing(store):
    assert (store.last_commit(), store.log(0, 9), store.spaces(), store.faults()) == (0, [], [], [])
    assert store.items(["a"]) == store.versions(["a"]) == store.latest(["a"]) == {}
    assert store.items([]) == store.find("node", []) == store.records("s", []) == {}
    assert store.history("a") == store.scan("node", None, "", 9) == []


def test_what_is_committed_is_read_back_through_another_connection(store, connect):
    tags = Tags({"text": "é\0", "big": 2**63 - 1, "at": datetime.now(UTC), "list": [1.5, 2.0]})
    item = Item("a", "node", "key", "model", heads=("a1",))
    [commit] = store.commit([Change("ann", [item], [Draft("a1", "a", (), tags)])])

    other = connect().store
    version = other.versions(["a1", "none"])["a1"]

    assert other.items(["a", "a", "none"]) == {"a": item}
    assert (other.find("node", ["key"]), other.find("edge", ["key"])) == ({"key": item}, {})
    assert (version.tags, version.author, version.time) == (tags, "ann", commit.time)
    assert other.latest(["a"]) == {"a": version}
    assert other.log(0, 9) == [commit]
    assert other.faults() == []


def test_commits_are_numbered_and_timed_in_order_though_the_clock_steps_back(store):
    past = datetime.now(UTC) - timedelta(days=1)
    late = Change("ann", touched=["a"], time=past)
    commits = store.commit([new("a"), put(k=b"1"), late, step("a", 2)])

    assert [commit.number for commit in commits] == [1, 2, 3]
    assert commits[0].time < commits[1].time < commits[2].time
    assert store.log(1, 1) == commits[1:2]
    assert [store.last_commit(t) for t in (past, commits[1].time, None)] == [0, 2, 3]


def test_history_is_read_in_pages_and_as_of_a_commit(store):
    two = [Draft(f"a{n}", "a", (f"a{n - 1}",), Tags({})) for n in (3, 4)]
    both = Change("ann", drafts=two, moves={"a": HeadMove(("a2",), ("a4",))})
    store.commit([new("a"), step("a", 2), both, new("b")])

    assert ids(store.history("a")) == ["a4", "a3", "a2", "a1"]
    assert ids(store.history("a", before="a4", limit=2)) == ["a3", "a2"]
    assert ids(store.history("a", at=2)) == ["a2", "a1"]
    assert store.history("a", before="none") == store.history("a", at=0) == []
    assert store.histories(["a", "none", "b", "a"], 3) == {
        "a": store.history("a", limit=3),
        "b": store.history("b"),
    }
    assert ids(store.latest(["a", "b"], at=2).values()) == ["a2"]
    assert ids(store.latest(["a"]).values()) == ["a4"]


def test_items_are_scanned_by_code_point(store):
    store.commit(
        [new(f"i{n}", key, type="odd" if n % 2 else None) for n, key in enumerate(KEYS)][::-1]
    )

    def keys(type=None, after="", limit=99, at=None):
        return [item.key for item in store.scan("node", type, after, limit, at)]

    assert keys() == KEYS
    assert keys(after="é", limit=2) == KEYS[6:8]
    assert keys("odd") == KEYS[1::2]
    assert keys(at=2) == KEYS[-2:]
    assert store.scan("graph", None, "", 9) == []


def test_edges_are_found_from_either_end_with_their_newest_versions(store):
    store.commit([new("a"), new("b"), new("c")])
    store.commit([edge("y", "a", "c"), edge("x", "a", "b"), edge("z", "a", "a", "edge")])
    store.commit([step("x", 2)])

    def found(kind, end, *items):
        return sorted((item.id, version.id) for item, version in store.edges(kind, end, items))

    assert found("lineage_edge", "source", "a", "b") == [("x", "x2"), ("y", "y1")]
    assert found("lineage_edge", "target", "c") == [("y", "y1")]
    assert found("edge", "target", "a") == [("z", "z1")]
    assert ids(store.edge_versions("source", ["a1"])) == ["y1", "x1", "z1"]
    assert ids(store.edge_versions("target", ["b1", "c1"])) == ["y1", "x1"]
    assert store.faults() == []


def test_records_are_replaced_deleted_and_scanned(store):
    records = {("s", key): b'"%d"' % n for n, key in enumerate(KEYS)}
    store.commit([Change("ann", records={**records, ("s2", "a"): b"0", ("r", "a"): b"0"})])
    store.commit([put(A=None, a=b"[]", none=None), Change("ann", records={("r", "a"): None})])

    def keys(prefix="", after="", limit=99):
        return [key for key, _ in store.scan_records("s", prefix, after, limit)]

    assert store.records("s", ["A", "a", "é"]) == {"a": b"[]", "é": b'"5"'}
    assert keys() == KEYS[1:]
    assert keys("a", after="a", limit=2) == KEYS[2:4]
    assert keys("\U0001f600") == KEYS[-2:]
    assert store.spaces() == ["s", "s2"]
    assert store.last_commit() == 0


@pytest.mark.parametrize(
    "clash",
    [
        Change("bob", drafts=[Draft("x", "a", (), Tags({}))], moves={"a": HeadMove((), ("x",))}),
        new("other", key="a"),
        Change("bob", expected={("s", "k"): b"2"}),
        Change("bob", expected={("s", "k"): None}),
        Change("bob", expected={("s", "absent"): b"1"}),
    ],
    ids=["head", "key", "record changed", "record there", "record gone"],
)
def test_a_clash_writes_none_of_the_changes(store, clash):
    store.commit([new("a"), put(k=b"1")])

    with pytest.raises(StaleHead):
        store.commit([new("b"), put(j=b"1"), clash])

    assert (store.last_commit(), store.items(["b"]), store.records("s", ["j"])) == (1, {}, {})
    assert store.commit([Change("bob", expected={("s", "k"): b"1", ("s", "j"): None})]) == []


def test_changes_may_come_lazily_read_the_store_and_fail(store):
    def changes(fail):
        yield new("a")
        yield step("a", len(store.history("a")) + 1)
        if fail:
            raise KeyError

    with pytest.raises(KeyError):
        store.commit(changes(fail=True))
    assert store.last_commit() == 0

    store.commit(changes(fail=False))
    assert ids(store.history("a")) == ["a2", "a1"]


def test_a_glance_at_the_log_does_not_wait_for_a_writer(store, connect):
    other, committed = connect().store, store.commit([new("a")])

    def changes():
        yield new("b")
        assert other.log(0, 9, no_wait=True) == committed

    store.commit(changes())


def test_of_writers_that_race_on_a_head_exactly_one_wins(store, connect):
    store.commit([new("a")])

    def write(number, other):
        draft = Draft(f"by{number}", "a", ("a1",), Tags({}))
        try:
            other.commit(
                [Change("bob", drafts=[draft], moves={"a": HeadMove(("a1",), (draft.id,))})]
            )
        except StaleHead:
            other.commit([new(f"loser{number}")])
            return None
        return draft.id

    with ThreadPoolExecutor(16) as pool:
        [winner] = filter(None, pool.map(write, range(16), [store, connect().store] * 8))

    assert store.items(["a"])["a"].heads == (winner,)
    assert [commit.number for commit in store.log(0, 99)] == list(range(1, 18))


def test_a_snapshot_sees_one_state_while_others_write(store, connect):
    store.commit([new("a"), new("b"), edge("x", "a", "b"), put(j=b"1", k=b"1", m=b"1", n=b"1")])

    def everything():
        things = ["a", "b", "c", "x", "y"]
        return (
            (store.last_commit(), store.log(0, 99), store.spaces(), store.faults()),
            (store.items(things), store.find("node", things), store.scan("node", None, "", 9)),
            (store.latest(things), store.history("a"), store.versions(["a1", "a2", "c1"])),
            (store.edges("lineage_edge", "source", ["a"]), store.edge_versions("source", ["a1"])),
            (store.records("s", ["a", "j", "k"]), store.scan_records("s", "", "", 3)),
        )

    other = connect().store
    with store.snapshot():
        before = everything()
        other.commit([step("a", 2), new("c"), edge("y", "a", "c"), step("x", 2)])
        other.commit([put(a=b"2", b=b"2", c=b"2", j=None, k=b"2")])
        with other.snapshot():
            assert other.records("s", ["k"]) == {"k": b"2"}
        other.commit([put(k=b"3"), Change("bob", records={("t", "k"): b"1"})])
        assert everything() == before

    assert store.records("s", ["j", "k"]) == {"k": b"3"}
    assert store.items(["a"])["a"].heads == ("a2",)
