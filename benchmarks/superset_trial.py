"""Crawl a real Superset on loopback, and check that lineage reaches its dashboard.

`make superset-trial` installs it and runs this. A second argument reuses a folder that is set up.
"""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

import ground
from benchmarks.trials import check

CONFIG = """
SECRET_KEY = "only-for-this-trial-" * 3
PREVENT_UNSAFE_DB_CONNECTIONS = False  # allows SQLite
WTF_CSRF_ENABLED = False
RATELIMIT_ENABLED = False
"""
ADMIN = "--username admin --password trial --firstname Data --lastname Team --email a@example.org"
PATIENCE_SECONDS = 400


@contextmanager
def serving(program: str, home: Path) -> Iterator[httpx.Client]:
    config = home / "superset_config.py"
    settings = {"SUPERSET_HOME": str(home), "SUPERSET_CONFIG_PATH": str(config)}
    env = os.environ | settings | {"SCARF_ANALYTICS": "false", "PYTHONPATH": ""}
    if not config.exists():
        config.write_text(CONFIG)
        for step in ("db upgrade", f"fab create-admin {ADMIN}", "init"):
            subprocess.run([program, *step.split()], env=env, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "run", "--host", "127.0.0.1", "--port", str(port)]
    with (
        (home / "server.log").open("w") as log,
        subprocess.Popen(command, env=env, cwd=home, stdout=log, stderr=log) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", timeout=120) as api,
    ):
        try:
            login = {"username": "admin", "password": "trial", "provider": "db"}
            for _ in range(PATIENCE_SECONDS):
                with suppress(httpx.ConnectError):
                    token = api.post("/security/login", json=login).json()["access_token"]
                    api.headers["Authorization"] = f"Bearer {token}"
                    break
                time.sleep(1)
            yield api
        finally:
            server.terminate()


def fill(api: httpx.Client, database: Path) -> int:
    """Make two datasets, two charts and a dashboard. Returns the id of the second chart."""

    def make(kind: str, **fields: Any) -> int:
        return int(api.post(f"/{kind}/", json=fields).raise_for_status().json()["id"])

    shop = make("database", database_name="shop", sqlalchemy_uri=f"sqlite:///{database}")
    orders = make("dataset", database=shop, schema="main", table_name="orders")
    sql = "SELECT region, cents / 100.0 AS dollars FROM orders"
    sales = make("dataset", database=shop, schema="main", table_name="sales", sql=sql)
    board = make("dashboard", dashboard_title="Weekly sales")
    total = {"expressionType": "SIMPLE", "aggregate": "SUM", "column": {"column_name": "dollars"}}
    paid = {"expressionType": "SIMPLE", "subject": "status", "operator": "==", "comparator": "paid"}
    charts = {
        "Revenue": (sales, {"metrics": [total | {"label": "revenue"}], "groupby": ["region"]}),
        "Paid orders": (orders, {"metric": "count", "adhoc_filters": [paid]}),
    }
    return [
        make(
            "chart",
            slice_name=name,
            viz_type="table",
            datasource_id=dataset,
            datasource_type="table",
            params=json.dumps(parameters),
            dashboards=[board],
        )
        for name, (dataset, parameters) in charts.items()
    ][-1]


def trial(api: httpx.Client, folder: Path) -> None:
    for name in ("shop.db", "copy.db"):  # so that the name of the table alone is ambiguous
        with closing(sqlite3.connect(folder / name)) as database, database:
            database.execute("CREATE TABLE orders (region TEXT, cents INT, status TEXT)")
            rows = [(name, cents) for cents in range(200, 300)]
            database.executemany("INSERT INTO orders VALUES (?, ?, 'paid')", rows)
    chart = fill(api, folder / "shop.db")
    url = f"superset+http://admin:trial@127.0.0.1:{api.base_url.port}"
    with ground.connect(folder / "catalog") as catalog:
        check("failures", catalog.crawl(url, name="bi").failed, [])
        for name in ("copy", "shop"):
            catalog.crawl(folder / f"{name}.db", name=name)
        table = next(one.name for one in catalog.datasets() if one.name.startswith("shop/"))
        edges = catalog.lineage("Weekly sales", "revenue").edges
        expected = ["bi/charts/Revenue.revenue", "bi/datasets/sales.dollars", f"{table}.cents"]
        check("lineage", [str(edge.source) for edge in edges], expected)
        affected = [one.name for one in catalog.impact(table, "status").dependents]
        expected = ["bi/datasets/orders", "bi/charts/Paid orders", "bi/dashboards/Weekly sales"]
        check("impact of a filter's column", affected, expected)
        check("owner", catalog.dataset("Revenue").owner, "Data Team")
        check("unresolved", list(catalog.unresolved()), [])
        catalog.subscribe("Weekly sales")
        with closing(sqlite3.connect(folder / "shop.db")) as database, database:
            database.execute("UPDATE orders SET cents = cents * 100")
        catalog.crawl(folder / "shop.db", name="shop")
        likeliest = catalog.why("Weekly sales", "revenue")[0]
        check("why", (likeliest.name, likeliest.column), (table, "cents"))
        ends = {alert.path[-1].name for digest in catalog.alerts() for alert in digest.alerts}
        check("where alerts end", ends, {"bi/dashboards/Weekly sales"})
        check("changed by a second crawl", catalog.crawl(url, name="bi").changed, [])
        api.delete(f"/chart/{chart}").raise_for_status()
        check("removed", catalog.crawl(url, name="bi").removed, ["bi/charts/Paid orders"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with_setup = Path(sys.argv[2] if sys.argv[2:] else scratch)
        with serving(str(Path(sys.argv[1], "bin/superset").absolute()), with_setup) as client:
            trial(client, Path(scratch))
