"""A dbt project over several nights. Its artifacts are written here, since dbt takes seconds."""

import json
import os
import re
from datetime import UTC, datetime

import duckdb
import fsspec
import pytest

from ground_crawlers.dbt.alignment import aligned
from tests.support.repository import Repository

MACRO = "-- Money\n{% macro dollars(x) %}\n  {{ x }} / 100\n{% endmacro %}\n"
MODEL = "{{ config(materialized='table') }}\n\nselect id,\n  {{ dollars('cents') }} as paid\nfrom {{ ref('trips') }}\nwhere id > {{ var('first') }}"  # noqa: E501
FILES = {
    ".gitignore": "target\n*.duckdb\n",
    "dbt_project.yml": "name: cabs\nprofile: cabs\nvars:\n  first: 0\n",
    "profiles.yml": "cabs: {target: prod, outputs: {prod: {path: ../warehouse/city.duckdb}}}\n",
    "macros/dollars.sql": MACRO,
    "models/fares.sql": MODEL,
    "models/refunds.sql": MODEL,
}


def trips(scale=1):
    rows = (f"{n},{(900 + n * 37 % 200) * scale}\n" for n in range(1, 201))
    return {"seeds/trips.csv": "id,cents\n" + "".join(rows)}


def node(name, kind="model", path=None, package="cabs", **more):
    path = f"models/{name}.sql" if path is None else path
    place = {"database": "city", "schema": "main", "original_file_path": path}
    fields = {"name": name, "resource_type": kind, "package_name": package, **place, **more}
    return {f"{kind}.{package}.{name}": fields}


def artifact(project="cabs", **parts):
    now = datetime.now(UTC).isoformat()
    metadata = {"dbt_schema_version": "v12", "project_name": project, "adapter_type": "duckdb"}
    return json.dumps({"metadata": metadata | {"generated_at": now, "invocation_id": now}, **parts})


class Project(Repository):
    def __init__(self, root, catalog):
        (root / "cabs").mkdir(parents=True)
        (root / "warehouse").mkdir()
        super().__init__(root / "cabs")
        self.root, self.catalog, self.more = root, catalog, {}
        self.commit(FILES | trips())

    def build(self, which="build", **statuses):
        """Compile and run as dbt would, then crawl."""
        macro = (self.folder / "macros/dollars.sql").read_text()
        first = re.search(r"first: (\d+)", (self.folder / "dbt_project.yml").read_text())[1]
        body = re.search("%}(.*){%", macro, re.S)[1].replace("{{ x }}", "cents")
        uses = {"nodes": ["seed.cabs.trips"], "macros": ["macro.cabs.dollars"]}
        nodes = node("trips", "seed", "seeds/trips.csv")
        with duckdb.connect(self.root / "warehouse/city.duckdb") as database:
            database.execute(f"CREATE OR REPLACE TABLE trips AS FROM '{self.folder}/seeds/*.csv'")
            for name in ("fares", "refunds"):
                sql = raw = (self.folder / f"models/{name}.sql").read_text().strip()
                for text in ("", body, "city.main.trips", first):
                    sql = re.sub("{{.*?}}", text, sql, count=1)
                if name not in statuses:
                    database.execute(f"CREATE OR REPLACE TABLE {name} AS {sql}")
                code = {"raw_code": raw, "compiled_code": sql, "depends_on": uses}
                nodes |= node(name, **code | self.more.get(name, {}))
        tested = {"attached_node": "model.cabs.fares", "test_metadata": {"name": "not_null"}}
        tested |= {"column_name": "paid"} | self.more.get("paid", {})
        nodes |= node("paid", "test", "models/schema.yml", **tested)
        macro_sql = macro[macro.index("{%") :].strip()
        macros = node("dollars", "macro", "macros/dollars.sql", macro_sql=macro_sql)
        results = [
            {
                "unique_id": key,
                "failures": 3,
                "message": "Cannot cast 'ann@x.org'",
                "status": status,
            }
            for key, fields in nodes.items()
            if (status := statuses.get(fields["name"], "success"))
        ]
        manifest = artifact(nodes=nodes, macros=macros, **self.more.get("manifest", {}))
        run = artifact(results=results, args={"which": which})
        self.write({"target/prod/manifest.json": manifest, "target/prod/run_results.json": run})
        report = self.catalog.crawl(self.root)
        assert not report.failed
        return report


@pytest.fixture
def project(embedded, tmp_path):
    return Project(tmp_path / "work", embedded)


def test_a_table_is_one_dataset_with_another_target_path_and_a_database_elsewhere(project):
    added = project.build().added

    assert [name for name in added if "fares" in name or "target" in name] == [
        "work/cabs/models/fares.sql",
        "work/warehouse/city.duckdb/main/fares",
    ]
    edge = project.catalog.lineage("main/fares", "paid").edges[0]
    assert (edge.source.column, edge.line) == ("cents", 4)


@pytest.mark.parametrize(
    ("path", "old", "new", "line"),
    [("macros/dollars.sql", " / 100", "", 3), ("dbt_project.yml", "first: 0", "first: 150", 4)],
)
def test_an_edit_that_many_models_share_is_one_cause(project, path, old, new, line):
    project.build()
    text = FILES[path].replace(old, new)
    commit = project.commit({path: text}, "bo")
    project.commit({path: text + "\n# {# A note #}\n", "models/fares.sql": MODEL + " -- ok"}, "cy")
    project.build()

    [cause] = project.catalog.causes()

    blame = cause.blame
    assert (blame.origin.name, blame.line) == (f"work/cabs/{path}", line)
    assert (blame.commit, blame.author) == (commit, "bo")
    assert {effect.dataset.rpartition("/")[2] for effect in cause.effects} == {"fares", "refunds"}


def test_a_macros_edit_is_blamed_though_the_model_was_edited_elsewhere_too(project):
    project.build()
    commit = project.commit({"macros/dollars.sql": MACRO.replace(" / 100", "")}, "bo")
    project.commit({"models/fares.sql": MODEL.replace("select id,", "select id, 1 as one,")}, "cy")
    project.build()

    assert {cause.blame.commit for cause in project.catalog.causes()} == {commit}


def test_a_model_that_dbt_skipped_is_not_blamed_for_its_uncompiled_text(project):
    project.build()
    project.commit({"models/fares.sql": MODEL.replace("select", "SELECT")}, "cy")
    commit = project.commit(trips(100), "bo")
    project.more = {"fares": {"compiled_code": None}}
    project.build()

    assert {cause.blame.commit for cause in project.catalog.causes()} == {commit}


def test_a_test_of_whole_rows_is_blamed_on_an_edit_to_any_column(project):
    project.more = {"paid": {"column_name": None, "test_metadata": {"name": "expression_is_true"}}}
    project.build()
    commit = project.commit({"models/fares.sql": MODEL.replace("select id", "select id + 1 as id")})
    project.build(paid="fail")

    assert {cause.blame.commit for cause in project.catalog.causes()} == {commit}


def test_published_docs_do_not_take_the_place_of_the_projects_manifest(project):
    old = node("fares", database="elsewhere", raw_code="select 1", compiled_code="select 1")
    project.write({"docs/manifest.json": artifact(nodes=old)})
    project.commit({"profiles.yml": FILES["profiles.yml"].replace("prod", "dev")})
    project.build()
    (project.folder / "target/prod").rename(project.folder / "target/dev")
    project.catalog.crawl(project.root)

    assert "cents" in project.catalog.script("work/cabs/models/fares.sql").text


def test_an_edit_to_a_model_is_blamed_on_the_line_of_its_file(project):
    project.build()
    commit = project.commit({"models/fares.sql": MODEL + "\n  and id < 20"}, "bo")
    project.build()

    [blame] = (cause.blame for cause in project.catalog.causes())

    assert (blame.origin.name, blame.line, blame.commit) == (
        "work/cabs/models/fares.sql",
        7,
        commit,
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [("select id", "SELECT id"), ("select id,", "select id,\n  2 * id as twice,"), ("{{", "\n{{")],
)
def test_a_later_harmless_commit_to_the_same_model_is_not_blamed(project, old, new):
    project.build()
    broken = MODEL + "\n  and id < 20"
    commit = project.commit({"models/fares.sql": broken}, "bo")
    project.commit({"models/fares.sql": broken.replace(old, new, 1)}, "cy")
    project.build()

    assert [(c.blame.commit, c.blame.author) for c in project.catalog.causes()] == [(commit, "bo")]


def test_a_failed_relationships_test_is_blamed_on_what_removed_the_parents_rows(project):
    project.more["paid"] = {
        "column_name": "id",
        "test_metadata": {"name": "relationships", "kwargs": {"field": "id"}},
        "depends_on": {"nodes": ["model.cabs.refunds", "model.cabs.fares"]},
    }
    project.build()
    commit = project.commit({"models/refunds.sql": MODEL + "\n  and id < 20"}, "bo")
    project.build(paid="fail")

    [cause] = project.catalog.causes()

    assert (cause.blame.commit, "failed_test" in {e.kind for e in cause.effects}) == (commit, True)


def test_an_edit_to_a_seed_is_blamed_on_its_commit_and_not_on_rows_added_later(project):
    project.build()
    commit = project.commit(trips(scale=100), "bo")
    project.commit({path: text + "201,95000\n" for path, text in trips(scale=100).items()}, "cy")
    project.build()

    assert {cause.blame.commit for cause in project.catalog.causes()} == {commit}


def test_a_failed_test_is_a_cause_until_it_passes(catalog, tmp_path):
    project = Project(tmp_path / "work", catalog)
    project.build(paid="fail")
    project.build("generate")  # which runs no test, and calls each a success

    [cause] = catalog.causes()
    assert [(e.kind, e.column, e.count) for e in cause.effects] == [("failed_test", "paid", 3)]

    project.build(paid="pass")
    assert catalog.causes() == []
    assert [run.checks[0].passed for run in catalog.runs("main/fares")] == [True, False]


def test_a_failed_model_and_those_skipped_after_it_are_one_cause(project):
    project.more["refunds"] = {"depends_on": {"nodes": ["model.cabs.fares"]}}
    project.build(fares="error", refunds="skipped", paid="skipped")

    [cause] = project.catalog.causes()

    assert (cause.blame.origin.name, len(cause.effects)) == ("work/cabs/models/fares.sql", 2)
    assert project.catalog.runs("main/fares")[0].error == "Cannot cast …"


@pytest.mark.parametrize(
    "files",
    [
        {"models/fares.sql": MODEL.replace("id >", "nothing >")},
        {"macros/dollars.sql": MACRO.replace("/ 100", "/ /")},
        {"seeds/trips.csv": trips()["seeds/trips.csv"].replace("cents", "price")},
    ],
)
def test_a_failed_model_is_blamed_on_the_commit_that_broke_it(project, files):
    project.build()
    commit = project.commit(files, "bo")
    project.build(fares="error", refunds="error")

    blamed = {e.dataset: c.blame.commit for c in project.catalog.causes() for e in c.effects}

    assert blamed["work/warehouse/city.duckdb/main/fares"] == commit


def test_a_stale_source_is_a_cause(project):
    project.more["manifest"] = {"sources": node("trips", "source", "models/schema.yml")}
    stale = {"unique_id": "source.cabs.trips", "max_loaded_at_time_ago_in_s": 7200}
    project.write({"target/prod/sources.json": artifact(results=[stale | {"status": "error"}])})
    project.build()

    [effect] = project.catalog.causes()[0].effects

    assert (effect.kind, "2:00:00 old" in effect.reason) == ("late", True)


def test_descriptions_owners_and_tags_arrive_and_never_replace_a_persons(project):
    columns = {"PAID": {"name": "PAID", "description": "In dollars."}}
    project.more["fares"] = {"columns": columns, "tags": ["daily"], "meta": {"owner": "finance"}}
    project.build()

    fares = project.catalog.dataset("main/fares")
    assert (fares.owner, fares.tags["dbt.tags"]) == ("finance", ["daily"])
    assert fares.columns[1].description == "In dollars."

    project.catalog.annotate("main/fares", owner="ann")
    project.more["fares"] = {"meta": {"owner": "sales"}}
    project.build()

    fares = project.catalog.dataset("main/fares")
    assert (fares.owner, "dbt.tags" in fares.tags, fares.columns[1].description) == (
        "ann",
        False,
        None,
    )


def test_a_metric_is_found_and_has_column_lineage(project):
    measures = [{"name": "takings", "expr": "paid", "agg": "sum"}]
    model = {"depends_on": {"nodes": ["model.cabs.fares"]}, "measures": measures}
    metric = {"type_params": {"input_measures": [{"name": "takings"}]}}
    project.more["manifest"] = {
        "semantic_models": node("rides", "semantic_model", **model),
        "metrics": node("revenue", "metric", **metric),
    }
    project.build()

    assert project.catalog.search("revenue")[0].name == "work/cabs/metrics/revenue"
    edges = project.catalog.lineage("metrics/revenue", "revenue").edges
    assert [edge.source.column for edge in edges] == ["takings", "paid", "cents", "cents"]
    assert project.catalog.unresolved() == []
    context = project.catalog.context("What was our revenue?")
    [table], [metric] = context.tables, context.metrics
    assert (table.name[-6:], metric.computed_from) == ("/fares", (f"SUM(paid) of {table.name}",))
    [issue] = project.catalog.review("SELECT revenue FROM metrics.revenue").issues
    assert "is not a table" in issue.message


def test_another_projects_model_keeps_its_description_and_gets_no_script(embedded, tmp_path):
    query = {"raw_code": "select id from {{ ref('fares') }}"}
    reads = {"depends_on": {"nodes": ["model.cabs.fares"]}}
    manifests = {
        "cabs": node("fares", description="What was paid.", raw_code="select 1 as id"),
        "mart": node("fares", path="") | node("report", package="mart", **query, **reads),
    }
    for name, nodes in manifests.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "manifest.json").write_text(artifact(name, nodes=nodes))
        added = embedded.crawl(tmp_path / name).added

    assert added == ["city/main/report", "mart/models/report.sql"]
    assert embedded.dataset("main/fares").description == "What was paid."


def test_an_ephemeral_model_is_looked_through_without_compiled_sql_on_a_store(embedded, tmp_path):
    def reading(name, column):
        sql = f"select {column} -- note\nfrom {{{{ ref('{name}') }}}}"
        return {"raw_code": sql, "depends_on": {"nodes": [f"model.cabs.{name}"]}}

    ephemeral = node("eph", config={"materialized": "ephemeral"}, **reading("stg", "a as b"))
    nodes = node("stg", raw_code="select 1 as a") | ephemeral | node("mart", **reading("eph", "b"))
    folder = f"memory://{tmp_path.name}"
    with fsspec.open(f"{folder}/manifest.json", "w") as file:
        file.write(artifact(nodes=nodes))

    assert not embedded.crawl(folder).failed
    assert [str(e.source) for e in embedded.lineage("main/mart", "b").edges] == ["city/main/stg.a"]


def test_fusions_placeholder_is_replaced_by_the_files(embedded, lake):
    nodes = node("fares", raw_code="--placeholder--", compiled_code="--placeholder--")
    (lake / "compiled/cabs/models").mkdir(parents=True)
    (lake / "compiled/cabs/models/fares.sql").write_text("select a from t")
    (lake / "manifest.json").write_text(artifact(nodes=nodes))
    embedded.crawl(lake)

    assert [str(edge.source) for edge in embedded.lineage("main/fares", "a").edges] == ["t.a"]


def test_a_database_that_could_be_either_of_two_names_the_setting(embedded, lake):
    for folder in ("one", "two"):
        (lake / folder).mkdir()
        with duckdb.connect(lake / folder / "city.duckdb") as database:
            database.execute("CREATE TABLE fares AS SELECT 1 AS id")
    (lake / "manifest.json").write_text(artifact(nodes=node("fares", raw_code="select 1 as id")))

    [failure] = embedded.crawl(lake).failed

    assert "dbt_targets" in failure.cause


def test_a_loop_and_a_macro_leave_the_later_lines_where_they_are():
    template = "select\n{% for c in cs %}\n  sum({{ c }}) as s,\n{% endfor %}\n{{ m() }} as x,\n y\nfrom {{ t }}"  # noqa: E501
    compiled = "select\n\n  sum(a) as s,\n\n  sum(b) as s,\n\n(1 -- one\n+ 2) as x,\n y\nfrom t"

    lines = aligned(compiled, template).split("\n")

    assert lines[2:] == ["sum(a) as s, sum(b) as s,", "", "(1 + 2) as x,", " y", "from t"]


@pytest.mark.parametrize("use", ["from money import *", "%run ./money.py"])
def test_an_edit_to_a_module_is_the_cause_in_the_scripts_that_use_it(embedded, lake, use):
    module = "def convert(t):\n    return t.assign(paid=t.cents / {})\n"
    script = "import pandas\nconvert(pandas.read_csv('seeds/trips.csv')).to_csv('out.csv')"
    repo = Repository(lake)
    repo.commit(trips() | {"job.py": f"{use}\n{script}", ".gitignore": "out.csv"})
    for divisor in (100, 1):
        commit = repo.commit({"money.py": module.format(divisor)}, "bo")
        query = f"SELECT *, cents / {divisor} AS paid FROM '{lake}/seeds/trips.csv'"
        duckdb.sql(query).to_csv(str(lake / "out.csv"))
        os.utime(lake / "out.csv")
        embedded.crawl(lake)

    [blame] = (cause.blame for cause in embedded.causes())

    assert (blame.origin.name, blame.line, blame.commit) == ("lake/money.py", 2, commit)
