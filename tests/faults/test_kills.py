"""A few of the kills of `python -m benchmarks.kills`."""

import subprocess
import sys

import pytest

from benchmarks.kills import kill_often
from benchmarks.victims import WORKS
from ground.atomic_write import atomic_write
from ground.model.errors import Conflict


@pytest.mark.parametrize("kind", WORKS)
def test_what_was_acknowledged_outlives_a_kill_and_nothing_is_half_there(kind, set_up, tmp_path):
    assert kill_often(kind, set_up, tmp_path, kills=2) >= 2


def test_the_workers_of_a_process_that_is_killed_end_too():
    dying = (
        "import os, time; from ground.storage.embedded.pool import _pool;"
        "_pool().submit(os.getpid).result(); _pool().submit(time.sleep, 300); time.sleep(0.2);"
        "os.kill(os.getpid(), 9)"
    )

    # Its output stays open for as long as any of its workers lives.
    assert subprocess.run(
        [sys.executable, "-c", dying], capture_output=True, timeout=240
    ).returncode


def test_a_file_that_is_written_again_clears_the_draft_of_an_earlier_writer(tmp_path):
    path = tmp_path / "[out].csv"

    with pytest.raises(Conflict, match="another writer"), atomic_write(path) as earlier:
        earlier.write(b"earlier")
        with atomic_write(path) as later:
            later.write(b"later")

    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {path.name: "later"}
