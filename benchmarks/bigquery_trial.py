"""BigQuery's own client, against the emulator bqemulator on loopback: `make bigquery-trial`."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import ground
from benchmarks.database_checks import check_deliveries, check_pushed_down, crawl, show_types
from tests.crawling import servers

ORDERS = """
    INSERT INTO shop.orders
    SELECT n, CAST((10 + MOD(n * 104729, 9000) / 100) * {factor} AS NUMERIC),
      {code}, TIMESTAMP '2026-01-01' FROM UNNEST(GENERATE_ARRAY({first}, {last})) AS n"""
TYPES = """
    CREATE TABLE shop.types (price NUMERIC, zero NUMERIC, share FLOAT64, paid BOOL, day DATE,
      clock TIME, zoned TIMESTAMP, plain DATETIME, list ARRAY<INT64>, place STRUCT<city STRING>)"""
VALUES = """
    INSERT INTO shop.types VALUES (19.99, 0, 0.25, TRUE, DATE '9999-12-31', TIME '09:00:00',
      TIMESTAMP '2026-01-01 12:00:00', DATETIME '2026-01-01 12:00:00', [1, 2],
      STRUCT('Oslo' AS city))"""
SOURCE = "[sources.shop]\nuri = 'bigquery://acme/shop'\nwhole_rows = 2000"
# The emulator would otherwise download this extension.
EXTENSION = "import duckdb_extensions; duckdb_extensions.import_extension('spatial')"


def main(environment: Path) -> None:
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    port = servers.free_port()
    os.environ["BIGQUERY_EMULATOR_HOST"] = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder:
        own = {**os.environ, "HOME": folder, "BQEMU_ENABLE_FORMAT_EXTENSIONS": "false"}
        subprocess.run([environment / "bin/python", "-c", EXTENSION], check=True, env=own)
        command = [environment / "bin/bqemulator", "start", "--rest-port", str(port)]
        (Path(folder) / "ground.toml").write_text(SOURCE)
        with servers.running([*command, "--grpc-port", "0"], env=own) as server:
            servers.wait_until(lambda: servers.listens(port), server)
            client = bigquery.Client("acme", AnonymousCredentials())
            client.create_dataset("shop")
            trial(Path(folder), lambda text: client.query(text).result())


def trial(folder: Path, run: Callable[[str], object]) -> None:
    run("CREATE TABLE shop.orders (id INT64, amount NUMERIC, code STRING, placed TIMESTAMP)")
    run(ORDERS.format(factor=1, code="'AB-1'", first=1, last=3000))
    run(TYPES)
    run(VALUES)
    run("CREATE VIEW shop.cheap AS SELECT price FROM shop.types WHERE price < 20")
    run("CREATE TABLE shop.doubled AS SELECT price * 2 AS twice FROM `acme.shop.types`")
    with ground.connect(folder) as catalog:
        print(catalog.plan_crawl("shop"), crawl(catalog, "shop").added, sep="\n")
        show_types(catalog, "types")
        assert catalog.dataset("types").columns[0].max == 19.99
        for table, column in (("cheap", "price"), ("doubled", "twice")):
            (edge,) = catalog.lineage(table, column=column, direction="upstream").edges
            assert (edge.source.name, edge.source.column) == ("shop/types", "price"), edge
        check_pushed_down(catalog, ["orders"])
        check_deliveries(
            catalog,
            "shop",
            lambda: run(ORDERS.format(factor=100, code="NULL", first=3001, last=3100)),
            lambda: run("UPDATE shop.orders SET amount = -amount WHERE id BETWEEN 1001 AND 1005"),
        )
        assert catalog.usage("doubled").count == 1, "Ground's own queries were counted"
        run("DROP TABLE shop.doubled")
        assert "shop/doubled" in crawl(catalog, "shop").removed


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
