"""A dbt project in the catalog: models are scripts, and relations and exposures are datasets."""

from collections.abc import Mapping
from typing import Any

from ground.catalog.core.context import Context
from ground.catalog.core.entries import as_time, identify, is_read, revise
from ground.catalog.core.names import set_name
from ground.catalog.core.operation import operation
from ground.catalog.core.records.integrations import DBT_MEMBERS, GIT_AUTHORS
from ground.catalog.core.records.names import ALIASES
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.contents import script_content
from ground.catalog.datasets.recording import Arrival, record_content, record_removal
from ground.catalog.integrations.git import release_from_crawl
from ground.catalog.lineage.linking import queue_for_linking
from ground.catalog.lineage.same_as import members
from ground.model import dataset as tag
from ground.model.credentials import without_secrets
from ground.model.names import FILE, NamedItem, checked_name, within
from ground.model.observation import Outcome, Source
from ground.model.projects import (
    AUTHOR,
    BOUND_IDS,
    BOUND_NAMES,
    BUILT_BY,
    COMMIT,
    WRITTEN_AS,
    DbtRelation,
    Exposure,
    Manifest,
    Model,
)
from ground.model.settings import Settings
from ground.model.sources import named_sources, source_uri
from ground.model.uris import table_uri


@operation("POST /dbt/manifests", "writer")
def record_manifest(ctx: Context, source: Source, manifest: Manifest) -> list[Outcome]:
    """Record a dbt project that the caller has read, in one commit. A repeat adds nothing."""
    return ctx.transact(lambda tx: _ManifestRecorder(tx, ctx.settings, source, manifest).record())


class _ManifestRecorder:
    def __init__(
        self, tx: Transaction, settings: Settings, source: Source, manifest: Manifest
    ) -> None:
        self.tx, self.source, self.manifest = tx, source, manifest
        self.warehouses = named_sources(settings)
        self.ids: dict[str, str] = {}  # of the relations, by key

    def record(self) -> list[Outcome]:
        outcomes = []
        built_by = {model.output: self._member_name(model.path) for model in self.manifest.models}
        for key, relation in self.manifest.relations.items():
            self.ids[key], outcome = self._record_relation(relation, built_by.get(key))
            outcomes.append(outcome)
        recorded = [*map(self._record_model, self.manifest.models)]
        recorded += map(self._record_exposure, self.manifest.exposures)
        ids, uri = sorted({id for id, _ in recorded}), checked_name(self.manifest.uri, "uri")
        if ids != (before := self.tx.get(DBT_MEMBERS, uri) or []):
            self.tx.put(DBT_MEMBERS, uri, ids)
        for id in sorted(set(before).difference(ids)):
            self._detach_views(id)
            outcomes += record_removal(self.tx, id, self.source.name)
        return outcomes + [outcome for _, outcome in recorded]

    def _detach_views(self, model: str) -> None:
        """A view that has lost its model gets its lineage from its definition again."""
        tags = head.tags if (head := self.tx.latest(model)) else {}
        for table in filter(None, map(self.tx.latest, tags.get(BOUND_IDS, ()))):
            if table.tags.get(BUILT_BY) == tags[tag.NAME]:
                revise(self.tx, table, {BUILT_BY: None})
                queue_for_linking(self.tx, self.source.name, table.item)

    def _locate(self, relation: DbtRelation) -> tuple[str, str | None]:
        """A relation's name, as a crawl of its database gives it, and its URI if that is known."""
        path, targets = [relation.schema, relation.name], {self.manifest.target, self.source.name}
        for name, warehouse in self.warehouses.items():
            if targets.intersection(warehouse.dbt_targets):
                crawled = source_uri(warehouse.uri)
                uri = table_uri(_database_uri(crawled, relation), *path)
                return _dataset_name(Source(name, crawled), uri, relation), uri
        if relation.file:
            uri = table_uri(relation.file, *path)
            return _dataset_name(self.source, uri, relation), uri
        name = relation.dotted.replace(".", "/")
        # A source that lists its targets, and not this one, is another copy of the database.
        same_name = self.warehouses.get(name.partition("/")[0])
        return f"{self.source.name}/{name}" if same_name and same_name.dbt_targets else name, None

    def _record_relation(self, relation: DbtRelation, model: str | None) -> tuple[str, Outcome]:
        name, uri = self._locate(relation)
        tags = {
            tag.DOCUMENTED: _masked(relation.description),
            "dbt.columns": list(map(without_secrets, relation.notes)) or None,
            "dbt.tests": list(relation.tests) or None,
            **({BUILT_BY: model} if model else {}),  # another project may have it as a source
        }
        schema = {
            tag.COLUMNS: [column.name for column in relation.columns],
            tag.DATA_TYPES: [column.data_type for column in relation.columns],
        }
        return self._record_dataset(name, uri, tags, schema if relation.columns else {})

    def _record_exposure(self, exposure: Exposure) -> tuple[str, Outcome]:
        tags = {
            tag.DOCUMENTED: _masked(exposure.description),
            "dbt.exposure": exposure.type,
            "dbt.owner": _masked(exposure.owner),
            "dbt.url": _masked(exposure.url),
            **self._bindings(exposure.inputs, None, {}),
        }
        return self._record_dataset(self._member_name(f"exposures/{exposure.name}"), None, tags, {})

    def _record_dataset(
        self, name: str, uri: str | None, tags: Mapping[str, Any], schema: Mapping[str, Any]
    ) -> tuple[str, Outcome]:
        """Add dbt's metadata to a dataset. If a crawl has read the table, its schema is kept."""
        tx = self.tx
        id = identify(tx, "dataset", checked_name(name), uri and checked_name(uri, "uri"))
        id = id and members(tx, id)[0]
        head = tx.latest(id) if id else None
        if id and head and (is_read(head) or not head.removed):
            name = head.tags[tag.NAME]
            if revise(tx, head, {**tags, **({} if is_read(head) else schema)}) is head:
                return id, Outcome(name, "unchanged")
            queue_for_linking(tx, self.source.name, id)
            return id, Outcome(name, "changed")
        id = id or tx.create("node", None, "dataset").id
        given = {tag.NAME: name, tag.URI: uri, **tags, **schema}
        tx.add(id, {key: value for key, value in given.items() if value is not None})
        set_name(tx, NamedItem(id, name, "dataset"))
        if uri:
            tx.put(ALIASES, uri, id)
        queue_for_linking(tx, self.source.name, id)
        return id, Outcome(name, "added")

    def _bindings(
        self, inputs: tuple[str, ...], output: str | None, aliases: Mapping[str, str]
    ) -> dict[str, Any]:
        """Tags that declare inputs and output, and bind each name to exactly dbt's dataset."""
        names = {key: relation.dotted for key, relation in self._relations(*inputs, output).items()}
        bound = {name: key for key, name in names.items()} | dict(aliases)
        ids = {name.lower(): self.ids[key] for name, key in bound.items() if key in self.ids}
        return {
            tag.INPUTS: [names[key] for key in inputs if key in names] or None,
            tag.OUTPUTS: [names[output]] if output in names else None,
            BOUND_NAMES: list(ids) or None,
            BOUND_IDS: list(ids.values()) or None,
        }

    def _relations(self, *keys: str | None) -> dict[str, DbtRelation]:
        relations = self.manifest.relations
        return {key: relations[key] for key in keys if key in relations}

    def _member_name(self, path: str) -> str:
        uri = f"{self.manifest.root}/{path}"
        inside = within(uri, self.source.uri)
        return checked_name(self.source.name_of(uri) if inside else f"{self.source.name}/{path}")

    def _record_model(self, model: Model) -> tuple[str, Outcome]:
        tx, name = self.tx, self._member_name(model.path)
        uri, content = (
            checked_name(f"{self.manifest.root}/{model.path}"),
            script_content(model.code),
        )
        id = identify(tx, "script", name, uri)
        release_from_crawl(tx, self.source, uri)
        head = tx.latest(id) if id else None
        described = {tag.NAME: name, tag.DOCUMENTED: _masked(model.description)}
        tags = described | self._bindings(model.inputs, model.output, model.spellings)
        same_file = head and not head.removed and head.tags.get(WRITTEN_AS) == model.written_as
        # A run of a few models leaves the others uncompiled, which does not change them.
        if (
            head
            and same_file
            and (head.tags.get(tag.DIGEST) == content.digest or not model.compiled)
        ):
            if revise(tx, head, tags if model.compiled else described) is head:
                return head.item, Outcome(name, "unchanged")
            set_name(tx, NamedItem(head.item, name, "script"))
            queue_for_linking(tx, self.source.name, head.item)
            return head.item, Outcome(name, "changed")
        tags[WRITTEN_AS] = model.written_as
        # If the file is unchanged, a macro or a variable changed the SQL: credit no commit.
        if not same_file and (by := tx.get(GIT_AUTHORS, f"{uri}\n{model.written_as}")):
            tags |= {COMMIT: by.commit, AUTHOR: by.author}
        arrival = Arrival(content, name, uri, self.source.name, as_time(model.modified), tags)
        return record_content(tx, id, arrival)


def _masked(text: str | None) -> str | None:
    return text and without_secrets(text)


def _database_uri(source: str, relation: DbtRelation) -> str:
    """The URI of the database that holds a relation: a source's file, or one on its server."""
    if source.startswith(FILE) or not relation.database:
        return source
    return table_uri("/".join(source.split("/")[:3]), relation.database)


def _dataset_name(source: Source, uri: str, relation: DbtRelation) -> str:
    return source.name_of(uri) if within(uri, source.uri) else relation.dotted.replace(".", "/")
