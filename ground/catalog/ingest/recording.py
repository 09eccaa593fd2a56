"""From readings to versions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from ground.catalog.core.context import Context
from ground.catalog.core.entries import (
    ANALYSES,
    CODE,
    REWRITTEN,
    SKETCHES,
    as_time,
    identify,
    is_read,
    retire,
    revise,
)
from ground.catalog.core.names import ALIASES, GROUPS, NAMES, give_name
from ground.catalog.core.operation import operation
from ground.catalog.core.space import Space
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.job_lineage import drop_job_lineage
from ground.catalog.lineage.linking import queue_for_linking
from ground.catalog.lineage.same_as import regroup
from ground.catalog.privacy.masking_gate import LABELS, mask_content
from ground.catalog.privacy.quarantine import QUARANTINED, quarantine
from ground.catalog.quality.recording import drop_discrepancies, keep_analysis
from ground.catalog.quality.suppressions import RULES
from ground.catalog.search.indexing import keep_up
from ground.model import dataset as tag
from ground.model.errors import Conflict, Invalid
from ground.model.labels import QuarantineKey
from ground.model.names import JOB, PART, Named, checked, within
from ground.model.observation import ADDITION, Content, Outcome, Reading, ReadTask, Seen
from ground.model.projects import AUTHOR, COMMIT
from ground.model.tags import NO_TAGS

SEEN = Space("seen", Seen)  # by URI
# What a source may say of a table, and so may stop saying.
SOURCE_TAGS = (tag.COLUMN_COMMENTS, tag.PRIMARY_KEY, tag.FOREIGN_KEYS, tag.SNAPSHOT)


@dataclass(frozen=True, slots=True)
class Arrival:
    """Content, with where it came from and what a person said of it."""

    content: Content
    name: str
    uri: str | None = None
    source: str = ""
    modified: datetime | None = None
    written: Mapping[str, Any] = NO_TAGS
    seal: QuarantineKey | None = None
    inherited: Mapping[str, str] | None = None


@operation("POST /readings", "writer", body="readings")
def record(ctx: Context, readings: list[Reading]) -> list[list[Outcome]]:
    """Store what workers read, in one commit. A late or repeated reading changes nothing."""
    outcomes = ctx.upkeep(lambda tx: record_readings(tx, readings))
    keep_up(ctx)
    return outcomes


def record_readings(tx: Transaction, readings: list[Reading]) -> list[list[Outcome]]:
    """What became of each reading's datasets and scripts."""
    tx.interim = True
    _prefetch(tx, [reading.task for reading in readings])
    return [_record_reading(tx, reading) for reading in readings]


def record_content(tx: Transaction, id: str | None, arrival: Arrival) -> tuple[str, Outcome]:
    """Make `arrival` the present state of an item, or of a new one. Returns its id too."""
    content, new = arrival.content, id is None
    if (content.type == "script") != (content.code is not None):
        raise Invalid(f"{arrival.name}: a script comes with its code, and a dataset with none.")
    id = id or tx.create("node", None, content.type).id
    content, head = (
        mask_content(tx, id, content, new=new, inherited=arrival.inherited),
        tx.latest(id),
    )
    tags = {tag.NAME: arrival.name, tag.COMMENT: content.description}
    tags |= {**dict.fromkeys(SOURCE_TAGS), **(content.tags or NO_TAGS), **arrival.written}
    if arrival.uri:
        tags[tag.URI] = arrival.uri
        tx.put(ALIASES, arrival.uri, id)

    if head and not head.removed and head.tags.get(tag.DIGEST) == content.digest:
        version = revise(tx, head, tags)
        tx.touch(id)
        if arrival.modified:
            tx.put(REWRITTEN, tag.content_version(head), arrival.modified)
    else:
        kept = {**head.tags, COMMIT: None, AUTHOR: None} if head else {}
        tags = {**kept, **tags, **_content_tags(content, arrival.modified)}
        version = tx.add(id, {key: value for key, value in tags.items() if value is not None})

    give_name(tx, Named(id, arrival.name, content.type), new=new)
    if not new:
        regroup(tx, id)
    queue_for_linking(tx, arrival.source, id)
    if content.code:
        tx.put(CODE, tag.content_version(version), content.code)
    if content.sketch:
        tx.put(SKETCHES, id, content.sketch)
    elif not new:
        tx.delete(SKETCHES, id)
    flagged = keep_analysis(tx, version, content.analysis, head)
    if arrival.seal and content.analysis:
        quarantine(tx, arrival.seal, version, head)

    if head is None or head.removed or not is_read(head):
        return id, Outcome(arrival.name, "added", flagged=flagged)
    if version is not head:
        return id, Outcome(arrival.name, "changed", flagged=flagged)
    profile = content.analysis.profile if content.analysis else None
    sampled = profile is not None and profile.rows_seen < profile.rows
    return id, Outcome(arrival.name, "unchanged", flagged=flagged, sampled=sampled)


def record_removal(tx: Transaction, id: str, source: str = "") -> list[Outcome]:
    """Mark an item removed, unless it is already."""
    if (name := retire(tx, id)) is None:
        return []
    drop_discrepancies(tx, id)
    tx.delete(QUARANTINED, id)
    if tx.item(id).type == JOB:
        drop_job_lineage(tx, id)
    regroup(tx, id)
    queue_for_linking(tx, source, id)
    return [Outcome(name, "removed")]


def _prefetch(tx: Transaction, tasks: list[ReadTask]) -> None:
    """A few trips to the store for all of these, in place of a few for each."""
    uris = [task.observation.uri for task in tasks]
    tx.load_records(SEEN, uris)
    tx.load_records(ALIASES, [*uris, *(t.source.name_of(t.observation.uri) for t in tasks)])
    known = [id for uri in uris if (seen := tx.get(SEEN, uri)) for id in seen.parts.values()]
    tx.load(known)
    tx.load_heads()
    for space in (NAMES, LABELS, RULES, GROUPS, QUARANTINED):
        tx.load_records(space, known)


def _content_tags(content: Content, modified: datetime | None) -> dict[str, Any]:
    return {
        tag.DIGEST: content.digest,
        tag.COLUMNS: list(content.columns) or None,
        tag.DATA_TYPES: list(content.data_types) or None,
        tag.MODIFIED: modified,
        tag.CONTENT: None,
    }


def _record_reading(tx: Transaction, reading: Reading) -> list[Outcome]:
    task, seen = reading.task, reading.task.observation
    name = task.source.name_of(seen.uri)
    if reading.failure is not None:
        return [Outcome(name, "failed", reading.failure)]
    before = tx.get(SEEN, seen.uri)
    adds = any(content.digest.startswith(ADDITION) for content in reading.contents)
    if before and (before.crawl > task.crawl or (adds and before.stamp == seen.stamp)):
        return [Outcome(task.source.name_of(seen.uri, part), "unchanged") for part in before.parts]
    if before and _overtaken(task, before):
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
        ids = [identify(tx, a.content.type, checked(a.name), a.uri) for a in newest]
    except (Conflict, Invalid) as error:
        return [Outcome(name, "failed", str(error))]
    if not any(ids):
        ids = _moved(tx, task, contents) or ids

    parts, outcomes = {}, []
    for id, (part, history) in zip(ids, histories.items(), strict=True):
        parts[part], outcome = _record_history(tx, id, history)
        outcomes.append(outcome)
    return outcomes + _settle_parts(tx, reading, parts, before.parts if before else {}, adds=adds)


def _overtaken(task: ReadTask, before: Seen) -> bool:
    """Whether a crawl that began before this one has since recorded something newer than it saw."""
    ours, theirs = task.observation.modified, before.modified
    return task.follows < before.crawl < task.crawl and bool(ours and theirs and ours < theirs)


def _settle_parts(
    tx: Transaction, reading: Reading, read: dict[str, str], known: dict[str, str], *, adds: bool
) -> list[Outcome]:
    """Deal with the `known` parts that were not `read`, and remember what is now at the URI."""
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
    stamp = "" if failed else seen.stamp
    state = task.source.name, task.crawl, stamp, task.revision, seen.size, seen.modified
    tx.put(SEEN, seen.uri, Seen(*state, parts))
    return outcomes


def _with_earlier_rows(
    tx: Transaction, before: Seen | None, reading: Reading
) -> tuple[Content, ...]:
    """What new partitions make with the old, or nothing if the old are not as they were."""
    from ground.catalog.datasets.appending import appended

    if before is None or before.stamp != reading.task.observation.since:
        return ()
    contents = []
    for added in reading.contents:
        id = before.parts.get(added.part or "")
        if (head := tx.latest(id) if id else None) is None:
            contents.append(replace(added, digest=added.digest.removeprefix(ADDITION)))
            continue
        analysis, sketch = tx.get(ANALYSES, tag.content_version(head)), tx.get(SKETCHES, head.item)
        if analysis is None or sketch is None:
            return ()
        contents.append(
            appended(head.tags[tag.DIGEST], analysis, sketch, mask_content(tx, head.item, added))
        )
    return tuple(contents)


def _record_history(tx: Transaction, id: str | None, history: list[Arrival]) -> tuple[str, Outcome]:
    """Record the successive states of one item, from after its head if that is among them."""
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
    )


def _moved(tx: Transaction, task: ReadTask, contents: tuple[Content, ...]) -> list[str | None]:
    """The items of a vanished file with just these contents, which is then this file, moved.

    A file that has become one partition of this dataset hands on its items in the same way.
    """
    digests = {content.part or "": content.digest for content in contents}
    for uri in task.vanished:
        before = tx.get(SEEN, uri)
        if before and before.parts and before.crawl <= task.crawl:
            tx.load_records(NAMES, before.parts.values())
            heads = {part: tx.latest(id) for part, id in before.parts.items()}
            if digests == {part: h and h.tags.get(tag.DIGEST) for part, h in heads.items()} or (
                uri in task.observation.locator and digests.keys() == heads.keys()
            ):
                tx.put(SEEN, uri, Seen(before.source, task.crawl))
                return [before.parts[part] for part in digests]
    return []
