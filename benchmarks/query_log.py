"""A query log, loaded by Ground and by DataHub's SqlParsingAggregator: `make query-log-trial`.

One log is generated, with a known answer. The other makes a table of each TPC-DS query, and shows
what DataHub finds and Ground does not. DataHub runs in the Python that the first argument names.
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import sqlglot

import ground
from benchmarks.sql_lineage import tpcds
from ground.model.dataset import Declared

Edge = tuple[str, str]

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
began = time.perf_counter(), time.process_time()
aggregator = SqlParsingAggregator(platform="postgres", schema_resolver=resolver)
for row in csv.DictReader(open(log)):
    aggregator.add(ObservedQuery(
        query=row["query"], session_id=row["session"], default_db="shop", default_schema="public"))
aspects = [proposal.aspect for proposal in aggregator.gen_metadata()]
took = time.perf_counter() - began[0], time.process_time() - began[1]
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


def _log(truth: set[Edge]) -> Iterator[tuple[str, int, str]]:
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


def race(
    python: str, rows: Iterable[tuple[str, int, str]], schemas: Mapping[str, Sequence[str]]
) -> tuple[set[Edge], set[Edge]]:
    """Print how long each takes over a log. Returns Ground's column edges, and DataHub's."""
    with tempfile.TemporaryDirectory() as folder, ground.connect(folder) as catalog:
        log = Path(folder) / "log.csv"
        with log.open("w", newline="") as file:
            csv.writer(file).writerows([("user", "session", "query"), *rows])
        for table, columns in schemas.items():
            catalog.register_dataset(f"shop/public/{table}", [*map(Declared, columns)])
        began = time.perf_counter(), time.process_time()
        catalog.load_usage(log, "postgres")
        ours = time.perf_counter() - began[0], time.process_time() - began[1]
        found = {
            (f"{edge.source.name.split('/')[-1]}.{edge.source.column}", f"{table}.{column}")
            for table, columns in schemas.items()
            if table.startswith("out")
            for column in columns
            for edge in catalog.lineage(
                f"public/{table}", column=column, direction="upstream"
            ).edges
            if not edge.indirect
        }
        quiet = {**os.environ, "DATAHUB_TELEMETRY_ENABLED": "false"}
        command = [python, "-c", DATAHUB, str(log), json.dumps(schemas)]
        theirs, edges = json.loads(subprocess.check_output(command, env=quiet))
    for kind, mine, other in zip(("Wall", "CPU"), ours, theirs, strict=True):
        print(
            f"{kind}: Ground {mine:.1f} s, DataHub {other:.1f} s; {other / mine:.1f} times the rate"
        )
    return found, set(map(tuple, edges))


def generated(python: str, statements: int) -> None:
    truth: set[Edge] = set()
    schemas = {f"{kind}{n}": COLUMNS for kind in ("in", "out") for n in range(TABLES)}
    print(f"{statements:,} generated statements")
    found = race(python, islice(_log(truth), statements), schemas)
    for who, got in zip(("Ground", "DataHub"), found, strict=True):
        print(f"{who}: {len(got & truth)} of {len(truth)} column edges; {len(got - truth)} wrong")


def benchmark_queries(python: str) -> None:
    queries, schemas = tpcds()
    rows = []
    for n, query in enumerate(queries):
        tree = sqlglot.parse_one(query, "duckdb")
        names = [name.lower() for name in tree.named_selects]
        # A column with no name of its own is named by the engine, so it cannot be compared.
        schemas[f"out{n}"] = [name for name in names if name.isidentifier()]
        if len(set(schemas[f"out{n}"])) == len(tree.selects):
            rows.append(("ann", n, f"CREATE TABLE out{n} AS {tree.sql('postgres')}"))
        else:
            del schemas[f"out{n}"]
    print(f"{len(rows)} TPC-DS queries, each run once")
    ours, theirs = race(python, rows, schemas)
    print(f"Column edges: Ground {len(ours)}, DataHub {len(theirs)}, both {len(ours & theirs)}")
    print("Only DataHub:", sorted(theirs - ours))


if __name__ == "__main__":
    if statements := int(sys.argv[2]):
        generated(sys.argv[1], statements)
    if "generated" not in sys.argv:
        benchmark_queries(sys.argv[1])
