"""Encoding a task, with samples of its tables, to fit in one message.

A sample that is too large leaves out rows with a huge cell first. Some tasks cannot be sampled, so
the crawl reads them itself: scripts, files of more than MAX_TABLES tables, and tables of which no
row fits.
"""

import logging
from collections.abc import Callable, Mapping
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.analysis import SECTION, content_digest
from ground.catalog.datasets.row_indexes import IndexesByPart
from ground.catalog.ingest.crawler import Found
from ground.catalog.ingest.reading import Reader, row_history, sampled_digest
from ground.catalog.ingest.workers.messages import Reach, Sample, TaskMessage, WorkerSettings
from ground.model.codec import encode
from ground.model.errors import GroundError, LimitExceeded
from ground.model.messages import MAX_MESSAGE_BYTES
from ground.model.observation import ReadTask
from ground.model.tags import Tags
from ground.profiling.digest import TableDigest
from ground.profiling.sampling import Sampler, sampled_positions
from ground.quality.row_changes import RowTracker
from ground.tables import Table
from ground.tables.buffers import Integers

MAX_SAMPLE_BYTES = 640_000  # for a message's rows, which JSON makes a third longer
MAX_TABLES = 16  # in one message, so that each gets a fair sample
MAX_INDEXED_ROWS = 1 << 15  # their index takes under a third of that
SURELY_WHOLE_BYTES = MAX_SAMPLE_BYTES // 2
SHRINK = 0.9  # fewer rows compress less well, so aim a little below the limit
CODEC = "zstd"
UNBOUNDED_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())

log = logging.getLogger(__name__)


class TaskEncoder:
    """Makes the messages of one crawl."""

    def __init__(
        self,
        reader: Reader,
        author: str,
        load_indexes: Callable[[list[str]], Mapping[str, IndexesByPart]],
    ) -> None:
        self._load_indexes = load_indexes
        self._crawler, self._author = reader.crawler, author
        self._analysis = dict(reader.settings.values.get(SECTION, {}))
        self._sends_samples = WorkerSettings.of(reader.settings).samples
        self._reach = Reach(reader.settings)

    def __call__(self, task: ReadTask) -> bytes | None:
        """The message for a task, or None if the crawl must read it itself."""
        samples = self._samples(task) if self._sends_samples else ()
        if not (samples if self._sends_samples else self._reach.location(task)):
            return None
        message = encode(TaskMessage(task, self._author, self._analysis, samples))
        return message if len(message) <= MAX_MESSAGE_BYTES else None

    def _samples(self, task: ReadTask) -> tuple[Sample, ...]:
        """A sample of each of the task's tables, or none at all if any cannot be sampled."""
        samplers = []
        try:
            for found in islice(self._crawler.open(task.observation), MAX_TABLES + 1):
                if not (isinstance(found, Found) and isinstance(found.content, Table)):
                    return ()
                samplers.append(
                    _TableSampler(found, found.content, self._tracker(task, found, found.content))
                )
            if len(samplers) > MAX_TABLES:
                return ()
            return tuple(sampler.sample(MAX_SAMPLE_BYTES // len(samplers)) for sampler in samplers)
        except Exception as error:  # the crawl's own read will hit a table's error and report it
            if not isinstance(error, GroundError):
                log.warning("Cannot sample %s: %r", task.observation.uri, error)
            return ()

    def _tracker(self, task: ReadTask, found: Found, table: Table) -> RowTracker | None:
        """None if the worker will surely get every row, or the source gave only a sample."""
        if table.size < SURELY_WHOLE_BYTES or found.rows is not None:
            return None
        uri = task.observation.uri
        indexes = self._load_indexes([uri]).get(uri, {}) if task.follows else {}
        history = row_history(found, indexes.get(found.part or ""))
        return RowTracker(table, history, MAX_INDEXED_ROWS)


def compressed(rows: pa.Table) -> bytes:
    """Arrow IPC, compressed as a whole: a wide table's headers outweigh its buffers."""
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, CODEC) as out, pa.ipc.new_stream(out, rows.schema) as ipc:
        ipc.write_table(rows)
    return bytes(sink.getvalue())


def decompressed(data: bytes) -> pa.Table:
    """Read back what `compressed` wrote, checking that it is sound."""
    rows = pa.ipc.open_stream(pa.CompressedInputStream(pa.BufferReader(data), CODEC)).read_all()
    rows.validate(full=True)
    return rows


class _TableSampler:
    """One pass over a table, for its digest and some of its rows."""

    def __init__(self, found: Found, table: Table, tracker: RowTracker | None) -> None:
        self._tracker = tracker
        self._found, self._table = found, table
        self._cell_digest, self._sampler = TableDigest(len(table.schema)), Sampler(table)
        self._rows_read = 0
        for batch in table.batches():
            self._cell_digest.add(batch)
            self._sampler.add(batch)
            self._rows_read += batch.num_rows
            if tracker:
                tracker.add(batch)

    def sample(self, max_bytes: int) -> Sample:
        found, table, pushed = self._found, self._table, self._found.pushed_down
        rows, positions = self._sampler.sample()
        data = compressed(rows)
        tracked = None
        if self._tracker and (len(data) > max_bytes or len(positions) < self._rows_read):
            tracked = self._tracker.finish()
            size = len(encode(tracked)) * 3 // 4
            tracked, max_bytes = (
                (tracked, max_bytes - size) if 2 * size < max_bytes else (None, max_bytes)
            )
        if len(data) > max_bytes:
            kept, data = _shrink_to_fit(rows, max_bytes)
            positions = positions[kept]
        is_whole = len(positions) == self._rows_read
        return Sample(
            data,
            rows=max(self._rows_read, found.rows or 0),
            steps=None if is_whole else compressed(pa.table({"": np.diff(positions, prepend=0)})),
            digest=found.snapshot or (pushed.digest if pushed else self._digest()),
            pushed_down=pushed,
            untyped=tuple(n for n, name in enumerate(table.schema.names) if name in table.untyped),
            notes=table.notes,
            layout=table.layout,
            part=found.part,
            description=found.description,
            tags=Tags(found.tags),
            modified=found.modified,
            checksum=found.checksum,
            reformatted=found.reformatted,
            tracked=tracked,
        )

    def _digest(self) -> str:
        """The digest that reading the table directly would give."""
        digest, rows = (
            content_digest(self._table.schema, self._cell_digest.hex()),
            self._found.rows or 0,
        )
        return sampled_digest(digest, rows) if rows > self._rows_read else digest


def _shrink_to_fit(rows: pa.Table, max_bytes: int) -> tuple[Integers, bytes]:
    """The positions and data of rows that fit. Rows with a cell of half the limit are dropped."""
    small = np.ones(len(rows), bool)
    for column in rows.columns:
        if column.type in UNBOUNDED_TYPES:
            small &= pc.binary_length(column).fill_null(0).to_numpy() < max_bytes // 2
    candidates, fraction = np.flatnonzero(small), 1.0
    while len(kept := candidates[sampled_positions(candidates, fraction)]):
        data = compressed(rows.take(kept))
        if len(data) <= max_bytes:
            return kept, data
        fraction *= SHRINK * max_bytes / len(data)
    raise LimitExceeded("Not one row fits in a message.")
