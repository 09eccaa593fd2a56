"""Push-down and query history on a real Trino: `make trino-trial`, with `ROWS=` for another size.

The table is a view that computes its rows, so that 100 million of them need no memory or disk.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import trino

import ground
from benchmarks.database_checks import check_deliveries, check_pushed_down, crawl, show_types
from ground.catalog.catalog import Catalog
from tests.crawling import servers

BLOCK = 10_000  # the longest sequence that Trino makes
ORDERS = """
    CREATE OR REPLACE VIEW orders AS
    SELECT id, date_add('day', id / 100000, DATE '2024-01-01') AS day,
      (10 + id * 104729 % 9000 / 1e2) * IF(id > {rows}, 100, IF({updated}, -1, 1)) AS amount,
      IF(id <= {rows}, ARRAY['new', 'paid', 'sent'][id % 3 + 1]) AS code
    FROM (SELECT a * 10000 + b AS id FROM blocks CROSS JOIN UNNEST(sequence(1, 10000)) AS u(b)
          WHERE a < {blocks})"""
SOURCES = """
    sources.shop = {{uri = '{url}/default', whole_rows = 500_000, timeout = 3600}}
    sources.varied = {{uri = '{url}/varied', whole_rows = 1}}"""
TYPES = """
    CREATE TABLE varied.types AS SELECT a AS id, CAST(a / 7e0 AS DECIMAL(30, 10)) AS wide,
      CAST(a / 10e0 AS REAL) AS small, a % 2 = 0 AS even, CAST('é' AS CHAR(3)) AS padded,
      to_utf8('ab') AS bytes, ARRAY[a] AS list, MAP(ARRAY['k'], ARRAY[a]) AS "map",
      CAST(ROW(a, 'x') AS ROW(n INT, s VARCHAR)) AS struct, JSON '{"k": 1}' AS document,
      UUID '12151fd2-7586-11e9-8f9e-2a86e4085a59' AS uuid, TIME '09:00:00' AS clock,
      TIMESTAMP '2026-01-01 12:00:00.123456 Europe/Paris' + a * INTERVAL '1' HOUR AS zoned,
      TIMESTAMP '2026-01-01 12:00:00' + a * INTERVAL '1' DAY AS plain,
      IF(a = 5, DATE '9999-12-31' + INTERVAL '9' DAY, date_add('day', a, current_date)) AS far
    FROM blocks WHERE a < 300"""


@contextmanager
def server(environment: Path, folder: Path) -> Iterator[Callable[[str], Any]]:
    """Yields a function that runs a statement. The settings in `folder` name the server."""
    home, port = environment / "opt/trino-server", servers.free_port()
    (folder / "etc/catalog").mkdir(parents=True)
    (folder / "plugin").mkdir()
    for plugin in ("memory", "tpcds", "tpch"):
        (folder / "plugin" / plugin).symlink_to(home / "plugin" / plugin)
    files = {
        "etc/node.properties": "node.environment=trial\nnode.bind-ip=127.0.0.1\n"
        "node.internal-address=127.0.0.1",
        "etc/config.properties": f"http-server.http.port={port}\nplugin.dir={folder}/plugin\n"
        f"discovery.uri=http://127.0.0.1:{port}\nweb-ui.enabled=false",
        "etc/jvm.config": "-Xmx2G\n-Djdk.attach.allowAttachSelf=true",
        "etc/catalog/memory.properties": "connector.name=memory",
        "etc/catalog/tpcds.properties": "connector.name=tpcds",
        "etc/catalog/tpch.properties": "connector.name=tpch",
        "ground.toml": SOURCES.format(url=f"trino://ann@127.0.0.1:{port}/memory"),
    }
    for name, text in files.items():
        (folder / name).write_text(text)

    def run(statement: str) -> Any:
        client = trino.dbapi.connect("127.0.0.1", port, "ann", catalog="memory", schema="default")
        return client.cursor().execute(statement).fetchall()

    def is_ready() -> bool:
        with suppress(trino.exceptions.Error):
            run("SELECT count(*) FROM tpch.tiny.nation")  # fails until a node takes work
            return True
        return False

    launcher = [sys.executable, home / "bin/launcher.py", "run"]
    command = [*launcher, "--etc-dir", folder / "etc", "--data-dir", folder / "data"]
    path = f"{environment}/bin{os.pathsep}{os.environ['PATH']}"
    with servers.running(command, env={**os.environ, "PATH": path}) as process:
        servers.wait_until(lambda: servers.listens(port) and is_ready(), process, 900)
        yield run


def deliveries(catalog: Catalog, run: Callable[[str], Any], rows: int) -> None:
    blocks = rows // BLOCK
    fetch, received = trino.client.TrinoQuery.fetch, [0]

    def counted_fetch(query: Any) -> Any:
        received[-1] += len(page := fetch(query))
        return page

    def define(updated: str, blocks: int) -> None:
        run(ORDERS.format(rows=rows, updated=updated, blocks=blocks))
        received.append(0)

    run("CREATE TABLE blocks AS SELECT a FROM UNNEST(sequence(0, 9999)) AS u(a)")
    run("INSERT INTO blocks SELECT a + 10000 FROM blocks WHERE a = 0")
    run("CREATE TABLE doubled AS SELECT a * 2 AS twice FROM blocks")
    trino.client.TrinoQuery.fetch = counted_fetch
    define("false", blocks)
    crawl(catalog, "shop")
    five = f"id - {rows // 2} BETWEEN 1 AND 5"
    check_deliveries(
        catalog, "shop", lambda: define("false", blocks + 1), lambda: define(five, blocks + 1)
    )
    print("Rows received in each crawl:", *(f"{n:,} ({n / rows:.2%})" for n in received[1:]))
    (edge,) = catalog.lineage("doubled", column="twice", depth=1).edges
    print(f"From query history: {edge.source.name}.{edge.source.column}")
    assert catalog.usage("doubled").count == 1, "Ground's own queries were counted"


def varied(catalog: Catalog, run: Callable[[str], Any]) -> None:
    """The first rows of TPC-H's and TPC-DS's tables, and a table of Trino's other types."""
    run("CREATE SCHEMA varied")
    run(TYPES)
    for suite in ("tpch", "tpcds"):
        for (table,) in run(f"SHOW TABLES FROM {suite}.tiny"):
            if table != "dbgen_version":
                rows = f"SELECT * FROM {suite}.tiny.{table} LIMIT 1000"
                run(f"CREATE TABLE varied.{suite}_{table} AS {rows}")
    names = [name for name in crawl(catalog, "varied").added if not name.endswith(".sql")]
    show_types(catalog, "types")
    assert "far" in {found.column for found in catalog.discrepancies("types")}
    check_pushed_down(catalog, [name for name in names if (catalog.dataset(name).rows or 0) > 1])


def main(environment: Path, rows: int) -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        server(environment, Path(name)) as run,
        ground.connect(name) as catalog,
    ):
        deliveries(catalog, run, rows)
        varied(catalog, run)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]))
