"""A disk that fills up gives a clear error, spoils nothing, and all works once there is room."""

import os
import resource
import subprocess
from contextlib import contextmanager, suppress

import pytest

import ground
from ground.catalog.core.operation import Upload
from ground.model.errors import Unavailable
from ground.model.writes import NewVersion
from tests.catalog.shop import deliver, fill
from tests.support.servers import serving
from tests.support.tables import table

KIB = 1024


class Disk:
    """A small file system of its own. For a user who may not mount one, a limit on file size."""

    def __init__(self, folder):
        self.folder = folder
        mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
        self.is_mounted = subprocess.run(mount, capture_output=True, check=False).returncode == 0

    @contextmanager
    def full(self, room=0):
        limits, ballast = resource.getrlimit(resource.RLIMIT_FSIZE), self.folder / "ballast"
        if self.is_mounted:
            usage = os.statvfs(self.folder)
            ballast.write_bytes(bytes(usage.f_bavail * usage.f_frsize - room))
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            ballast.unlink(missing_ok=True)


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    disk = Disk(tmp_path / "disk")
    yield disk
    if disk.is_mounted:
        subprocess.run(["umount", "--lazy", disk.folder], check=True)


@pytest.mark.parametrize("room", [0, 8, 40, 120, 200, 280, 360, 440])
def test_a_first_crawl_that_runs_out_of_room_anywhere_is_finished_by_the_next(disk, lake, room):
    fill(lake)
    with disk.full(room * KIB), suppress(Unavailable), ground.connect(disk.folder) as catalog:
        catalog.crawl(lake)
        assert room

    with ground.connect(disk.folder) as catalog:
        assert catalog.verify().faults == ()
        assert not catalog.crawl(lake).failed
        assert [len(catalog.history(hit.id)) for hit in catalog.search("customer")] == [1, 1]
        assert len(catalog.lineage("report.csv").edges) == 2
        assert "lake/raw/customers.csv" in {match.name for match in catalog.related("orders.csv")}


def test_an_open_catalog_answers_while_its_disk_is_full_and_writes_again_after(disk, lake):
    with ground.connect(disk.folder) as catalog:
        catalog.crawl(fill(lake))
        catalog.create_item("model")
        deliver(lake, last="oops!")
        with disk.full():
            with pytest.raises(Unavailable, match=r"catalog\.db"):
                catalog.batch(versions=[NewVersion("model", {"n": n}) for n in range(1000)])
            with pytest.raises(Unavailable, match=r"catalog\.db"):
                catalog.crawl(lake)
            assert (catalog.versions("model"), len(catalog.history("orders.csv"))) == ([], 1)

        assert catalog.crawl(lake).changed == ["lake/raw/orders.csv", "lake/report.csv"]
        assert catalog.verify().faults == ()


def test_an_export_and_a_recipe_that_do_not_fit_leave_the_old_files(catalog, disk, lake):
    export, output = disk.folder / "backup.jsonl", disk.folder / "clean.csv"
    recipe, source = lake / "tidy.recipe", lake / "raw.csv"
    recipe.write_text('[[step]]\ndo = "drop"\ncolumn = "note"\n')
    source.write_text(table(10))
    catalog.run_recipe(recipe, source, output)
    catalog.export(export)
    before = {path: path.read_bytes() for path in disk.folder.iterdir()}
    source.write_text(table(2000))
    catalog.crawl(source)

    with disk.full(4 * KIB):
        with pytest.raises(Unavailable, match=r"backup\.jsonl cannot be written"):
            catalog.export(export)
        with pytest.raises(Unavailable):
            catalog.run_recipe(recipe, source, output)

    assert {path: path.read_bytes() for path in disk.folder.iterdir()} == before
    assert len(catalog.history("clean.csv")) == 1
    assert catalog.run_recipe(recipe, source, output).rows == 2000


def test_a_table_with_no_room_to_spill_fails_and_is_read_by_the_next_crawl(
    embedded, disk, lake, little_memory, monkeypatch
):
    (lake / "large.csv").write_text("code\n" + "".join(f"{n:0500}x\n" for n in range(2000)))
    monkeypatch.setattr("tempfile.tempdir", str(disk.folder))

    with little_memory():
        with disk.full(512 * KIB):
            [failure] = embedded.crawl(lake).failed
        assert "set TMPDIR" in failure.cause
    assert embedded.crawl(lake).added == ["lake/large.csv"]


def test_an_upload_that_the_server_has_no_room_for_is_refused(
    embedded, disk, tmp_path, monkeypatch
):
    token, file = embedded.create_token("tester", "writer").token, tmp_path / "orders.csv"
    file.write_text(table(200_000))
    monkeypatch.setenv("TMPDIR", str(disk.folder))

    with (
        disk.full(1024 * KIB),
        serving(tmp_path / "catalog") as url,
        ground.connect(url, token) as remote,
    ):
        with pytest.raises(Unavailable, match="temporary folder"):
            remote.register_dataset("orders", file=Upload(str(file)))
        assert remote.datasets() == []
