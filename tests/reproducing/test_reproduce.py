"""Making past versions again, from git, snapshots and object versions."""

import os
import shutil
import subprocess
import sys
from itertools import count

import pyarrow as pa
import pytest
import s3fs
from deltalake import DeltaTable, write_deltalake

import ground
from ground.model.errors import Conflict, Forbidden, Invalid
from tests.crawling.servers import s3_server
from tests.support.pipelines import run
from tests.support.repository import Repository

CLEAN = "COPY (FROM '../raw/sales.csv' WHERE amount > 0) TO '../work/clean.csv';\n"
TOTAL = """import csv
from rates import RATE

rows = list(csv.DictReader(open("../work/clean.csv")))
with open("../work/total.csv", "w") as out:
    out.write(f"id,total\\n1,{sum(int(row['amount']) for row in rows) * RATE}\\n")
"""


class Lake:
    """Sales are cleaned by SQL, and totalled by a Python script that imports a module."""

    def __init__(self, catalog, folder):
        self.catalog, self.folder, self.repository = catalog, folder, Repository(folder)
        self._clock = count(1_700_000_000, 60)
        (folder / "work").mkdir()

    def deliver(self, files, commit=True):
        self.repository.write(files)
        self.stamp(*files)
        for script, output in (("clean.sql", "clean.csv"), ("total.py", "total.csv")):
            if script.endswith(".py"):
                subprocess.run([sys.executable, "-B", script], cwd=self.folder / "jobs", check=True)
            else:
                run(self.folder / "jobs" / script)
            self.stamp(f"work/{output}")
        if commit:
            self.repository.commit({".gitignore": "work\n"}, time=next(self._clock))
        self.catalog.crawl(self.folder)
        return self.catalog.dataset("total.csv").version

    def stamp(self, *names):
        for name in names:
            os.utime(self.folder / name, (next(self._clock),) * 2)


def sales(*amounts):
    return {"raw/sales.csv": "id,amount\n" + "".join(f"{n},{a}\n" for n, a in enumerate(amounts))}


FIRST = {"jobs/clean.sql": CLEAN, "jobs/total.py": TOTAL, "jobs/rates.py": "RATE = 2\n"}


@pytest.fixture
def shop(embedded, lake):
    return Lake(embedded, lake)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "it's $here"


def test_a_past_version_is_made_again_from_the_code_and_data_of_its_day(catalog, lake, out):
    shop = Lake(catalog, lake)
    first = shop.deliver(FIRST | sales(5, -1, 7))
    shop.deliver(
        {"jobs/rates.py": "RATE = 3\n", "jobs/clean.sql": CLEAN.replace(">", "<>")} | sales(9)
    )
    told = []

    made = catalog.reproduce("total.csv", out, first, run=True, progress=told.append)

    assert (made.equal, made.problems, made.path) == (True, (), "work/total.csv")
    assert (out / made.path).read_text() == "id,total\n1,24\n"
    assert [(one.path, one.origin[:10]) for one in made.inputs] == [("raw/sales.csv", "git commit")]
    assert tuple(told) == made.commands


def test_without_run_nothing_runs_until_make_does(shop, out, cli):
    if not shutil.which("make"):
        pytest.skip("make is missing: apt-get install make")
    shop.deliver(FIRST | sales(5, 7), commit=False)

    assert "its source, unchanged" in cli("reproduce", "total.csv", out)
    assert not (out / "work").exists()
    subprocess.run(["make", "-j2", f"PYTHON={sys.executable}"], cwd=out, check=True)
    assert (out / "work/total.csv").read_text() == "id,total\n1,24\n"
    assert "equals the recorded version" in cli("reproduce", "total.csv", out, "--run")


def test_an_input_that_is_gone_is_named_and_todays_is_not_used(shop, out, cli):
    first = shop.deliver(FIRST | sales(5, 7), commit=False)
    shop.deliver(sales(9))

    said = cli("reproduce", "total.csv", out, "--version", first, "--run", status=1)

    assert "lake/raw/sales.csv is missing" in said
    assert not [*out.rglob("*.csv")]


def test_a_table_that_survives_stands_in_for_its_lost_inputs_and_says_so(shop, out):
    shop.deliver(FIRST | sales(5, 7), commit=False)
    (shop.folder / "raw/sales.csv").unlink()

    made = shop.catalog.reproduce("total.csv", out, run=True)

    assert (made.equal, [one.path for one in made.inputs]) == (True, ["work/clean.csv"])
    assert made.notes == ("lake/work/clean.csv is not rebuilt. An input of it does not survive.",)


def test_a_script_that_is_not_deterministic_is_named(shop, out):
    shop.deliver(FIRST | sales(5) | {"jobs/rates.py": "import random\nRATE = random.random()\n"})

    made = shop.catalog.reproduce("total.csv", out, run=True)

    assert made.equal is False
    assert "lake/jobs/total.py is not deterministic" in made.problems[0]


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("open('{outside}', 'w')", "is not run: it writes {outside}, outside the folder"),
        ("open('../../outside.csv', 'w')", "is not run: it writes ../../outside.csv, outside"),
        ("open(__import__('os').environ['TO'] + '/x.csv', 'w')", "is not run"),
        ("import pandas\npandas.read_csv('../raw/sales.csv').to_sql('t', url)", "to a database"),
        (
            "getattr(__import__('io'), 'op' + 'en')('{outside}', 'w')",
            "stopped, since it would write",
        ),
        ("getattr(__import__('io'), 'op' + 'en')('{lake}/raw/sales.csv')", "would read today's"),
    ],
)
def test_a_script_may_not_reach_outside_the_folder(shop, out, tmp_path, code, problem):
    shop.deliver(FIRST | sales(5))
    paths = {"outside": tmp_path / "outside.csv", "lake": shop.folder}
    (fix := tmp_path / "fix.py").write_text(TOTAL + code.format(**paths))

    made = shop.catalog.reproduce("total.csv", out, replacing={"total.py": fix})

    assert problem.format(**paths) in made.problems[0]
    assert (made.diff, paths["outside"].exists()) == (None, False)


def test_sql_may_not_write_outside_the_folder_either(shop, out, tmp_path):
    shop.deliver(FIRST | sales(5))
    (fix := tmp_path / "fix.sql").write_text(f"{CLEAN}ATTACH '{tmp_path}/other.duckdb' AS other;")

    made = shop.catalog.reproduce("total.csv", out, replacing={"clean.sql": fix})

    assert "lake/jobs/clean.sql failed. Permission Error" in made.problems[0]
    assert not (tmp_path / "other.duckdb").exists()


def test_another_script_or_input_version_gives_a_data_diff(shop, out, tmp_path, cli):
    shop.deliver(FIRST | sales(5, -1))
    earlier = shop.catalog.dataset("sales.csv").version
    shop.deliver(sales(9, -4))
    (fix := tmp_path / "fix.sql").write_text(CLEAN.replace(">", "<>"))

    said = cli("reproduce", "total.csv", out, "--with", f"clean.sql={fix}")
    made = shop.catalog.reproduce("total.csv", tmp_path / "b", replacing={"sales.csv": earlier})

    assert "total: 18 → 10" in said
    assert (made.diff.columns, made.diff.examples[0].after) == ({"total": 1}, {"total": "10"})
    with pytest.raises(Invalid, match="did not go into"):
        shop.catalog.reproduce("clean.csv", tmp_path / "c", replacing={"total.py": fix})


def test_a_folder_with_other_files_is_left_alone(shop):
    shop.deliver(FIRST | sales(5))

    with pytest.raises(Conflict, match="not empty"):
        shop.catalog.reproduce("total.csv", shop.folder)


def test_a_reader_cannot_reproduce_through_what_is_hidden(shop, remote, out):
    shop.deliver(FIRST | sales(5))
    shop.catalog.restrict("dataset", "sales.csv", deny=["bo"])

    assert remote.reproduce("total.csv", out).inputs[0].origin
    token = shop.catalog.create_token("bo", "reader").token
    with ground.connect(remote.url, token) as barred, pytest.raises(Forbidden, match="can't see"):
        barred.reproduce("total.csv", out)


def test_sql_that_names_tables_runs_in_the_engine_that_gives_the_recorded_result(
    embedded, lake, out
):
    script = "CREATE TABLE work.halves AS SELECT id, amount / 2 AS half FROM raw.sales;"
    Repository(lake).write(
        sales(5, 8) | {"a.sql": script, "work/halves.csv": "id,half\n0,2\n1,4\n"}
    )
    embedded.crawl(lake)

    assert embedded.reproduce("halves.csv", out, run=True).equal
    assert (out / "work/halves.csv").read_text() == "id,half\n0,2\n1,4\n"


def test_a_delta_table_comes_from_its_snapshot_until_that_is_vacuumed(embedded, lake, tmp_path):
    write_deltalake(lake / "events", pa.table({"n": [1, 2]}))
    embedded.crawl(lake)
    first = embedded.dataset("events").version
    write_deltalake(lake / "events", pa.table({"n": [3]}), mode="overwrite")
    embedded.crawl(lake)

    made = embedded.reproduce("events", tmp_path / "a", first, run=True)
    DeltaTable(lake / "events").vacuum(0, dry_run=False, enforce_retention_duration=False)
    gone = embedded.reproduce("events", tmp_path / "b", first, run=True)

    assert (made.equal, made.inputs[0].origin) == (True, "its snapshot 0")
    assert not ground.compare(tmp_path / "a/events", pa.table({"n": [1, 2]}))
    assert (gone.equal, gone.inputs[0].origin) == (False, None)


def test_a_partitioned_table_gets_only_the_files_that_it_had(embedded, lake, out):
    versions = []
    for day in (1, 2, 3):
        Repository(lake).write({(name := f"visits/day=2026-01-0{day}/part.csv"): f"n,m\n{day},1\n"})
        os.utime(lake / name, (1_700_000_000 + day * 86400,) * 2)
        embedded.crawl(lake)
        versions.append(embedded.dataset("visits").version)

    assert embedded.reproduce("visits", out, versions[1], run=True).equal
    assert len([*out.glob("visits/*/*.csv")]) == 2


def test_an_overwritten_object_comes_from_its_bucket_s_versions(tmp_path, out):
    with s3_server() as endpoint:
        bucket = s3fs.S3FileSystem(key="ann", secret="test", endpoint_url=endpoint)
        bucket.mkdir("lake")
        bucket.make_bucket_versioned("lake")
        (home := tmp_path / "catalog").mkdir()
        (home / "ground.toml").write_text(
            f"[sources.sea]\nuri = 's3://lake/raw'\n"
            f"options = {{key = 'ann', endpoint_url = '{endpoint}'}}\n"
            "credentials.secret = 'env:AWS_REGION'"
        )
        with ground.connect(home) as catalog:
            for rows in (b"id,n\n1,1\n", b"id,n\n1,2\n"):
                bucket.pipe("lake/raw/a.csv", rows)
                catalog.crawl("sea")
            made = catalog.reproduce("a.csv", out, catalog.history("a.csv")[-1].id)

    assert made.inputs[0].origin.startswith("object version")
    assert (out / "a.csv").read_bytes() == b"id,n\n1,1\n"
