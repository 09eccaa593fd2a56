"""Previews of a dbt project, which the branch never compiles."""

import shutil

import pytest

from tests.pipelines.test_dbt import built, project, run_dbt  # noqa: F401


@pytest.fixture
def branch(embedded, project, tmp_path):  # noqa: F811
    embedded.crawl(project)
    ignored = shutil.ignore_patterns("target", "*.duckdb")
    folder = shutil.copytree(project, tmp_path / "branch", ignore=ignored)

    def preview(name=None, old="", new=None):
        if name and new is None:
            (folder / name).unlink()
        elif name:
            text = (folder / name).read_text() if old else ""
            assert old in text
            (folder / name).write_text(text.replace(old, new))
        return embedded.preview(folder)

    return preview


def places(found):
    return {(one.name.rpartition("/")[2], one.column) for one in found}


@pytest.mark.parametrize(
    ("edit", "broken"),
    [
        (("models/fares.sql", "as fare", "as cents"), {("totals.sql", "fare")}),
        (("models/totals.sql", "select zone", "select zone as area"), {("schema.yml", "zone")}),
        (("seeds/trips.csv", "fare", "price"), {("fares.sql", "fare"), ("totals.sql", "fare")}),
        (("models/totals.sql",), {("report.sql", None)}),
        (("models/report.sql",), {("schema.yml", None), ("board", None)}),
        (("models/new.sql", "", "select tip from {{ ref('totals') }}"), {("new.sql", "tip")}),
        (("models/report.sql", "'totals'", "'total'"), {("report.sql", None)}),
    ],
)
def test_what_would_fail_to_build_breaks(branch, edit, broken):
    assert places(branch(*edit).breaking) == broken


def test_an_edit_to_a_macro_reaches_a_dashboard_and_its_owner(branch):
    assert branch().edited == ()

    found = branch("macros/cents.sql", "100", "1000")

    assert not found.breaking
    assert places(found.changed) == {("totals", "total"), ("report", "total"), ("board", None)}
    assert {(one.type, one.owner) for one in found.changed if one.owner} == {
        ("exposure", "finance")
    }
    assert {one.edits for one in found.changed} == {("macros/cents.sql",)}


def test_a_loop_that_gives_the_same_sql_has_no_effect(branch):
    loop = "{% for c in ['zone'] %}{{ c }},{% endfor %}"

    found = branch("models/totals.sql", "zone,", loop)

    assert (found.changed, found.no_effect) == ((), ("models/totals.sql",))


def test_a_model_that_asks_the_warehouse_is_not_checked(branch):
    found = branch("models/report.sql", "*", "{{ run_query('select 1') }}")

    assert "dbt compile" in found.unchecked[0].reason
    assert not found.no_effect


def test_dbts_own_macros_are_rendered_without_a_manifest(branch):
    cast = "{{ dbt.cast('zonex', dbt.type_string()) }} as zone,"

    found = branch("models/totals.sql", "zone,", cast)

    assert (places(found.breaking), found.unchecked) == ({("totals.sql", "zonex")}, ())


def test_a_source_that_duckdb_reads_from_a_file_is_that_file(embedded, project):  # noqa: F811
    (project / "data").mkdir()
    (project / "data" / "zones.csv").write_text("zone,borough\na,north\nb,south\n")
    (project / "models" / "sources.yml").write_text(
        "sources: [{name: city, meta: {external_location: 'data/{name}.csv'},"
        " tables: [{name: zones}]}]"
    )
    model = project / "models" / "boroughs.sql"
    model.write_text("select zone, borough from {{ source('city', 'zones') }}")
    run_dbt(project, "build")
    embedded.crawl(project)

    model.write_text(model.read_text().replace("borough", "borough as area"))
    found = embedded.preview(project)

    assert not found.breaking
    assert places(found.changed) == {("boroughs", "borough"), ("boroughs", "area")}
