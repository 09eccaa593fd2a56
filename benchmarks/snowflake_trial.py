"""Snowflake's own client, against the emulator fakesnow on loopback: `make snowflake-trial`."""

import os
import sys
import tempfile
from pathlib import Path

import ground
from benchmarks.database_checks import check_deliveries, check_pushed_down, crawl, show_types
from tests.crawling import servers

ORDERS = """
    INSERT INTO orders SELECT range, (10 + range * 104729 % 9000 / 100) * {factor}, {code},
      TIMESTAMP '2026-01-01' FROM range({first}, {last})"""
TYPES = """
    CREATE TABLE types AS SELECT 19.99::NUMBER(10, 2) AS price, 0::NUMBER(20, 10) AS zero,
      0.25::FLOAT AS share, TRUE AS paid, '9999-12-31'::DATE AS day, '09:00:00'::TIME AS clock,
      '2026-01-01 12:00:00+01:00'::TIMESTAMP_TZ AS zoned, PARSE_JSON('{"k": 1}') AS document"""


def main(python: str) -> None:
    os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
    from snowflake import connector

    port = servers.free_port()
    local = {"host": "127.0.0.1", "port": port, "protocol": "http"}
    quiet = {"CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False, "CLIENT_TELEMETRY_ENABLED": False}
    command = [python, "-m", "uvicorn", "fakesnow.server:app", "--host", "127.0.0.1", "--port"]
    with servers.running([*command, str(port)]) as server, tempfile.TemporaryDirectory() as folder:
        servers.wait_until(lambda: servers.listens(port), server)
        login = {"user": "ann", "password": "any", "account": "acme", "session_parameters": quiet}
        run = connector.connect(**login, **local, database="SHOP", schema="PUBLIC").cursor().execute
        run(
            "CREATE TABLE orders (id INT, amount NUMBER(10, 2), code VARCHAR, placed TIMESTAMP_NTZ)"
        )
        run(ORDERS.format(factor=1, code="'AB-1'", first=0, last=300_000))
        run(TYPES)
        run("CREATE VIEW cheap AS SELECT price FROM shop.public.types WHERE price < 20")
        (Path(folder) / "ground.toml").write_text(
            "[sources.shop]\nuri = 'snowflake://ann:any@acme/SHOP/PUBLIC'\n"
            f"[sources.shop.options]\nhost = '127.0.0.1'\nport = {port}\nprotocol = 'http'\n"
            + "".join(f"session_parameters.{name} = false\n" for name in quiet)
        )
        with ground.connect(folder) as catalog:
            print(crawl(catalog, "shop").added)
            show_types(catalog, "types")
            assert catalog.dataset("types").columns[0].max == 19.99
            check_pushed_down(catalog, ["orders"])
            check_deliveries(
                catalog,
                "shop",
                lambda: run(ORDERS.format(factor=100, code="NULL", first=300_000, last=301_000)),
                lambda: run("UPDATE orders SET amount = -amount WHERE id BETWEEN 1001 AND 1005"),
            )
            run("DROP VIEW cheap")
            run("DROP TABLE types")
            assert "shop/types" in crawl(catalog, "shop").removed


if __name__ == "__main__":
    main(sys.argv[1])
