"""The crawler of files and folders."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from ground.catalog.ingest.crawler import Found
from ground.model.codec import encode
from ground.model.credentials import without_secrets
from ground.model.errors import GroundError, NotFound, Unavailable, Unreadable
from ground.model.layout import UNPINNED, Layout
from ground.model.names import FILE, canonical_uri, language_of, within
from ground.model.observation import APPENDED_PREFIX, Failure, Observation, sum_of_digests
from ground.model.settings import Settings
from ground.model.sources import settings_for, source_uri
from ground_crawlers.databases import DATABASE, SUFFIXES, DatabaseCrawler
from ground_crawlers.files.filesystems import Folder, Stat, file_system_at
from ground_crawlers.files.listing import (
    DELTA_LOG,
    ICEBERG_METADATA,
    by_number,
    is_iceberg_metadata,
    log_fingerprint,
    walk,
)
from ground_crawlers.files.partitions import MAY_BE_PARTITION, group_partitions
from ground_crawlers.include_exclude import is_selected, matches

if TYPE_CHECKING:
    from ground.tables.files import File

# The first item of a locator. Locators are stored, so these values never change.
PARTITIONED, DELTA, ICEBERG = "folded", "delta", "iceberg"
# Below both limits a partitioned dataset is read in full, which takes seconds and gives exactly
# what a first crawl would. Above either, new partitions may be read on their own.
LARGE_BYTES, LARGE_FILES = 256 << 20, 5000
# From these on, its digest is the sum of its files'. Digests are stored, so these never change.
SUMMED_BYTES, SUMMED_FILES = 8 << 20, 200
LARGE = "large"  # ends the fingerprint of a dataset that can be read incrementally
DBT_MANIFEST = "/manifest.json"
HUDI_REFUSAL = (
    "It is a Hudi table, which Ground cannot read: its files hold old versions of rows too. "
    "Exclude it, or export it as Parquet."
)


class FileCrawler:
    """Implements Crawler for a file, a folder, or the URL of either."""

    def __init__(self, location: str, settings: Settings) -> None:
        self.uri = source_uri(location)
        self._source = settings_for(location, settings)
        self._settings = settings
        self._fs = file_system_at(location, self._source)
        self._base = self.uri.rstrip("/") + "/"
        # Patterns start from the named source's root, even if only a part of it is crawled.
        self._within_source = self._base.removeprefix(source_uri(self._source.uri)).lstrip("/")
        self._catalog = canonical_uri(str(settings.folder)) + "/" if settings.folder.name else ""
        self._skipped: set[str] = set()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_skipped": set()}  # a worker only opens, and this may be large

    @staticmethod
    def accepts(location: str) -> bool:
        if "://" not in location or location.startswith(FILE):
            return True
        from fsspec import available_protocols

        return urlsplit(location).scheme in available_protocols()

    def observe(self) -> Iterator[Observation | Failure]:
        if stat := self._single_file():
            yield Observation(self.uri, self._fingerprint("", stat), stat.size, stat.modified)
            return
        listing = walk(self._fs, self._skips)
        if error := listing.errors.get(""):
            raise Unavailable(without_secrets(f"Cannot list {self.uri}: {error}."))
        self._skipped = {self._uri_of(path) for path in listing.skipped}
        for path, error in listing.errors.items():
            yield Failure(self._uri_of(path), without_secrets(f"Cannot list it: {error}."))
        for path in listing.hudi_tables:
            yield Failure(self._uri_of(path), HUDI_REFUSAL)
        for path, log in listing.logs.items():
            if is_selected(self._within_source + path, self._source):
                yield self._observe_log(path, log)
            else:
                self._skipped.add(self._uri_of(path))
        files = self._selected(listing.files)
        for path in [path for path in files if path.endswith(SUFFIXES)]:
            del files[path]
            yield from self._observe_database(self._uri_of(path))
        yield from self._observe_files(files)

    def file_at(self, uri: str) -> "File":
        """A file of this source, for the readers of projects. Raises FileNotFoundError."""
        if not within(uri, self.uri):
            raise FileNotFoundError(uri)
        return self._fs.file(self._path_of(uri))

    def covers(self, uri: str) -> bool:
        return not any(within(uri, other) or within(other, uri) for other in self._skipped)

    def open(self, observation: Observation) -> Iterator[Found | Failure]:
        kind, *details = observation.locator or ("",)
        if kind == DATABASE:
            return DatabaseCrawler(details[0], self._settings, whole=True).open(observation)
        if kind in (DELTA, ICEBERG):
            from ground_crawlers.lakehouses import open_delta, open_iceberg

            url = self._fs.url(self._path_of(observation.uri))
            options, since = self._source.arguments(), observation.since
            if kind == DELTA:
                return open_delta(url, options, since, observation.snapshot)
            folder = f"{self._path_of(observation.uri)}/{ICEBERG_METADATA}/".lstrip("/")
            names = by_number(next(self._fs.list([folder], is_iceberg_metadata)))
            urls = [self._fs.url(folder + name) for name in names]
            return open_iceberg(urls, options, since, observation.snapshot)
        return self._open_files(observation, [*map(self._path_of, details or [observation.uri])])

    def _open_files(self, observation: Observation, paths: list[str]) -> Iterator[Found | Failure]:
        from ground.tables.files import CHANGED
        from ground_crawlers.files.opening import open_file

        try:
            if observation.locator:
                yield from self._open_partitioned(observation, paths)
            else:
                file, layout = self._fs.file(paths[0]), self._layout(paths[0])
                yield from open_file(file, layout, chosen=observation.uri == self.uri)
            stats = {path: self._fs.stat(path) for path in paths}
        except FileNotFoundError:
            raise Unreadable(f"Cannot read it: {CHANGED}.") from None
        except OSError as error:
            raise Unreadable(without_secrets(f"Cannot read it: {error}.")) from None
        if observation.locator:
            now = self._dataset_fingerprint(stats)
        else:
            now = self._fingerprint(*stats.popitem())
        if now != observation.stamp:
            raise Unreadable(f"Cannot read it: {CHANGED}.")

    def _open_partitioned(self, observation: Observation, paths: list[str]) -> Iterator[Found]:
        from ground_crawlers.files.opening import open_partitions

        size, count = observation.size, len(paths)
        is_large = self._is_large(size, count)
        is_summed = self._source.incremental and (size >= SUMMED_BYTES or count >= SUMMED_FILES)
        old = self._already_read(observation.since, paths) if is_large else 0
        if old and not self._can_append(paths[:old], paths[old:]):
            old = 0
        for found, members in open_partitions(self._files_at(paths[old:])):
            if is_large or is_summed:
                digest = sum_of_digests(self._file_digest(path) for path in members)
                found = replace(found, snapshot=APPENDED_PREFIX + digest if old else digest)
            yield found

    def _files_at(self, paths: list[str]) -> dict[str, tuple["File", Layout]]:
        return {path: (self._fs.file(path), self._layout(path)) for path in paths}

    def _can_append(self, old: list[str], new: list[str]) -> bool:
        """Whether the `new` partitions can be judged without the `old` ones."""
        from ground_crawlers.files.opening import are_typed_alike

        sizes = {path: self._fs.stat(path).size for path in (*old, *new)}
        new_sizes = {sizes[path] for path in new} - {0}
        earlier = {self._fs.digest(path) for path in old if sizes[path] in new_sizes}
        if earlier and not earlier.isdisjoint(map(self._fs.digest, new)):
            return False  # a file was delivered twice, which only all the rows together show
        last = [path for path in old if sizes[path]][-1:]
        return bool(last) and are_typed_alike(self._files_at(last), self._files_at(new))

    def _is_large(self, size: int, files: int) -> bool:
        return self._source.incremental and (size >= LARGE_BYTES or files >= LARGE_FILES)

    def _already_read(self, since: str, paths: list[str]) -> int:
        """How many of the first `paths` still have the fingerprint `since`, if new ones follow."""
        count = int(since.partition(" ")[0]) if since.endswith(LARGE) else 0
        stats = {path: self._fs.stat(path) for path in paths[:count]}
        has_new_rows = any(self._fs.stat(path).size for path in paths[count:])
        return count if count and has_new_rows and self._dataset_fingerprint(stats) == since else 0

    def _file_digest(self, path: str) -> str:
        return xxh3_128_hexdigest(encode([path, self._layout(path), self._fs.digest(path)]))

    def _single_file(self) -> Stat | None:
        try:
            return self._fs.stat("") if self._fs.root_is_file() else None
        except GroundError:
            raise
        except FileNotFoundError:
            raise NotFound(
                f"There is no file or folder at {self.uri.removeprefix(FILE)}."
            ) from None
        except Exception as error:  # each file system has errors of its own
            raise Unavailable(without_secrets(f"Cannot reach {self.uri}: {error}")) from None

    def _skips(self, folder: str) -> bool:
        excluded = matches(self._within_source + folder, *self._source.exclude)
        return excluded or self._base + folder == self._catalog

    def _selected(self, files: dict[str, Stat]) -> dict[str, Stat]:
        if not (self._source.include or self._source.exclude):
            return files
        kept = {
            p: s for p, s in files.items() if is_selected(self._within_source + p, self._source)
        }
        excluded = files.keys() - kept.keys()
        datasets = {path for path, of in self._partitions(files).items() if excluded.issuperset(of)}
        self._skipped.update(map(self._uri_of, excluded | datasets))
        return kept

    def _partitions(self, files: dict[str, Stat]) -> dict[str, list[str]]:
        if not self._source.fold:
            return {}
        paths = filter(MAY_BE_PARTITION.search, files)
        return group_partitions(
            [p for p in paths if not (language_of(p) or p.endswith(DBT_MANIFEST))], files
        )

    def _observe_files(self, files: dict[str, Stat]) -> Iterator[Observation | Failure]:
        for path, members in self._partitions(files).items():
            stats = {member: files.pop(member) for member in members}
            size = sum(stat.size for stat in stats.values())
            if self._is_large(size, len(stats)):  # so that new partitions come after the old
                stats = dict(sorted(stats.items(), key=lambda item: item[1].modified or 0))
            yield Observation(
                self._uri_of(path),
                self._dataset_fingerprint(stats),
                size,
                max((stat.modified for stat in stats.values() if stat.modified), default=None),
                (PARTITIONED, *map(self._uri_of, stats)),
            )
        is_pinned = bool(self._source.layouts)
        for path, stat in files.items():
            if path.isprintable():
                fingerprint = self._fingerprint(path, stat) if is_pinned else stat.stamp
                yield Observation(self._base + path, fingerprint, stat.size, stat.modified)
            else:
                yield Failure(self._base + ascii(path)[1:-1], "Its name cannot be printed.")

    def _observe_database(self, uri: str) -> Iterator[Observation | Failure]:
        try:
            if DatabaseCrawler.accepts(uri):
                yield from DatabaseCrawler(uri, self._settings, whole=True).observe()
            elif uri.startswith(FILE) and (
                why := _why_not_a_database(Path(uri.removeprefix(FILE)))
            ):
                yield Failure(uri, why)  # or its tables would be marked removed
        except GroundError as error:
            yield Failure(uri, str(error))

    def _observe_log(self, path: str, log: Folder) -> Observation:
        kind = DELTA if log.path.endswith(f"{DELTA_LOG}/") else ICEBERG
        modified = max(
            (stat.modified for stat in log.files.values() if stat.modified), default=None
        )
        return Observation(self._uri_of(path), log_fingerprint(log), 0, modified, (kind,))

    def _fingerprint(self, path: str, stat: Stat) -> str:
        """Includes any pinned layout, so that changing the layout makes the file be read again."""
        if self._source.layouts and stat.stamp and (layout := self._layout(path)) != UNPINNED:
            return f"{stat.stamp} {xxh3_64_hexdigest(encode(layout))}"
        return stat.stamp

    def _dataset_fingerprint(self, stats: dict[str, Stat]) -> str:
        fingerprints = {path: self._fingerprint(path, stat) for path, stat in stats.items()}
        kind = LARGE if self._is_large(sum(s.size for s in stats.values()), len(stats)) else "small"
        fingerprint = f"{len(stats)} {xxh3_64_hexdigest(encode(fingerprints))} {kind}"
        return fingerprint if all(fingerprints.values()) else ""

    def _layout(self, path: str) -> Layout:
        path = (self._within_source + path).rstrip("/") or self.uri.rpartition("/")[2]
        pinned = (pins for pattern, pins in self._source.layouts.items() if matches(path, pattern))
        return next(pinned, UNPINNED)

    def _uri_of(self, path: str) -> str:
        return (self._base + path).rstrip("/")

    def _path_of(self, uri: str) -> str:
        return "" if uri == self.uri else uri.removeprefix(self._base)


def _why_not_a_database(path: Path) -> str | None:
    """Why a file that is named as a database was not accepted as one, or None if that is no fault.

    An empty file has no tables, and many other programs' files end in .db.
    """
    try:
        with path.open("rb") as file:
            is_damaged = file.read(1) and path.suffix != ".db"
    except OSError as error:
        return f"Cannot read it: {error.strerror}."
    return "Cannot read it: it is damaged, encrypted or not a database." if is_damaged else None
