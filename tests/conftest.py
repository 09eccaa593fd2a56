"""Fixtures for every back end. A test that takes `catalog` runs on each of them."""

import json
from contextlib import ExitStack

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import ground
from ground_api.cli import main
from tests.support.cluster import SET_UPS, started, working
from tests.support.servers import serving

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run, one process has the cluster, and a file's fixtures are built once."""
    for item in items:
        on_cluster = "servers" in item.fixturenames or "cluster" in item.name.partition("[")[2]
        item.add_marker(pytest.mark.xdist_group("cluster" if on_cluster else item.path.stem))


@pytest.fixture(autouse=True)
def no_catalog_of_the_users(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("GROUND_CATALOG", str(tmp_path_factory.getbasetemp() / "default-catalog"))
    monkeypatch.delenv("GROUND_TOKEN", raising=False)


@pytest.fixture(scope="session")
def servers(pytestconfig, tmp_path_factory):
    with started(pytestconfig, tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def cluster(servers, tmp_path):
    """The settings file of an empty catalog on the cluster, with no worker."""
    with servers.catalog(tmp_path) as path:
        yield path


@pytest.fixture(params=SET_UPS)
def location(request, tmp_path):
    """Where an empty catalog is, on each set-up. The cluster has a worker."""
    if request.param == "embedded":
        yield tmp_path / "catalog"
    else:
        path = request.getfixturevalue("cluster")
        with working(path):
            yield path


@pytest.fixture
def catalog(location):
    with ground.connect(location) as opened:
        yield opened


@pytest.fixture
def embedded(tmp_path):
    """For a test of logic that lies wholly above the ports."""
    with ground.connect(tmp_path / "catalog") as opened:
        yield opened


@pytest.fixture
def remote(embedded, tmp_path):
    """The `embedded` catalog through a real server, as an admin. It has `.url` and `.token`."""
    token = embedded.create_token("tester", "admin").token
    with ExitStack() as stack:
        url = stack.enter_context(serving(tmp_path / "catalog"))
        opened = stack.enter_context(ground.connect(url, token))
        opened.url, opened.token = url, token
        yield opened


@pytest.fixture
def lake(tmp_path):
    (tmp_path / "lake").mkdir()
    return tmp_path / "lake"


@pytest.fixture
def cli(tmp_path):
    """Runs `ground` on the `embedded` catalog, and returns its output, parsed under --json."""

    def run(*words, status=0):
        words = ["--catalog", str(tmp_path / "catalog"), *map(str, words)]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in words else result.output

    return run
