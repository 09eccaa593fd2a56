import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.model.moments import Moments

NUMBERS = st.lists(st.integers(-1000, 1000), min_size=1)


def moments(numbers):
    mean = statistics.fmean(numbers)
    return Moments(len(numbers), mean, sum((number - mean) ** 2 for number in numbers))


@given(NUMBERS, NUMBERS)
def test_moments_add_as_their_numbers_do(some, others):
    found, expected = moments(some).plus(moments(others)), moments(some + others)

    assert found.count == expected.count
    assert found.mean == pytest.approx(expected.mean, abs=1e-6)
    assert found.squares == pytest.approx(expected.squares, abs=1e-4)
