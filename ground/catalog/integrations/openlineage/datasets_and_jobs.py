"""The datasets and jobs that events name. What a crawl has read, no event changes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from xxhash import xxh3_128_hexdigest

from ground.catalog.core.entries import is_read, revise
from ground.catalog.core.names import give_name
from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.records.integrations import FACET_TIMES
from ground.catalog.core.records.lineage import MENTIONS
from ground.catalog.core.records.names import ALIASES, GROUPS, NAMES
from ground.catalog.core.transaction import Transaction
from ground.catalog.integrations.openlineage.facets import Facts
from ground.catalog.integrations.openlineage.last_write_wins import EventTime, LastWriteWins
from ground.catalog.integrations.openlineage.parsed_events import Address, ParsedEvent, ParsedJob
from ground.catalog.lineage.linking import queue_for_linking
from ground.catalog.lineage.same_as import members, offer_join, regroup
from ground.model import dataset as tag
from ground.model.codec import encode
from ground.model.graph import Draft
from ground.model.names import JOB, Named, segments
from ground.model.openlineage import Identifier


def load_nodes(tx: Transaction, reports: Sequence[ParsedEvent]) -> None:
    """One trip to the store for each kind of thing, however many datasets and jobs there are."""
    addresses = (address for report in reports for address in report.addresses.values())
    keys = {key for address in addresses for key in (address.name, address.uri) if key}
    jobs = {_job_key(report.job) for report in reports if report.job}
    tx.load_records(ALIASES, keys)
    ids = {id for key in keys if (id := tx.get(ALIASES, key))}
    tx.load(ids)
    tx.load_keys("node", jobs)
    tx.load_heads()
    tx.load_records(GROUPS, ids)
    tx.load_records(FACET_TIMES, ids | {job.id for key in jobs if (job := tx.find("node", key))})


def record_datasets(tx: Transaction, report: ParsedEvent) -> dict[Identifier, str]:
    """Find or make every dataset that an event names, and keep what it says of them."""
    ids = {given: _identify(tx, address) for given, address in report.addresses.items()}
    for facts in (*report.inputs, *report.outputs, *report.alone):
        id = ids[facts.dataset]
        if is_new := not tx.heads(id):
            _describe(tx, id, facts, report.moment)
            regroup(tx, id)
        for symlink in facts.symlinks:
            offer_join(tx, ids[symlink], id)
        main = members(tx, id)[0]
        if main != id or not is_new:
            _describe(tx, main, facts, report.moment)
    return ids


def record_existence(tx: Transaction, id: str, exists: bool, order: str) -> None:
    """Mark a dataset removed when it is dropped, and present when it is written again."""
    id = members(tx, id)[0]
    head = tx.latest(id)
    if head is None or is_read(head):
        return
    stamps = LastWriteWins(tx.get(FACET_TIMES, id))
    if not stamps.accept("exists", exists, order):
        return
    tx.put(FACET_TIMES, id, stamps.known)
    if head.removed == exists and (named := tx.get(NAMES, id)):
        tx.add(id, head.tags, removed=not exists)
        give_name(tx, replace(named, state="present" if exists else "removed"))


def record_job(tx: Transaction, job: ParsedJob, moment: EventTime) -> Draft:
    """A job's newest version. Its SQL is kept as a script's text is, for blame to show."""
    key = _job_key(job)
    item = tx.find("node", key) or tx.create("node", key, JOB)
    head = tx.latest(item.id)
    if head is None or head.removed:
        give_name(tx, Named(item.id, job.name, JOB), new=head is None)
        head = head and tx.add(item.id, head.tags)
    if head and job.description is None and job.sql is None:
        return head

    stamps = LastWriteWins(tx.get(FACET_TIMES, item.id) if head else None)
    changes: dict[str, Any] = {tag.NAME: job.name}
    if stamps.accept("description", job.description, moment.order):
        changes[tag.COMMENT] = job.description
    is_newest = stamps.accept("sql", job.sql, moment.order)
    if stamps.known:
        tx.put(FACET_TIMES, item.id, stamps.known)
    if not (job.sql and is_newest) or (head and runs_sql(head, job)):
        return revise(tx, head, changes) if head else tx.add(item.id, changes)

    kept = {key: value for key, value in (head.tags if head else {}).items() if key != tag.CONTENT}
    edited = {tag.DIGEST: _digest(job), tag.MODIFIED: moment.time}
    version = tx.add(item.id, kept | changes | edited)
    tx.put(CODE, version.id, job.sql)
    return version


def runs_sql(version: Draft, job: ParsedJob) -> bool:
    """Whether a version of a job has the SQL that an event gave."""
    return job.sql is not None and version.tags.get(tag.DIGEST) == _digest(job)


def _job_key(job: ParsedJob) -> str:
    return f"{JOB}:{job.name}"


def _digest(job: ParsedJob) -> str:
    return xxh3_128_hexdigest(encode(job.sql))


def _identify(tx: Transaction, address: Address) -> str:
    """The dataset that is at the address's URI, or that has its name, or else a new one."""
    named, placed = _dataset_at(tx, address.name), _dataset_at(tx, address.uri)
    if address.uri and not (placed and is_read(tx.latest(placed))):
        placed = _holder(tx, address.uri) or placed
    if named and placed and named != placed:
        if is_read(tx.latest(named)):  # it has moved, and another has taken its place
            named = None
        else:  # it was reported before a crawl or the settings showed where it is
            offer_join(tx, named, placed)
    id = named or placed or _create(tx, address.name)
    for key in (None if named else address.name, None if placed else address.uri):
        if key and tx.get(ALIASES, key) in (None, _dataset_at(tx, key)):  # never a script's
            tx.put(ALIASES, key, id)
    return id


def _dataset_at(tx: Transaction, key: str | None) -> str | None:
    id = tx.get(ALIASES, key) if key else None
    return id if id and tx.item(id).type == "dataset" else None


def _holder(tx: Transaction, uri: str) -> str | None:
    """The crawled dataset of which this is a partition, or one file."""
    folders = [uri[:at] for at, character in enumerate(uri) if character == "/"]
    for _, id in sorted(ALIASES.many(tx.store, folders).items(), reverse=True):
        if (head := tx.latest(id)) and is_read(head) and not head.removed:
            return id
    return None


def _create(tx: Transaction, name: str) -> str:
    id = tx.create("node", None, "dataset").id
    give_name(tx, Named(id, name, "dataset", "mentioned"), new=True)
    _tell_scripts(tx, id, name)
    return id


def _tell_scripts(tx: Transaction, id: str, name: str) -> None:
    """A script may have been waiting for a table of this name."""
    if any(next(MENTIONS.scan(tx.store, f"{word}\n"), None) for word in segments(name)[:1]):
        queue_for_linking(tx, "", id)


def _describe(tx: Transaction, id: str, facts: Facts, moment: EventTime) -> None:
    """Give a dataset that no crawl has read the newest schema and description reported."""
    head = tx.latest(id)
    if is_read(head):
        return
    known = tx.get(FACET_TIMES, id) or {}
    stamps = LastWriteWins(known)
    changes: dict[str, Any] = {}
    if facts.columns and stamps.accept_change("schema", facts.columns, moment.order):
        changes |= {tag.COLUMNS: list(facts.columns), tag.DATA_TYPES: list(facts.columns.values())}
    if stamps.accept_change("description", facts.description, moment.order):
        changes[tag.COMMENT] = facts.description
    if stamps.known != known:
        tx.put(FACET_TIMES, id, stamps.known)
    if head:
        revise(tx, head, changes)
    elif named := tx.get(NAMES, id):
        tx.add(id, {tag.NAME: named.name, **changes})
        give_name(tx, replace(named, state="present"))
