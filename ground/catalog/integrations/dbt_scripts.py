"""A dbt project's models, macro files and settings as scripts, with what changed each model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ground.catalog.core.entries import as_time, identify, modified, revise
from ground.catalog.core.names import set_name
from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.contents import script_content
from ground.catalog.datasets.recording import Arrival, record_content
from ground.catalog.integrations.git import author_tags, release_from_crawl
from ground.catalog.lineage.linking import queue_for_linking
from ground.model import dataset as tag
from ground.model.credentials import without_secrets
from ground.model.graph import Draft
from ground.model.names import PART, NamedItem, checked_name, within
from ground.model.observation import Outcome, Source
from ground.model.projects import (
    CHANGED_BY,
    CODE_KEY,
    EDIT_AUTHOR,
    EDIT_COMMIT,
    IS_TEMPLATE,
    IS_UNCOMPILED,
    MACRO_LINES,
    MANIFEST,
    USES,
    WRITTEN_AS,
    Manifest,
    Model,
    SharedFile,
    code_key,
    text_key,
)
from ground.model.times import in_utc


@dataclass(frozen=True, slots=True)
class _Used:
    """Something that models use, and the lines of the script that defines it."""

    digest: str
    script: str
    lines: str = ""


class ScriptRecorder:
    """Record shared files first, then each model after the ephemeral models that it uses."""

    def __init__(self, tx: Transaction, source: Source, manifest: Manifest) -> None:
        self._tx, self._source, self._manifest = tx, source, manifest
        self._used: dict[str, _Used] = {}

    def name(self, path: str) -> str:
        uri, source = f"{self._manifest.root}/{path}", self._source
        return checked_name(
            source.name_of(uri) if within(uri, source.uri) else f"{source.name}/{path}"
        )

    def labelled(self, path: str) -> str:
        return path + PART + self._manifest.label if self._manifest.label else path

    def _uri(self, path: str) -> str:
        return checked_name(f"{self._manifest.root}/{path}")

    def record_shared(self, path: str, file: SharedFile) -> tuple[str, Outcome]:
        tx, name, uri = self._tx, self.name(self.labelled(path)), self._uri(self.labelled(path))
        id, content = identify(tx, "script", name, uri), script_content(file.code)
        release_from_crawl(tx, self._source, uri)
        head, text = tx.latest(id) if id else None, file.code.text
        if head and not head.removed and head.tags.get(tag.DIGEST) == content.digest:
            id, outcome = self._revise(head, name, {MANIFEST: self._manifest.uri})
        else:
            tags = {IS_TEMPLATE: True, MANIFEST: self._manifest.uri, WRITTEN_AS: text_key(text)}
            tags |= author_tags(tx, self._uri(path), text_key(text), code_key(text))
            arrival = Arrival(content, name, uri, self._source.name, as_time(file.modified), tags)
            id, outcome = record_content(tx, id, arrival)
        for key, one in self._manifest.definitions.items():
            if one.path == path:
                self._used[key] = _Used(one.digest, id, f"{one.first_line} {one.last_line}")
        return id, outcome

    def record_model(self, model: Model, bindings: Mapping[str, Any]) -> tuple[str, Outcome]:
        id, outcome = self._record_model(model, bindings)
        self._used.setdefault(model.key, _Used(model.code_key, id))
        return id, outcome

    def _record_model(self, model: Model, bindings: Mapping[str, Any]) -> tuple[str, Outcome]:
        tx, path, content = self._tx, self.labelled(model.path), script_content(model.code)
        name, uri = self.name(path), self._uri(path)
        id = identify(tx, "script", name, uri)
        if not id and (former := model.former_path):
            id = identify(tx, "script", self.name(former), self._uri(former))
        release_from_crawl(tx, self._source, uri)
        head = tx.latest(id) if id else None
        head = None if head and head.removed else head
        uses = [f"{self._used[key].digest} {key}" for key in model.uses if key in self._used]
        described = {
            tag.NAME: name,
            tag.DOCUMENTED: model.description and without_secrets(model.description),
            MANIFEST: self._manifest.uri,
        }
        tags = {**described, **bindings, USES: uses or None, CODE_KEY: model.code_key}
        if head and head.tags.get(WRITTEN_AS) == model.written_as and head.tags.get(tag.URI) == uri:
            # A run of a few models leaves the others uncompiled, which does not change them.
            if not model.compiled:
                return self._revise(head, name, described)
            if head.tags.get(tag.DIGEST) == content.digest:
                return self._revise(head, name, tags)
        tags |= {WRITTEN_AS: model.written_as, IS_UNCOMPILED: not model.compiled or None}
        origin, time = self._origin(model, head, content.code.text if content.code else "", uses)
        arrival = Arrival(content, name, uri, self._source.name, time, tags | origin)
        return record_content(tx, id, arrival)

    def _origin(
        self, model: Model, head: Draft | None, sql: str, uses: list[str]
    ) -> tuple[dict[str, Any], datetime | None]:
        """Tags that say who or what gave a model its new SQL, and when that happened."""
        tx, saved = self._tx, as_time(model.modified)
        own = author_tags(tx, self._uri(model.path), model.written_as, model.code_key)
        same_file = head and head.tags.get(WRITTEN_AS) == model.written_as
        script, by = self._changed_definition(head, uses)
        if head is None or not (same_file or head.tags.get(CODE_KEY) == model.code_key):
            both_changed = by and head and _keys(uses) <= _keys(head.tags[USES])
            lines = list(model.macro_lines) if both_changed else None
            return own | {CHANGED_BY: by if lines else None, MACRO_LINES: lines or None}, saved
        own = {} if same_file else own
        before = tx.get(CODE, tag.content_version(head))
        if before and code_key(before.text) == code_key(sql):  # only comments or layout differ
            kept = {EDIT_COMMIT: "", EDIT_AUTHOR: ""} if CHANGED_BY in head.tags else {}
            return own | kept, max(filter(None, (saved, modified(head))), default=None)
        # If nothing explains it, as with --vars, all that is known is that it is since last time.
        since = modified(script) if script else getattr(head, "time", None)
        time = max(filter(None, (saved, since)), default=None)
        if time and (generated := self._manifest.generated):
            time = min(time, in_utc(generated))
        return own | {EDIT_COMMIT: "", EDIT_AUTHOR: "", CHANGED_BY: by, MACRO_LINES: None}, time

    def _changed_definition(self, head: Draft | None, uses: list[str]) -> tuple[Draft | None, str]:
        """The script of the first thing that a model uses and that changed, and its CHANGED_BY."""
        known = head.tags.get(USES) if head else None
        changed = [use for use in uses if use not in known] if known is not None else []
        used = self._used[changed[0].partition(" ")[2]] if changed else None
        script = self._tx.latest(used.script) if used else None
        if not (script and used):
            return None, ""
        return script, f"{tag.content_version(script)} {used.lines}".strip()

    def _revise(self, head: Draft, name: str, tags: Mapping[str, Any]) -> tuple[str, Outcome]:
        if revise(self._tx, head, tags) is head:
            return head.item, Outcome(name, "unchanged")
        set_name(self._tx, NamedItem(head.item, name, "script"))
        queue_for_linking(self._tx, self._source.name, head.item)
        return head.item, Outcome(name, "changed")


def _keys(uses: Iterable[str]) -> set[str]:
    return {use.partition(" ")[2] for use in uses}
