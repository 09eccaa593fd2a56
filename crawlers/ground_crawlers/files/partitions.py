"""Which files are partitions of one dataset, from their paths alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote

from ground.model.formats import BY_SUFFIX, FileFormat, suffix_of, unpacked_name

_YEAR, _MONTH, _DAY = r"((?:19|20)\d\d)", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_TIME = r"(?:[T_ -]?([01]\d|2[0-3])[-_:.]?([0-5]\d)(?:[-_:.]?([0-5]\d))?Z?)?"
_HOUR = r"(?:[01]\d|2[0-3])"
_DATE = rf"{_YEAR}(?:[-_.]?{_MONTH}[-_.]?{_DAY}{_TIME}|[-_]{_MONTH})"
DATE_IN_NAME = re.compile(rf"(?:^|[-_. ]+|(?<=[^\W\d])){_DATE}(?![^-_. ])")
DATE_FOLDERS = re.compile(
    rf"(?<![^/])(?:{_DATE}|{_YEAR}(?:/{_MONTH}(?:/{_DAY})?)?)/(?:(?<!\d{{4}}/){_HOUR}/)?"
)
HOUR_AFTER_DATE = re.compile(rf"(?<!\d)(\d{{4}}-?\d\d-?\d\d)T?({_HOUR})(?=\.)")
# What tells apart the files of one day, as in trip-00001.csv or clicks_07.json.
SEQUENCE_NUMBER = re.compile(r"[-_.](\d+)(?=\.[^.]+$)")
KEY_FOLDER = re.compile(r"(?<![^/])([^/=]+)=([^/]*)/")
# As Spark, Hadoop, Dask and Hive name their output.
PART_FILE = re.compile(r"part[-.](?:[mr]-)?\d[-\w.]*|\d{6}_\d[\w.]*")
# As other writers do. These say nothing about the data, but are too common to trust on their own.
NUMBERED_FILE = re.compile(r"(?:data[-_]?)?[-_\d]*\..*|.*[\da-f]{8}-?[\da-f]{4}-?[\da-f]{4}.*")
# A quick filter: every partition's path matches, so most others skip the slower patterns.
MAY_BE_PARTITION = re.compile(r"=|part[-.]|0\d{5}_|19\d\d[-_./01]|20\d\d[-_./01]")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
DATE_COLUMN = "date"


@dataclass(frozen=True, slots=True)
class PartitionPath:
    """A file's path, taken apart."""

    folder: str
    """Without its partition folders. Empty, or else it ends with a slash."""
    name: str
    """Without its date, and empty if that leaves nothing to tell one dataset from another."""
    values: dict[str, str | None]
    """What its path says of each partition column."""
    is_certain: bool
    """Whether its path alone proves it a partition. A date in the path does not."""


def parse_path(path: str) -> PartitionPath:
    """
    >>> parse_path("sales/region=EU/2026/01/orders.csv").values
    {'region': 'EU', 'date': '2026-01'}
    """
    name = path.rpartition("/")[2]
    folder, name = path.removesuffix(name), HOUR_AFTER_DATE.sub(r"\1_\2", name)
    values: dict[str, str | None] = {
        unquote(key): None if value == HIVE_NULL else unquote(value)
        for key, value in KEY_FOLDER.findall(folder)
    }
    is_certain = bool(values or PART_FILE.fullmatch(name))
    folder = KEY_FOLDER.sub("", folder)
    dates = [DATE_FOLDERS.search(folder)]
    folder = DATE_FOLDERS.sub("", folder, count=1)
    if PART_FILE.fullmatch(name) or ((values or dates[0]) and NUMBERED_FILE.fullmatch(name)):
        name = ""
    else:
        dates.insert(0, DATE_IN_NAME.search(name))
        name = DATE_IN_NAME.sub("", name, count=1)
        name = "" if name.startswith(".") else name.lstrip("-_ ")
    if date := next(filter(None, dates), None):
        values.setdefault(DATE_COLUMN, _iso(date))
    return PartitionPath(folder, unpacked_name(name), values, is_certain)


def _iso(date: re.Match[str]) -> str:
    fields = [field for field in date.groups() if field]
    return f"{'-'.join(fields[:3])} {':'.join(fields[3:])}".strip()


def group_partitions(paths: Iterable[str], others: Iterable[str] = ()) -> dict[str, list[str]]:
    """The datasets that some of `paths` make up, by their own paths, with their files in order.

    A dataset's path is never that of a file that is left alone, or one of `others`.
    """
    groups: dict[tuple[str, str, FileFormat | None], list[str]] = defaultdict(list)
    parsed = {path: parse_path(path) for path in paths}
    mixed, feeds = _folders_with_several_tables(parsed), _numbered_feeds(parsed.values())
    for path, parts in parsed.items():
        kind = BY_SUFFIX.get(suffix_of(unpacked_name(path)))
        if kind is not FileFormat.ZIP and (parts.values or parts.is_certain):
            name = "" if parts.is_certain and parts.folder not in mixed else parts.name
            feed = SEQUENCE_NUMBER.sub("", name)
            groups[parts.folder, feed if (parts.folder, feed) in feeds else name, kind].append(path)

    partitioned = {
        key: sorted(files)
        for key, files in groups.items()
        if parsed[files[0]].is_certain or len({*map(unpacked_name, files)}) > 1
    }
    alone = {*parsed, *others}.difference(*partitioned.values())
    claims = Counter(key[:2] for key in partitioned)
    datasets = {}
    for (folder, name, _), files in partitioned.items():
        path = (folder + name).rstrip("/")
        if path in alone or claims[folder, name] > 1:
            suffix = suffix_of(unpacked_name(files[0].rpartition("/")[2]))
            path = f"{folder}{name.rpartition('.')[0]}*{suffix}"
        datasets[path] = files
    return datasets


def _numbered_feeds(paths: Iterable[PartitionPath]) -> set[tuple[str, str]]:
    """The folders and names under which dated files are counted off, from 0, 1 or such as 07.

    Other numbers, as in form-1040.csv and form-1099.csv, name different tables.
    """
    numbers = defaultdict(set)
    for parts in paths:
        if parts.values and (number := SEQUENCE_NUMBER.search(parts.name)):
            numbers[parts.folder, SEQUENCE_NUMBER.sub("", parts.name)].add(number[1])
    return {
        feed
        for feed, found in numbers.items()
        if len(found) > 1 and any(number == "1" or number[0] == "0" for number in found)
    }


def _folders_with_several_tables(parsed: dict[str, PartitionPath]) -> set[str]:
    """Where a partition holds, say, orders.csv and refunds.csv. Only there do names matter."""
    names = defaultdict(set)
    for path, parts in parsed.items():
        if parts.is_certain:
            names[parts.folder, path.rpartition("/")[0]].add(re.sub(r"\d+", "", parts.name))
    return {folder for (folder, _), found in names.items() if len(found) > 1}
