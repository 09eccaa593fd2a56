"""Real servers on loopback, which end with the test that started them."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

GROUND = [sys.executable, "-m", "ground_api.cli"]


@contextmanager
def serving(location, workers=1):
    """`ground serve` on a free port. Yields its URL."""
    command = [*GROUND, "--catalog", str(location), "serve", "--port=0", f"--workers={workers}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://[\d.]+:\d+", server.stdout.readline())[0]
        finally:
            server.terminate()


@contextmanager
def embedded(folder: Path) -> Iterator[Path]:
    yield folder / "catalog"
