import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.quality.functional_dependencies.majority import error_of, find_majorities
from ground.quality.functional_dependencies.screening import ABSENT

codes = st.integers(ABSENT, 5)


@given(st.lists(st.tuples(codes, codes), min_size=1))
def test_the_quick_error_is_that_of_a_vote(rows):
    determinant, dependent = np.array(rows, np.int32).T

    result = find_majorities(determinant, dependent)

    assert error_of(determinant, dependent) == pytest.approx(result.error if result else 0)
