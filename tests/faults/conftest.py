import pytest

from tests.profiling.conftest import little_memory  # noqa: F401
from tests.support.cluster import SET_UPS
from tests.support.servers import embedded


@pytest.fixture(params=SET_UPS)
def set_up(request):
    """Given a folder, this yields the location of an empty catalog. A cluster has one at a time."""
    return embedded if request.param == "embedded" else request.getfixturevalue("servers").catalog
