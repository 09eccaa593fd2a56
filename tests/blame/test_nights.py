"""Thirty nights with three incidents, diagnosed from the command line."""

import re
import shutil
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

import ground
from tests.blame.stack import PAID, Stack, settings
from tests.crawling.servers import PASSWORD, postgresql, s3_server
from tests.support.servers import serving

CENTS, FILTER, FULL_DISK = 12, 19, 26


@pytest.fixture
def stack(tmp_path, monkeypatch):
    if not shutil.which("dbt"):
        pytest.skip("dbt is missing: put `dbt-postgres` and `dbt-core<1.12` in a venv on the PATH")
    monkeypatch.setenv("STACK_PASSWORD", PASSWORD)
    home, project = tmp_path / "catalog", tmp_path / "sales"
    with ExitStack() as servers:
        endpoint, port = servers.enter_context(s3_server()), servers.enter_context(postgresql())
        home.mkdir()
        project.mkdir()
        (home / "ground.toml").write_text(settings(port, endpoint, project))
        with ground.connect(home) as catalog:
            token = catalog.create_token("loader", "writer").token
        yield Stack(port, endpoint, project, servers.enter_context(serving(home)), token)


def test_three_incidents_are_diagnosed_and_the_other_nights_are_quiet(stack, cli):
    told = {}
    for night in range(1, 31):
        if night == FILTER:
            edit = {"models/paid_orders.sql": PAID.replace("<> 'cancelled'", "= 'paid'")}
            commit = stack.repository.commit(edit, "analyst")
        if night == FILTER + 1:
            stack.repository.commit({"models/paid_orders.sql": PAID}, "analyst")
        evening = datetime.now(UTC).isoformat()
        stack.night(night, scale=100 if night == CENTS else 1, database_full=night == FULL_DISK)
        cli("crawl")

        said = cli("causes")
        if not said.startswith("Nothing looks wrong"):
            told[night] = said + cli("blame", re.search(r"blame (\S+)", said)[1])
        if night == FULL_DISK:
            assert "transform: nightly:load_orders" in said
            told[night] = cli("why", "sales_board", "--since", evening)

    assert sorted(told) == [CENTS, FILTER, FULL_DISK], told
    assert told[CENTS].count("source: exports/orders.csv.amount") == 2
    assert told[FILTER].count("transform: sales/models/paid_orders.sql:3") == 2
    assert f"commit {commit[:10]} by analyst" in " ".join(told[FILTER].split())
    assert re.match(r" 1\. nightly:load_orders +failed run.*\n.*No space left", told[FULL_DISK])
