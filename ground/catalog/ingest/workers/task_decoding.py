"""From a parcel to a reading: of the source where a worker may reach it, or else of the samples."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

from ground.analysis import with_analysis_settings
from ground.catalog.ingest.crawler import Crawler, Found, crawler_for
from ground.catalog.ingest.reading import Reader
from ground.catalog.ingest.workers.messages import Reach, Sample, TaskMessage
from ground.catalog.ingest.workers.task_encoding import decompressed
from ground.model.errors import GroundError, Unreadable
from ground.model.observation import Content, Observation, Reading, ReadTask
from ground.model.settings import Settings
from ground.tables.table import in_memory

log = logging.getLogger(__name__)


class TaskDecoder:
    """Opens nothing that is out of the worker's reach."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._reach = Reach(settings)

    def __call__(self, parcel: TaskMessage) -> Reading:
        """Raises Unreadable if the fault lies with this worker, and not with the source."""
        task, settings = parcel.task, with_analysis_settings(self._settings, parcel.analysis)
        location = self._reach.location(task)
        if not parcel.samples:
            if location is None:
                raise Unreadable("It came with no sample, and is out of this worker's reach.")
            return _read(location, settings, task)
        if location and any(sample.steps for sample in parcel.samples):
            reading = _read(location, settings, task)
            if not (fault := _fault(reading)):
                return reading
            log.warning("Using the sample of %s. %s", task.observation.uri, fault)
        reading = Reader(cast(Crawler, _Samples(parcel.samples)), settings)(task)
        if fault := _fault(reading):
            raise Unreadable(fault)
        return replace(reading, contents=tuple(map(_renumbered, reading.contents, parcel.samples)))


@dataclass(frozen=True, slots=True)
class _Samples:
    """Stands in for the crawler that drew them."""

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
            )


def _read(location: str, settings: Settings, task: ReadTask) -> Reading:
    try:
        return Reader(crawler_for(location, settings), settings)(task)
    except GroundError as error:
        return Reading(task, failure=str(error))


def _fault(reading: Reading) -> str | None:
    return reading.failure or next(map(str, reading.failed_parts), None)


def _renumbered(content: Content, sample: Sample) -> Content:
    """With each flagged row numbered as in the table, and not as in the sample."""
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
