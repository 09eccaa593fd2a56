import json
import shutil

import pytest

from ground.catalog.datasets.authorship import authorship
from ground.catalog.local import open_local
from tests.support.repository import Repository

FIRST = "INSERT INTO paid\nSELECT id, zone, fare\nFROM trips\n"
SECOND = "INSERT INTO paid\nSELECT id, zone, fare\nFROM rides\n"


@pytest.fixture
def repo(lake):
    return Repository(lake)


def commits(catalog, name):
    return [(v.tags.get("ground.commit"), v.author) for v in catalog.history(name)]


def test_a_script_has_a_version_and_its_lineage_for_each_commit_that_changed_it(catalog, repo):
    first = repo.commit({"job.sql": FIRST})
    repo.commit({"notes.md": "words"}, "cy")
    second = repo.commit({"job.sql": SECOND}, "bo")

    report = catalog.crawl(repo.folder)

    assert (report.added, report.changed, report.unchanged) == (["lake/job.sql"], [], [])
    assert commits(catalog, "job.sql") == [(second, "bo"), (first, "ann")]
    texts = [catalog.script("job.sql", version=v.id) for v in catalog.history("job.sql")]
    assert [(s.text, s.inputs) for s in texts] == [(SECOND, ("rides",)), (FIRST, ("trips",))]
    assert catalog.verify().faults == ()


def test_the_repository_has_gits_own_parents_and_authors(remote, repo):
    base = repo.commit({"job.sql": FIRST})
    repo.git("switch", "--quiet", "--create", "side")
    side = repo.commit({"job.sql": SECOND}, "bo")
    repo.git("switch", "--quiet", "main")
    main = repo.commit({"other.sql": "SELECT 1"})
    repo.git("merge", "side", "--message=Merge", author="cy")

    remote.crawl(repo.folder)

    versions = {v.id: v for v in remote.history("lake.git")}
    hashes = {id: v.tags["ground.commit"] for id, v in versions.items()}
    assert {
        hashes[id]: ([hashes[p] for p in v.parents], v.author) for id, v in versions.items()
    } == {
        base: ([], "ann"),
        side: ([base], "bo"),
        main: ([base], "ann"),
        repo.git("rev-parse", "HEAD"): ([main, side], "cy"),
    }
    assert commits(remote, "job.sql") == [(side, "bo"), (base, "ann")]
    assert len(remote.items(type="principal")) == 3


def test_a_later_crawl_adds_only_the_new_commits(embedded, repo):
    repo.commit({"jobs/job.sql": FIRST})
    embedded.crawl(repo.folder)
    assert embedded.crawl(repo.folder).unchanged == ["lake/jobs/job.sql"]
    repo.commit({"jobs/job.sql": SECOND})

    assert embedded.crawl(repo.folder).changed == ["lake/jobs/job.sql"]
    embedded.crawl(repo.folder / "jobs")

    assert len(embedded.history("job.sql")) == len(embedded.history("lake.git")) == 2


def test_an_edit_has_no_commit_until_it_is_committed(embedded, repo, tmp_path):
    first = repo.commit({"job.sql": FIRST})
    repo.write({"job.sql": SECOND})
    embedded.crawl(repo.folder)
    edit, _ = embedded.history("job.sql")
    store = open_local(tmp_path / "catalog").store
    assert "ground.commit" not in edit.tags
    assert authorship(store, edit) is None

    second = repo.commit({}, "bo")
    embedded.crawl(repo.folder)

    assert [commit for commit, _ in commits(embedded, "job.sql")] == [None, first]
    assert (authorship(store, edit).commit, authorship(store, edit).author) == (second, "bo")
    store.close()


def test_a_renamed_script_keeps_its_history_and_a_deleted_one_is_removed(embedded, repo):
    repo.commit({"job.sql": FIRST, "old.sql": "SELECT 1", "draft.sql": "SELECT 2"})
    embedded.crawl(repo.folder)
    id = embedded.script("job.sql").id
    repo.git("mv", "job.sql", "pay.sql")
    repo.git("rm", "old.sql")
    repo.commit({"pay.sql": FIRST + "-- renamed\n", "unsaved.sql": "SELECT 3"})
    (repo.folder / "unsaved.sql").unlink()

    report = embedded.crawl(repo.folder)

    assert (embedded.script("pay.sql").id, embedded.script("pay.sql").removed) == (id, False)
    assert report.removed == ["lake/old.sql"]
    assert [script.name for script in embedded.datasets(type="script")] == [
        "lake/draft.sql",
        "lake/pay.sql",
    ]


def test_a_commit_made_after_an_output_was_written_is_not_paired_with_it(embedded, repo):
    repo.commit({"job.sql": FIRST, "trips.csv": "id,zone,fare\n1,a,2\n"})
    repo.write({"paid.csv": "id,zone,fare\n1,a,3\n"})
    repo.commit({"job.sql": FIRST.replace("fare", "fare * 100 AS fare")})

    embedded.crawl(repo.folder)

    (edge,) = (i for i in embedded.items(kind="lineage_edge", type="ground.flow"))
    (fed,) = (v for v in embedded.versions(edge.id, kind="lineage_edge") if v.tags["ground.fed"])
    assert fed.tags["ground.via_version"] == embedded.history("job.sql")[-1].id


def test_a_folder_that_git_does_not_track_brings_no_history(embedded, repo):
    repo.commit({"job.sql": FIRST})
    repo.write({"scratch/try.sql": SECOND})

    embedded.crawl(repo.folder / "scratch")

    assert not embedded.items(type="repository")


def test_an_empty_or_shallow_repository_is_crawled(embedded, repo, tmp_path):
    repo.write({"job.sql": FIRST})
    assert embedded.crawl(repo.folder).added == ["lake/job.sql"]
    repo.commit({})
    last = repo.commit({"job.sql": SECOND})
    repo.git("clone", "--quiet", "--depth=1", repo.folder.as_uri(), str(tmp_path / "clone"))

    assert not embedded.crawl(tmp_path / "clone").failed
    assert commits(embedded, "clone/job.sql") == [(last, "ann")]


def test_a_damaged_repository_is_reported_and_its_files_are_cataloged(embedded, repo):
    head = repo.commit({"job.sql": FIRST})
    shutil.rmtree(repo.folder / ".git" / "objects" / head[:2])

    report = embedded.crawl(repo.folder)

    assert report.added == ["lake/job.sql"]
    assert "git history" in report.failed[0].cause


def test_an_author_whose_name_is_an_address_is_kept_without_it(embedded, repo):
    commit = repo.commit({"job.sql": FIRST}, "ann@home.example")

    embedded.crawl(repo.folder)

    assert commits(embedded, "job.sql") == [(commit, "ann")]


def test_all_that_is_kept_by_a_files_uri_follows_it_in_a_move(embedded, repo, lake, tmp_path):
    repo.commit({"a.sql": "CREATE TABLE b AS SELECT 1 AS n"})
    repo.commit({"a.sql": "CREATE TABLE b AS SELECT 2 AS n"})
    embedded.crawl(lake)

    def keys_under(folder):
        lines = map(json.loads, embedded.export_lines())
        keys = ((line.get("space"), str(line.get("key"))) for line in lines)
        uri = folder.as_uri()
        return {(space, key.removeprefix(uri)) for space, key in keys if key.startswith(f"{uri}/")}

    before = keys_under(lake)
    embedded.move_source("lake", lake.rename(tmp_path / "moved"))

    assert "git_code_keys" in dict(before)
    assert keys_under(tmp_path / "moved") == before
