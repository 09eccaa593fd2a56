"""Git history: a version of the repository for each commit, and of a script for each change."""

from dataclasses import replace
from functools import partial
from typing import Any

from ground.catalog.core.context import Context
from ground.catalog.core.entries import as_time, identify
from ground.catalog.core.names import set_name
from ground.catalog.core.operation import operation
from ground.catalog.core.records.ingest import SEEN
from ground.catalog.core.records.integrations import (
    GIT_APPLIED,
    GIT_AUTHORS,
    GIT_CODE_KEYS,
    GIT_COMMITS,
    GIT_EDITS,
    GIT_HEADS,
)
from ground.catalog.core.records.names import ALIASES, NAMES
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.contents import script_content
from ground.catalog.datasets.recording import Arrival, record_content, record_removal
from ground.model.credentials import without_secrets
from ground.model.dataset import DIGEST, NAME, URI
from ground.model.discrepancy import value_key
from ground.model.errors import Conflict, Invalid, LimitExceeded
from ground.model.graph import Draft, Span
from ground.model.names import NamedItem, checked_name
from ground.model.observation import LastSeen, Outcome, Source
from ground.model.projects import (
    AUTHOR,
    COMMIT,
    EDIT_AUTHOR,
    EDIT_COMMIT,
    Authorship,
    GitCommit,
    History,
    ScriptChange,
    code_key,
    text_key,
)

COMMITTED = "ground.committed"  # by git's own clock
RECORDED_BY = "ground.recorded_by"  # the caller who reported the commit and its author


@operation("GET /git/followed")
def followed_commit(ctx: Context, uri: str) -> str:
    """The commit up to which a crawled folder's history is recorded, or "" if there is none."""
    return GIT_HEADS.get(ctx.store, checked_name(uri, "uri")) or ""


@operation("POST /git/history", "writer")
def record_history(ctx: Context, source: Source, history: History) -> list[Outcome]:
    """Record commits that the caller has read, under their authors. A repeat adds nothing."""
    outcomes = []
    for commit in history.commits:
        as_author = replace(ctx, caller=replace(ctx.caller, name=checked_name(commit.by.author)))
        outcomes += as_author.transact(
            partial(_record_commit, source, history, commit, ctx.caller.name)
        )
    return outcomes + ctx.transact(partial(_record_head, source, history))


def _record_commit(
    source: Source, history: History, commit: GitCommit, caller: str, tx: Transaction
) -> list[Outcome]:
    _version_repository(tx, checked_name(history.repository, "repository"), commit, caller)
    outcomes = []
    for change in commit.changes:
        key = f"{checked_name(change.uri, 'uri')}\n{commit.by.commit}"
        if not tx.get(GIT_APPLIED, key):
            tx.put(GIT_APPLIED, key, True)
            try:
                outcomes += _record_change(tx, source, change, commit.by)
            except (Conflict, Invalid, LimitExceeded) as error:
                outcomes.append(Outcome(source.name_of(change.uri), "failed", str(error)))
    return outcomes


def _version_repository(tx: Transaction, uri: str, commit: GitCommit, caller: str) -> None:
    key = f"{uri}\n{checked_name(commit.by.commit, 'commit')}"
    if tx.get(GIT_COMMITS, key):
        return
    name = f"{uri.rpartition('/')[2]}.git"
    if (repository := tx.find("node", f"git:{uri}")) is None:
        repository = tx.create("node", f"git:{uri}", "repository")
        set_name(tx, NamedItem(repository.id, name, "repository"), new=True)
    parents = filter(None, (tx.get(GIT_COMMITS, f"{uri}\n{parent}") for parent in commit.parents))
    tags = {
        NAME: name,
        COMMIT: commit.by.commit,
        AUTHOR: commit.by.author,
        COMMITTED: as_time(commit.by.time.timestamp()) or "",
        RECORDED_BY: caller,
        "message": without_secrets(commit.message),
    }
    version = tx.add(repository.id, tags, list(dict.fromkeys(parents)))
    tx.put(GIT_COMMITS, key, version.id)
    _link_author(tx, commit, version)


def _link_author(tx: Transaction, commit: GitCommit, version: Draft) -> None:
    """A lineage edge from the author, who is a principal, to the commit."""
    key = f"git:{value_key(commit.email.lower() or commit.by.author)}"  # a hash, not the address
    person = tx.find("node", key) or tx.create("node", key, "principal")
    known = tx.latest(person.id) or tx.add(person.id, {"name": commit.by.author})
    key = f"authored:{person.id}:{version.item}"
    edge = tx.find("lineage_edge", key) or tx.create(
        "lineage_edge", key, "ground.authored", person.id, version.item
    )
    tx.add(edge.id, {}, source=Span(known.id, known.id), target=Span(version.id, version.id))


def _record_change(
    tx: Transaction, source: Source, change: ScriptChange, by: Authorship
) -> list[Outcome]:
    text = change.code.text if change.code else ""
    written, code = text_key(text), code_key(text)
    if change.code:
        tx.put(GIT_AUTHORS, f"{change.uri}\n{written}", by)
        if tx.get(GIT_CODE_KEYS, change.uri) != code:
            tx.put(GIT_AUTHORS, f"{change.uri}\ncode {code}", by)
            tx.put(GIT_CODE_KEYS, change.uri, code)
    if change.edit and change.edit.before != written:
        tx.put(GIT_EDITS, f"{change.uri}\n{written}", change.edit)
    if saved := as_time(change.saved):
        tx.put(GIT_AUTHORS, f"{change.uri}\nsaved {saved.isoformat()}", by)
    if change.template:
        return []
    if change.code is None:
        return _remove_script(tx, source, change.uri)
    name, content = checked_name(source.name_of(change.uri)), script_content(change.code)
    id = identify(tx, "script", name, change.uri) or _moved_from(tx, source, change.was)
    head = tx.latest(id) if id else None
    same_text = head and not head.removed and head.tags.get(DIGEST) == content.digest
    if same_text and head and head.tags.get(URI) == change.uri:
        return []
    tags = {} if same_text else author_tags(tx, change.uri, written, code)
    arrival = Arrival(content, name, change.uri, source.name, as_time(change.modified), tags)
    return [record_content(tx, id, arrival)[1]]


def author_tags(tx: Transaction, uri: str, text: str, code: str) -> dict[str, Any]:
    """The commits that gave a file the text and the code with these keys, if it is committed."""
    by = tx.get(GIT_AUTHORS, f"{uri}\n{text}")
    edit = by and tx.get(GIT_AUTHORS, f"{uri}\ncode {code}")
    return {
        COMMIT: by and by.commit,
        AUTHOR: by and by.author,
        EDIT_COMMIT: edit and edit.commit,
        EDIT_AUTHOR: edit and edit.author,
    }


def _script_at(tx: Transaction, uri: str) -> str | None:
    id = tx.get(ALIASES, uri)
    named, head = (tx.get(NAMES, id), tx.latest(id)) if id else (None, None)
    return id if named and named.type == "script" and head and head.tags.get(URI) == uri else None


def _moved_from(tx: Transaction, source: Source, uri: str | None) -> str | None:
    if uri:
        release_from_crawl(tx, source, uri)
    return _script_at(tx, uri) if uri else None


def release_from_crawl(tx: Transaction, source: Source, uri: str) -> None:
    """Stop a crawl from marking removed the script that it last saw in a file."""
    if (seen := tx.get(SEEN, uri)) and seen.parts:
        tx.put(SEEN, uri, LastSeen(source.name, seen.crawl))


def _remove_script(tx: Transaction, source: Source, uri: str) -> list[Outcome]:
    id = _script_at(tx, uri)
    return record_removal(tx, id, source.name) if id else []


def _record_head(source: Source, history: History, tx: Transaction) -> list[Outcome]:
    if history.head:
        tx.put(GIT_HEADS, checked_name(history.scope, "scope"), history.head)
    return [outcome for uri in history.absent for outcome in _remove_script(tx, source, uri)]
