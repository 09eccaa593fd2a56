"""How long a command takes, against starting Python with click: `python -m benchmarks.startup`.

Given the settings file of a running cluster, it also searches that.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import ground
from benchmarks import warehouse
from benchmarks.timing import race, report
from tests.servers import GROUND, serving

HELP_TARGET, SEARCH_TARGET = 3, 10


def main(scratch: Path, cluster: str | None = None) -> None:
    with ground.connect(scratch / "catalog") as catalog:
        warehouse.grow(catalog, range(1000))
        token = catalog.create_token("reader", "reader").token
    # Both sides get compiled modules, as an installed program has.
    env = os.environ | {"PYTHONPYCACHEPREFIX": str(scratch), "PYTHONDONTWRITEBYTECODE": ""}
    run = partial(subprocess.run, env=env, stdout=subprocess.DEVNULL, check=True)

    def compare(name: str, target: int, *words: object) -> None:
        ours, bare = [*GROUND, *map(str, words)], [sys.executable, "-c", "import click"]
        timed = race(partial(run, ours), partial(run, bare), pairs=15)
        report(f"{name} / import click", 1 / timed.ratio, at_most=target, detail=timed)

    compare("ground --help", HELP_TARGET, "--help")
    with serving(scratch / "catalog") as url:
        places = {"a folder": scratch / "catalog", "a URL": url}
        for name, place in (places | ({"a cluster": cluster} if cluster else {})).items():
            words = "--catalog", place, "--token", token, "search", "orders"
            compare(f"ground search, in {name}", SEARCH_TARGET, *words)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:2])
