from contextlib import contextmanager

import pytest

from ground.profiling import columns, counting, integer_counter, spilled_runs, text_counter


@pytest.fixture(scope="session")
def little_memory():
    """A context in which a few dozen values are enough to spill, and to fill several parts."""

    def shrink(patch):
        patch.setattr(columns, "COLUMN_BYTES", 200)
        patch.setattr(counting, "COLUMN_BYTES", 200)
        patch.setattr(counting, "MEMORY_BUDGET", 1000)
        patch.setattr(counting, "MIN_COLUMN_BYTES", 0)
        patch.setattr(counting, "CHUNK_BYTES", 0)
        patch.setattr(counting, "MIN_HASHED", 0)
        patch.setattr(counting, "MIN_WAITING", 50)
        patch.setattr(counting, "MAX_WAITING", 400)
        patch.setattr(text_counter, "PART_BYTES", 150)
        patch.setattr(text_counter, "FEW_VALUES", 4)
        patch.setattr(text_counter, "SETTLED", 2)
        patch.setattr(spilled_runs, "FENCE_GAP", 2)
        patch.setattr(spilled_runs, "RANGE_KEYS", 8)
        patch.setattr(integer_counter, "MIN_TALLIED", 2)
        patch.setattr(integer_counter, "PART_KEYS", 8)

    @contextmanager
    def shrunk():
        with pytest.MonkeyPatch.context() as patch:
            shrink(patch)
            yield

    return shrunk
