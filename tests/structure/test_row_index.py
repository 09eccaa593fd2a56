from collections import Counter
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.model.codec import encode
from ground.model.row_changes import RowHistory, RowIndex
from ground.profiling.cell_hashes import batch_words, cell_words
from ground.quality.row_changes import RowTracker
from ground.quality.row_changes.index import hash_rows
from ground.tables.table import in_memory
from tests.structure.orders import changed, orders, with_cells


def tracked(rows, index=None, *, batch=1 << 16, appends=False, **options):
    table = in_memory(rows)
    history = RowHistory(index and replace(index, digest="last"), appends=appends)
    tracker = RowTracker(table, history, **options)
    for some in rows.to_batches(batch):
        if len(some):
            tracker.add(some, batch_words(some))
    return tracker.finish()


def between(before, after, **options):
    return tracked(after, tracked(before, **options).index, **options)


def keyed(rows):
    ids = pa.array(list(rows), pa.int64())
    columns = [pa.array([row[at] for row in rows.values()], pa.string()) for at in (0, 1)]
    return pa.table([ids, *columns], names=["id", "a", "b"])


CELLS = st.sampled_from([None, "", "x", "y", "nine long", "longer than two words are"])
KEYED = st.dictionaries(st.integers(0, 30), st.tuples(CELLS, CELLS), min_size=1)


@given(KEYED, KEYED, st.integers(1, 40))
def test_the_counts_are_those_of_comparing_every_row_by_key(before, after, batch):
    change = between(keyed(before), keyed(after), batch=batch).change

    edited = [id for id in before.keys() & after.keys() if before[id] != after[id]]
    assert (change.added, change.removed) == (
        len(after.keys() - before),
        len(before.keys() - after),
    )
    assert change.changed == len(edited)
    differing = {
        n for at, n in enumerate("ab") if any(before[i][at] != after[i][at] for i in edited)
    }
    assert set(change.columns) <= differing


@given(*[st.lists(st.integers(0, 5), max_size=30)] * 2, st.integers(1, 40))
def test_with_no_key_repeated_rows_are_counted_one_by_one(before, after, batch):
    tables = (pa.table({"n": pa.array(rows, pa.int64())}) for rows in (before, after))

    found = between(*tables, batch=batch)

    added, removed = Counter(after) - Counter(before), Counter(before) - Counter(after)
    assert (found.change.added, found.change.removed) == (added.total(), removed.total())
    assert (found.delivery.rows if found.delivery else 0) == added.total()


def test_changes_are_put_down_to_their_columns_and_new_rows_are_profiled_alone():
    before = orders(0, 900)
    after = with_cells(before, "amount", dict.fromkeys(range(1, 501), 1.0)).slice(0, 899)

    found = between(before, pa.concat_tables([orders(1, 12), after]))

    assert str(found.change) == "12 rows added; 1 removed; 500 changed, all in amount"
    assert found.change.key == ("order_id",)
    assert (found.delivery.rows, found.edited.rows) == (12, 500)
    assert found.edited.columns["amount"].quartiles == (1, 1, 1)


def test_the_order_of_rows_and_columns_a_new_column_and_the_type_of_a_number_change_no_row():
    before = orders(0)
    after = changed(before, "day", lambda cells: cells.cast(pa.float64()))
    after = after.take(np.arange(400)[::-1]).select(after.column_names[::-1])

    change = between(before, after.append_column("note", [["x"] * 400])).change

    assert str(change) == "no rows changed"


def test_leading_columns_are_the_key_where_none_is_an_id():
    rows = pa.table({"day": [1, 1, 2, 2], "shop": list("abab"), "sold": [5, 6, 7, 8]})

    assert tracked(rows).index.key == ("day", "shop")


def test_rows_that_arrive_twice_are_counted_in_a_table_and_in_new_partitions():
    whole = between(orders(0), pa.concat_tables([orders(0), orders(0).slice(0, 30)]))
    appended = tracked(orders(0).slice(0, 30), tracked(orders(0)).index, appends=True)

    assert str(whole.change) == str(appended.change) == "30 rows added, 30 duplicated"
    assert str(tracked(orders(0), appended.index).change) == "30 rows removed"


def test_a_table_past_the_limit_is_compared_by_some_of_its_keys_and_says_so():
    before = orders(0, 20_000)
    after = with_cells(before, "amount", dict.fromkeys(range(1, 8001), 1.0))

    found = between(before, after, max_rows=3000, batch=1000)

    assert found.index.rows <= 3000
    assert (found.change.partial, found.change.compared, found.change.removed) == (True, 1 / 8, 0)
    assert found.change.changed == pytest.approx(8000, rel=0.2)
    assert list(found.change.columns) == ["amount"]


@pytest.mark.parametrize("rows", [20_000, 100_000])
def test_an_index_takes_at_most_eight_bytes_a_row_as_it_is_stored(rows):
    assert len(encode(tracked(orders(0, rows)).index)) <= 8 * rows


def test_two_datasets_with_the_same_rows_have_different_hashes():
    assert tracked(orders(0)).index.entries != tracked(orders(0)).index.entries


@pytest.mark.parametrize(
    "values",
    [
        ["a", None, "", "nine long", "longer than two words are", "a"],
        [True, None, False, True],
        [Decimal("1.5"), None, Decimal("-1.5"), Decimal("1.5")],
        [[1], None, [1, 2], [1]],
        [1.5, None, float("inf"), 0.0, 1.5],
    ],
)
def test_a_cell_has_the_same_word_in_any_slice_and_only_equal_cells_share_one(values):
    cells = pa.array(values)
    words = cell_words(cells).tolist()

    assert words == [cell_words(cells[at : at + 1])[0] for at in range(len(values))]
    assert words[0] == words[-1]
    assert len(set(words)) == len(values) - 1


@pytest.mark.parametrize("rows", [0, 3, 20_000])
def test_columns_hashed_together_have_the_words_that_they_have_alone(rows):
    text = pa.array([None if n % 5 == 1 else "x" * (n % 300) for n in range(rows)], pa.string())
    numbers = pa.array(range(rows), pa.int64())
    columns = [text, numbers, numbers.cast(pa.string()), text.dictionary_encode(), numbers]
    batch = pa.record_batch(columns, list("abcde"))

    together = batch_words(batch)

    for name in batch.schema.names:
        assert together[name].tolist() == cell_words(batch[name]).tolist()


def test_stored_hashes_never_change():
    text = pa.array(["a", "nine long", "longer than two words are", None, "long " * 60])
    prices = [1.5, 2.0, None, -0.25, 0]
    batch = pa.record_batch({"id": [1, 2, 3, -4, 5], "text": text, "price": prices})
    layout = RowIndex(salt=b"12345678", columns=tuple(batch.schema.names), key=("id",))
    coded = batch.set_column(1, "text", text.dictionary_encode())

    entries, of_coded = (
        hash_rows(batch_words(b), 5, layout).entries.tolist() for b in (batch, coded)
    )

    assert entries == [
        11755438400606366359,
        17895194038898614949,
        8182158720973530938,
        18326960703436108763,
        8206333165115358458,
    ]
    assert of_coded == entries
