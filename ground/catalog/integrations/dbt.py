"""A dbt project in the catalog: models are scripts, and relations and exposures are datasets."""

from collections.abc import Mapping
from typing import Any

from ground.catalog.core.context import Context
from ground.catalog.core.entries import identify, is_read, revise, with_source_owner
from ground.catalog.core.names import set_name
from ground.catalog.core.operation import operation
from ground.catalog.core.records.integrations import DBT_MEMBERS, DBT_NODES, DbtNodes
from ground.catalog.core.records.names import ALIASES
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.recording import record_removal
from ground.catalog.integrations.dbt_locations import RelationLocator, plain_name
from ground.catalog.integrations.dbt_scripts import ScriptRecorder
from ground.catalog.lineage.joins import record_joins
from ground.catalog.lineage.linking import queue_for_linking
from ground.catalog.lineage.same_as import members, offer_join
from ground.model import dataset as tag
from ground.model.credentials import code_without_secrets, without_secrets
from ground.model.graph import Draft
from ground.model.match import KnownJoin
from ground.model.names import NamedItem, checked_name
from ground.model.observation import Outcome, Source
from ground.model.projects import (
    BOUND_IDS,
    BOUND_NAMES,
    BUILT_BY,
    MANIFEST,
    DbtRelation,
    Exposure,
    Manifest,
    text_key,
)
from ground.model.settings import Settings
from ground.model.tags import MAX_KEY_LENGTH, Tags

DBT_TAGS = ("dbt.", tag.COLUMN_DOCUMENTED)  # prefixes; each is cleared when dbt drops it


@operation("POST /dbt/manifests", "writer")
def record_manifest(ctx: Context, source: Source, manifest: Manifest) -> list[Outcome]:
    """Record a dbt project that the caller has read, in one commit. A repeat adds nothing."""
    return ctx.transact(lambda tx: _ManifestRecorder(tx, ctx.settings, source, manifest).record())


class _ManifestRecorder:
    def __init__(
        self, tx: Transaction, settings: Settings, source: Source, manifest: Manifest
    ) -> None:
        self.tx, self.source, self.manifest = tx, source, manifest
        self.uri = checked_name(manifest.uri, "uri")
        self.locator = RelationLocator(tx, settings, source, manifest.target)
        self.scripts = ScriptRecorder(tx, source, manifest)
        self.ids: dict[str, str] = {}  # of the relations and exposures, by key
        self.names = {key: relation.dotted for key, relation in manifest.relations.items()}

    def record(self) -> list[Outcome]:
        manifest, scripts, outcomes = self.manifest, self.scripts, []
        self._prefetch()
        built_by = {m.output: scripts.name(scripts.labelled(m.path)) for m in manifest.models}
        for key, relation in manifest.relations.items():
            self.ids[key], outcome = self._record_relation(relation, built_by.get(key))
            outcomes.append(outcome)
        self._record_relationships()
        nodes = DbtNodes(dict(self.ids))
        recorded = [scripts.record_shared(*file) for file in manifest.shared_files.items()]
        for model in sorted(manifest.models, key=lambda m: (m.output is not None, len(m.uses))):
            bindings = self._bindings(model.inputs, model.output, model.spellings)
            recorded.append(scripts.record_model(model, bindings))
            nodes.scripts[model.key] = recorded[-1][0]
        recorded += self._record_exposures()
        if nodes != self.tx.get(DBT_NODES, self.uri):
            self.tx.put(DBT_NODES, self.uri, nodes)
        outcomes += self._remove_all_but(sorted({id for id, _ in recorded}))
        name = self.source.name_of(self.uri)
        doubts = [Outcome(name, "failed", doubt) for doubt in self.locator.doubts.values()]
        return outcomes + [outcome for _, outcome in recorded] + doubts

    def _prefetch(self) -> None:
        known = self.tx.get(DBT_NODES, self.uri) or DbtNodes()
        self.tx.load([*known.datasets.values(), *known.scripts.values()])
        self.tx.load_heads()

    def _record_relationships(self) -> None:
        """They are kept for each project, since another may have the same table as a source."""
        for key, relation in self.manifest.relations.items():
            joins = (
                KnownJoin(self.ids[key], self.ids[parent], ((column, field),), "dbt test")
                for column, parent, field in relation.references
                if parent in self.ids
            )
            record_joins(self.tx, self.ids[key], f"dbt test {text_key(self.uri)}", joins)

    def _remove_all_but(self, ids: list[str]) -> list[Outcome]:
        """Remove the members that the manifest has lost, unless another manifest has taken them."""
        tx, outcomes = self.tx, []
        if ids != (before := tx.get(DBT_MEMBERS, self.uri) or []):
            tx.put(DBT_MEMBERS, self.uri, ids)
        for head in filter(None, map(tx.latest, sorted(set(before).difference(ids)))):
            if head.tags.get(MANIFEST, self.uri) == self.uri:
                self._detach_views(head)
                outcomes += record_removal(tx, head.item, self.source.name)
        return outcomes

    def _detach_views(self, model: Draft) -> None:
        """A view that has lost its model gets its lineage from its definition again."""
        for table in filter(None, map(self.tx.latest, model.tags.get(BOUND_IDS, ()))):
            if table.tags.get(BUILT_BY) == model.tags[tag.NAME]:
                revise(self.tx, table, {BUILT_BY: None})
                queue_for_linking(self.tx, self.source.name, table.item)

    def _record_relation(self, relation: DbtRelation, model: str | None) -> tuple[str, Outcome]:
        tx, (name, uri) = self.tx, self.locator.locate(relation)
        id = self._identify(name, uri)
        head, notes = tx.latest(id) if id else None, relation.column_descriptions
        tags = _described(relation.description, relation.owner, notes, relation.tags) | {
            "dbt.columns": [without_secrets(f"{c}: {text}") for c, text in notes.items()] or None,
            "dbt.tests": list(relation.tests) or None,
            BUILT_BY: model,
            MANIFEST: self.uri,
        }
        # The project that builds a table describes it. Others only refer to it.
        is_anothers = head and head.tags.get(MANIFEST) != self.uri and not model
        says_nothing = not (relation.description or notes or relation.tests)
        is_reference = relation.is_foreign or bool(
            head and is_anothers and (BUILT_BY in head.tags or says_nothing)
        )
        schema = {column.name: column.data_type for column in relation.columns}
        id, outcome = self._record_dataset(id, name, uri, {} if is_reference else tags, schema)
        earlier = tx.get(ALIASES, plain_name(relation)) if uri else None
        old = tx.latest(earlier) if earlier and earlier != id else None
        is_own = old and old.tags.get(MANIFEST, self.uri) == self.uri
        if old and is_own and not is_read(old) and tag.URI not in old.tags:
            offer_join(tx, old.item, id)  # it was listed apart before its warehouse was known
        return id, outcome

    def _record_exposures(self) -> list[tuple[str, Outcome]]:
        """Each gets its id first, since metrics read one another."""
        names = {}
        for one in self.manifest.exposures:
            name = self.scripts.name(self.scripts.labelled(f"{one.folder}/{one.name}"))
            key = one.key or name
            self.ids[key] = self._identify(name, None) or self.tx.create("node", None, "dataset").id
            self.names[key], names[key] = f"{one.folder}.{one.name}", (name, one)
        return [self._record_exposure(self.ids[key], *names[key]) for key in names]

    def _record_exposure(self, id: str, name: str, one: Exposure) -> tuple[str, Outcome]:
        tags = _described(one.description, one.owner, one.columns, one.tags) | {
            "dbt.exposure" if one.folder == "exposures" else "dbt.type": one.type,
            "dbt.owner": _masked(one.owner),
            "dbt.url": _masked(one.url),
            tag.QUERY: one.query and code_without_secrets(one.query),
            tag.QUERY_DIALECT: one.query and self.manifest.dialect,
            tag.CONSUMER: one.folder.removesuffix("s"),
            MANIFEST: self.uri,
            **self._bindings(one.inputs, None, {}),
        }
        return self._record_dataset(id, name, None, tags, dict.fromkeys(one.columns, "unknown"))

    def _identify(self, name: str, uri: str | None) -> str | None:
        id = identify(self.tx, "dataset", checked_name(name), uri and checked_name(uri, "uri"))
        return id and members(self.tx, id)[0]

    def _record_dataset(
        self,
        id: str | None,
        name: str,
        uri: str | None,
        tags: Mapping[str, Any],
        columns: Mapping[str, str],
    ) -> tuple[str, Outcome]:
        """Add dbt's metadata to a dataset. If a crawl has read the table, its schema is kept."""
        tx = self.tx
        head = tx.latest(id) if id else None
        tags = with_source_owner(head, tags)
        if columns and not is_read(head):
            tags = {**tags, tag.COLUMNS: list(columns), tag.DATA_TYPES: list(columns.values())}
        if id and head and (is_read(head) or not head.removed):
            name = head.tags[tag.NAME]
            dropped = (key for key in head.tags if MANIFEST in tags and key.startswith(DBT_TAGS))
            if revise(tx, head, {**dict.fromkeys(dropped), **tags}) is head:
                return id, Outcome(name, "unchanged")
            queue_for_linking(tx, self.source.name, id)
            return id, Outcome(name, "changed")
        id = id or tx.create("node", None, "dataset").id
        given = {tag.NAME: name, tag.URI: uri, **tags}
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
        names = {key: self.names[key] for key in (*inputs, output) if key and key in self.names}
        bound = {name: key for key, name in names.items()} | dict(aliases)
        ids = {name.lower(): self.ids[key] for name, key in bound.items() if key in self.ids}
        return {
            tag.INPUTS: [names[key] for key in inputs if key in names] or None,
            tag.OUTPUTS: [names[output]] if output in names else None,
            BOUND_NAMES: list(ids) or None,
            BOUND_IDS: list(ids.values()) or None,
        }


def _described(
    description: str | None, owner: str | None, columns: Mapping[str, str], tags: Mapping[str, Any]
) -> dict[str, Any]:
    """Tags for what a project says of a dataset. Raises Invalid for a malformed tag."""
    own = {key: value for key, value in Tags.parse(dict(tags)).items() if key.startswith("dbt.")}
    notes = {
        tag.COLUMN_DOCUMENTED + name.casefold(): text for name, text in columns.items() if text
    }
    return {
        tag.DOCUMENTED: _masked(description),
        tag.SOURCE_OWNER: _masked(owner),
        **{
            key: _masked(value)
            for key, value in (own | notes).items()
            if len(key) <= MAX_KEY_LENGTH
        },
    }


def _masked(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_masked, value))
    return without_secrets(value) if isinstance(value, str) else value
