import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ground.storage.embedded.postings import FAN_IN, Postings


def packed(values):
    return np.array(sorted(values), "<u8").tobytes()


hash_sets = st.sets(st.sampled_from([0, 1, 2, 3, 4, 5, 2**63, 2**64 - 1]))
updates = st.dictionaries(st.text("abé", min_size=1, max_size=3), st.lists(hash_sets, max_size=3))


@settings(max_examples=40)
@given(st.lists(updates, max_size=20), hash_sets, st.integers(1, 6))
def test_overlaps_equal_a_scan_of_the_latest_lists_in_order_of_name(history, query, limit):
    latest = {}
    with tempfile.TemporaryDirectory() as folder:
        for update in history:
            latest |= update
            entries = {id: (id[::-1], [*map(packed, v)]) for id, v in update.items() if v}
            Postings(Path(folder)).update(entries, gone=update.keys() - entries.keys())
        [found] = Postings(Path(folder)).overlaps([packed(query)], limit)

    scanned = [
        (item, slot, len(query & hashes))
        for item, slots in sorted(latest.items(), key=lambda entry: entry[0][::-1])
        for slot, hashes in enumerate(slots)
        if query & hashes
    ]
    assert found == sorted(scanned, key=lambda hit: -hit[2])[:limit]


def test_many_small_updates_leave_few_files(tmp_path):
    postings = Postings(tmp_path)
    for number in range(100):
        postings.update({f"item{number}": ("", [packed([7, 100 + number])])})

    assert len(postings.overlaps([packed([7])], 1000)[0]) == 100
    assert len(list(tmp_path.iterdir())) < 3 * FAN_IN


def test_what_a_killed_writer_left_is_ignored_and_then_cleared(tmp_path):
    postings = Postings(tmp_path)
    postings.update({"a": ("", [packed([1])])})
    (tmp_path / "torn.segment").write_bytes(b"\x93NUM")
    (tmp_path / "manifest.json.draft").write_bytes(b'{"torn')

    assert Postings(tmp_path).overlaps([packed([1])], 5) == [[("a", 0, 1)]]
    postings.update({"b": ("", [packed([1])])})
    assert not (tmp_path / "torn.segment").exists()


def test_a_reader_sees_each_update_whole_while_segments_are_replaced(tmp_path):
    def write():
        for _ in range(60):
            Postings(tmp_path).update({"a": ("", [packed([1])]), "b": ("", [packed([1])])})

    write()
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        while not writing.done():
            assert Postings(tmp_path).overlaps([packed([1])], 5) == [[("a", 0, 1), ("b", 0, 1)]]
        writing.result()
