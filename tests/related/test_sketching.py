from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.model.sketch import HASH_BYTES, TableSketch
from ground.profiling import ColumnCounts, Counts
from ground.related.sketch_building import MAX_CANDIDATES, sketch_candidates
from ground.related.sketching import MAX_HASHES
from ground.related.value_hashes import MAX_CHARACTERS, hash_values
from tests.related.lakes import sketch


def hashed(value):
    return int(hash_values(pa.array([value])).hashes[0])


@pytest.mark.parametrize(
    "spellings",
    [
        [7, 7.0, "7", "007", " 7 ", "7.00", Decimal("7"), Decimal("7.0")],
        [0, -0.0, "0", False],
        [2.5, "2.50", Decimal("2.5")],
        ["École", "ÉCOLE", " école\t"],
        [2**60 + 1, str(2**60 + 1)],
        [date(2013, 1, 2), "2013-01-02", datetime(2013, 1, 2, tzinfo=UTC), "2013-01-02T00:00:00Z"],
    ],
)
def test_a_value_hashes_alike_however_it_is_spelled(spellings):
    assert len({*map(hashed, spellings)}) == 1


def test_different_values_hash_apart():
    values = [0, 1, 2**60, 2**60 + 1, 0.5, "", "a", "1a", "2013-13-45", date(1970, 1, 1)]

    assert len({*map(hashed, values)}) == len(values)


def test_stored_hashes_never_change():
    assert [*map(hashed, [7, 2.5, "N14228", date(2013, 1, 2)])] == [
        0xC43C2600B988F073,
        0xCC18D54C28F7711C,
        0xD377EFC780151D31,
        0xD5831D2ECDD629B0,
    ]


@given(st.lists(st.text("01.-aA ", max_size=4), min_size=1))
def test_a_hash_does_not_depend_on_the_rest_of_the_column(values):
    assert hash_values(pa.array(values)).hashes.tolist() == [*map(hashed, values)]


def test_a_large_column_keeps_its_smallest_hashes_and_its_extremes():
    values = np.arange(50_000)

    [column] = sketch({"id": values}).columns

    smallest = np.sort(hash_values(pa.array(values)).hashes)[:MAX_HASHES]
    assert column.hashes == smallest.tobytes()
    assert (column.distinct, column.complete) == (50_000, False)
    assert np.frombuffer(column.quantiles)[[0, -1]].tolist() == [0, 49_999]


def test_a_file_and_a_dataframe_of_the_same_cells_have_the_same_hashes(tmp_path):
    (tmp_path / "a.csv").write_text("n,day,city\n1,2020-01-31,Oslo\n,2020-02-01,OSLO\n")
    frame = {"n": [1.0, None], "day": [date(2020, 1, 31), date(2020, 2, 1)], "city": ["oslo"] * 2}

    from_file, from_frame = sketch(tmp_path / "a.csv"), sketch(frame)

    assert [c.hashes for c in from_file.columns] == [c.hashes for c in from_frame.columns]
    assert from_file.sample == from_frame.sample


@pytest.mark.parametrize("rows", [0, 1, 200])
def test_any_type_is_sketched_and_can_be_stored(rows):
    values = [None, b"\xff", [1], {"a": 1}, float("inf"), " ", True, datetime.min.time()]
    columns = {f"c{n}": pa.array([value] * 200)[:rows] for n, value in enumerate(values)}

    made = sketch(columns)

    assert msgspec.json.decode(msgspec.json.encode(made), type=TableSketch) == made
    assert len(made.postings("made")) == len(values) + 1


def test_a_masked_column_keeps_nothing_but_hashes_of_whole_values():
    made = sketch({"card": [4111111111111111], "name": ["Ada Byron"]}).mask({"card", "name"})

    assert all(c.hashes and not c.quantiles and not c.words for c in made.columns)


def test_a_column_in_many_parts_yields_no_more_contenders_than_one_in_a_single_part():
    parts = [pa.array([f"{n} {'x' * 300}" for n in range(at, 40_000, 40)]) for at in range(40)]
    loaders = [partial(Counts, values, np.ones(len(values), np.int64)) for values in parts]

    few, _ = sketch_candidates(ColumnCounts("text", "string", 40_000, 0, 40_000, loaders), None)

    assert len(few) == pytest.approx(MAX_CANDIDATES, rel=0.05)
    assert {len(text) for text in few.values.to_pylist()} == {MAX_CHARACTERS}


def test_long_texts_that_all_start_alike_are_sketched_as_one_value():
    [column] = sketch({"text": ["x" * 300 + str(n) for n in range(3 * MAX_CANDIDATES)]}).columns

    assert len(column.hashes) == HASH_BYTES
