"""Reading and analysing the source of one task. This needs no access to the store."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from xxhash import xxh3_128_hexdigest

from ground.analysis import analyse
from ground.catalog.datasets.contents import declared_content, script_content
from ground.catalog.ingest.crawler import Crawler, Found, RowsNotRead
from ground.model.codec import encode
from ground.model.credentials import without_secrets
from ground.model.dataset import PRIMARY_KEY
from ground.model.errors import GroundError, Unreadable
from ground.model.observation import (
    APPENDED_PREFIX,
    Analysis,
    Code,
    Content,
    Failure,
    Observation,
    PushedDown,
    ReadResult,
    ReadTask,
)
from ground.model.row_changes import RowChange, RowHistory, RowIndex
from ground.model.settings import Settings
from ground.model.tags import Tags

Analyse = Callable[[Found, Settings, RowHistory], Content]

log = logging.getLogger(__name__)


def _analyse_alone(found: Found, settings: Settings, history: RowHistory) -> Content:
    return analyse(found.table, settings, history)


@dataclass(frozen=True, slots=True)
class Reader:
    """Reads the tasks of one crawler. Whatever goes wrong with a task fails that task alone."""

    crawler: Crawler
    settings: Settings
    analyse: Analyse = _analyse_alone

    def __call__(self, task: ReadTask) -> ReadResult:
        contents, failed_parts = [], []
        indexes, task = task.row_indexes, replace(task, row_indexes={})
        try:
            for result in self._results(task.observation, indexes):
                if isinstance(result, Failure):
                    failed_parts.append(result)
                else:
                    contents.append(result)
        except RowsNotRead as error:
            schema = (self._content(error.schema, None),) if error.schema else ()
            return ReadResult(task, schema, failure=without_secrets(str(error)))
        except GroundError as error:
            return ReadResult(task, failure=without_secrets(str(error)))
        except Exception as error:
            log.debug("Reading %s failed", task.observation.uri, exc_info=True)
            cause = f"Unexpected {type(error).__name__}: {error}"
            return ReadResult(task, failure=without_secrets(cause))
        return ReadResult(task, tuple(contents), failed_parts=tuple(failed_parts))

    def contents(
        self, observation: Observation, indexes: Mapping[str, RowIndex]
    ) -> Iterator[Content]:
        """Raises a GroundError that gives the cause if any part cannot be read."""
        for result in self._results(observation, indexes):
            if isinstance(result, Failure):
                raise Unreadable(str(result))
            yield result

    def _results(
        self, observation: Observation, indexes: Mapping[str, RowIndex]
    ) -> Iterator[Content | Failure]:
        """`indexes` has the row index that each part had when it was last recorded."""
        indexes = dict(indexes)
        for found in self.crawler.open(observation):
            if isinstance(found, Failure):
                yield found
                continue
            try:
                content = self._content(found, indexes.pop(found.part or "", None))
                if content.row_index:  # the next may be a later snapshot of the same table
                    indexes[found.part or ""] = replace(content.row_index, digest=content.digest)
                yield content
            except GroundError as error:
                if not found.part:
                    raise
                yield Failure(found.part, without_secrets(str(error)))

    def _content(self, found: Found, index: RowIndex | None) -> Content:
        if isinstance(found.content, Code):
            content = script_content(found.content)
        elif isinstance(found.content, Sequence):
            content = declared_content(found.content)
        else:
            content = self.analyse(found, self.settings, _row_history(found, index))
            content = _with_row_keys(content, found)
        if found.rows is not None:
            content = _as_sample(content, found.rows)
        if found.pushed_down:
            content = _with_pushed_down(content, found.pushed_down)
        return replace(
            content,
            digest=found.snapshot or content.digest,
            part=found.part,
            description=found.description,
            tags=Tags(found.tags) if found.tags else None,
            modified=found.modified,
            checksum=found.checksum,
            reformatted=found.reformatted,
        )


def _row_history(found: Found, index: RowIndex | None) -> RowHistory:
    """What a table's rows are to be compared with."""
    appends = (found.snapshot or "").startswith(APPENDED_PREFIX)
    return RowHistory(index, tuple(found.tags.get(PRIMARY_KEY, ())), appends)


def _as_sample(content: Content, rows: int) -> Content:
    """Mark content as a sample of `rows` rows, which proves no key and no value's absence.

    Two samples need not hold the same rows, so they are not compared.
    """
    analysis, sketch = content.analysis, content.sketch
    if analysis is None or sketch is None or rows <= analysis.profile.rows_seen:
        return content
    columns = tuple(replace(column, complete=False) for column in sketch.columns)
    traces = {
        name: replace(trace, shapes_complete=False, flagged_complete=False)
        for name, trace in analysis.findings.traces.items()
    }
    return replace(
        content,
        digest=xxh3_128_hexdigest(encode([content.digest, rows])),
        analysis=replace(
            analysis,
            profile=replace(analysis.profile, rows=rows, keys=()),
            findings=replace(analysis.findings, traces=traces),
            change=RowChange(added=rows),  # these are kept only if the table is new partitions
            edited=None,
            delivery=analysis.delivery and replace(analysis.delivery, rows=rows),
        ),
        row_index=None,
        compared_with=None,
        sketch=replace(sketch, columns=columns, sampled=True),
    )


def _with_pushed_down(content: Content, pushed: PushedDown) -> Content:
    """Keep the discrepancies in the rows that were read, and take the rest from the database."""
    assert content.analysis
    read = content.analysis.profile
    profile = replace(pushed.profile, rows_seen=read.rows_seen, notes=read.notes)
    return replace(
        content,
        digest=pushed.digest,
        data_types=tuple(column.data_type for column in profile.columns),
        analysis=Analysis(profile, content.analysis.findings, pushed.change, pushed.delivery),
        row_index=None,
        compared_with=pushed.compared_with,
        cursor=pushed.cursor,
    )


def _with_row_keys(content: Content, found: Found) -> Content:
    """Add to each flagged row the key that finds it in its source."""
    analysis = content.analysis
    if not (found.name_rows and analysis and (examples := analysis.findings.examples)):
        return content
    keys = found.name_rows({example.row for example in examples if example.row})
    keyed = tuple(replace(example, key=keys.get(example.row or 0)) for example in examples)
    findings = replace(analysis.findings, examples=keyed)
    return replace(content, analysis=replace(analysis, findings=findings))
