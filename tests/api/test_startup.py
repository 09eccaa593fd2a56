"""A command loads only what it needs, which is what keeps it quick to start."""

import subprocess
import sys

HEAVY = {
    "aiohttp",
    "flask",
    "kafka",
    "loky",
    "marshmallow",
    "numpy",
    "pandas",
    "pyarrow",
    "rich",
    "sqlglot",
}
CLIENTS = {"elastic_transport", "httpx", "neo4j"}
LISTING = """
import sys
from ground_api.cli import main
main(sys.argv[1:], standalone_mode=False)
print(*sys.modules)
"""


def loaded(*words):
    output = subprocess.check_output([sys.executable, "-c", LISTING, *map(str, words)], text=True)
    return set(output.splitlines()[-1].split())


def test_help_loads_no_catalog():
    assert not loaded("--help") & {*HEAVY, *CLIENTS, "ground.catalog", "msgspec", "sqlite3"}


def test_a_search_loads_only_the_client_that_it_uses(embedded, remote, tmp_path):
    embedded.register_script("orders.sql", "SELECT 1")
    at_url = "--catalog", remote.url, "--token", remote.token

    assert not loaded("--catalog", tmp_path / "catalog", "search", "orders") & (HEAVY | CLIENTS)
    assert loaded(*at_url, "search", "orders") & (HEAVY | CLIENTS) == {"httpx", "rich"}  # via httpx


def test_causes_are_traced_with_no_table_library(embedded, lake, tmp_path):
    for odd in ("AB-7", "oops"):
        (lake / "t.csv").write_text("\n".join(["code", *(f"AB-{n}" for n in range(100, 300)), odd]))
        embedded.crawl(lake)

    assert embedded.causes()
    assert not loaded("--catalog", tmp_path / "catalog", "causes") & HEAVY


def test_a_search_of_a_cluster_loads_no_queue_and_only_what_its_clients_import(cluster):
    # The clients of Neo4j and Elasticsearch import these if they are installed.
    optional = {"aiohttp", "numpy", "pandas", "pyarrow", "rich"}
    unneeded = {*HEAVY, "ground.catalog.catalog"} - optional

    assert not loaded("--catalog", cluster, "search", "orders") & unneeded
