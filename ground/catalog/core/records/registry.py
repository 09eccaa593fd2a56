"""Every space of records, by its stored name."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from ground.catalog.core import records
from ground.catalog.core.space import Space

SPACES: dict[str, Space[Any]] = {
    value.name: value
    for module in iter_modules(records.__path__, f"{records.__name__}.")
    if module.name != __name__
    for value in vars(import_module(module.name)).values()
    if isinstance(value, Space)
}
