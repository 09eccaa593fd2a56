"""Opening a catalog. Each kind of location imports only the libraries that it needs."""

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

    The defaults are GROUND_CATALOG, or else the user's data folder, and GROUND_TOKEN. With no
    token, a server that takes Kerberos tickets is sent the user's.
    """
    from ground.catalog.catalog import Catalog

    return Catalog(open_connection(resolve_location(location), token))


def open_connection(resolved: str | Path, token: str | None) -> "Connection":
    """Connect to a URL or a path that is already absolute."""
    if isinstance(resolved, Path):
        from ground.catalog.local import open_local

        return open_local(resolved)
    from ground.remote.client import HttpConnection

    return HttpConnection(resolved, token or os.environ.get("GROUND_TOKEN"))


def require_catalog(location: Location) -> None:
    """Raises NotFound for a folder that holds no catalog."""
    from ground.catalog.local import STORE_FILE

    resolved = resolve_location(location)
    if (
        isinstance(resolved, Path)
        and resolved.suffix != ".toml"
        and not (resolved / STORE_FILE).exists()
    ):
        raise NotFound(f"There is no catalog in {resolved}.")


def resolve_location(location: Location) -> str | Path:
    """The URL or absolute path of a location, after the defaults are applied."""
    given = os.fspath(location or os.environ.get("GROUND_CATALOG", ""))
    if given.startswith(("http://", "https://")):
        return given
    if not given:
        from platformdirs import user_data_path

        return user_data_path("ground")
    return Path(given).expanduser().absolute()
