import pytest

from tests.support.pipelines import FAULTS, Pipeline, diagnose


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_traced_to_its_origin(embedded, lake, fault):
    pipeline = Pipeline(lake, fault, seed=0)
    pipeline.play(embedded)

    accused, _ = diagnose(embedded, pipeline)

    assert accused == {pipeline.culprit}
