"""Break a real dbt project by machine, and score what `causes` notices and blames.

    python -m benchmarks.dbt_mutations build FOLDER PROJECT COUNT SEED [CHILD:COLUMN ...]
    python -m benchmarks.dbt_mutations score FOLDER ...

PROJECT must run on DuckDB, with its profile and database in its own folder. Each night brings
more rows of SEED, and the rows of each CHILD seed whose COLUMN refers to them. A mutation comes on
the last night, between two harmless commits. `build` runs dbt, and saves each night in FOLDER.
"Noticed" is every verdict but "missed". The blame figures are shares of those.

Ground was not tuned on the two projects behind the published figures. They are on GitHub:

    KIT is rafarngt/dbt-duckdb-analytics-kit at b1ff18e.
    WORKS is the folder adventureworks of Data-Engineer-Camp/dbt-dimensional-modelling at f04d187.

In each, replace the profile's outputs with one, `{type: duckdb, path: NAME.duckdb}`, where NAME is
kit or adventureworks. In WORKS, put dbt_project.yml and macros of dbt-labs/dbt-utils 1.0.0 in
dbt_packages/dbt_utils, and make packages.yml `packages: [{local: dbt_packages/dbt_utils}]`.
Make each a new git repository with one commit of all its files, the ignored ones too.
The figures come from these arguments, with dbt-core 1.11.17 and dbt-duckdb 1.12.0:

    build kit KIT 40 raw_orders raw_order_items:order_id
    build adventureworks WORKS 40 salesorderheader salesorderdetail:salesorderid
    score kit adventureworks
"""

import csv
import json
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import duckdb

import ground
from benchmarks.dbt_mutants import Mutant, as_csv, harmless_edits, mutants

NIGHTS, GROWTH = 4, 0.03
# One process for all runs, since dbt takes longer to start than to build a small project.
WORKER = """
import json, sys
from dbt.cli.main import dbtRunner
from dbt.adapters.duckdb.connections import DuckDBConnectionManager as connections
quiet = ["--log-level=none", "--log-level-file=none", "--threads=1"]
for line in sys.stdin:
    ran = dbtRunner().invoke(json.loads(line) + quiet)
    connections.close_all_connections()
    errors = [one.message for one in ran.result or () if one.status == "error"]
    print(json.dumps(errors or str(ran.exception or "")), flush=True)
"""
UNUSED = shutil.ignore_patterns("compiled", "run", "hooks", "*.gpickle")


def copy(source: Path, target: Path) -> None:
    """Replace a folder's contents, and keep the folder, in which dbt may be running."""
    for entry in target.glob("*"):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    shutil.copytree(source, target, ignore=UNUSED, dirs_exist_ok=True)


class Pipeline:
    def __init__(self, project: Path, worker: "subprocess.Popen[str]") -> None:
        self.project, self.worker, self.chance = project, worker, random.Random(0)
        self.models = sorted(project.glob("models/**/*.sql"))

    def commit(self, files: dict[Path, str]) -> str:
        for file, text in files.items():
            file.write_text(text)
        git = ["git", "-C", str(self.project), "-c", "user.name=tester", "-c", "user.email=t@t"]
        subprocess.run([*git, "commit", "--allow-empty", "-qam", "Change"], check=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()

    def tidy(self, *choices: Path) -> str:
        """Make a harmless commit to a model, and return its name."""
        file = self.chance.choice(choices or self.models)
        self.commit({file: self.chance.choice(harmless_edits(file.read_text()))})
        return file.stem

    def dbt(self, *arguments: str) -> object:
        """Returns the errors. A test that fails is not one."""
        assert self.worker.stdin and self.worker.stdout
        print(json.dumps(arguments), file=self.worker.stdin, flush=True)
        return json.loads(self.worker.stdout.readline())

    def build(self, *models: str) -> object:
        """Build some models, or else the seeds and then every model."""
        if models:
            return self.dbt("build", "--select", *models)
        return self.dbt("seed") or self.dbt("build", "--exclude-resource-type=seed")

    def database(self) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(next(self.project.glob("*.duckdb")), read_only=True)

    def output(self) -> list[object]:
        """A checksum of each model's rows."""
        with self.database() as database:
            tables = database.sql("SELECT schema, name FROM (SHOW ALL TABLES)").fetchall()
            built = {model.stem for model in self.models}
            queries = (f'SELECT sum(hash(t)) FROM {s}."{n}" t' for s, n in tables if n in built)
            return [database.sql(query).fetchall() for query in queries]

    def mutate(self, mutant: Mutant) -> tuple[str, object]:
        """Half of the time, the harmless commit that follows is to the same model."""
        others = [model for model in self.models if model != mutant.file]
        before, commit = self.tidy(*others), self.commit({mutant.file: mutant.text})
        if mutant.file not in self.models:
            self.tidy()
            return commit, self.build()
        after = self.tidy(*self.chance.choice([others, [mutant.file]]))
        return commit, self.build(f"{mutant.file.stem}+", before, after)


def deliveries(project: Path, seed: str, children: list[str]) -> list[dict[Path, str]]:
    """The texts of the seeds that grow, on each night."""

    def read(name: str) -> tuple[Path, list[list[str]]]:
        file = next(project.glob(f"seeds/**/{name}.csv"))
        return file, list(csv.reader(file.read_text().splitlines()))

    (file, (header, *rows)), nights = read(seed), []
    for left in range(NIGHTS, -1, -1):
        arrived = rows[: round(len(rows) * (1 - GROWTH * left))]
        nights.append({file: as_csv([header, *arrived])})
        keys = {row[0] for row in arrived}
        for name, column in (child.split(":") for child in children):
            path, (names, *all_rows) = read(name)
            kept = [row for row in all_rows if row[names.index(column)] in keys]
            nights[-1][path] = as_csv([names, *kept])
    return nights


def save_nights(pipeline: Pipeline, folder: Path, nights: list[dict[Path, str]]) -> None:
    for night, seeds in enumerate(nights):
        pipeline.tidy()
        pipeline.commit(seeds)
        if errors := pipeline.build():
            sys.exit(f"The project does not build: {errors}")
        copy(pipeline.project, folder / f"night {night}")


def save_mutations(pipeline: Pipeline, folder: Path, count: int) -> None:
    """Keep those that dbt can build and that change a model's rows."""
    unbroken, saved = pipeline.output(), 0
    with pipeline.database() as database:
        possible = list(dict.fromkeys(mutants(pipeline.project, database)))
    for mutant in pipeline.chance.sample(possible, len(possible)):
        copy(folder / f"night {NIGHTS}", pipeline.project)
        commit, errors = pipeline.mutate(mutant)
        if not errors and pipeline.output() != unbroken:
            copy(pipeline.project, folder / f"mutation,{mutant.kind},{mutant.file.name},{commit}")
            if (saved := saved + 1) == count:
                break
    print(f"Saved {saved} of {len(possible)} possible mutations.")


def build(target: str, source: str, count: str, seed: str, *children: str) -> None:
    dbt = Path(shutil.which("dbt") or sys.exit("Put dbt-duckdb on the PATH.")).resolve()
    offline = os.environ | {"DO_NOT_TRACK": "1", "DBT_VERSION_CHECK": "false", "PYTHONPATH": ""}
    folder = Path(target).resolve()
    subprocess.run(["git", "clone", "-q", source, project := folder / "project"], check=True)
    command, pipe = [str(dbt.with_name("python")), "-c", WORKER], subprocess.PIPE
    with subprocess.Popen(
        command, cwd=project, env=offline, stdin=pipe, stdout=pipe, text=True
    ) as worker:
        pipeline = Pipeline(project, worker)
        save_nights(pipeline, folder, deliveries(project, seed, list(children)))
        save_mutations(pipeline, folder, int(count))


def crawl(night: Path) -> dict[tuple[object, ...], str | None]:
    """The commit that is blamed for each effect. The nights are too close for lateness."""
    copy(night, night.with_name("project"))
    with ground.connect(night.with_name("catalog")) as catalog:
        catalog.crawl(night.with_name("project"))
        return {
            (effect.dataset, effect.column, effect.kind, effect.cause): cause.blame.commit
            for cause in catalog.causes()
            for effect in cause.effects
            if effect.kind != "late"
        }


def verdicts(folder: Path, pattern: str = "*") -> Counter[str]:
    """Only the effects count that the same night does not have without the mutation."""
    catalog, saved, totals = folder / "catalog", folder / "saved catalog", Counter[str]()
    shutil.rmtree(catalog, ignore_errors=True)
    for night in range(NIGHTS):
        known = crawl(folder / f"night {night}")
    copy(catalog, saved)
    control = crawl(folder / f"night {NIGHTS}")
    totals["effects of the harmless night"] = len(control.keys() - known.keys())
    for night in sorted(folder.glob(f"mutation,{pattern}")):
        copy(saved, catalog)
        found, commit = crawl(night), night.name.rpartition(",")[2]
        blamed = {found[key] for key in found.keys() - control.keys() - known.keys()}
        verdict = "right" if commit in blamed else "no commit" if blamed else "missed"
        verdict = "wrong" if blamed - {commit, None} else verdict
        results = json.loads((night / "target/run_results.json").read_text())["results"]
        totals.update([verdict, "all"])
        totals["fail a dbt test"] += any(one["status"] == "fail" for one in results)
        print(f"{verdict:10} {night.name:.{len(night.name) - 32}}", flush=True)
    return totals


def score(*folders: str) -> None:
    for folder in folders:
        print(folder, dict(verdicts(Path(folder).resolve())), flush=True)


if __name__ == "__main__":
    (build if sys.argv[1] == "build" else score)(*sys.argv[2:])
