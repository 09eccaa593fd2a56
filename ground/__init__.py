"""Ground: a catalog that knows what data exists, what made it, and what looks wrong in it."""

from importlib import import_module
from typing import TYPE_CHECKING

from ground.model.errors import GroundError

if TYPE_CHECKING:
    from ground.catalog.data_diff.comparing import compare
    from ground.connection import connect
    from ground.contracts.files import check
    from ground.lineage import script_lineage, sql_lineage
    from ground.profiling import profile
    from ground.quality import audit
    from ground.tables import read
    from ground.wrangling import learn_split, query

__all__ = [
    "GroundError",
    "audit",
    "check",
    "compare",
    "connect",
    "learn_split",
    "profile",
    "query",
    "read",
    "script_lineage",
    "sql_lineage",
]

# Loaded on first use, so that a command that needs no table never pays for pyarrow.
_HOMES = {
    "audit": "ground.quality",
    "compare": "ground.catalog.data_diff.comparing",
    "check": "ground.contracts.files",
    "connect": "ground.connection",
    "learn_split": "ground.wrangling",
    "load_ipython_extension": "ground.notebook",
    "profile": "ground.profiling",
    "query": "ground.wrangling",
    "read": "ground.tables",
    "script_lineage": "ground.lineage",
    "sql_lineage": "ground.lineage",
    "unload_ipython_extension": "ground.notebook",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ground' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
