"""From a location to a catalog, loading only what that kind of location needs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ground.model.errors import NotFound

if TYPE_CHECKING:
    from ground.catalog.catalog import Catalog
    from ground.catalog.core.operation import Connection

Location = str | os.PathLike[str] | None


def connect(location: Location = None, token: str | None = None) -> "Catalog":
    """Open a folder (made on first use), a cluster's `.toml` file, or an http(s) URL.

    The defaults are GROUND_CATALOG, or else the user's data folder, and GROUND_TOKEN.
    """
    from ground.catalog.catalog import Catalog

    return Catalog(open_connection(settled(location), token))


def open_connection(place: str | Path, token: str | None) -> "Connection":
    """The way for calls to reach a settled location."""
    if isinstance(place, Path):
        from ground.catalog.local import open_local

        return open_local(place)
    from ground.remote.client import HttpConnection

    return HttpConnection(place, token or os.environ.get("GROUND_TOKEN"))


def require_catalog(location: Location) -> None:
    """Raises NotFound for a folder that holds no catalog."""
    from ground.catalog.local import STORE_FILE

    place = settled(location)
    if isinstance(place, Path) and place.suffix != ".toml" and not (place / STORE_FILE).exists():
        raise NotFound(f"There is no catalog in {place}.")


def settled(location: Location) -> str | Path:
    """The URL or the absolute path that a location stands for."""
    given = os.fspath(location or os.environ.get("GROUND_CATALOG", ""))
    if given.startswith(("http://", "https://")):
        return given
    if not given:
        from platformdirs import user_data_path

        return user_data_path("ground")
    return Path(given).expanduser().absolute()
