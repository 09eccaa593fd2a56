import gc
import subprocess
import sys
import weakref
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from ground.profiling import (
    cache,
    count_table,
    counting,
    hash_text,
    hashing,
    sampling,
    spilled_text,
    text_counter,
)
from ground.profiling.cell_hashes import cell_words
from ground.profiling.sorting import sorted_with_positions
from ground.tables import Table, open_table
from tests.profiling.batched import batched, summarise

KINDS = [
    (pa.int8(), st.integers(-128, 127)),
    (pa.int64(), st.integers(-(2**63), 2**63 - 1) | st.integers(0, 40)),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.float32(), st.floats(width=32, allow_nan=False)),
    (pa.float64(), st.floats(allow_nan=False)),
    (pa.bool_(), st.booleans()),
    (pa.date32(), st.dates()),
    (pa.timestamp("us"), st.datetimes()),
    (pa.time64("us"), st.times()),
    (pa.decimal128(12, 2), st.decimals(-1000, 1000, places=2)),
    (pa.decimal128(38, 3), st.decimals(-(10**22), 10**22, places=3)),
    (pa.string(), st.text(max_size=20)),
    (pa.binary(), st.binary(max_size=20)),
    (pa.binary(2), st.binary(min_size=2, max_size=2)),
]


@st.composite
def arrays(draw):
    kind, values = draw(st.sampled_from(KINDS))
    pool = draw(st.lists(values | st.none(), min_size=1, max_size=60))
    picks = np.random.default_rng(draw(st.integers(0, 9))).integers(0, len(pool), 150)
    return pa.array([pool[pick] for pick in picks], kind)


def pairs(column, spelled=False):
    return [
        pair
        for part in column.parts()
        for pair in zip(
            (part.text if spelled else part.values).to_pylist(), part.counts.tolist(), strict=True
        )
    ]


def figures(counts):
    """A profile, with the sums that depend on the order of addition kept apart."""
    (column,) = summarise(counts).columns
    sums = ("avg", "variance", "std_dev", "kurtosis")
    exact = {name: getattr(column, name) for name in column.__slots__ if name not in sums}
    return exact, [column.std_dev, column.kurtosis]


@given(arrays(), st.integers(1, 50), st.sampled_from([None, lambda batch, words: words["x"]]))
def test_counts_are_exact_and_spilling_changes_nothing(little_memory, cells, size, watch):
    rows = pa.table({"x": cells})
    expected = Counter(cells.drop_null().to_pylist())
    whole = count_table(batched(rows, len(rows)))

    with little_memory(), count_table(batched(rows, size), watch) as spilled:
        for counts in whole, spilled:
            (column,) = counts.columns
            assert sorted(pairs(column)) == sorted(expected.items())
            assert (column.null_count, column.distinct_count) == (cells.null_count, len(expected))
        assert spilled.digest == whole.digest
        assert figures(spilled)[0] == figures(whole)[0]
        assert figures(spilled)[1] == pytest.approx(figures(whole)[1])


@given(arrays(), st.integers(1, 50))
def test_the_parts_do_not_depend_on_batches_or_on_the_memory_to_spare(little_memory, cells, size):
    def parts(size):
        with count_table(batched(pa.table({"x": cells}), size)) as counts:
            return [(p.values.to_pylist(), p.counts.tolist()) for p in counts.columns[0].parts()]

    with little_memory(), pytest.MonkeyPatch.context() as patch:
        spilled = parts(size)
        for name in ("COLUMN_BYTES", "MEMORY_BUDGET"):
            patch.setattr(counting, name, 1 << 20)

        assert parts(len(cells)) == spilled


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-5, 5)))
def test_numbers_of_any_width_are_sorted_stably(numbers):
    ordered, positions = sorted_with_positions(np.array(numbers, np.int64))

    assert positions.tolist() == sorted(range(len(numbers)), key=numbers.__getitem__)
    assert ordered.tolist() == sorted(numbers)


def test_spellings_of_one_number_are_one_value_across_parts(little_memory):
    cells = [f"{number}.{zeros}" for zeros in ("5", "50", "500") for number in range(100)]
    table = batched(pa.table({"x": [*cells, "", "NA"]}), 7, untyped="x")

    with little_memory(), count_table(table) as counts:
        (column,) = counts.columns
        assert len(column.loaders) > 1
        assert (column.data_type, column.distinct_count, column.null_count) == ("float", 100, 2)
        assert sorted(pairs(column, spelled=True)) == sorted((cell, 1) for cell in cells)


@pytest.mark.parametrize(
    ("last", "data_type"), [("7", "integer"), ("7.5", "float"), ("x", "string")]
)
def test_one_late_value_decides_the_type_of_a_huge_column(little_memory, last, data_type):
    table = batched(pa.table({"x": [*map(str, range(10, 400)), last]}), 20, untyped="x")

    with little_memory(), count_table(table) as counts:
        assert (counts.columns[0].data_type, counts.columns[0].distinct_count) == (data_type, 391)


def test_a_value_that_floods_a_spilled_column_is_counted_once(little_memory):
    table = batched(pa.table({"x": [f"id{n}" for n in range(100)] + ["same"] * 2000}), 25)

    with little_memory(), count_table(table) as counts:
        assert dict(pairs(counts.columns[0]))["same"] == 2000
        assert counts.columns[0].distinct_count == 101


def test_in_a_huge_column_values_with_one_hash_are_still_told_apart(little_memory, monkeypatch):
    def colliding(text):
        return np.array([int(value) % 200 for value in text.to_pylist()], np.uint64)

    cells = [str(n % 400) for n in range(900)]
    monkeypatch.setattr(text_counter, "cell_words", colliding)
    monkeypatch.setattr(spilled_text, "MAX_WITH_ONE_HASH", 10)

    with little_memory(), count_table(batched(pa.table({"x": cells}), 5)) as counts:
        assert sorted(pairs(counts.columns[0])) == sorted(Counter(cells).items())


def test_text_that_differs_in_few_places_has_different_hashes():
    digits = pa.array([f"{n:06}" for n in range(200_000)])
    # The changing bytes come last in their words, where a multiplication spreads them least.
    texts = pc.replace_substring_regex(digits, r"(\d)", r"abc\1defg")

    for text in (digits, texts, pc.binary_join_element_wise(digits, digits, "")):
        assert len(np.unique(cell_words(text))) == len(text)


def test_each_part_of_a_huge_column_comes_from_all_over_it(little_memory):
    cells = [f"number {n:04} of many" for n in range(400)]

    with little_memory(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_counter, "PART_BYTES", 4000)
        with count_table(batched(pa.table({"x": cells}), 5)) as counts:
            parts = [part.text.to_pylist() for part in counts.columns[0].parts()]

    assert len(parts) > 2
    assert all(min(part) < cells[100] and max(part) > cells[300] for part in parts[:-1])


def test_a_spill_that_cannot_be_written_names_the_fix():
    script = """
import resource, numpy, pyarrow, ground
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
try:
    ground.profile(pyarrow.table({"x": numpy.arange(1_000_000)}))
except ground.GroundError as error:
    print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    assert "File too large. Free some space, or set TMPDIR" in run.stdout


def test_the_digest_sees_order_boundaries_and_nulls():
    columns = [["a", "b"], ["b", "a"], ["ab", ""], ["ab", None], [None, "ab"], ["a", "b", None]]

    digests = {count_table(batched(pa.table({"x": cells}), 9)).digest for cells in columns}

    assert len(digests) == len(columns)


def test_stored_hashes_and_digests_never_change():
    rows = pa.table({"text": ["a", None], "number": [None, 2], "flag": [True, False]})

    assert count_table(batched(rows, 9)).digest == "3ef5eb93d67065c8b03672cfc8b1296b"
    assert hash_text(pa.array(["", "a", "abcdefghi"])).tolist() == [
        5197578548964807871,
        17217418406357275742,
        4552715618782383021,
    ]


@pytest.mark.parametrize("hash", [hash_text, cell_words])
@given(st.lists(st.text("a\0") | st.text(max_size=200) | st.just("é" * 300), min_size=1))
def test_a_hash_depends_on_the_text_alone(hash, texts):
    array = pa.array(texts)
    together = hash(array).tolist()

    assert together == [hash(array.slice(at, 1))[0] for at in range(len(texts))]
    assert len(set(together)) == len(set(texts))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hashing, "BLOCK_BYTES", 64)
        assert hash(array).tolist() == together


def test_a_sample_is_drawn_from_across_the_table_whatever_the_batches(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 200)
    rows = pa.table({"row": range(5000)})

    counts = count_table(batched(rows, 64))

    drawn = counts.sample["row"].to_pylist()
    assert not counts.whole
    assert 80 < len(drawn) <= 200
    assert drawn[0] < 250 and drawn[-1] > 4750
    assert drawn == counts.sample_rows.tolist()
    assert count_table(batched(rows, 999)).sample == counts.sample


@given(st.lists(st.text("a\0é", max_size=12) | st.text(), min_size=1), st.integers(1, 30))
def test_short_and_long_text_is_counted_exactly_when_it_spills(little_memory, pool, size):
    cells = [*pool, *map(str, range(40)), *reversed(pool), *pool[::2]]

    with little_memory(), count_table(batched(pa.table({"x": cells}), size)) as counts:
        assert sorted(pairs(counts.columns[0])) == sorted(Counter(cells).items())


def test_an_accent_written_apart_makes_no_new_value(little_memory):
    cells = [f"caf{e} {n}" for n in range(60) for e in ("\u00e9", "e\u0301")]

    with little_memory(), count_table(batched(pa.table({"x": cells}), 9, untyped="x")) as counts:
        assert counts.columns[0].distinct_count == 60
        assert sorted(pairs(counts.columns[0], spelled=True)) == sorted((c, 1) for c in cells)


def test_strings_in_dictionaries_count_as_plain_ones(little_memory):
    cells = pa.array([None if n % 7 == 0 else f"value {n % 3 + n // 150 * n}" for n in range(300)])
    plain, coded = pa.table({"x": cells}), pa.table({"x": cells.dictionary_encode()})
    expected = count_table(batched(plain, 300))

    with little_memory(), count_table(batched(coded, 20)) as counts:
        assert sorted(pairs(counts.columns[0])) == sorted(pairs(expected.columns[0]))
        assert counts.digest == expected.digest


@pytest.mark.parametrize(("room", "scans"), [(10_000, 1), (1000, 2)])
def test_a_remembered_table_is_read_once_if_it_fits(monkeypatch, room, scans):
    monkeypatch.setattr(cache, "CACHE_BYTES", room)
    rows, passes = pa.table({"a": range(100), "b": range(100)}), []

    def scan(columns):
        passes.append(columns)
        return rows.select(columns).to_batches()

    table = cache.cached(Table(rows.schema, scan, size=100))

    assert table.to_arrow() == rows
    assert pa.Table.from_batches(table.batches(["b"])) == rows.select(["b"])
    assert len(passes) == scans


def test_only_one_whole_pass_is_remembered():
    rows = pa.table({"a": [1, 2, 3]})
    table = cache.cached(open_table(rows))

    list(table.batches([]))
    list(zip(table.batches(), table.batches(), strict=True))

    assert table.to_arrow() == rows


def test_remembered_rows_go_with_their_table_and_wait_for_no_collector():
    gc.disable()
    try:
        table = weakref.ref(cache.cached(open_table(pa.table({"a": [1]}))))
        assert table() is None
    finally:
        gc.enable()


def test_a_parquet_file_counts_as_the_rows_that_it_holds(tmp_path):
    rows = pa.table({"few": ["a", None, "b", "a"] * 500, "many": [f"v{n}" for n in range(2000)]})
    parquet.write_table(rows, tmp_path / "t.parquet", row_group_size=700)

    stored, plain = (count_table(open_table(each)) for each in (tmp_path / "t.parquet", rows))

    assert (stored.digest, stored.sample) == (plain.digest, rows)
    assert summarise(stored) == summarise(plain)
