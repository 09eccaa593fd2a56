"""Listing a lake: its files, its Delta and Iceberg tables, and the folders that were skipped."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from ground.model.formats import BY_SUFFIX, suffix_of, unpacked_name
from ground.model.names import language_of
from ground_crawlers.databases import SUFFIXES
from ground_crawlers.files.filesystems import FileSystem, Folder, Stat
from ground_crawlers.files.partitions import PART_FILE

# Tables are saved under these too, but so is much else. The start of such a file decides.
MAYBE_TABLES = frozenset({".txt", ".dat"})
TABLE_SUFFIXES = tuple(BY_SUFFIX)
TOOL_FOLDERS = frozenset(
    {"__pycache__", "__MACOSX", "node_modules", "site-packages", "_temporary", "_spark_metadata"}
)
VIRTUAL_ENVIRONMENT, CONDA_ENVIRONMENT = "pyvenv.cfg", "conda-meta"
CATALOG_STORE, CATALOG_INDEX = "catalog.db", "index"
DELTA_LOG, ICEBERG_METADATA = "_delta_log", "metadata"
ICEBERG_SUFFIXES = (".metadata.json", ".metadata.json.gz")
HUDI_METADATA = ".hoodie"


@dataclass(slots=True)
class Listing:
    """What a walk found, keyed by path within the lake. A folder's path ends with a slash."""

    files: dict[str, Stat] = field(default_factory=dict)
    logs: dict[str, Folder] = field(default_factory=dict)
    """The folder of metadata of each Delta or Iceberg table."""
    hudi_tables: list[str] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


def walk(fs: FileSystem, skips: Callable[[str], bool] = lambda _: False) -> Listing:
    """List every folder that is not hidden, not a tool's own, and not one that it `skips`."""
    listing = Listing()
    level = [""]
    while level:
        folders, level = list(fs.list(level, is_wanted)), []
        for folder in folders:
            if log := _table_log(fs, folder):
                if log.error:
                    listing.errors[folder.path] = log.error
                else:
                    listing.logs[folder.path] = log
            elif folder.error:
                listing.errors[folder.path] = folder.error
            elif HUDI_METADATA in folder.folders:
                listing.hudi_tables.append(folder.path)
            elif not (_is_environment(folder) or _is_catalog(fs, folder)):
                listing.files.update(
                    {folder.path + name: stat for name, stat in folder.files.items()}
                )
                listing.errors |= {
                    folder.path + name: error for name, error in folder.file_errors.items()
                }
                for name in folder.folders:
                    path = f"{folder.path}{name}/"
                    is_skipped = name.startswith(".") or name in TOOL_FOLDERS or skips(path)
                    (listing.skipped if is_skipped else level).append(path)
    return listing


def is_wanted(name: str) -> bool:
    """Whether a file may be a table or a script. Office names its lock files ~$."""
    if name.startswith((".", "~$")):
        return False
    if name.endswith(TABLE_SUFFIXES):
        return True
    suffix = suffix_of(unpacked_name(name))
    return (
        suffix in BY_SUFFIX
        or suffix in MAYBE_TABLES
        or (not suffix and PART_FILE.fullmatch(name) is not None)
        or name.endswith(SUFFIXES)
        or language_of(name) is not None
        or name == VIRTUAL_ENVIRONMENT
    )


def is_iceberg_metadata(name: str) -> bool:
    return name.endswith(ICEBERG_SUFFIXES)


def by_number(log: Folder) -> list[str]:
    """A log's files, last first. Each name starts with a number, in Iceberg maybe after a v."""

    def order(name: str) -> tuple[int, str]:
        number = re.match(r"v?(\d+)", name)
        return int(number[1]) if number else -1, name

    return sorted(log.files, key=order, reverse=True)


def log_fingerprint(log: Folder) -> str:
    """Starts with the newest file's name. A table that is made again starts its numbers anew."""
    names = by_number(log)
    if not log.path.endswith(f"{DELTA_LOG}/"):
        names.sort(key=lambda name: log.files[name].modified or 0, reverse=True)
    return f"{names[0]} {log.files[names[0]].stamp} {len(names)}" if names else ""


def _is_environment(folder: Folder) -> bool:
    return VIRTUAL_ENVIRONMENT in folder.files or CONDA_ENVIRONMENT in folder.folders


def _is_catalog(fs: FileSystem, folder: Folder) -> bool:
    """Whether this folder is a Ground catalog, which holds values from other tables."""
    if CATALOG_STORE not in folder.files or CATALOG_INDEX not in folder.folders:
        return False
    (index,) = fs.list([f"{folder.path}{CATALOG_INDEX}/"], is_wanted)
    builds = fs.list([f"{index.path}{name}/" for name in index.folders], is_wanted)
    return any(f"{CATALOG_INDEX}.db" in build.files for build in builds)


def _table_log(fs: FileSystem, folder: Folder) -> Folder | None:
    if DELTA_LOG in folder.folders:
        return next(fs.list([f"{folder.path}{DELTA_LOG}/"], lambda name: name[0].isdigit()))
    if ICEBERG_METADATA in folder.folders:
        path = f"{folder.path}{ICEBERG_METADATA}/"
        log = next(fs.list([path], is_iceberg_metadata))
        return log if log.files or log.error else None
    return None
