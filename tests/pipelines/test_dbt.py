import json
import os
import shutil
import subprocess

import pytest

import ground
from tests.support.repository import Repository

PROJECT = {
    "dbt_project.yml": "name: cabs\nprofile: cabs\nflags: {send_anonymous_usage_stats: false}\n",
    "profiles.yml": "cabs: {target: dev, outputs: {dev: {type: duckdb, path: city.duckdb}}}\n",
    ".gitignore": "target\nlogs\n*.duckdb\n",
    "seeds/trips.csv": "id,zone,fare,tip\n1,a,10,1\n2,b,20,0\n",
    "macros/cents.sql": "{% macro cents(amount) %}{{ amount }} * 100{% endmacro %}",
    "models/fares.sql": (
        "{{ config(materialized='ephemeral') }}"
        "select zone, {{ cents('fare') }} as fare from {{ ref('trips') }}"
    ),
    "models/totals.sql": "select zone,\nsum(fare) as total from {{ ref('fares') }} group by 1",
    "models/report.sql": "select * from {{ ref('totals') }}",
    "models/schema.yml": """
models:
  - name: totals
    description: What each zone took.
    columns:
      - {name: zone, description: Where it began., data_tests: [unique, not_null]}
  - name: report
    columns:
      - name: zone
        data_tests: [{relationships: {arguments: {to: "ref('totals')", field: zone}}}]
exposures:
  - {name: board, type: dashboard, owner: {name: finance}, depends_on: [ref('report')]}
""",
}


def run_dbt(folder, *words):
    offline = {"DO_NOT_TRACK": "1", "DBT_VERSION_CHECK": "false", "PYTHONPATH": ""}
    subprocess.run(["dbt", *words], cwd=folder, env=os.environ | offline, check=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A project in git, which the real dbt has built and documented."""
    if not shutil.which("dbt"):
        pytest.skip("dbt is missing: put `dbt-duckdb` and `dbt-core<1.12` in a venv on the PATH")
    repo = Repository(tmp_path_factory.mktemp("cabs"))
    repo.commit(PROJECT, "bo")
    for words in (["build"], ["docs", "generate", "--target", "dev"]):
        run_dbt(repo.folder, *words)
    return repo.folder


@pytest.fixture
def project(built, tmp_path):
    return shutil.copytree(built, tmp_path / "cabs")


@pytest.fixture
def artifacts(project, tmp_path):
    """What dbt wrote, apart from its project, as a scheduler would keep it."""
    return shutil.copytree(project / "target", tmp_path / "nightly")


def edit(manifest, change):
    document = json.loads(manifest.read_text())
    change(document["nodes"])
    manifest.write_text(json.dumps(document))


def sources(catalog, name, column=None):
    """Nearest first."""
    return [str(edge.source) for edge in catalog.lineage(name, column).edges]


def test_a_project_gives_column_lineage_through_ephemeral_models_and_stars(catalog, project):
    report = catalog.crawl(project)

    assert not report.failed
    assert sources(catalog, "main/report", "total") == [
        "cabs/city.duckdb/main/totals.total",
        "cabs/city.duckdb/main/trips.fare",
        "cabs/seeds/trips.csv.fare",
    ]
    assert not [name for name in report.added if "target" in name or ".csv.sql" in name]
    assert "fare * 100" in catalog.script("models/totals.sql").text
    assert catalog.history("models/totals.sql")[0].tags["ground.author"] == "bo"
    assert catalog.verify().faults == ()


def test_descriptions_tests_columns_and_exposures_arrive(remote, artifacts):
    remote.crawl(artifacts / "manifest.json", name="cabs")

    totals = remote.dataset("city/main/totals")
    assert totals.description == "What each zone took."
    assert [column.name for column in totals.columns] == ["zone", "total"]
    assert totals.tags["dbt.tests"] == ["not_null(zone)", "unique(zone)"]
    assert remote.search("began")[0].name == totals.name
    assert remote.dataset("board").tags["dbt.exposure"] == "dashboard"
    assert sources(remote, "board")[:2] == ["city/main/report", "city/main/totals"]


def test_a_view_comes_from_its_model_and_without_one_from_its_definition(embedded, project):
    def makers():
        return [edge.via.name for edge in embedded.lineage("main/report", depth=1).edges]

    embedded.crawl(project)
    assert makers() == ["cabs/models/report.sql"]

    (project / "models" / "report.sql").unlink()
    edit(project / "target" / "manifest.json", lambda nodes: nodes.pop("model.cabs.report"))
    embedded.crawl(project)
    assert makers() == ["cabs/city.duckdb/main/report.sql"]


def test_a_secret_in_a_description_is_masked(embedded, artifacts):
    def change(nodes):
        nodes["model.cabs.totals"]["description"] = "From postgresql://me:hunter2@db/city"

    edit(artifacts / "manifest.json", change)
    embedded.crawl(artifacts)

    for entry in (embedded.dataset("main/totals"), embedded.script("models/totals.sql")):
        assert "hunter2" not in entry.description


def test_a_relationships_test_gives_a_join(embedded, project):
    embedded.crawl(project)

    match = embedded.related("main/report", "keys", "zone")[0]

    assert (match.name, match.join.basis) == ("cabs/city.duckdb/main/totals", ("dbt test",))


def test_a_second_crawl_changes_nothing(embedded, project):
    embedded.crawl(project)
    before = embedded.history("main/totals")

    report = embedded.crawl(project)

    assert (report.added, report.changed, report.removed) == ([], [], [])
    assert embedded.history("main/totals") == before


def test_a_model_that_is_gone_is_removed_and_an_uncompiled_one_is_kept(embedded, artifacts):
    embedded.crawl(artifacts)

    def change(nodes):
        del nodes["model.cabs.report"], nodes["model.cabs.totals"]["compiled_code"]

    edit(artifacts / "manifest.json", change)
    report = embedded.crawl(artifacts)

    assert report.removed == ["nightly/models/report.sql"]
    assert len(embedded.history("models/totals.sql")) == 1


@pytest.mark.parametrize("key", ["compiled_sql", "unused"])
def test_an_old_or_uncompiled_manifest_gives_lineage_too(embedded, artifacts, key):
    def change(nodes):
        nodes["model.cabs.report"][key] = nodes["model.cabs.report"].pop("compiled_code")

    edit(artifacts / "manifest.json", change)
    embedded.crawl(artifacts)

    assert sources(embedded, "main/report", "zone")[0] == "city/main/totals.zone"


def test_each_target_goes_to_the_source_that_lists_it(artifacts, tmp_path):
    (tmp_path / "catalog").mkdir()
    (tmp_path / "catalog" / "ground.toml").write_text(
        '[sources.city]\nuri = "postgresql://live.invalid/city"\ndbt_targets = ["prod"]\n'
        '[sources.sandbox]\nuri = "postgresql://test.invalid/city"\ndbt_targets = ["dev"]\n'
    )
    for name in ("prod", "other"):
        shutil.copytree(artifacts, tmp_path / name, ignore=shutil.ignore_patterns("run_results*"))

    with ground.connect(tmp_path / "catalog") as catalog:
        for name in ("nightly", "prod", "other"):
            catalog.crawl(tmp_path / name)

        assert (
            catalog.dataset("city/main/totals").uri == "postgresql://live.invalid/city/main/totals"
        )
        for prefix in ("city", "sandbox", "other/city"):
            assert sources(catalog, f"{prefix}/main/report")[0] == f"{prefix}/main/totals"


def test_a_table_that_was_joined_to_another_stays_joined(embedded, artifacts, lake):
    (lake / "takings.csv").write_text("zone,total\na,1\n")
    embedded.crawl(lake)
    embedded.crawl(artifacts)
    embedded.alias("city/main/totals", "takings.csv")

    assert embedded.crawl(artifacts).added == []
    assert embedded.dataset("takings.csv").description == "What each zone took."


def test_a_damaged_manifest_fails_alone_and_removes_nothing(embedded, project):
    embedded.crawl(project)
    manifest = project / "target" / "manifest.json"
    manifest.write_text(manifest.read_text()[:5000])

    report = embedded.crawl(project)

    assert [failure.name for failure in report.failed] == ["cabs/target/manifest.json"]
    assert (report.added, report.changed, report.removed) == ([], [], [])


def test_a_crawl_of_the_models_alone_reads_the_manifest_of_their_project(embedded, project):
    report = embedded.crawl(project / "models")

    assert report.failed == []
    assert "models/totals.sql" in report.added
    assert {edge.via.name for edge in embedded.lineage("main/totals", depth=1).edges} == {
        "models/totals.sql"
    }
    again = embedded.crawl(project / "models")
    assert (again.added, again.changed, again.removed) == ([], [], [])


def test_a_folder_of_other_scripts_in_a_project_is_crawled_alone(embedded, project):
    (project / "chores").mkdir()
    (project / "chores" / "look.sql").write_text("SELECT 1")

    assert embedded.crawl(project / "chores").added == ["chores/look.sql"]
