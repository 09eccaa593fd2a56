"""Recording one new version of a dataset or a script, or its removal."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from ground.catalog.core.entries import is_read, mark_removed, revise, with_source_owner
from ground.catalog.core.names import set_name
from ground.catalog.core.records.contracts import CONTRACTS
from ground.catalog.core.records.datasets import CODE, REWRITTEN, SKETCHES
from ground.catalog.core.records.ingest import SEEN
from ground.catalog.core.records.names import ALIASES
from ground.catalog.core.records.privacy import QUARANTINED
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.row_indexes import store_row_index, with_row_change
from ground.catalog.datasets.same_rows import with_stored_digest
from ground.catalog.lineage.job_lineage import drop_job_lineage
from ground.catalog.lineage.linking import queue_for_linking
from ground.catalog.lineage.same_as import regroup
from ground.catalog.privacy.column_identity import carried_annotations
from ground.catalog.privacy.inheritance import PossibleCopy, inherit_on_arrival, keep_source_rules
from ground.catalog.privacy.masking_gate import mask_content
from ground.catalog.privacy.nested_labels import labels_from_parents
from ground.catalog.privacy.quarantine import quarantine
from ground.catalog.quality.checks import drop_checks
from ground.catalog.quality.recording import drop_discrepancies, store_analysis
from ground.model import dataset as tag
from ground.model.errors import Invalid
from ground.model.graph import Draft
from ground.model.labels import QuarantineKey
from ground.model.names import JOB, PART, NamedItem
from ground.model.observation import Content, Outcome
from ground.model.projects import AUTHOR, COMMIT, EDIT_AUTHOR, EDIT_COMMIT
from ground.model.tags import NO_TAGS
from ground.model.uris import standard_uri

# Tags that come from the source. Each is cleared when the source no longer reports it.
SOURCE_TAGS = (tag.COLUMN_COMMENTS, tag.PRIMARY_KEY, tag.FOREIGN_KEYS, tag.SNAPSHOT)
AUTHORSHIP = (COMMIT, AUTHOR, EDIT_COMMIT, EDIT_AUTHOR)  # of one text, and never of the next


@dataclass(frozen=True, slots=True)
class Arrival:
    """Content to record, with where it came from and a user's annotations (`written`)."""

    content: Content
    name: str
    uri: str | None = None
    source: str = ""
    modified: datetime | None = None
    written: Mapping[str, Any] = NO_TAGS
    seal: QuarantineKey | None = None
    inherited: Mapping[str, str] | None = None
    others_changed: bool = False  # for this and the next, see ReadTask
    vanished: tuple[str, ...] = ()


def record_content(tx: Transaction, id: str | None, arrival: Arrival) -> tuple[str, Outcome]:
    """Make `arrival` the present state of an item, or of a new one. Returns its id too."""
    content, new = arrival.content, id is None
    if (content.type == "script") != (content.code is not None):
        raise Invalid(f"{arrival.name}: a script comes with its code, and a dataset with none.")
    id = id or tx.create("node", None, content.type).id
    head = tx.latest(id)
    content = mask_content(tx, id, content, new=new, inherited=_inherit(tx, id, head, arrival))
    content = with_row_change(tx, with_stored_digest(tx, id, head, content), head)
    tags = {tag.NAME: arrival.name, tag.COMMENT: content.description}
    tags |= carried_annotations(tx, head, content)
    tags |= {**dict.fromkeys(SOURCE_TAGS), **(content.tags or NO_TAGS), **arrival.written}
    tags = dict(with_source_owner(head, tags))
    if arrival.uri:
        tags[tag.URI] = arrival.uri
        for uri in {arrival.uri, standard_uri(arrival.uri)}:
            tx.put(ALIASES, uri, id)

    if head and not head.removed and head.tags.get(tag.DIGEST) == content.digest:
        version = revise(tx, head, tags)
        tx.touch(id)
        if arrival.modified:
            tx.put(REWRITTEN, tag.content_version(head), arrival.modified)
    else:
        kept = {**head.tags, **dict.fromkeys(AUTHORSHIP)} if head else {}
        tags = {**kept, **tags, **_content_tags(content, arrival.modified)}
        version = tx.add(id, {key: value for key, value in tags.items() if value is not None})

    set_name(tx, NamedItem(id, arrival.name, content.type), new=new)
    if not new:
        regroup(tx, id)
    queue_for_linking(tx, arrival.source, id)
    if content.code:
        tx.put(CODE, tag.content_version(version), content.code)
        if content.code.language == "contract":
            tx.put(CONTRACTS, id, True)
    if content.sketch:
        tx.put(SKETCHES, id, content.sketch)
    elif not new:
        tx.delete(SKETCHES, id)
    store_row_index(tx, id, content, new=new)
    flagged = store_analysis(tx, version, content.analysis, head)
    if arrival.seal and content.analysis:
        quarantine(tx, arrival.seal, version, head)

    profile = content.analysis.profile if content.analysis else None
    skipped = tuple(note for note in profile.notes if "Skipped " in note) if profile else ()
    sampled = profile is not None and profile.rows_seen < profile.rows
    outcome = partial(Outcome, arrival.name, flagged=flagged, sampled=sampled)
    if head is None or head.removed or not is_read(head):
        return id, outcome("added", skipped_rows=skipped)
    if version is not head:
        return id, outcome("changed", skipped_rows=skipped)
    return id, outcome("unchanged", unchecked=sampled and not content.cursor)


def _inherit(tx: Transaction, id: str, head: Draft | None, arrival: Arrival) -> dict[str, str]:
    """Keep or inherit access rules, and return the labels that come from other datasets."""
    content, name, labels = arrival.content, arrival.name, dict(arrival.inherited or {})
    if head and (old_name := head.tags.get(tag.NAME, name)) != name:
        keep_source_rules(tx, id, old_name, name)
    if not content.columns or (head and head.tags.get(tag.DIGEST) == content.digest):
        return labels
    table = PossibleCopy(
        id,
        name,
        content.columns,
        content.digest,
        content.sketch,
        is_new=not is_read(head),
        others_changed=arrival.others_changed,
        vanished=arrival.vanished,
    )
    return labels_from_parents(tx, name, content.columns) | inherit_on_arrival(tx, table) | labels


def record_removal(tx: Transaction, id: str, source: str = "") -> list[Outcome]:
    """Mark an item removed, unless it is already."""
    if (name := mark_removed(tx, id)) is None:
        return []
    drop_discrepancies(tx, id)
    drop_checks(tx, id)
    tx.delete(QUARANTINED, id)
    if tx.item(id).type == JOB:
        drop_job_lineage(tx, id)
    regroup(tx, id)
    queue_for_linking(tx, source, id)
    return [Outcome(name, "removed")]


def _content_tags(content: Content, modified: datetime | None) -> dict[str, Any]:
    change = content.analysis.change if content.analysis else None
    return {
        tag.ROW_CHANGE: str(change) if change else None,
        tag.DIGEST: content.digest,
        tag.COLUMNS: list(content.columns) or None,
        tag.DATA_TYPES: list(content.data_types) or None,
        tag.MODIFIED: modified,
        tag.CONTENT: None,
    }


def forget_fingerprint(tx: Transaction, id: str) -> None:
    """Make the next crawl read an item's file, even if it looks unchanged."""
    head = tx.latest(id)
    uri = head.tags.get(tag.URI, "") if head else ""
    for key in {uri, uri.rpartition(PART)[0]}:
        if seen := tx.get(SEEN, key):
            tx.put(SEEN, key, replace(seen, stamp=""))
