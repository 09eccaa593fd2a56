"""Encoding a task for a worker, with every row of its tables unless the worker can read those.

Rows that fit go in the task's message, and more go ahead of it as chunks. So a worker analyses
what an embedded crawl would, and gives the same answers.
"""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO

import pyarrow as pa

from ground.analysis import SECTION
from ground.catalog.ingest.crawler import Found
from ground.catalog.ingest.reading import Reader
from ground.catalog.ingest.row_names import FileRows, RowsByFile, RowsByKey
from ground.catalog.ingest.workers.encryption import QueueCipher
from ground.catalog.ingest.workers.messages import (
    CHUNK_BYTES,
    CODEC,
    SentTable,
    TaskMessage,
    WorkerSettings,
)
from ground.model.codec import encode
from ground.model.errors import GroundError
from ground.model.messages import MAX_MESSAGE_BYTES, Chunks
from ground.model.observation import ReadTask
from ground.model.tags import Tags
from ground.tables import Table

INLINE_BYTES = 600_000  # of rows in a task's message, which JSON makes a third longer

log = logging.getLogger(__name__)


class TaskEncoder:
    """Makes the messages of one crawl."""

    def __init__(
        self,
        reader: Reader,
        author: str,
        cipher: QueueCipher,
        put_chunks: Callable[[Callable[[], Iterable[bytes]]], Chunks],
    ) -> None:
        self._crawler, self._author = reader.crawler, author
        self._cipher, self._put_chunks = cipher, put_chunks
        self._analysis = dict(reader.settings.values.get(SECTION, {}))
        self._settings = WorkerSettings.of(reader.settings)

    def __call__(self, task: ReadTask) -> bytes | None:
        """The message for a task, or None if the crawl must read it itself."""
        if self._settings.reaches(task.observation.uri):
            return self._encrypted(TaskMessage(task, self._author, self._analysis))
        if not self._settings.samples or task.observation.size > self._settings.max_bytes:
            return None
        with SpooledTemporaryFile(INLINE_BYTES) as spool:
            if not (tables := self._write_tables(task, spool)):
                return None
            is_small = spool.tell() <= INLINE_BYTES
            spool.seek(0)
            rows = spool.read() if is_small else self._put_chunks(partial(self._chunks, spool))
        return self._encrypted(TaskMessage(task, self._author, self._analysis, tables, rows))

    def _encrypted(self, message: TaskMessage) -> bytes | None:
        encrypted = self._cipher.encrypt(encode(message))
        return encrypted if len(encrypted) <= MAX_MESSAGE_BYTES else None

    def _chunks(self, spool: IO[bytes]) -> Iterable[bytes]:
        spool.seek(0)
        return map(self._cipher.encrypt, iter(partial(spool.read, CHUNK_BYTES), b""))

    def _write_tables(self, task: ReadTask, spool: IO[bytes]) -> tuple[SentTable, ...]:
        """Write the rows of each of the task's tables. Returns none if any cannot be sent."""
        tables, room = [], self._settings.max_bytes
        try:
            for found in self._crawler.open(task.observation):
                if not (isinstance(found, Found) and isinstance(found.content, Table)):
                    return ()
                room -= found.table.size
                # A plugin's own way to name rows is a function, which cannot be sent.
                if room < 0 or not isinstance(found.name_rows, RowsByKey | RowsByFile | None):
                    return ()
                tables.append(_described(found, _write_rows(found.table, spool)))
        except Exception as error:  # the crawl's own read will hit a table's error and report it
            if not isinstance(error, GroundError):
                log.warning("Cannot send %s: %r", task.observation.uri, error)
            return ()
        return tuple(tables)


def _write_rows(table: Table, spool: IO[bytes]) -> tuple[int, ...]:
    """Write each batch as compressed Arrow IPC, after the schema. Returns the size of each piece.

    A piece is compressed as a whole, since a wide table's headers outweigh its buffers.
    """
    sizes = []
    for piece in chain([table.schema], table.batches()):
        sink = pa.BufferOutputStream()
        with pa.CompressedOutputStream(sink, CODEC) as out:
            out.write(piece.serialize())
        sizes.append(spool.write(sink.getvalue()))
    return tuple(sizes)


def _described(found: Found, pieces: tuple[int, ...]) -> SentTable:
    """All but the rows. A pass over them may add to the notes, so this comes after it."""
    table, names = found.table, found.name_rows
    files = names.files if isinstance(names, RowsByFile) else ()
    return SentTable(
        pieces,
        size=table.size,
        untyped=table.untyped,
        notes=table.notes,
        layout=table.layout,
        part=found.part,
        description=found.description,
        tags=Tags(found.tags),
        rows=found.rows,
        snapshot=found.snapshot,
        modified=found.modified,
        checksum=found.checksum,
        reformatted=found.reformatted,
        pushed_down=found.pushed_down,
        key=names.key if isinstance(names, RowsByKey) else (),
        files=tuple(FileRows(file.path, rows=file.rows) for file in files),
    )
