"""Running old and new code to settle what blame could not."""

import pytest

from tests.support.pipelines import Pipeline, new_flags


def undecided(catalog, lake, fault, seed):
    pipeline = Pipeline(lake, fault, seed, decoy=True)
    pipeline.play(catalog)
    flags = (flag for flag in new_flags(catalog, pipeline) if not catalog.blame(flag.id).origin)
    return pipeline, next(flags)


@pytest.mark.parametrize(
    ("fault", "seed", "verdict"),
    [("unit in the data", 1001, "source"), ("corrupting edit", 1, "transform")],
)
def test_the_change_that_brings_the_fault_alone_is_blamed(embedded, lake, fault, seed, verdict):
    pipeline, flag = undecided(embedded, lake, fault, seed)

    found = embedded.blame_by_running(flag.id)

    assert (found.verdict, found.origin.name.rpartition("/")[2]) == (verdict, pipeline.culprit)
    assert "These do not" in found.reason
