import pytest

from tests.blame.conftest import Team


@pytest.fixture
def team(lake):
    return Team(lake)
