"""How long a command takes, against starting Python with click.

`python -m benchmarks.startup [embedded | cluster]`
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import ground
from benchmarks import warehouse
from benchmarks.cluster import running
from benchmarks.timing import race, report
from tests.support.servers import GROUND, serving

HELP_TARGET, SEARCH_TARGET = 3, 10
WARMING_SEARCHES = 200  # for servers that have just started to compile their code


def main(scratch: Path, set_ups: list[str]) -> None:
    with ground.connect(scratch / "catalog") as catalog:
        warehouse.grow(catalog, range(1000))
        token = catalog.create_token("reader", "reader").token
        catalog.export(scratch / "export.jsonl")
    # Both sides get compiled modules, as an installed program has.
    env = os.environ | {"PYTHONPYCACHEPREFIX": str(scratch), "PYTHONDONTWRITEBYTECODE": ""}
    run = partial(subprocess.run, env=env, stdout=subprocess.DEVNULL, check=True)

    def compare(name: str, target: int, *words: object) -> None:
        ours, bare = [*GROUND, *map(str, words)], [sys.executable, "-c", "import click"]
        timed = race(partial(run, ours), partial(run, bare), pairs=15)
        report(f"{name} / import click", 1 / timed.ratio, at_most=target, detail=timed)

    def search(name: str, place: object) -> None:
        words = "--catalog", place, "--token", token, "search", "orders"
        compare(f"ground search, in {name}", SEARCH_TARGET, *words)

    compare("ground --help", HELP_TARGET, "--help")
    if "embedded" in set_ups:
        search("a folder", scratch / "catalog")
        with serving(scratch / "catalog") as url:
            search("a URL", url)
    if "cluster" in set_ups:
        with running("cluster") as cluster, cluster.catalog(scratch) as settings:
            with ground.connect(settings) as catalog:
                catalog.import_(scratch / "export.jsonl")
                for _ in range(WARMING_SEARCHES):
                    catalog.search("orders")
            search("a cluster", settings)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder), sys.argv[1:] or ["embedded", "cluster"])
