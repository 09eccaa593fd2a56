"""What every index does."""

import random
from array import array
from dataclasses import replace

import pytest
from rapidfuzz.distance import OSA

from ground.model.search import Condition, Hit, IndexDocument, IndexQuery, QueryTerm, RankQuery


def document(id, *words, name=None, kind="dataset", version="1", tags=(), lists=()):
    hit = Hit(id, name or id, kind, "about", ("x", "y"))
    return IndexDocument(hit, version, {"words": words}, tuple(tags), tuple(map(hashes, lists)))


def hashes(numbers):
    return array("Q", numbers).tobytes()


def found(index, *terms, limit=99, **rest):
    return "".join(hit.id for hit in index.search(IndexQuery(terms, **rest), limit))


def test_an_empty_index_finds_nothing(index):
    assert (found(index), list(index.indexed()), index.position()) == ("", [], 0)
    assert index.overlaps([hashes([1])], 5) == [[]]


def test_terms_match_whole_by_their_start_or_with_slips(index):
    first = document("a", "order", "total")
    index.update([first, document("b", "orders"), document("c", "öl", kind="script")], [], 1, True)

    assert index.search(IndexQuery((QueryTerm("words", "order"),)), 9) == [first.hit]
    assert found(index, QueryTerm("words", "ord", prefix=True)) == "ab"
    assert found(index, QueryTerm("words", "ord", prefix=True), QueryTerm("words", "total")) == "a"
    assert found(index, QueryTerm("words", "odrer", edits=1)) == "a"
    assert found(index, QueryTerm("words", "odrer", edits=2)) == "ab"
    assert found(index, QueryTerm("title", "order")) == found(index, ids=()) == ""
    assert found(index, QueryTerm("words", "öl")) == found(index, kind="script") == "c"
    assert found(index, ids=("b", *map(str, range(70_000)), "c")) == "bc"


def test_hits_come_by_name_and_then_by_id(index):
    names = {"e": "Z", "a": "a", "c": "a", "b": "\uff5e", "d": "\U0001f600"}
    index.update([document(id, name=name) for id, name in sorted(names.items())], [], 1, True)

    assert found(index) == "eacbd"
    assert found(index, limit=2) == "ea"


def test_the_more_popular_come_first(index):
    levels = {"a": 0, "b": 9, "c": 10, "d": 9}
    ranked = [replace(document(id, "word"), popularity=level) for id, level in levels.items()]
    index.update(ranked, [], 1, True)

    assert found(index) == found(index, QueryTerm("words", "word")) == "cbda"
    assert found(index, QueryTerm("words", "w", prefix=True), limit=2) == "cb"


def test_slips_are_found_wherever_they_are_in_a_word(index):
    draw = random.Random(0)
    words = sorted({"".join(draw.choices("abc", k=draw.randint(2, 10))) for _ in range(600)})
    index.update([document(word, word) for word in words], [], 1, True)

    for word in draw.sample([word for word in words if len(word) > 3], 40):
        for edits in (1, 2):
            near = [other for other in words if OSA.distance(word, other) <= edits]
            assert found(index, QueryTerm("words", word, edits=edits), limit=999) == "".join(near)


def test_tags_compare_text_with_text_and_numbers_with_numbers(index):
    long = "é" * 999
    values = [-1.5, 0, 2, 2**60, 2**60 + 1, "", "2", long + "a", None]
    documents = [document(str(n), tags=[("k", value)]) for n, value in enumerate(values)]
    index.update([*documents, document("x", tags=[("k:t", "2"), ("j", 1), ("j", 9)])], [], 1, True)

    def where(*condition):
        return found(index, conditions=(Condition(*condition),))

    assert where("k") == "012345678"
    assert where("k", "=", (2.0, "2")) == "26"
    assert (where("k", "<", (0,)), where("k", "<=", (-0.0,))) == ("0", "01")
    assert (where("k", ">", (2**60,)), where("k", ">=", (1.5,))) == ("4", "234")
    assert (where("k", "<", ("3",)), where("k", ">", (long[:400],))) == ("56", "7")
    assert where("k", "=", (long + "a",)) == "7"
    assert where("j", ">", (5,)) == "x"


def test_an_update_replaces_and_deletes_and_only_the_last_moves_the_position(index):
    index.update([document("a", "old"), document("b")], [], 1, True)
    index.update([document("a", "new", version="2")], [], 3, False)
    assert index.position() == 1

    index.update([], ["b", "never"], 3, True)

    assert (index.position(), list(index.indexed())) == (3, [("a", "2")])
    assert (found(index, QueryTerm("words", "old")), found(index, QueryTerm("words", "new"))) == (
        "",
        "a",
    )


def test_a_late_update_sets_nothing_back(index, connect):
    index.update([document("a", version="2")], ["b"], 5, True)

    for position in (4, 5):
        connect().index.update([document("a"), document("b", lists=[[1]])], [], position, True)

    assert (index.position(), list(index.indexed())) == (5, [("a", "2")])
    assert index.overlaps([hashes([1])], 5) == [[]]


def test_a_changed_or_removed_item_leaves_no_stale_list(index):
    index.update([document(id, lists=[[1], [1, 2], [1]]) for id in "abc"], [], 1, True)
    index.update([document("a", lists=[[], [2]]), document("b")], ["c"], 2, True)

    assert index.overlaps([hashes([1, 2]), hashes([])], 9) == [[("a", 1, 1)], []]


@pytest.mark.parametrize("queries", [1, 100])
def test_lists_that_share_equally_come_in_order_of_name(index, queries):
    for position, (id, name) in enumerate(zip("abcd", "éz_y", strict=True), 1):
        index.update([document(id, name=name, lists=[[1]])], [], position, True)

    assert index.overlaps([hashes([1])] * queries, 2) == [[("c", 0, 1), ("d", 0, 1)]] * queries


@pytest.mark.parametrize(("queries", "size"), [(3, 40), (200, 40), (2, 3000)])
def test_overlaps_are_exact_however_many_and_long_the_queries(index, queries, size):
    draw = random.Random(size)
    values = [draw.getrandbits(64) for _ in range(4 * size)]
    items = {f"i{n}": [draw.sample(values, size) for _ in range(3)] for n in range(12)}
    asked = [draw.sample(values, size) * 2 for _ in range(queries)]
    index.update([document(id, lists=lists) for id, lists in items.items()], [], 1, True)

    def best(query):
        shared = [
            (id, slot, len({*query} & {*held}))
            for id, lists in items.items()
            for slot, held in enumerate(lists)
        ]
        return sorted(shared, key=lambda overlap: (-overlap[2], overlap))[:7]

    assert index.overlaps([hashes(query) for query in asked], 7) == [best(q) for q in asked]


def test_the_old_index_answers_until_a_rebuild_ends_well(index, connect):
    other = connect().index
    index.update([document("a")], [], 7, True)

    with pytest.raises(KeyError), index.rebuild() as fresh:
        fresh.update([document("x")], [], 1, True)
        raise KeyError
    with index.rebuild() as fresh:
        assert fresh.position() == 0
        fresh.update([document("b", lists=[[1]])], [], 2, True)
        assert found(other) == "a"

    assert (found(other), other.position()) == ("b", 2)
    other.update([document("c")], [], 3, True)
    assert (found(index), index.overlaps([hashes([1])], 5)) == ("bc", [[("b", 0, 1)]])


def test_documents_rank_by_the_best_term_of_each_group_and_then_by_place(index):
    draw = random.Random(0)
    words = {f"d{n:03}": frozenset(draw.sample("abcdefgh", 3)) for n in range(200)}

    def put(ids, gone, position):
        documents = [replace(document(id), ranking_terms={"columns": words[id]}) for id in ids]
        index.update(documents, gone, position, True)

    put(draw.sample(sorted(words), len(words)), [], 1)
    del words["d000"]
    words["d001"] = frozenset("h")
    put(["d001"], ["d000"], 2)
    weights = [{"a": 9, "b": 4}, {"c": 7}, {"d": 3, "e": 3, "f": 1}]
    groups = tuple(tuple((QueryTerm("columns", t), w) for t, w in g.items()) for g in weights)
    scores = {
        id: sum(max((w for t, w in group.items() if t in terms), default=0) for group in weights)
        for id, terms in words.items()
    }
    expected = sorted(filter(scores.get, scores), key=lambda id: (-scores[id], id))

    for limit in (1, 17, 500):
        assert [each.hit.id for each in index.rank(RankQuery(groups), limit)] == expected[:limit]
    best = index.rank(RankQuery(groups), 1)[0]
    assert [best.matched[group].text for group in (0, 1)] == ["a", "c"]
    among = RankQuery(groups, IndexQuery(ids=("d001",)), (QueryTerm("columns", "h"),))
    assert [(each.hit.id, each.matched) for each in index.rank(among, 9)] == [("d001", {})]
    either = [QueryTerm("columns", "a"), QueryTerm("columns", "b")]
    with_either = sum(bool(terms & {"a", "b"}) for terms in words.values())
    assert index.counts([either, [QueryTerm("name", "a")]]) == (199, (with_either, 0))
