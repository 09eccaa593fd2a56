import pytest

from benchmarks.fuzz_parsers import TARGETS


@pytest.mark.parametrize("parser", TARGETS)
def test_damaged_input_is_read_or_refused(parser):
    inputs = 10 if parser == "manifest" else 100  # each of those makes a catalog

    assert list(TARGETS[parser].faults(0, inputs)) == []
