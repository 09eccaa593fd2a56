"""Turning a task message into a reading: of the source if reachable, or else of the samples."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

from ground.analysis import with_analysis_settings, with_tracked_rows
from ground.catalog.ingest.crawler import Crawler, Found, crawler_for
from ground.catalog.ingest.reading import Reader
from ground.catalog.ingest.workers.messages import Reach, Sample, TaskMessage
from ground.catalog.ingest.workers.task_encoding import decompressed
from ground.model.errors import GroundError, Unreadable
from ground.model.observation import APPENDED_PREFIX, Content, Observation, ReadResult, ReadTask
from ground.model.settings import Settings
from ground.tables.table import in_memory

log = logging.getLogger(__name__)


class TaskDecoder:
    """Opens nothing that is out of the worker's reach."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._reach = Reach(settings)

    def __call__(self, message: TaskMessage) -> ReadResult:
        """Raises Unreadable if the problem is with this worker, and not with the source."""
        task, settings = message.task, with_analysis_settings(self._settings, message.analysis)
        location = self._reach.location(task)
        if not message.samples:
            if location is None:
                raise Unreadable("It came with no sample, and is out of this worker's reach.")
            return _read_source(location, settings, task)
        if location and any(sample.steps for sample in message.samples):
            reading = _read_source(location, settings, task)
            if not (failure := _first_failure(reading)):
                return reading
            log.warning("Using the sample of %s. %s", task.observation.uri, failure)
        reading = Reader(cast(Crawler, _SampleCrawler(message.samples)), settings)(task)
        if failure := _first_failure(reading):
            raise Unreadable(failure)
        contents = map(_renumbered, reading.contents, message.samples)
        return replace(reading, contents=tuple(map(_with_change, contents, message.samples)))


@dataclass(frozen=True, slots=True)
class _SampleCrawler:
    """Serves samples in place of the crawler that they came from."""

    samples: tuple[Sample, ...]

    def open(self, observation: Observation) -> Iterator[Found]:
        for sample in self.samples:
            rows = decompressed(sample.data)
            names = rows.schema.names
            yield Found(
                in_memory(rows, [names[n] for n in sample.untyped], sample.notes, sample.layout),
                part=sample.part,
                description=sample.description,
                tags=sample.tags,
                rows=sample.rows,
                snapshot=sample.digest,
                modified=sample.modified,
                checksum=sample.checksum,
                pushed_down=sample.pushed_down,
                reformatted=sample.reformatted,
            )


def _read_source(location: str, settings: Settings, task: ReadTask) -> ReadResult:
    try:
        return Reader(crawler_for(location, settings), settings)(task)
    except GroundError as error:
        return ReadResult(replace(task, row_indexes={}), failure=str(error))


def _first_failure(reading: ReadResult) -> str | None:
    return reading.failure or next(map(str, reading.failed_parts), None)


def _with_change(content: Content, sample: Sample) -> Content:
    """Add what the crawl learnt from all the rows. New partitions are their own delivery."""
    if sample.tracked is None or content.analysis is None:
        return content
    tracked = sample.tracked
    if sample.digest.startswith(APPENDED_PREFIX):
        tracked = replace(tracked, delivery=content.analysis.delivery)
    return with_tracked_rows(content, tracked)


def _renumbered(content: Content, sample: Sample) -> Content:
    """Convert the numbers of flagged rows from the sample's to the table's."""
    if sample.steps is None or content.analysis is None:
        return content
    numbers = [0, *(decompressed(sample.steps)[0].to_numpy().cumsum() + 1).tolist()]
    findings = content.analysis.findings
    examples = tuple(replace(e, row=e.row and numbers[e.row]) for e in findings.examples)
    traces = {
        name: replace(trace, flagged={key: numbers[row] for key, row in trace.flagged.items()})
        for name, trace in findings.traces.items()
    }
    findings = replace(findings, examples=examples, traces=traces)
    return replace(content, analysis=replace(content.analysis, findings=findings))
