"""Loading the library quickly, by means that suit only a process of our own."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# The clients of Neo4j, Elasticsearch and HTTP each load some of these if they are installed,
# for features that Ground never asks of them. That takes several times as long as a search.
UNASKED = ("aiohttp", "httpx", "httpx._main", "numpy", "pandas", "pyarrow", "requests")


@contextmanager
def quickly(needing: str | None = None) -> Iterator[None]:
    """A block in which the rest of UNASKED seem not to be installed, and no garbage is sought."""
    known = len(sys.modules)
    hidden = [name for name in UNASKED if name != needing and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
        if len(sys.modules) > known:
            gc.freeze()  # modules are never garbage, yet each collection would go through them
        gc.enable()
