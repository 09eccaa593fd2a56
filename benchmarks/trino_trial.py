"""Push-down and query history on a real Trino: `make trino-trial`, with `ROWS=` for another size.

The table is a view that computes its rows, so that 100 million of them need no memory or disk.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import trino

import ground
from benchmarks.databases import show_change
from tests.crawling import servers

BLOCK = 10_000  # the longest sequence that Trino makes
ORDERS = """
    CREATE OR REPLACE VIEW orders AS
    SELECT id, date_add('day', id / 100000, DATE '2024-01-01') AS day,
      (10 + id * 104729 % 9000 / 1e2) * IF(id > {rows}, 100, IF({updated}, -1, 1)) AS amount,
      IF(id <= {rows}, ARRAY['new', 'paid', 'sent'][id % 3 + 1]) AS state
    FROM (SELECT a * 10000 + b AS id FROM blocks CROSS JOIN UNNEST(sequence(1, 10000)) AS u(b)
          WHERE a < {blocks})"""


@contextmanager
def server(environment: Path, folder: Path) -> Iterator[Callable[[str], object]]:
    """Yields a function that runs a statement. The settings in `folder` name the server."""
    home, port = environment / "opt/trino-server", servers.free_port()
    (folder / "etc/catalog").mkdir(parents=True)
    (folder / "plugin").mkdir()
    (folder / "plugin/memory").symlink_to(home / "plugin/memory")
    files = {
        "etc/node.properties": "node.environment=trial\nnode.bind-ip=127.0.0.1\n"
        "node.internal-address=127.0.0.1",
        "etc/config.properties": f"http-server.http.port={port}\nplugin.dir={folder}/plugin\n"
        f"discovery.uri=http://127.0.0.1:{port}\nweb-ui.enabled=false",
        "etc/jvm.config": "-Xmx2G\n-Djdk.attach.allowAttachSelf=true",
        "etc/catalog/memory.properties": "connector.name=memory",
        "ground.toml": f"[sources.shop]\nuri = 'trino://ann@127.0.0.1:{port}/memory/default'\n"
        "whole_rows = 500_000\ntimeout = 3600",
    }
    for name, text in files.items():
        (folder / name).write_text(text)

    def run(statement: str) -> object:
        client = trino.dbapi.connect("127.0.0.1", port, "ann", catalog="memory", schema="default")
        return client.cursor().execute(statement).fetchall()

    def is_ready() -> bool:
        with suppress(trino.exceptions.Error):
            run("CREATE TABLE blocks AS SELECT a FROM UNNEST(sequence(0, 9999)) AS u(a)")
            return True
        return False

    launcher = [sys.executable, home / "bin/launcher.py", "run"]
    command = [*launcher, "--etc-dir", folder / "etc", "--data-dir", folder / "data"]
    path = f"{environment}/bin{os.pathsep}{os.environ['PATH']}"
    with servers.running(command, env={**os.environ, "PATH": path}) as process:
        servers.wait_until(lambda: servers.listens(port) and is_ready(), process, 900)
        yield run


def main(environment: Path, rows: int) -> None:
    blocks = rows // BLOCK
    days = {
        "first": ("false", blocks),
        "10,000 bad rows": ("false", blocks + 1),
        "5 rows updated": (f"id - {rows // 2} BETWEEN 1 AND 5", blocks + 1),
    }
    with tempfile.TemporaryDirectory() as name, server(environment, Path(name)) as run:
        run("INSERT INTO blocks SELECT a + 10000 FROM blocks")
        run("CREATE TABLE doubled AS SELECT a * 2 AS twice FROM blocks")
        with ground.connect(name) as catalog:
            for day, (updated, blocks) in days.items():
                run(ORDERS.format(rows=rows, updated=updated, blocks=blocks))
                report = catalog.crawl("shop")
                assert not report.failed, report.failed
                orders = catalog.dataset("orders")
                print(f"{day}: read {orders.rows_seen:,} of {orders.rows:,} rows", flush=True)
                show_change(catalog, orders.name)
            edges = catalog.lineage("doubled", column="twice").edges
            print("From query history:", [(e.source.name, e.source.column) for e in edges])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]))
