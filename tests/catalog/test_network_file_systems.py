import sqlite3

import pytest

import ground
from ground.storage.embedded import mounts


@pytest.mark.parametrize(("kind", "is_warned"), [("nfs4", True), ("ext4", False)])
def test_opening_a_catalog_on_a_network_file_system_says_so(
    tmp_path, monkeypatch, caplog, kind, is_warned
):
    (tmp_path / "mounts").write_text(f"disk / ext4 rw 0 0\nhost:/x {tmp_path} {kind} rw 0 0\n")
    monkeypatch.setattr(mounts, "MOUNTS", tmp_path / "mounts")

    with ground.connect(tmp_path / "catalog") as catalog:
        catalog.datasets()

    assert ("network file system" in caplog.text) == is_warned


def test_an_old_sqlite_is_refused_with_the_version_that_is_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))

    with pytest.raises(ground.GroundError, match=r"SQLite 3\.33"):
        ground.connect(tmp_path / "catalog").datasets()
