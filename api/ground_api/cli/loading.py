"""Loading the library quickly, by means that suit only a process of our own."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# The clients of Neo4j, Elasticsearch and HTTP each load some of these if they are installed,
# for features that Ground never asks of them. That takes several times as long as a search.
UNASKED = ("aiohttp", "httpx._main", "numpy", "pandas", "pyarrow", "requests")


@contextmanager
def quickly() -> Iterator[None]:
    """A block in which UNASKED seem not to be installed, and no garbage is looked for."""
    hidden = [name for name in UNASKED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        for name in hidden:
            del sys.modules[name]
