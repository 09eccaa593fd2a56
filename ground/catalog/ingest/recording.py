"""Recording what was read from a source: which dataset each table is, and what has gone."""

from dataclasses import replace

from ground.catalog.core.context import Context
from ground.catalog.core.entries import as_time, identify
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import ANALYSES, SKETCHES
from ground.catalog.core.records.ingest import SEEN
from ground.catalog.core.records.names import ALIASES, GROUPS, NAMES
from ground.catalog.core.records.privacy import LABELS, QUARANTINED
from ground.catalog.core.records.quality import RULES
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.recording import Arrival, record_content, record_removal
from ground.catalog.ingest.failed_reads import record_failed_read
from ground.catalog.ingest.moves import moved_ids
from ground.catalog.privacy.masking_gate import mask_content
from ground.catalog.search.indexing import index_if_lagging
from ground.model import dataset as tag
from ground.model.errors import Conflict, Invalid
from ground.model.names import PART, checked_name, within
from ground.model.observation import (
    APPENDED_PREFIX,
    Content,
    Failure,
    LastSeen,
    Outcome,
    ReadResult,
    ReadTask,
)
from ground.model.tags import NO_TAGS


@operation("POST /readings", "writer", body="readings")
def record(ctx: Context, readings: list[ReadResult]) -> list[list[Outcome]]:
    """Store what workers read, in one commit. A late or repeated reading changes nothing."""
    outcomes = ctx.transact(lambda tx: record_readings(tx, readings))
    index_if_lagging(ctx)
    return outcomes


def record_readings(tx: Transaction, readings: list[ReadResult]) -> list[list[Outcome]]:
    """Record readings, and return the outcomes for each one's datasets and scripts."""
    tx.interim = True
    _prefetch(tx, [reading.task for reading in readings])
    outcomes = [_record_reading(tx, reading) for reading in readings]
    for reading, own in zip(readings, outcomes, strict=True):  # the crawl may not wait for these
        for failed in (outcome for outcome in own if outcome.state == "failed"):
            record_failed_read(tx, reading.task.source, Failure(failed.name, failed.cause or ""))
    return outcomes


def _prefetch(tx: Transaction, tasks: list[ReadTask]) -> None:
    """Load what all these tasks need in a few queries, instead of a few for each task."""
    uris = [task.observation.uri for task in tasks]
    tx.load_records(SEEN, uris)
    tx.load_records(ALIASES, [*uris, *(t.source.name_of(t.observation.uri) for t in tasks)])
    known = [id for uri in uris if (seen := tx.get(SEEN, uri)) for id in seen.parts.values()]
    tx.load(known)
    tx.load_heads()
    for space in (NAMES, LABELS, RULES, GROUPS, QUARANTINED):
        tx.load_records(space, known)


def _record_reading(tx: Transaction, reading: ReadResult) -> list[Outcome]:
    task, seen = reading.task, reading.task.observation
    name = task.source.name_of(seen.uri)
    if reading.failure is not None:
        if reading.contents and not _has_rows(tx, seen.uri):  # its schema is all that is known
            unread = replace(task, observation=replace(seen, stamp=""))
            _record_reading(tx, ReadResult(unread, reading.contents))
        return [Outcome(name, "failed", reading.failure)]
    before = tx.get(SEEN, seen.uri)
    adds = any(content.digest.startswith(APPENDED_PREFIX) for content in reading.contents)
    if before and (before.crawl > task.crawl or (adds and before.stamp == seen.stamp)):
        return [Outcome(task.source.name_of(seen.uri, part), "unchanged") for part in before.parts]
    if before and _is_superseded(task, before):
        return [Outcome(name, "failed", "Another crawl has just read a later state. Crawl again.")]
    contents = _with_earlier_rows(tx, before, reading) if adds else reading.contents
    if adds and not contents:
        if before:
            tx.put(SEEN, seen.uri, replace(before, stamp=""))
        return [Outcome(name, "failed", "Its stored analysis changed meanwhile. Crawl again.")]

    histories: dict[str, list[Arrival]] = {}
    for content in contents:
        histories.setdefault(content.part or "", []).append(_arrival(task, content))
    newest = [history[-1] for history in histories.values()]
    try:
        ids = [identify(tx, a.content.type, checked_name(a.name), a.uri) for a in newest]
    except (Conflict, Invalid) as error:
        return [Outcome(name, "failed", str(error))]
    if not any(ids):
        ids = moved_ids(tx, task, contents) or ids

    parts, outcomes = {}, []
    for id, (part, history) in zip(ids, histories.items(), strict=True):
        parts[part], outcome = _record_history(tx, id, history)
        outcomes.append(outcome)
    return outcomes + _update_parts(tx, reading, parts, before.parts if before else {}, adds=adds)


def _has_rows(tx: Transaction, uri: str) -> bool:
    seen = tx.get(SEEN, uri)
    heads = filter(None, map(tx.latest, seen.parts.values() if seen else ()))
    return any(tx.get(ANALYSES, tag.content_version(head)) for head in heads)


def _is_superseded(task: ReadTask, before: LastSeen) -> bool:
    """Whether an earlier crawl, still running, has recorded a newer state than this task saw."""
    ours, theirs = task.observation.modified, before.modified
    return task.follows < before.crawl < task.crawl and bool(ours and theirs and ours < theirs)


def _update_parts(
    tx: Transaction, reading: ReadResult, read: dict[str, str], known: dict[str, str], *, adds: bool
) -> list[Outcome]:
    """Report failed parts, remove `known` parts that are gone, and store what is at the URI."""
    task, seen = reading.task, reading.task.observation
    failed = {failure.name: failure.cause for failure in reading.failed_parts}
    outcomes = [Outcome(task.source.name_of(seen.uri, p), "failed", failed[p]) for p in failed]
    parts = {part: id for part, id in known.items() if adds or part in failed} | read
    for part, id in known.items():
        if part not in parts:
            outcomes += record_removal(tx, id, task.source.name)
    for uri in seen.locator if "" in parts else ():
        if within(uri, task.source.uri) and not within(uri, seen.uri):
            tx.put(ALIASES, uri, parts[""])  # so that a script may name one partition's file
    cursor = reading.contents[-1].cursor if reading.contents else ""
    fingerprint = "" if failed else seen.stamp
    state = (task.source.name, task.crawl, fingerprint, task.revision, seen.size, seen.modified)
    tx.put(SEEN, seen.uri, LastSeen(*state, parts, cursor))
    return outcomes


def _with_earlier_rows(
    tx: Transaction, before: LastSeen | None, reading: ReadResult
) -> tuple[Content, ...]:
    """Merge new partitions into the stored analysis. Empty if that has changed meanwhile."""
    from ground.catalog.datasets.appending import append_content  # loads the analysis libraries

    if before is None or before.stamp != reading.task.observation.since:
        return ()
    contents = []
    for added in reading.contents:
        id = before.parts.get(added.part or "")
        if (head := tx.latest(id) if id else None) is None:
            contents.append(replace(added, digest=added.digest.removeprefix(APPENDED_PREFIX)))
            continue
        analysis, sketch = tx.get(ANALYSES, tag.content_version(head)), tx.get(SKETCHES, head.item)
        if analysis is None or sketch is None:
            return ()
        contents.append(
            append_content(
                head.tags[tag.DIGEST], analysis, sketch, mask_content(tx, head.item, added)
            )
        )
    return tuple(contents)


def _record_history(tx: Transaction, id: str | None, history: list[Arrival]) -> tuple[str, Outcome]:
    """Record successive states of one item, skipping those up to its current version."""
    head = tx.latest(id) if id else None
    digests = [arrival.content.digest for arrival in history[:-1]]
    if head and (digest := head.tags.get(tag.DIGEST)) in (*digests, history[-1].content.digest):
        history = history[digests.index(digest) + 1 if digest in digests else -1 :]
    id, first = record_content(tx, id, history[0])
    last = first
    for arrival in history[1:]:
        _, last = record_content(tx, id, arrival)
    return id, replace(last, state="added") if first.state == "added" else last


def _arrival(task: ReadTask, content: Content) -> Arrival:
    seen = task.observation
    return Arrival(
        content,
        name=task.source.name_of(seen.uri, content.part),
        uri=seen.uri + (PART + content.part if content.part else ""),
        source=task.source.name,
        modified=as_time(content.modified or seen.modified),
        written=task.written or NO_TAGS,
        seal=task.seal,
        inherited=task.inherited,
        others_changed=task.others_changed,
        vanished=task.vanished,
    )
