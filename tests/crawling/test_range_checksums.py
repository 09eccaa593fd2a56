"""The checksums by range that push-down compares."""

from hypothesis import given
from hypothesis import strategies as st

from ground_crawlers.databases.pushdown.ranges import Ranges, compare, summed

WIDTH = 8
tables = st.dictionaries(st.integers(-40, 40), st.integers(1, 1000))  # a value by key


def checksums(table):
    return summed(
        (key - key % WIDTH, (1, v * 1001 ** (key % WIDTH), v)) for key, v in table.items()
    )


@given(tables, tables)
def test_the_changed_ranges_are_those_with_a_changed_row_and_counts_are_lower_bounds(old, new):
    stored = Ranges(("v",), 0, True, WIDTH, checksums(old))
    differing = {key for key, _ in old.items() ^ new.items()}

    change, starts = compare(stored, checksums(new), 0)

    assert set(starts) == {key - key % WIDTH for key in differing}
    assert change.added - change.removed == len(new) - len(old)
    assert change.added + change.removed + change.changed <= len(differing)
