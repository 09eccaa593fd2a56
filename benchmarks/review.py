"""How often `review` flags the queries of TPC-H and TPC-DS, and the same with a planted mistake.

`python -m benchmarks.review [SEED]`. The data and the queries come from DuckDB's tpch and tpcds
extensions, at scale 0.01.
"""

import json
import random
import subprocess
import sys
import venv
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlglot
from sqlglot import exp

import ground
from benchmarks import inputs
from benchmarks.timing import report

# An extension loads only in the DuckDB that it was built for, so these get their own Python.
GENERATORS = ["duckdb==1.5.5", "duckdb-extension-tpch==1.5.5", "duckdb-extension-tpcds==1.5.5"]
GENERATE = """
import duckdb, importlib, json, pathlib
queries = []
for suite, generator in ("tpch", "dbgen"), ("tpcds", "dsdgen"):
    pathlib.Path("tpc", suite).mkdir(parents=True)
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    folder = pathlib.Path(importlib.import_module(f"duckdb_extension_{suite}").__path__[0])
    database.load_extension(str(next(folder.rglob("*.duckdb_extension"))))
    database.execute(f"CALL {generator}(sf = 0.01)")
    for (table,) in database.execute("SHOW TABLES").fetchall():
        database.execute(f"COPY {table} TO 'tpc/{suite}/{table}.parquet'")
    queries += database.execute(f"SELECT '{suite}', query FROM {suite}_queries()").fetchall()
pathlib.Path("queries.json").write_text(json.dumps(queries))
"""
OF_EACH_KIND = 25
# A table, and one that has several rows for each of its rows.
ONE_TO_MANY = [
    ("tpch", "orders", "o_totalprice", "o_orderkey", "lineitem", "l_orderkey"),
    ("tpch", "customer", "c_acctbal", "c_custkey", "orders", "o_custkey"),
    ("tpch", "part", "p_retailprice", "p_partkey", "partsupp", "ps_partkey"),
    ("tpch", "lineitem", "l_quantity", "l_partkey", "partsupp", "ps_partkey"),
    ("tpch", "supplier", "s_acctbal", "s_nationkey", "customer", "c_nationkey"),
    ("tpcds", "item", "i_current_price", "i_item_sk", "store_sales", "ss_item_sk"),
    ("tpcds", "store_sales", "ss_net_paid", "ss_item_sk", "inventory", "inv_item_sk"),
    ("tpcds", "web_returns", "wr_return_amt", "wr_order_number", "web_sales", "ws_order_number"),
]
FAN_OUTS = [
    "SELECT sum({1}) FROM {0} JOIN {3} ON {2} = {4}",
    "SELECT {4}, sum(a.{1}) AS total FROM {3} b, {0} a WHERE b.{4} = a.{2} GROUP BY 1",
    "WITH j AS (SELECT {1} AS x FROM {0} LEFT JOIN {3} ON {4} = {2}) SELECT sum(x) FROM j",
    "SELECT sum(coalesce({1}, 0)) FROM {0} JOIN (SELECT {4} AS k FROM {3}) s ON k = {2}",
]

Query = tuple[str, str]  # a suite, and SQL


def build(folder: Path) -> None:
    folder.mkdir()
    with TemporaryDirectory() as scratch:
        venv.create(scratch, with_pip=True)
        python = Path(scratch, "bin", "python")
        subprocess.run([python, "-m", "pip", "install", "--quiet", *GENERATORS], check=True)
        subprocess.run([python, "-c", GENERATE], check=True, cwd=folder)
    with ground.connect(folder / "catalog") as catalog:
        catalog.crawl(folder / "tpc")


def mistyped(text: str, draw: random.Random) -> str:
    at = draw.choice([at for at, letter in enumerate(text) if letter.isalpha()][1:])
    before, letter, after = text[:at], text[at], text[at + 1 :]
    return before + draw.choice(["", letter * 2, "x" if letter.islower() else "X"]) + after


def planted(queries: list[Query], draw: random.Random) -> Iterator[tuple[str, Query]]:
    """Each mistake is put in a random place, whether or not the catalog could know of it."""

    def is_word(node: exp.Expr) -> bool:
        compared = isinstance(node.parent, exp.EQ | exp.In)
        return node.is_string and compared and sum(map(str.isalpha, node.name)) > 3

    places = {
        "unknown_column": lambda node: isinstance(node, exp.Column) and len(node.name) > 5,
        "unknown_table": lambda node: isinstance(node, exp.Table) and len(node.name) > 3,
        "unknown_value": is_word,
    }
    for kind, is_place in places.items():
        made = 0
        for suite, sql in draw.sample(queries, len(queries)):
            tree = sqlglot.parse_one(sql, "duckdb")
            if made < OF_EACH_KIND and (nodes := list(filter(is_place, tree.walk()))):
                node = draw.choice(nodes)
                (node if node.is_string else node.this).set("this", mistyped(node.name, draw))
                made += 1
                yield kind, (suite, tree.sql("duckdb"))
    joins = [(suite, form.format(*names)) for suite, *names in ONE_TO_MANY for form in FAN_OUTS]
    yield from (("fan_out", query) for query in draw.sample(joins, OF_EACH_KIND))


def main(seed: int) -> None:
    folder = inputs.made("tpc-review", build)
    queries = [tuple(query) for query in json.loads((folder / "queries.json").read_text())]
    with ground.connect(folder / "catalog") as catalog:
        reviews = [catalog.review(sql, schema=suite) for suite, sql in queries]
        for number, review in enumerate(reviews):
            for problem in (*(issue.message for issue in review.issues), *review.unchecked):
                print(f"query {number + 1} of {len(queries)}: {problem}")
        missed = Counter()
        for kind, (suite, sql) in planted(queries, random.Random(seed)):
            found = {issue.kind for issue in catalog.review(sql, schema=suite).issues}
            missed[kind] += kind not in found
    failed = sum(not review.passed for review in reviews)
    report("correct queries that are flagged, %", 100 * failed / len(queries), at_most=2)
    report("planted mistakes found, %", 100 - missed.total(), at_least=90, detail=dict(missed))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
