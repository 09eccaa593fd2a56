import time

import pytest

from tests.blame.conftest import Team


@pytest.fixture
def team(lake):
    """Its clock starts now, so that no table is late."""
    return Team(lake, int(time.time()))
