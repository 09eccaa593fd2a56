"""The embedded index keeps its order, however its documents arrive."""

import random

import pytest

from ground.model.search import Hit, IndexDocument, IndexQuery, QueryTerm
from ground.storage.embedded import rank_rowids
from ground.storage.embedded.index import SqliteIndex

NAMES = [f"{n:03}" for n in range(300)]
ARRIVALS = {
    "rising": NAMES,
    "falling": NAMES[::-1],
    "closing in": [name for pair in zip(NAMES, NAMES[:149:-1], strict=False) for name in pair],
    "at random, and again": random.Random(0).choices(NAMES, k=600),
}


@pytest.mark.parametrize("at_once", [1, 7])
@pytest.mark.parametrize("arrival", ARRIVALS)
def test_hits_stay_in_order_as_crowded_numbers_are_spread(tmp_path, monkeypatch, arrival, at_once):
    monkeypatch.setattr(rank_rowids, "BITS", 18)
    index, names = SqliteIndex(tmp_path), ARRIVALS[arrival]

    for start in range(0, len(names), at_once):
        some = set(names[start : start + at_once])
        documents = [IndexDocument(Hit(n, n, "dataset"), "1", {"words": ("all", n)}) for n in some]
        index.update(documents, [], start + 1, True)

    def found(*terms):
        return [hit.name for hit in index.search(IndexQuery(terms), 999)]

    assert found() == found(QueryTerm("words", "all")) == sorted(set(names))
    assert found(QueryTerm("words", "1", prefix=True)) == sorted({n for n in names if n[0] == "1"})
    index.close()


def test_what_was_replaced_is_not_found_after_a_sweep(tmp_path):
    index = SqliteIndex(tmp_path)

    for position, word in enumerate(("old", "new"), 1):
        documents = [IndexDocument(Hit(n, n, "dataset"), word, {"words": (word,)}) for n in NAMES]
        index.update(documents, [], position, True)

    found = [index.search(IndexQuery((QueryTerm("words", word),)), 999) for word in ("old", "new")]
    assert [[hit.name for hit in hits] for hits in found] == [[], NAMES]
    index.close()


def test_the_index_outlasts_years_of_daily_updates(tmp_path):
    index = SqliteIndex(tmp_path)

    for day in range(1, 1100):
        names = NAMES[::10] if day > 1 else NAMES
        documents = [IndexDocument(Hit(n, n, "dataset"), "1", {"words": ("all", n)}) for n in names]
        index.update(documents, [], day, True)

    found = index.search(IndexQuery((QueryTerm("words", "all"),)), 999)
    assert [hit.name for hit in found] == NAMES
    index.close()


def test_a_rebuild_that_is_interrupted_leaves_no_files(tmp_path):
    with pytest.raises(KeyboardInterrupt), SqliteIndex(tmp_path).rebuild() as fresh:
        fresh.position()
        raise KeyboardInterrupt

    assert list(tmp_path.iterdir()) == []
