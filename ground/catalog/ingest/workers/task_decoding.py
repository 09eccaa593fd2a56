"""Turning a task's message into a reading: of the rows that came with it, or else of the source."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise
from tempfile import TemporaryFile
from typing import cast

import pyarrow as pa

from ground.analysis import with_analysis_settings
from ground.catalog.ingest.crawler import Crawler, Found, crawler_for
from ground.catalog.ingest.reading import Analyse, Reader
from ground.catalog.ingest.row_names import RowsByFile, RowsByKey
from ground.catalog.ingest.workers.encryption import QueueCipher
from ground.catalog.ingest.workers.messages import CODEC, SentTable, TaskMessage, WorkerSettings
from ground.model.errors import GroundError, Unreadable
from ground.model.messages import Chunks
from ground.model.names import within
from ground.model.observation import Observation, ReadResult
from ground.model.settings import Settings
from ground.model.sources import named_sources, source_uri
from ground.storage.ports import Broker
from ground.tables import Table

Slice = Callable[[int, int], bytes]  # of the rows, from one offset to another


class TaskDecoder:
    """Opens nothing that is out of the worker's reach."""

    def __init__(self, settings: Settings, broker: Broker) -> None:
        self._settings, self._broker = settings, broker
        self._worker = WorkerSettings.of(settings)
        self._named = {source_uri(each.uri): each.uri for each in named_sources(settings).values()}

    def read(self, message: TaskMessage, cipher: QueueCipher, analyse: Analyse) -> ReadResult:
        """Raises Unreadable if the problem is with the message, and not with the source."""
        try:
            with self._crawler(message, cipher) as (crawler, settings):
                reading = Reader(crawler, settings, analyse)(message.task)
        except GroundError as error:
            if message.tables:
                raise
            reading = ReadResult(replace(message.task, row_indexes={}), failure=str(error))
        if reading.failure and not message.tables:
            return replace(reading, failure=f"A worker could not read it: {reading.failure}")
        return reading

    @contextmanager
    def table(
        self, message: TaskMessage, cipher: QueueCipher, number: int
    ) -> Iterator[tuple[Table, Settings]]:
        """One of a task's tables, counted from 0, and the settings to analyse it with."""
        with self._crawler(message, cipher) as (crawler, settings):
            opened = crawler.open(message.task.observation)
            contents = (found.content for found in opened if isinstance(found, Found))
            tables = (content for content in contents if isinstance(content, Table))
            yield next(islice(tables, number, None)), settings

    @contextmanager
    def _crawler(
        self, message: TaskMessage, cipher: QueueCipher
    ) -> Iterator[tuple[Crawler, Settings]]:
        settings = with_analysis_settings(self._settings, message.analysis)
        if message.tables:
            with self._fetched(message.rows, cipher) as rows:
                yield cast(Crawler, _SentCrawler(message.tables, rows)), settings
        elif self._worker.reaches(uri := message.task.observation.uri):
            named = (location for scope, location in self._named.items() if within(uri, scope))
            yield crawler_for(next(named, message.task.source.uri), settings), settings
        else:
            raise Unreadable("It is not under this worker's `reach`.")

    @contextmanager
    def _fetched(self, rows: bytes | Chunks, cipher: QueueCipher) -> Iterator[Slice]:
        if isinstance(rows, bytes):
            yield lambda start, end: rows[start:end]
            return
        with TemporaryFile() as spool:
            spool.writelines(map(cipher.decrypt, self._broker.get_chunks(rows)))
            spool.flush()
            yield lambda start, end: os.pread(spool.fileno(), end - start, start)


@dataclass(frozen=True, slots=True)
class _SentCrawler:
    """Serves the tables of a message in place of the crawler that they came from."""

    tables: tuple[SentTable, ...]
    rows: Slice

    def open(self, observation: Observation) -> Iterator[Found]:
        offsets = [0]
        for sent in self.tables:
            offsets = list(accumulate(sent.pieces, initial=offsets[-1]))
            table = self._table(sent, offsets)
            by_file = RowsByFile(sent.files) if sent.files else None
            yield Found(
                table,
                part=sent.part,
                description=sent.description,
                tags=sent.tags,
                rows=sent.rows,
                snapshot=sent.snapshot,
                modified=sent.modified,
                name_rows=RowsByKey(table, sent.key) if sent.key else by_file,
                checksum=sent.checksum,
                reformatted=sent.reformatted,
                pushed_down=sent.pushed_down,
            )

    def _table(self, sent: SentTable, offsets: list[int]) -> Table:
        header, *batches = pairwise(offsets)
        schema = pa.ipc.read_schema(self._piece(*header))

        def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            for start, end in batches:
                yield pa.ipc.read_record_batch(self._piece(start, end), schema).select(columns)

        return Table(schema, scan, sent.size, sent.untyped, sent.notes, sent.layout)

    def _piece(self, start: int, end: int) -> pa.Buffer:
        return pa.CompressedInputStream(pa.BufferReader(self.rows(start, end)), CODEC).read_buffer()
