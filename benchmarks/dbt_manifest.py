"""Load a manifest of many models with column lineage, beside parrant, then after one change.

`make dbt-manifest-trial`, with `MODELS=` for another size. Each side is a whole command.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import ground
from benchmarks.timing import report, seconds

COLUMNS = ["id", *(f"c{n}" for n in range(11))]
ROOTS = 50
# In dbt Labs' style: a CTE for each input, one that computes, and a final `select *`.
QUERY = """with a as (select * from {}),
b as (select * from {}),
final as (
  select
    a.id,
    {}
  from a left join b on a.id = b.id
  where a.c0 > {}
)
select * from final"""
VALUES = [
    "a.{}",
    "b.{}",
    "a.{} + b.{} * 2",
    "coalesce(b.{}, 0)",
    "case when a.{} > 0 then b.{} end",
]


def model(number: int, least: int = 0) -> dict[str, Any]:
    """A join of two earlier models, or a root that reads nothing."""
    chance = random.Random(number)
    parents = [f"m{n}" for n in chance.sample(range(number), 2)] if number >= ROOTS else []
    values = (
        f"{chance.choice(VALUES).format(*chance.sample(COLUMNS, 2))} as {c}" for c in COLUMNS[1:]
    )
    query = QUERY.format("{}", "{}", ",\n    ".join(values), least)
    query = query if parents else "select " + ", ".join(f"1 as {c}" for c in COLUMNS)
    return {
        "unique_id": f"model.big.m{number}",
        "name": f"m{number}",
        "resource_type": "model",
        "package_name": "big",
        "language": "sql",
        "original_file_path": f"models/m{number}.sql",
        "database": "dw",
        "schema": "main",
        "raw_code": query.format(*(f"{{{{ ref('{name}') }}}}" for name in parents)),
        "compiled_code": query.format(*(f"dw.main.{name}" for name in parents)),
        "depends_on": {"nodes": [f"model.big.{name}" for name in parents]},
    }


def write_artifacts(target: Path, count: int, edited: int | None = None) -> None:
    nodes = {f"model.big.m{n}": model(n, least=int(n == edited)) for n in range(count)}
    metadata = {"dbt_schema_version": "v12", "project_name": "big", "adapter_type": "duckdb"}
    columns = {c: {"name": c, "type": "integer", "index": n} for n, c in enumerate(COLUMNS)}
    target.mkdir(exist_ok=True)
    (target / "manifest.json").write_text(json.dumps({"metadata": metadata, "nodes": nodes}))
    cataloged = {"nodes": {key: {"columns": columns} for key in nodes}}
    (target / "catalog.json").write_text(json.dumps(cataloged))


def main(environment: str, count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def timed(*command: object) -> float:
            words = list(map(str, command))
            return seconds(lambda: subprocess.check_output(words, cwd=folder))

        write_artifacts(Path(folder, "target"), count)
        peer = timed(Path(environment, "bin/parrant").absolute(), f"--select=+m{ROOTS}.c1")
        crawl = sys.executable, "-m", "ground_api.cli", "--catalog=catalog", "crawl", "target"
        first = timed(*crawl)
        write_artifacts(Path(folder, "target"), count, edited=count // 2)
        again = timed(*crawl)
        with ground.connect(Path(folder, "catalog")) as catalog:
            assert catalog.lineage(f"main/m{count - 1}", "c1", depth=1).edges
    times = f"ours {first:.1f} s, parrant {peer:.1f} s"
    report(f"{count:,} models, against parrant", peer / first, at_least=2, detail=times)
    report(
        "One change, against the first load", first / again, at_least=10, detail=f"{again:.2f} s"
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
