"""Score `preview` against real dbt builds of machine-made edits, and time it beside `dbt parse`.

    python -m benchmarks.preview build DBT PROJECT COUNT   builds each edit, and saves the outcomes
    python -m benchmarks.preview score PROJECT...
    python -m benchmarks.preview speed DBT FOLDER MODELS

DBT is the dbt command. PROJECT must run on DuckDB, with its profile and database in its folder.
The edits are made on the text alone, and `preview` sees a checkout that was never compiled.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import ground

OFFLINE = os.environ | {"DO_NOT_TRACK": "1", "DBT_VERSION_CHECK": "false", "PYTHONPATH": ""}
# One process for all builds, since dbt takes longer to start than to build a few models.
WORKER = """
import json, sys
from dbt.cli.main import dbtRunner
from dbt.adapters.duckdb.connections import DuckDBConnectionManager as connections
quiet = ["--log-level=none", "--log-level-file=none", "--threads=1"]
for line in sys.stdin:
    ran = dbtRunner().invoke(json.loads(line) + quiet)
    connections.close_all_connections()
    bad = [one.message for one in ran.result or () if one.status in ("error", "fail")]
    print(json.dumps(" ".join(map(str, bad)) or str(ran.exception or "")), flush=True)
"""
MISSING = re.compile(
    r"not found|does not exist|does not have a column|which is disabled|before it is defined"
)
ALIAS = re.compile(r"(?im)\bas (\w+)(?=[ ]*,?[ ]*$)")
BARE_ITEM = re.compile(r"(?m)^ +(?:, *(?:\w+\.)?(\w+)|(?:\w+\.)?(\w+),) *$")
ITEM = re.compile(r"(?im)^ +(?:, *[\w.]+(?: as \w+)?|[\w.]+(?: as \w+)?,) *\n")
# The pattern of a place in a model, and what to put there.
TEXT_EDITS = {
    "rename a column": (ALIAS, r"as \1_v2"),
    "alias a column": (BARE_ITEM, lambda m: re.sub(r"(\w)(,? *)$", r"\1 as renamed\2", m[0])),
    "drop a column": (ITEM, ""),
    "misspell a column": (BARE_ITEM, lambda m: re.sub(r"(\w)(,? *)$", r"\1x\2", m[0])),
    "misspell a ref": (re.compile(r"(ref\(\s*['\"]\w+)"), r"\1x"),
    "add a column": (
        ITEM,
        lambda m: m[0] + (", 1 as extra\n" if "," in m[0].strip()[0] else "1 as extra,\n"),
    ),
    "change a number": (re.compile(r"(?<=[-+*/<>=] )\d+\b"), lambda m: str(int(m[0]) + 1)),
    "add a comment": (ITEM, r"\g<0>  -- reviewed\n"),
}
OTHER_EDITS = ("remove a model", "rename everywhere", "rename in a seed", "use another model")


def random_edit(project, chance):
    """Its kind, and the new text of each file, or None for one that is removed."""
    models = sorted(project.glob("models/**/*.sql"))
    model, kind = chance.choice(models), chance.choice([*TEXT_EDITS, *OTHER_EDITS])
    text, files = model.read_text(), {}
    if kind in TEXT_EDITS and (places := list(TEXT_EDITS[kind][0].finditer(text))):
        at, new = chance.choice(places), TEXT_EDITS[kind][1]
        files[model] = (
            text[: at.start()] + (new(at) if callable(new) else at.expand(new)) + text[at.end() :]
        )
    elif kind == "remove a model":
        files[model] = None
    elif kind == "rename everywhere" and (names := ALIAS.findall(text)):
        word = re.compile(rf"\b{chance.choice(names)}\b")
        every = (file for file in project.glob("models/**/*.*") if word.search(file.read_text()))
        files = {file: word.sub(r"\g<0>_v2", file.read_text()) for file in every}
    elif kind == "rename in a seed":
        seed = chance.choice(sorted(project.glob("seeds/**/*.csv")))
        header, _, rows = seed.read_text().partition("\n")
        name = chance.choice(re.findall(r"\w+", header))
        files[seed] = re.sub(rf"\b{name}\b", f"{name}_v2", header) + "\n" + rows
    elif kind == "use another model" and (refs := re.findall(r"ref\(['\"](\w+)", text)):
        other = chance.choice([one.stem for one in models if one != model])
        files[model] = re.sub(rf"(?<=ref\(['\"]){chance.choice(refs)}\b", other, text, count=1)
    files = {file: new for file, new in files.items() if new != file.read_text()}
    if not files:
        return random_edit(project, chance)
    return kind, {str(file.relative_to(project)): new for file, new in files.items()}


@contextmanager
def edited(folder, files):
    before = {name: (folder / name).read_bytes() for name in files}
    for name, text in files.items():
        (folder / name).unlink() if text is None else (folder / name).write_text(text)
    yield
    for name, data in before.items():
        (folder / name).write_bytes(data)


def build(dbt, project, count):
    project = Path(project).resolve()
    saved, chance, seen = project.with_suffix(".base"), random.Random(project.name), set()
    python, pipe = Path(dbt).resolve().with_name("python"), subprocess.PIPE
    options = {"cwd": project, "env": OFFLINE, "stdin": pipe, "stdout": pipe, "text": True}
    with subprocess.Popen([python, "-c", WORKER], **options) as worker:

        def run(*words):
            print(json.dumps(words), file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())

        assert not (error := run("seed") or run("build")), error
        with ground.connect(project.with_suffix(".catalog")) as catalog:
            catalog.crawl(project)
        shutil.copytree(project, saved)
        [database] = saved.glob("*.duckdb")
        with project.with_suffix(".jsonl").open("w") as outcomes:
            while len(seen) < int(count):
                kind, files = random_edit(project, chance)
                if (key := json.dumps(files)) not in seen:
                    seen.add(key)
                    with edited(project, files):
                        state = "--state", str(saved / "target")
                        if kind == "rename in a seed":  # a source may be a seed, unknown to dbt
                            error = run("seed", "-f") or run("build", "-f", "-x")
                        else:
                            error = run("build", "-s", "state:modified+", "-f", "-x", *state)
                    shutil.copy(database, project)
                    print(json.dumps([kind, files, error]), file=outcomes, flush=True)


def score(*projects):
    counts, ignored = Counter(), shutil.ignore_patterns("target", "logs", "*.duckdb", ".git")
    for project in map(Path, projects):
        with tempfile.TemporaryDirectory() as scratch:
            branch = shutil.copytree(
                project.with_suffix(".base"), Path(scratch, "b"), ignore=ignored
            )
            with ground.connect(project.with_suffix(".catalog")) as catalog:
                for at, line in enumerate(project.with_suffix(".jsonl").read_text().splitlines()):
                    kind, files, error = json.loads(line)
                    with edited(branch, files):
                        found = catalog.preview(branch)
                    # dbt builds a semantic model without looking for its columns.
                    breaking = [one for one in found.breaking if one.type != "semantic_model"]
                    counts["semantic"] += bool(found.breaking and not (breaking or error))
                    found = replace(found, breaking=tuple(found.breaking if error else breaking))
                    outcome = "missing" if MISSING.search(error) else "other" if error else "builds"
                    counts[outcome] += 1
                    counts[outcome, "preview"] += bool(found.breaking)
                    counts[outcome, "parse"] += "depends on a" in error
                    counts["unchecked"] += bool(found.unchecked)
                    if outcome != "other" and bool(found.breaking) != bool(error):
                        print(
                            project.name,
                            at,
                            kind,
                            *files,
                            " ".join(error.split())[:250],
                            found.breaking[:1],
                            found.unchecked[:1],
                        )
    for outcome in ("missing", "builds", "other"):
        print(
            f"{outcome}: {counts[outcome]} edits, of which preview calls "
            f"{counts[outcome, 'preview']} breaking, and dbt's parser {counts[outcome, 'parse']}"
        )
    print(f"{counts['semantic']} more edits build, and break only a semantic model")
    print(f"{counts['unchecked']} previews left something unchecked")


def write_project(folder, models):
    """A tree of models in which each has three children, with a test on each."""
    (folder / "models").mkdir(parents=True)
    (folder / "dbt_project.yml").write_text("name: big\nprofile: big\n")
    output = "{type: duckdb, path: big.duckdb}"
    (folder / "profiles.yml").write_text(f"big: {{target: dev, outputs: {{dev: {output}}}}}\n")
    (folder / "models/m0.sql").write_text("select 1 as id, 2.5 as amount, 'a' as kind")
    for n in range(1, models):
        (folder / f"models/m{n}.sql").write_text(
            f"with rows as (select * from {{{{ ref('m{(n - 1) // 3}') }}}})\n"
            f"select id, amount * {n} as amount, upper(kind) as kind from rows where id > 0\n"
        )
    tests = (f"- {{name: m{n}, columns: [{{name: id, tests: [unique]}}]}}" for n in range(models))
    (folder / "models/schema.yml").write_text("\n".join(["models:", *tests]))


def speed(dbt, folder, models):
    project, store = Path(folder, "big").resolve(), Path(folder, "catalog").resolve()
    if not project.exists():
        write_project(project, int(models))
        words = "compile", "-q", "--no-introspect", "--select", "resource_type:model"
        subprocess.run([dbt, *words], cwd=project, env=OFFLINE, check=True)
        with ground.connect(store) as catalog:
            catalog.crawl(project)
    command = Path(sys.executable).with_name("ground")
    commands = {
        "ground preview": [command, "--catalog", store, "preview", project],
        "dbt parse, partial": [dbt, "parse", "-q"],
    }
    model = project / "models/m1.sql"  # a third of the project is downstream of it
    with edited(model.parent, {model.name: model.read_text().replace("* 1 ", "* 100 ")}):
        for name, words in commands.items():
            start, before = time.perf_counter(), os.times().children_user
            subprocess.run(words, cwd=project, env=OFFLINE, check=True, capture_output=True)
            seconds, used = time.perf_counter() - start, os.times().children_user - before
            print(f"{name}: {seconds:.1f} s, with {used:.1f} s of user time")


if __name__ == "__main__":
    {"build": build, "score": score, "speed": speed}[sys.argv[1]](*sys.argv[2:])
