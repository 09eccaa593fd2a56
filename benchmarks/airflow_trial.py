"""A real Airflow reports to Ground, and runs the task in docs/airflow.md: `make airflow-trial`."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

import psycopg

import ground
from benchmarks.trials import check
from ground.catalog.catalog import Catalog
from tests.crawling import servers
from tests.support.servers import serving

PAGE = Path(__file__).parents[1] / "docs/airflow.md"
DAG = """
import os
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG

with DAG("nightly"):
    load = SQLExecuteQueryOperator(task_id="load", conn_id="shop", sql=os.environ["LOAD"])
    load >> crawl_and_check("SHOP_URL", ["public/report"])
"""
TABLES = """
    CREATE TABLE orders AS
    SELECT n AS id, 1000 + n AS customer_id, 900 + mod(n * 37, 200) AS cents
    FROM generate_series(1, 200) AS n;
    CREATE TABLE report (id int, customer_id int, paid float)"""
# Airflow's own column lineage has the first two columns crossed, and calls the third `_0`.
LOAD = """TRUNCATE report;
INSERT INTO report (id, customer_id, paid)
SELECT customer_id, id, {} FROM orders"""


def trial(program: Path, folder: Path, shop: str, url: str, catalog: Catalog) -> None:
    token = catalog.create_token("airflow", "writer").token
    transport = {"type": "http", "url": url, "auth": {"type": "api_key", "apiKey": token}}
    env = os.environ | {
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(transport),
        "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "120",
        # `dags test` runs all tasks in one process, and would report one's SQL again for the next.
        "AIRFLOW__LINEAGE__MAX_EXTRAS_PER_COLLECTOR": "0",
        "AIRFLOW_CONN_SHOP": shop.replace("postgresql:", "postgres:"),
        "GROUND_CATALOG": url,
        "GROUND_TOKEN": token,
        "SHOP_URL": shop,
        "SCARF_ANALYTICS": "false",
    }
    [task] = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)
    (folder / "dags").mkdir()
    (folder / "dags/nightly.py").write_text(
        task.replace("/opt/ground/bin/python", sys.executable) + DAG
    )

    def airflow(command: str, paid: str = "") -> bool:
        with (folder / "airflow.log").open("a") as log:
            variables = env | {"LOAD": LOAD.format(paid)}
            ran = subprocess.run([program, *command.split()], env=variables, stdout=log, stderr=log)
        return ran.returncode == 0

    def sources(column: str) -> list[str | None]:
        return [edge.source.column for edge in catalog.lineage("public/report", column).edges]

    check("Airflow is set up", airflow("db migrate"), True)
    check("a good run passes", airflow("dags test nightly", "cents / 100.0"), True)
    lineage = list(map(sources, ("id", "customer_id", "paid")))
    check("column lineage", lineage, [["customer_id"], ["id"], ["cents"]])
    check("unresolved", list(catalog.unresolved()), [])
    check("a run in cents passes", airflow("dags test nightly", "cents"), False)
    [cause] = catalog.causes(name="public/report")
    blamed = cause.blame.origin and cause.blame.origin.name, cause.blame.line
    check("blame", blamed, ("default:nightly.load", 3))
    states = [run.state for run in catalog.runs("default:nightly.crawl_and_check")]
    check("runs of the check", states, ["failed", "complete"])


def main(environment: str, folder: Path) -> None:
    with (
        servers.postgresql() as port,
        ground.connect(folder / "catalog") as catalog,
        serving(folder / "catalog") as url,
    ):
        shop = f"postgresql://ann:{quote(servers.PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
        with psycopg.connect(shop) as database:
            database.execute(TABLES)
        trial(Path(environment, "bin/airflow").absolute(), folder, shop, url, catalog)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
