"""The bare ports of each set-up, with no worker to disturb them."""

from contextlib import ExitStack, closing

import pytest

from ground.catalog.local import open_local
from tests.support.cluster import SET_UPS


@pytest.fixture(params=SET_UPS)
def connect(request, tmp_path):
    """Opens one more connection to the same, at first empty, catalog."""
    is_cluster = request.param == "cluster"
    place = request.getfixturevalue("cluster") if is_cluster else tmp_path / "catalog"
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(open_local(place)))


@pytest.fixture
def store(connect):
    return connect().store


@pytest.fixture
def index(connect):
    return connect().index
