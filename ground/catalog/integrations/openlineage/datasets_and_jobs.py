"""Recording the datasets and jobs that events name. Events never overwrite crawled data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from xxhash import xxh3_128_hexdigest

from ground.catalog.core.entries import is_read, revise
from ground.catalog.core.names import set_name
from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.records.integrations import FACET_TIMES
from ground.catalog.core.records.lineage import MENTIONS
from ground.catalog.core.records.names import ALIASES, GROUPS, NAMES
from ground.catalog.core.transaction import Transaction
from ground.catalog.integrations.openlineage.facets import DatasetFacts
from ground.catalog.integrations.openlineage.last_write_wins import EventTime, LastWriteWins
from ground.catalog.integrations.openlineage.parsed_events import (
    DatasetAddress,
    ParsedEvent,
    ParsedJob,
)
from ground.catalog.lineage.linking import queue_for_linking
from ground.catalog.lineage.same_as import members, offer_join, regroup
from ground.model import dataset as tag
from ground.model.codec import encode
from ground.model.graph import Draft
from ground.model.names import JOB, NamedItem, segments
from ground.model.openlineage import Identifier


def load_nodes(tx: Transaction, events: Sequence[ParsedEvent]) -> None:
    """Prefetch the events' datasets and jobs, with one query for each type of record."""
    addresses = (address for event in events for address in event.addresses.values())
    keys = {key for address in addresses for key in (address.name, address.uri) if key}
    jobs = {_job_key(event.job) for event in events if event.job}
    tx.load_records(ALIASES, keys)
    ids = {id for key in keys if (id := tx.get(ALIASES, key))}
    tx.load(ids)
    tx.load_keys("node", jobs)
    tx.load_heads()
    tx.load_records(GROUPS, ids)
    tx.load_records(FACET_TIMES, ids | {job.id for key in jobs if (job := tx.find("node", key))})


def record_datasets(tx: Transaction, event: ParsedEvent) -> dict[Identifier, str]:
    """Find or create each dataset that an event names, record its facets, and return the ids."""
    ids = {given: _identify(tx, address) for given, address in event.addresses.items()}
    for facts in (*event.inputs, *event.outputs, *event.standalone):
        id = ids[facts.dataset]
        if is_new := not tx.heads(id):
            _describe_dataset(tx, id, facts, event.event_time)
            regroup(tx, id)
        for symlink in facts.symlinks:
            offer_join(tx, ids[symlink], id)
        main = members(tx, id)[0]
        if main != id or not is_new:
            _describe_dataset(tx, main, facts, event.event_time)
    return ids


def record_existence(tx: Transaction, id: str, exists: bool, order: str) -> None:
    """Mark a dataset removed when it is dropped, and present when it is written again."""
    id = members(tx, id)[0]
    head = tx.latest(id)
    if head is None or is_read(head):
        return
    facet_times = LastWriteWins(tx.get(FACET_TIMES, id))
    if not facet_times.accept("exists", exists, order):
        return
    tx.put(FACET_TIMES, id, facet_times.timestamps)
    if head.removed == exists and (named := tx.get(NAMES, id)):
        tx.add(id, head.tags, removed=not exists)
        set_name(tx, replace(named, state="present" if exists else "removed"))


def record_job(tx: Transaction, job: ParsedJob, event_time: EventTime) -> Draft:
    """Record a job and return its newest version. Its SQL is stored for blame to show."""
    key = _job_key(job)
    item = tx.find("node", key) or tx.create("node", key, JOB)
    head = tx.latest(item.id)
    if head is None or head.removed:
        set_name(tx, NamedItem(item.id, job.name, JOB), new=head is None)
        head = head and tx.add(item.id, head.tags)
    if head and job.description is None and job.sql is None:
        return head

    facet_times = LastWriteWins(tx.get(FACET_TIMES, item.id) if head else None)
    changes: dict[str, Any] = {tag.NAME: job.name}
    if facet_times.accept("description", job.description, event_time.order):
        changes[tag.COMMENT] = job.description
    is_newest = facet_times.accept("sql", job.sql, event_time.order)
    if facet_times.timestamps:
        tx.put(FACET_TIMES, item.id, facet_times.timestamps)
    if not (job.sql and is_newest) or (head and runs_sql(head, job)):
        return revise(tx, head, changes) if head else tx.add(item.id, changes)

    kept = {key: value for key, value in (head.tags if head else {}).items() if key != tag.CONTENT}
    edited = {tag.DIGEST: _sql_digest(job), tag.MODIFIED: event_time.time}
    version = tx.add(item.id, kept | changes | edited)
    tx.put(CODE, version.id, job.sql)
    return version


def runs_sql(version: Draft, job: ParsedJob) -> bool:
    """Whether a version of a job has the SQL that an event gave."""
    return job.sql is not None and version.tags.get(tag.DIGEST) == _sql_digest(job)


def _job_key(job: ParsedJob) -> str:
    return f"{JOB}:{job.name}"


def _sql_digest(job: ParsedJob) -> str:
    return xxh3_128_hexdigest(encode(job.sql))


def _identify(tx: Transaction, address: DatasetAddress) -> str:
    """The dataset that is at the address's URI, or that has its name, or else a new one."""
    by_name, by_uri = _dataset_at(tx, address.name), _dataset_at(tx, address.uri)
    if address.uri and not (by_uri and is_read(tx.latest(by_uri))):
        by_uri = _enclosing_dataset(tx, address.uri) or by_uri
    if by_name and by_uri and by_name != by_uri:
        if is_read(tx.latest(by_name)):  # it has moved, and another dataset is now at the URI
            by_name = None
        else:  # it was reported before a crawl or the settings showed where it is
            offer_join(tx, by_name, by_uri)
    id = by_name or by_uri or _create_dataset(tx, address.name)
    for key in (None if by_name else address.name, None if by_uri else address.uri):
        if key and tx.get(ALIASES, key) in (None, _dataset_at(tx, key)):  # not a script's alias
            tx.put(ALIASES, key, id)
    return id


def _dataset_at(tx: Transaction, key: str | None) -> str | None:
    id = tx.get(ALIASES, key) if key else None
    return id if id and tx.item(id).type == "dataset" else None


def _enclosing_dataset(tx: Transaction, uri: str) -> str | None:
    """The crawled dataset that contains this URI, as a partition or as one of its files."""
    folders = [uri[:at] for at, character in enumerate(uri) if character == "/"]
    for _, id in sorted(ALIASES.many(tx.store, folders).items(), reverse=True):
        if (head := tx.latest(id)) and is_read(head) and not head.removed:
            return id
    return None


def _create_dataset(tx: Transaction, name: str) -> str:
    id = tx.create("node", None, "dataset").id
    set_name(tx, NamedItem(id, name, "dataset", "mentioned"), new=True)
    _relink_scripts_that_mention(tx, id, name)
    return id


def _relink_scripts_that_mention(tx: Transaction, id: str, name: str) -> None:
    """Queue linking if a script refers to a table of this name."""
    if any(next(MENTIONS.scan(tx.store, f"{word}\n"), None) for word in segments(name)[:1]):
        queue_for_linking(tx, "", id)


def _describe_dataset(tx: Transaction, id: str, facts: DatasetFacts, event_time: EventTime) -> None:
    """Give a dataset that no crawl has read the newest schema and description reported."""
    head = tx.latest(id)
    if is_read(head):
        return
    known = tx.get(FACET_TIMES, id) or {}
    facet_times = LastWriteWins(known)
    changes: dict[str, Any] = {}
    if facts.columns and facet_times.accept_change("schema", facts.columns, event_time.order):
        changes |= {tag.COLUMNS: list(facts.columns), tag.DATA_TYPES: list(facts.columns.values())}
    if facet_times.accept_change("description", facts.description, event_time.order):
        changes[tag.COMMENT] = facts.description
    if facet_times.timestamps != known:
        tx.put(FACET_TIMES, id, facet_times.timestamps)
    if head:
        revise(tx, head, changes)
    elif named := tx.get(NAMES, id):
        tx.add(id, {tag.NAME: named.name, **changes})
        set_name(tx, replace(named, state="present"))
