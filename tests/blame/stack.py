"""A small team's stack: exports land on S3, a job loads them into PostgreSQL, and dbt goes on.

The job reports through the OpenLineage client to a running server. The dbt project is in git.
"""

import csv
import io
import os
import random
import subprocess
from datetime import UTC, datetime

import psycopg
import s3fs
from openlineage.client import OpenLineageClient
from openlineage.client import event_v2 as ol
from openlineage.client.facet_v2 import column_lineage_dataset as columns
from openlineage.client.facet_v2 import error_message_run
from openlineage.client.uuid import generate_new_uuid

from tests.crawling.servers import PASSWORD
from tests.support.repository import Repository

TABLES = {
    "orders": {"order_id": "int", "store_id": "int", "amount": "float", "status": "text"},
    "stores": {"store_id": "int", "region": "text"},
}
PAID = """select order_id, store_id, amount
from {{ source('raw', 'orders') }}
where status <> 'cancelled'
"""
PROJECT = {
    ".gitignore": "target\nlogs\n.user.yml\nprofiles.yml\n",
    "dbt_project.yml": """name: sales
profile: sales
flags: {send_anonymous_usage_stats: false}
models: {+materialized: table}
""",
    "models/paid_orders.sql": PAID,
    "models/revenue.sql": """select s.region, sum(o.amount) as revenue
from {{ ref('paid_orders') }} as o
join {{ source('raw', 'stores') }} as s using (store_id)
group by s.region
order by s.region
""",
    "models/schema.yml": """sources: [{name: raw, tables: [{name: orders}, {name: stores}]}]
exposures:
  - {name: sales_board, type: dashboard, owner: {name: finance}, depends_on: [ref('revenue')]}
""",
}


def settings(port, endpoint, project):
    return f"""
[sources.exports]
uri = "s3://exports"
options = {{ key = "ann", endpoint_url = "{endpoint}" }}
credentials.secret = "env:STACK_PASSWORD"

[sources.shop]
uri = "postgresql://ann@127.0.0.1:{port}/shop"
credentials.password = "env:STACK_PASSWORD"

[sources.sales]
uri = "{project}"
"""


class Stack:
    def __init__(self, port, endpoint, project, url, token):
        self._port, self._random = port, random.Random(30)
        self._s3 = s3fs.S3FileSystem(key="ann", secret=PASSWORD, endpoint_url=endpoint)
        self._s3.mkdir("exports")
        transport = {"type": "http", "url": url, "auth": {"type": "api_key", "apiKey": token}}
        self._lineage = OpenLineageClient(config={"transport": transport})
        with self._database("postgres") as database:
            database.execute("CREATE DATABASE shop")
        with self._database() as database:
            database.execute("CREATE SCHEMA raw")
            for table, types in TABLES.items():
                spelled = ", ".join(map(" ".join, types.items()))
                database.execute(f"CREATE TABLE raw.{table} ({spelled})")
        self.repository = Repository(project)
        self.repository.commit(PROJECT, "analyst")
        output = (
            f"type: postgres, host: 127.0.0.1, port: {port}, user: ann, dbname: shop, schema: mart"
        )
        password = "password: \"{{ env_var('STACK_PASSWORD') }}\""
        profile = f"sales: {{target: prod, outputs: {{prod: {{{output}, {password}}}}}}}"
        self.repository.write({"profiles.yml": profile})

    def night(self, number, scale=1, database_full=False):
        """Export the day's orders, load them, and build the marts."""
        pick = self._random
        size = round((900 if number % 7 in (5, 6) else 1100) * pick.uniform(0.95, 1.05))
        orders = [
            [
                number * 10_000 + n,
                pick.randint(1, 60),
                round(pick.lognormvariate(3, 0.5) * scale, 2),
                pick.choices(["paid", "shipped", "cancelled"], [3, 6, 1])[0],
            ]
            for n in range(size)
        ]
        stores = [[n + 1, ("north", "south", "east", "west")[n % 4]] for n in range(60)]
        for table, rows in {"orders": orders, "stores": stores}.items():
            text = io.StringIO()
            csv.writer(text).writerows([TABLES[table], *rows])
            self._s3.pipe(f"exports/{table}.csv", text.getvalue().encode())
            self._load(table, fails=database_full and table == "orders")
        offline = {"DO_NOT_TRACK": "1", "DBT_VERSION_CHECK": "false", "PYTHONPATH": ""}
        subprocess.run(
            ["dbt", "--quiet", "run"],
            cwd=self.repository.folder,
            env=os.environ | offline,
            check=True,
        )

    def _load(self, table, fails):
        export = ol.InputDataset("s3://exports", f"{table}.csv")
        fields = {
            name: columns.Fields([columns.InputField(export.namespace, export.name, name)])
            for name in TABLES[table]
        }
        facets = {"columnLineage": columns.ColumnLineageDatasetFacet(fields)}
        loaded = ol.OutputDataset(f"postgres://127.0.0.1:{self._port}", f"shop.raw.{table}", facets)
        run, job = ol.Run(str(generate_new_uuid())), ol.Job("nightly", f"load_{table}")

        def report(state):
            time = datetime.now(UTC).isoformat()
            self._lineage.emit(
                ol.RunEvent(
                    eventType=state,
                    eventTime=time,
                    run=run,
                    job=job,
                    inputs=[export],
                    outputs=[loaded],
                )
            )

        report(ol.RunState.START)
        if fails:
            error = error_message_run.ErrorMessageRunFacet("No space left on device", "python")
            run.facets["errorMessage"] = error
            report(ol.RunState.FAIL)
            return
        with self._database() as database:
            database.execute(f"TRUNCATE raw.{table}")
            with database.cursor().copy(
                f"COPY raw.{table} FROM STDIN (FORMAT csv, HEADER)"
            ) as copy:
                copy.write(self._s3.cat(f"exports/{table}.csv"))
        report(ol.RunState.COMPLETE)

    def _database(self, name="shop"):
        return psycopg.connect(
            host="127.0.0.1",
            port=self._port,
            user="ann",
            password=PASSWORD,
            dbname=name,
            autocommit=True,
        )
