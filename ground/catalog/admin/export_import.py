"""The whole catalog as JSON Lines: a header, each commit in order, each record, and an end."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from ground.atomic_write import atomic_write
from ground.catalog.core.change_log import LogBatch, follow_log
from ground.catalog.core.context import Context
from ground.catalog.core.operation import Client, Upload, operation
from ground.catalog.core.space import scan_raw
from ground.catalog.search.indexing import catch_up
from ground.model.codec import encode, parse
from ground.model.errors import Conflict, Invalid, Unreadable
from ground.model.format_version import FORMAT_VERSION, check_format
from ground.model.graph import (
    Change,
    Commit,
    Draft,
    HeadMove,
    Item,
    heads_after,
)
from ground.storage.ports import GraphStore, IndexDown

RECORD_BYTES_AT_ONCE = 4 << 20
_DRAFT_FIELDS = [field.name for field in fields(Draft)]


class _Line(msgspec.Struct, frozen=True, tag_field="line"):
    pass


class Header(_Line, frozen=True, tag="ground"):
    format: int


class CommitLine(_Line, frozen=True, tag="commit"):
    number: int
    time: datetime
    author: str
    items: tuple[str, ...]
    created: list[Item]
    versions: list[Draft]
    interim: bool = False


class RecordLine(_Line, frozen=True, tag="record"):
    space: str
    key: str
    value: msgspec.Raw


class End(_Line, frozen=True, tag="end"):
    """Shows that the file was not cut short."""

    commits: int


@dataclass(frozen=True, slots=True)
class Imported:
    commits: int


@operation("GET /export", "admin")
def export_lines(ctx: Context) -> Iterator[bytes]:
    """The whole catalog at one moment, as JSON Lines, with its evidence and its tokens' hashes."""
    store = ctx.store
    with store.snapshot():
        yield encode(Header(FORMAT_VERSION)) + b"\n"
        last = store.last_commit()
        for batch in follow_log(store):
            for commit in batch.commits:
                yield encode(_commit_line(commit, batch)) + b"\n"
        for space in store.spaces():
            for key, value in scan_raw(store, space):
                yield encode(RecordLine(space, key, msgspec.Raw(value))) + b"\n"
    yield encode(End(last)) + b"\n"


@operation("POST /import", "admin", status=201)
def import_lines(ctx: Context, file: Upload) -> Imported:
    """Fill an empty catalog from an export, with every id and time kept: all of it, or none."""
    try:
        with Path(file.path).open("rb") as lines:
            commits = ctx.store.commit(_changes(ctx.store, lines))
    except OSError as error:
        raise Unreadable(f"Cannot read {file.path}: {error.strerror}.") from error
    with suppress(IndexDown):
        catch_up(ctx.store, ctx.index)
    return Imported(len(commits))


def export(client: Client, file: str | os.PathLike[str]) -> None:
    """Write the whole catalog to a file, which appears only once it is complete.

    Only its owner may read it. Raises Conflict if the file holds anything but an earlier export.
    """
    path, lines = Path(file), client.call(export_lines)
    header_prefix = encode(Header(FORMAT_VERSION)).partition(b",")[0]
    with atomic_write(path, mode=0o600) as draft:
        if path.exists():
            with path.open("rb") as existing:
                if existing.read(len(header_prefix)) not in (header_prefix, b""):
                    raise Conflict(
                        f"{path} is there already, and is not an export. Choose another name."
                    )
        draft.writelines(lines)


def import_(client: Client, file: str | os.PathLike[str]) -> Imported:
    """Fill this catalog, which must be empty, from an export."""
    return client.call(import_lines, Upload(os.fspath(file)))


def _commit_line(commit: Commit, batch: LogBatch) -> CommitLine:
    items, versions = batch.items, batch.versions
    created = [replace(items[id], heads=()) for id in commit.created]
    drafts = [Draft(*(getattr(versions[id], f) for f in _DRAFT_FIELDS)) for id in commit.versions]
    return CommitLine(
        commit.number, commit.time, commit.author, commit.items, created, drafts, commit.interim
    )


def _changes(store: GraphStore, lines: Iterable[bytes]) -> Iterator[Change]:
    if store.last_commit():
        raise Conflict("This catalog is not empty. Import into a new one.")
    replay = _Replay()
    records: dict[tuple[str, str], bytes | None] = {}
    size = 0
    for number, text in enumerate(lines, 1):
        line = parse(
            text, Header | CommitLine | RecordLine | End, what=f"Line {number} of the export"
        )
        if isinstance(line, Header) != (number == 1):
            raise Invalid("This is not an export of a Ground catalog.")
        match line:
            case Header(format):
                check_format(format, "The export")
            case CommitLine():
                yield replay.change(line)
            case RecordLine(space, key, value):
                records[space, key], size = bytes(value), size + len(value)
                if size > RECORD_BYTES_AT_ONCE:
                    yield Change("import", records=records)
                    records, size = {}, 0
            case End(commits) if commits == replay.commits:
                yield Change("import", records=records)
                return
    raise Invalid("The export is cut short. Nothing was imported.")


class _Replay:
    """Turns commit lines back into changes, refusing any that would leave the graph broken."""

    def __init__(self) -> None:
        self.commits = 0
        self._heads: dict[str, tuple[str, ...]] = {}
        self._owners: dict[str, str] = {}  # the item of each version

    def change(self, line: CommitLine) -> Change:
        self.commits += 1
        heads, new = self._heads, {item.id for item in line.created}
        ends = {end for item in line.created for end in (item.source, item.target) if end}
        heads.update(dict.fromkeys(new, ()))
        touched = [*ends, *line.items, *(draft.item for draft in line.versions)]
        if line.number != self.commits or not line.items or any(i not in heads for i in touched):
            raise Invalid(
                f"Commit {self.commits} of the export is missing, or names unknown items."
            )
        before = {draft.item: heads[draft.item] for draft in line.versions}
        for draft in line.versions:
            if any(self._owners.get(parent) != draft.item for parent in draft.parents):
                raise Invalid(f"Version {draft.id} of the export has an unknown parent.")
            self._owners[draft.id] = draft.item
            heads[draft.item] = heads_after(heads[draft.item], draft)
        return Change(
            line.author,
            [replace(item, heads=heads[item.id]) for item in line.created],
            line.versions,
            {id: HeadMove(was, heads[id]) for id, was in before.items() if id not in new},
            touched=line.items,
            time=line.time.astimezone(UTC),
            interim=line.interim,
        )
