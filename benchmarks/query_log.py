"""A query log, loaded by Ground and by DataHub's SqlParsingAggregator: `make query-log-trial`.

The log is generated, with a known answer. DataHub runs in the Python that the first argument names.
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ground
from benchmarks.timing import seconds
from ground.model.dataset import Declared

TABLES, COLUMNS = 200, ("id", "buyer", "amount", "state")
# Each has its sources for the target's columns, in order. A and B are its two input tables.
WRITES = {
    "INSERT INTO {t} SELECT id, buyer, amount * {n}, state FROM {a} WHERE id > {n}": "AAAA",
    "INSERT INTO {t} (id, buyer, amount, state) SELECT x.id, y.buyer, x.amount, y.state "
    "FROM {a} x JOIN {b} y ON x.id = y.id WHERE y.state = 's{n}'": "ABAB",
    "CREATE TABLE {t} AS WITH w AS (SELECT * FROM {b} WHERE buyer = {n}) SELECT * FROM w": "BBBB",
    "CREATE TEMP TABLE step AS SELECT id, buyer, amount, state FROM {a} WHERE id = {n};"
    "INSERT INTO {t} SELECT id, buyer, amount, state FROM step": "AAAA",
}
READS = (
    "SELECT state, sum(amount) FROM {a} WHERE buyer = {n} GROUP BY state",
    "SELECT x.id, y.amount FROM {a} x JOIN {b} y ON x.buyer = y.buyer WHERE x.id IN ({n}, 7)",
    "SELECT * FROM {t} WHERE state = 's{n}' LIMIT 10",
)
DATAHUB = """
import csv, json, sys, time
from datahub.metadata.urns import DatasetUrn, SchemaFieldUrn
from datahub.sql_parsing.schema_resolver import SchemaResolver
from datahub.sql_parsing.sql_parsing_aggregator import ObservedQuery, SqlParsingAggregator
log, schemas = sys.argv[1], json.loads(sys.argv[2])
resolver = SchemaResolver(platform="postgres")
for table, columns in schemas.items():
    urn = DatasetUrn("postgres", f"shop.public.{table}").urn()
    resolver.add_raw_schema_info(urn, dict.fromkeys(columns, "int"))
began = time.perf_counter()
aggregator = SqlParsingAggregator(platform="postgres", schema_resolver=resolver)
for row in csv.DictReader(open(log)):
    aggregator.add(ObservedQuery(
        query=row["query"], session_id=row["session"], default_db="shop", default_schema="public"))
aspects = [proposal.aspect for proposal in aggregator.gen_metadata()]
took = time.perf_counter() - began
def name(urn):
    field = SchemaFieldUrn.from_string(urn)
    return DatasetUrn.from_string(field.parent).name.split(".")[-1] + "." + field.field_path
print(json.dumps([took, [
    [name(source), name(target)] for aspect in aspects
    for edge in getattr(aspect, "fineGrainedLineages", None) or ()
    for source in edge.upstreams for target in edge.downstreams]]))
"""


def _tables(number: int) -> dict[str, str]:
    return {"t": f"out{number}", "a": f"in{number}", "b": f"in{(number + 1) % TABLES}"}


def _log(truth: set[tuple[str, str]]) -> Iterator[tuple[str, int, str]]:
    draw = random.Random(1)
    for session in range(sys.maxsize):
        number = draw.randrange(TABLES)
        text, sources = [*WRITES.items()][number % len(WRITES)]
        names = _tables(number)
        if draw.random() < 0.3:
            pairs = zip(sources.lower(), COLUMNS, strict=True)
            truth.update((f"{names[s]}.{c}", f"{names['t']}.{c}") for s, c in pairs)
        else:
            text = draw.choice(READS)
        for query in text.format(n=draw.randrange(10**6), **names).split(";"):
            yield f"user{session % 20}", session, query


def main(python: str, statements: int) -> None:
    truth: set[tuple[str, str]] = set()
    schemas = {f"{kind}{n}": COLUMNS for kind in ("in", "out") for n in range(TABLES)}
    with tempfile.TemporaryDirectory() as folder, ground.connect(folder) as catalog:
        log = Path(folder) / "log.csv"
        with log.open("w", newline="") as file:
            rows = (row for _, row in zip(range(statements), _log(truth), strict=False))
            csv.writer(file).writerows([("user", "session", "query"), *rows])
        for table in schemas:
            catalog.register_dataset(f"shop/public/{table}", [*map(Declared, COLUMNS)])
        ours = seconds(lambda: catalog.load_usage(log, "postgres"))
        found = {
            (f"{edge.source.name.split('/')[-1]}.{edge.source.column}", f"out{n}.{column}")
            for n in range(TABLES)
            for column in COLUMNS
            for edge in catalog.lineage(f"shop/public/out{n}", column=column).edges
        }
        quiet = {**os.environ, "DATAHUB_TELEMETRY_ENABLED": "false"}
        command = [python, "-c", DATAHUB, str(log), json.dumps(schemas)]
        theirs, edges = json.loads(subprocess.check_output(command, env=quiet))
    for who, took, got in (("Ground", ours, found), ("DataHub", theirs, set(map(tuple, edges)))):
        right = f"{len(got & truth)} of {len(truth)} column edges, and {len(got - truth)} wrong"
        print(f"{who}: {statements / took:,.0f} statements a second; {right}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
