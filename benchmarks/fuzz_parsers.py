"""Fuzz our parsers of code: `python -m benchmarks.fuzz_parsers [MINUTES [FIRST_SEED]]`."""

import json
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

import ground
from benchmarks.fuzzing import Target, fuzz
from ground.lineage import code_lineage
from ground.tables import open_table
from ground.wrangling import Recipe, apply_recipe, compile_recipe
from ground.wrangling.grid import as_csv

TESTS = Path(__file__).parent.parent / "tests"
ODD = [*"\0\n\r\\'\"éİ²\ud800()[]{},.;:*=%#@", "1e999", "-1", "\\u0000", "../", "{%", "%}"]
ODD += ["9" * 30, "9" * 5000, "(" * 150, "[" * 150, "." * 3000, " " * 3000, "a" * 3000]

TABLE = pa.table(
    {
        "n": [1, None, -(2**63)],
        "x": [0.5, float("nan"), 1e308],
        "s": ["12kg", "", "a, b"],
        "day": ["2024-01-31", "31/02/24", None],
        "xs": [[1, 2], [], None],
        "r": [{"a": [{"b": "c"}], "d": 1}, None, {"a": [], "d": None}],
    }
)
QUERIES = [
    "SELECT s, INFLATE(xs) AS i, KEY(INFLATE(xs)) FROM t WHERE INFLATE(xs) > 1 ORDER BY 2 DESC",
    "SELECT DISTINCT r.*, xs[0] ?? n, INFLATE(r.a).b, ARRAY(INFLATE(r)) FROM t LIMIT 2",
    "SELECT s, COUNT(*), SUM(SUM(INFLATE(xs))), MIN(r), LIST(x), ANY(n) FROM t GROUP BY s",
    "SELECT CASE WHEN n IN (1, x) THEN s || day WHEN s LIKE 'a%' THEN xs ELSE r END FROM t",
    "SELECT ROUND(x % n, 2), POWER(n, x) / ABS(n), x BETWEEN s AND day, NOT r IS NULL FROM t",
    "SELECT PAD(s, 5, '0'), SUBSTRING(s, -1, 2), SPLIT(s, ','), EXTRACT(s, '(\\d+)') FROM t",
    "SELECT FORMAT_TIME(day, '%Y'), PARSE_TIME(day, '%d/%m/%y'), FROM_EPOCH_SECONDS(x) FROM t",
    "SELECT * FROM (SELECT TO_INTEGER(x), TO_DATE(day), REPLACE_PATTERN(s, '.', '\\0') FROM t)",
]
RECIPES = [
    'do = "split"\ncolumn = "s"\ninto = ["a", "b"]\nexamples = { "1g" = ["1", "g"] }',
    'do = "split"\ncolumn = "s"\ninto = ["a", "b"]\npattern = ", *"',
    'do = "split"\ncolumn = "day"\ninto = ["a", "b"]\npositions = [4]',
    'do = "fold"\ncolumns = ["n", "s", "xs"]\ninto = "v"\nnames = "k"',
    'do = "unfold"\nnames = "s"\nvalues = "x"',
    'do = "cast"\ncolumns = ["day"]\nto = "date"\nformat = "%d/%m/%y"',
    'do = "fill"\ncolumns = ["n", "r"]\nvalue = 0',
    'do = "fill"\ncolumn = "xs"\ndown = true',
    'do = "replace"\ncolumn = "n"\nvalues = { "1" = "one" }',
    'do = "format"\ncolumn = "s"\nexpression = "TABLE_NAME() || UPPER(value)"',
    'do = "merge"\ncolumns = ["x", "r"]\ninto = "m"\nglue = "-"',
    'do = "divide"\ncolumn = "x"\nwhere = "n > 0"\ninto = ["p", "q"]',
    'do = "inflate"\ncolumn = "r"\nkeys = "k"',
    'do = "add"\ncolumn = "z"\nvalue = 1',
]
SOURCE = {"resource_type": "source", "name": "raw", "source_name": "s", "schema": "main"}
MODEL = {
    "resource_type": "model",
    "name": "m",
    "database": "db",
    "original_file_path": "m.sql",
    "raw_code": "SELECT a FROM {{ source('s', 'raw') }}",
    "depends_on": {"nodes": ["raw"]},
    "columns": {"a": {"name": "a", "description": "A"}},
}
MANIFEST = {
    "metadata": {"dbt_schema_version": "v12", "generated_at": "2024-01-31T00:00:00Z"},
    "sources": {"raw": SOURCE},
    "nodes": {"m": MODEL, "e": MODEL | {"resource_type": "seed", "original_file_path": "e.csv"}},
    "exposures": {"x": {"name": "x", "owner": {"name": "o"}, "depends_on": {"nodes": ["m"]}}},
}
JSON_VALUE = re.compile(r'(?<=: )"([^"]*)"')


def cases(*names: str) -> list[str]:
    """The code in the tests' one-line cases."""
    text = "".join((TESTS / "lineage" / "cases" / f"{name}.txt").read_text() for name in names)
    return [code.replace(r"\n", "\n") for code in re.findall(r"^\w+: (.*) =>", text, re.M)]


def target(read: Callable[[str], object], samples: list[str]) -> Target[str]:
    """The pieces are the samples' own words, and as many odd ones."""
    words = sorted({f" {word} " for sample in samples for word in re.findall(r"\w+", sample)})
    return Target(read, samples, words + ODD * (1 + len(words) // len(ODD)))


def read_python(code: str) -> None:
    imports = "import argparse, csv, duckdb, sys\nfrom pyspark.sql import functions as F\n"
    code_lineage(f"{imports}t = pd.read_csv('t'); u = pl.read_csv('u')\n{code}", "python")


def read_recipe(text: str) -> None:
    recipe = Recipe.parse(text)
    assert str(Recipe.parse(str(recipe))) == str(recipe)
    compile(compile_recipe(recipe), "script", "exec")
    apply_recipe(recipe, TABLE).validate(full=True)
    list(as_csv(recipe, open_table(TABLE), "t"))


def read_split(task: str) -> None:
    rows = [(re.sub("[«»]", "", row), re.findall("«(.*?)»", row)) for row in task.split("\n")]
    split = ground.learn_split(rows[:3])
    for text, _ in rows:
        split(text)


def read_manifest(values: str) -> None:
    """Damage is done to its texts, one a line, as broken JSON gets no further than msgspec."""
    texts = iter(values.split("\n"))
    manifest = JSON_VALUE.sub(lambda _: json.dumps(next(texts, None)), json.dumps(MANIFEST))
    with tempfile.TemporaryDirectory() as folder, ground.connect(f"{folder}/c") as catalog:
        Path(folder, "manifest.json").write_text(manifest)
        catalog.crawl(Path(folder, "manifest.json"))


def notebook(code: str) -> str:
    sources = ["%%time\n" + code, "!ls\nprint 1\n%sql SELECT a FROM t", "%%sql\nSELECT b FROM u"]
    return json.dumps({"cells": [{"cell_type": "code", "source": [each]} for each in sources]})


PYTHON = cases("python_files", "python_columns")
SPLITS = re.findall(
    r"^= .*\n((?:.+\n)*.+)", (TESTS / "wrangling/split_tasks.txt").read_text(), re.M
)
TARGETS = {
    "sql": target(ground.sql_lineage, cases("tables", "columns", "schemas", "indirect")),
    "python": target(read_python, PYTHON),
    "notebook": target(lambda text: code_lineage(text, "notebook"), [*map(notebook, PYTHON)]),
    "query": target(lambda text: ground.query(text, t=TABLE).validate(full=True), QUERIES),
    "recipe": target(read_recipe, [f"[[step]]\n{step}\n" for step in RECIPES]),
    "split": target(read_split, SPLITS),
    "manifest": target(read_manifest, ["\n".join(JSON_VALUE.findall(json.dumps(MANIFEST)))]),
}

if __name__ == "__main__":
    fuzz(TARGETS, *map(float, sys.argv[1:]))
