"""The `ground` command. Each module in `commands` adds its own, and imports little until run."""

from importlib import import_module
from pkgutil import iter_modules

from ground_api.cli import commands
from ground_api.cli.common import main

__all__ = ["main"]

for _module in iter_modules(commands.__path__, f"{commands.__name__}."):
    import_module(_module.name)
