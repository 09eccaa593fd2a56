"""Finding a past version of an input wherever it survives, and checking it against its digest."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import pyarrow as pa

from ground.analysis import table_digest
from ground.catalog.ingest.crawler import Found, crawler_for
from ground.catalog.reproducing.git_versions import committed_versions
from ground.model.errors import GroundError, needs_extra
from ground.model.names import FILE, PART, canonical_uri
from ground.model.observation import APPENDED_PREFIX, Observation
from ground.model.reproduction import TableVersion
from ground.model.settings import Settings
from ground.model.sources import is_in_database, named_sources, settings_for, source_uri
from ground.tables import Table
from ground.tables.files import file_system

MAX_CANDIDATES = 50  # each is read whole, and the likeliest come first
SNAPSHOT_MARK = "@"  # in the digest of a Delta or Iceberg table, before its snapshot's id
READING_SETTINGS = ("layouts", "fold", "incremental")

Files = Mapping[str, Callable[[], IO[bytes]]]  # by path within the source


class Restorer:
    """Restores one version of a table under `root`, which stands for its source's own."""

    def __init__(self, table: TableVersion, root: Path, path: str, settings: Settings) -> None:
        self._table, self._root, self._path, self._settings = table, root, path, settings
        self._uri, _, self._part = (table.uri or "").partition(PART)
        self._base = self._uri.removesuffix(path)

    def restore(self) -> str | None:
        """Where it was found, or None if it does not survive. Then nothing is left behind."""
        if not self._table.digest or not self._uri.endswith(self._path):
            return None
        if SNAPSHOT_MARK in self._table.digest:
            return self._restore_snapshot()
        if (self._root / self._path).is_file():
            return "the folder, where it already was" if self.is_in_place() else None
        for origin, files in islice(self._candidates(), MAX_CANDIDATES):
            new = {self._root / path: read for path, read in files.items()}
            new = {path: read for path, read in new.items() if not path.exists()}
            with suppress(OSError):
                for path, read in new.items():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with read() as source, path.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
                if self.is_in_place():
                    return origin
            for path in new:
                path.unlink(missing_ok=True)
        return None

    def is_in_place(self) -> bool:
        """Whether the table under the root, read as a crawl reads it, has the recorded digest."""
        with suppress(GroundError):
            crawler = crawler_for(str(self._root), self._settings_at_root())
            wanted = canonical_uri(str(self._root / self._path))
            for seen in crawler.observe():
                if isinstance(seen, Observation) and seen.uri == wanted:
                    return any(map(self._has_digest, crawler.open(seen)))
        return False

    def _has_digest(self, found: object) -> bool:
        if not (isinstance(found, Found) and isinstance(found.content, Table)):
            return False
        if (found.part or "") != self._part:
            return False
        digest = self._table.digest.removeprefix(APPENDED_PREFIX)
        return digest == (found.snapshot or table_digest(found.content))

    def _settings_at_root(self) -> Settings:
        """The source's own way of reading its files, for their copies."""
        for name, source in named_sources(self._settings).items():
            if source_uri(source.uri) + "/" == self._base:
                own = self._settings.values["sources"][name]
                kept = {key: own[key] for key in READING_SETTINGS if key in own}
                return Settings(values={"sources": {name: {**kept, "uri": str(self._root)}}})
        return Settings()

    def _candidates(self) -> Iterator[tuple[str, Files]]:
        if is_in_database(self._uri):
            return
        options = settings_for(self._uri, self._settings).arguments()
        with suppress(GroundError, OSError):
            yield from self._at_source(options)
        if self._uri.startswith(FILE):
            file = Path(self._uri.removeprefix(FILE))
            for commit, files in committed_versions(file, self._table.modified):
                yield f"git commit {commit:.10}", {self._path + p: f for p, f in files.items()}
        else:
            with suppress(GroundError, OSError, TypeError, ValueError):  # it keeps no versions
                yield from self._object_versions(options)

    def _at_source(self, options: Mapping[str, object]) -> Iterator[tuple[str, Files]]:
        """The file as it is now. Of a partitioned table, first the files that it had then."""
        system, location = file_system(self._base, options)
        if system.isfile(file := f"{location.rstrip('/')}/{self._path}"):
            yield "its source, unchanged", {self._path: partial(system.open, file)}
            return
        listed = crawler_for(self._base, self._settings).observe()
        for seen in listed:
            if isinstance(seen, Observation) and seen.uri == self._uri:
                paths = [uri.removeprefix(self._base) for uri in seen.locator[1:]]
                files = {path: f"{location.rstrip('/')}/{path}" for path in paths}
                until = (self._table.modified or 0) + 1e-3
                old = [path for path in paths if system.modified(files[path]).timestamp() <= until]
                for kept in filter(None, dict.fromkeys([tuple(old), tuple(paths)])):
                    opened = {path: partial(system.open, files[path]) for path in kept}
                    yield "its source's partitions, unchanged", opened

    def _object_versions(self, options: Mapping[str, object]) -> Iterator[tuple[str, Files]]:
        system, location = file_system(self._uri, {**options, "version_aware": True})
        listed = system.ls(location.rpartition("/")[0], detail=True, versions=True)
        versions = [one for one in listed if one["name"].partition("?")[0] == location]
        then = self._table.modified or 0
        for one in sorted(versions, key=lambda one: abs(one["LastModified"].timestamp() - then)):
            read = partial(system.open, location, version_id=one["VersionId"])
            yield f"object version {one['VersionId']}", {self._path: read}

    def _restore_snapshot(self) -> str | None:
        """The rows of a snapshot: as a new Delta table, or for Iceberg as Parquet."""
        snapshot = self._table.digest.partition(SNAPSHOT_MARK)[2].partition(" ")[0]
        with suppress(GroundError):
            crawler = crawler_for(self._uri, self._settings)
            listed = [seen for seen in crawler.observe() if isinstance(seen, Observation)]
            for seen in (one for one in listed if one.uri == self._uri):
                for found in crawler.open(replace(seen, snapshot=snapshot)):
                    is_same = isinstance(found, Found) and found.snapshot == self._table.digest
                    if is_same and isinstance(found, Found) and isinstance(found.content, Table):
                        _write_rows(found.content, self._root / self._path, seen.locator[0])
                        return f"its snapshot {snapshot}"
        return None


def _write_rows(table: Table, folder: Path, kind: str) -> None:
    rows = pa.RecordBatchReader.from_batches(table.schema, table.batches())
    if kind == "delta":
        with needs_extra("delta"):
            from deltalake import write_deltalake

        write_deltalake(folder, rows, mode="overwrite")
    else:
        from pyarrow import dataset

        behaviour = "overwrite_or_ignore"
        dataset.write_dataset(rows, folder, format="parquet", existing_data_behavior=behaviour)
