"""Each stated limit, just under and just over."""

import json

import pytest

from ground.catalog.lineage import workflows
from ground_crawlers import git
from ground_crawlers.dbt import files
from tests.support.repository import Repository

MANIFEST = '{"metadata": {"dbt_schema_version": "v12"}}'


@pytest.mark.parametrize("commits", [2, 3])
def test_a_crawl_reads_the_newest_commits(embedded, lake, monkeypatch, commits):
    monkeypatch.setattr(git, "MAX_COMMITS", 2)
    repo = Repository(lake)
    made = [repo.commit({"job.sql": f"SELECT {n}"}) for n in range(commits)]

    embedded.crawl(lake)

    assert [v.tags["ground.commit"] for v in embedded.history("job.sql")] == made[::-1][:2]


@pytest.mark.parametrize("statements", [2, 3])
def test_a_workflow_keeps_its_first_edges(embedded, lake, monkeypatch, statements):
    monkeypatch.setattr(workflows, "MAX_EDGES", 2)
    (lake / "job.sql").write_text("".join(f"SELECT a FROM t{n};" for n in range(statements)))

    embedded.crawl(lake)

    assert [step.uses for step in embedded.workflow("job.sql").operations] == [("t0",), ("t1",)]


def test_a_manifest_is_read_up_to_its_size(embedded, lake, monkeypatch):
    monkeypatch.setattr(files, "MAX_ARTIFACT_BYTES", len(MANIFEST))
    (lake / "manifest.json").write_text(MANIFEST)
    assert embedded.crawl(lake).failed == []

    (lake / "manifest.json").write_text(MANIFEST + " ")
    assert f"limit of {len(MANIFEST)} bytes" in embedded.crawl(lake).failed[0].cause


@pytest.mark.parametrize("odd", [{"original_file_path": "x" * 3000}, {"name": "x" * 3000}])
def test_a_manifest_with_too_long_a_name_fails_alone(embedded, lake, odd):
    model = {"resource_type": "model", "name": "m", "original_file_path": "m.sql"} | odd
    (lake / "manifest.json").write_text(json.dumps(json.loads(MANIFEST) | {"nodes": {"m": model}}))
    (lake / "trips.csv").write_text("id\n1\n")

    report = embedded.crawl(lake)

    assert ([each.name for each in report.failed], report.added) == (
        ["lake/manifest.json"],
        ["lake/trips.csv"],
    )
