"""The steps of docs/operations.md, on a catalog that is being written."""

import os
import re
import shlex
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

import ground
from ground.model.errors import Conflict
from ground.model.writes import NewItem, NewVersion
from tests.catalog.shop import fill
from tests.support.servers import GROUND

PAGE = Path(__file__).parents[2] / "docs" / "operations.md"
BACK_UP, RESTORE, *_ = re.findall(r"```sh\n(.*?)```", PAGE.read_text().split("## Backups")[1], re.S)


def follow(steps, location, folder):
    script = f'ground() {{ {shlex.join(GROUND)} "$@"; }}\n{steps}'
    environment = os.environ | {"GROUND_CATALOG": str(location)}
    subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, check=True)


def test_a_live_catalog_is_restored_as_it_was_at_one_moment(set_up, lake, tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    backed_up = threading.Event()

    def write(numbers):
        """Each commit also has a record, the reply to its key."""
        for n in numbers:
            versions = [NewVersion(key, {"n": n}) for key in ("left", "right")]
            catalog.once(f"key-{n}").batch(versions=versions)
            if backed_up.wait(0.005):
                break

    with set_up(tmp_path / "old") as location, ground.connect(location) as catalog:
        orders = catalog.register(fill(lake) / "raw" / "orders.csv", "orders")
        catalog.batch([NewItem("left"), NewItem("right")])
        write([0])
        with ThreadPoolExecutor() as pool:
            writing = pool.submit(write, count(1))
            try:
                follow(BACK_UP, location, tmp_path)
            finally:
                backed_up.set()
            writing.result()
        written = catalog.versions("left")[::-1]

    with set_up(tmp_path / "new") as location:
        follow(RESTORE, location, tmp_path)
        with ground.connect(location) as restored:
            kept = restored.versions("left")[::-1]
            assert kept and kept == written[: len(kept)]
            assert len(restored.versions("right")) == len(kept)
            assert (tmp_path / "backup.jsonl").read_text().count('"space":"replies"') == len(kept)
            assert restored.dataset(restored.search("orders")[0].id) == orders


def test_a_write_is_refused_and_not_lost_in_the_midst_of_an_export(embedded):
    lines = embedded.export_lines()
    next(lines)

    with pytest.raises(Conflict, match="still reading an export"):
        embedded.create_item("model")

    lines.close()
    assert embedded.create_item("model").key == "model"
