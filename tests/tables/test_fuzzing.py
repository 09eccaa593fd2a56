import pytest

from benchmarks.fuzz_layout import LAYOUT
from benchmarks.fuzz_readers import TARGETS

EVERY_TARGET = {"layout": LAYOUT, **TARGETS}


@pytest.mark.parametrize("name", EVERY_TARGET)
def test_damaged_input_gives_a_table_or_a_deliberate_refusal(name):
    assert list(EVERY_TARGET[name].faults(seed=0, inputs=500)) == []
