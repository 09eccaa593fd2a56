"""Reading a project's files by URI, from the local disk or from the store that is crawled."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ground.catalog.ingest.projects import ProjectListing
from ground.model.errors import GroundError, LimitExceeded, Unreadable
from ground.model.names import FILE
from ground_crawlers.dbt.artifacts import Artifact
from ground_crawlers.files import FileCrawler

if TYPE_CHECKING:
    from ground.tables.files import File

MAX_ARTIFACT_BYTES = 1_000_000_000
MAX_TEXT_BYTES = 5_000_000
SIGNATURE = b"dbt_schema_version"
SIGNATURE_WITHIN = 2_000


def parent(uri: str) -> str:
    return uri.rpartition("/")[0]


class ProjectFiles:
    def __init__(self, listing: ProjectListing) -> None:
        self._crawler = listing.crawler
        self._listed = {found.uri: found.modified for found in listing.listed}

    def _open(self, uri: str) -> "File | None":
        from ground.tables.files import locate

        if uri.startswith(FILE):
            path = Path(uri.removeprefix(FILE))
            return locate(path) if path.is_file() else None
        if isinstance(self._crawler, FileCrawler):
            with suppress(FileNotFoundError):
                return self._crawler.file_at(uri)
        return None

    def exists(self, uri: str) -> bool:
        with suppress(GroundError, OSError, ValueError):
            return self._open(uri) is not None
        return False

    def modified(self, uri: str) -> float | None:
        if uri not in self._listed and uri.startswith(FILE):
            with suppress(OSError, ValueError):
                return Path(uri.removeprefix(FILE)).stat().st_mtime
        return self._listed.get(uri)

    def is_manifest(self, uri: str) -> bool:
        """False if it cannot be read, which the crawl reports as it does for any file."""
        with suppress(GroundError, OSError):
            return (file := self._open(uri)) is not None and SIGNATURE in file.start(
                SIGNATURE_WITHIN
            )
        return False

    def artifact(self, uri: str) -> Artifact:
        """An empty one if the file is missing. Raises Unreadable, and LimitExceeded."""
        name = uri.rpartition("/")[2]
        try:
            if (file := self._open(uri)) is None:
                return Artifact()
            if file.size > MAX_ARTIFACT_BYTES:
                raise LimitExceeded(f"{name} is over the limit of {MAX_ARTIFACT_BYTES:,} bytes.")
            return msgspec.json.decode(file.start(file.size), type=Artifact)
        except (OSError, msgspec.MsgspecError, RecursionError) as error:
            raise Unreadable(f"Cannot read dbt's {name}: {error}. Run dbt again.") from None

    def text(self, folder: str | None, path: str) -> str | None:
        """The text of a file in a folder. None if it is missing, too large or leads elsewhere."""
        if folder is None or ".." in path.split("/"):
            return None
        uri = f"{folder}/{path}"
        with suppress(GroundError, OSError, ValueError):
            if uri.startswith(FILE):
                root = Path(folder.removeprefix(FILE)).resolve()
                if not (root / path).resolve().is_relative_to(root):
                    return None
            if (file := self._open(uri)) and file.size <= MAX_TEXT_BYTES:
                return file.start(file.size).decode("utf-8-sig", "replace").replace("\r\n", "\n")
        return None

    def settings(self, folder: str | None, name: str) -> Any:
        """What a YAML file holds, or None."""
        import yaml

        with suppress(yaml.YAMLError, RecursionError, ValueError):
            return yaml.safe_load(self.text(folder, name) or "")
        return None
