"""The two set-ups, for the programs that put either through its faults."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.cluster import Cluster
from tests.support.servers import embedded

# Given a folder of its own, this yields the location of an empty catalog.
SetUp = Callable[[Path], AbstractContextManager[Path]]


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options that `chosen` reads."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--cluster",
        metavar="DIR",
        type=Path,
        help="use the servers of `deploy/cluster up DIR`, and ERASE their catalog",
    )
    return parser


@contextmanager
def chosen(options: argparse.Namespace) -> Iterator[tuple[SetUp, Path]]:
    """The set-up that the options ask for, and a folder to work in."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        yield Cluster(options.cluster.resolve()).catalog if options.cluster else embedded, folder
