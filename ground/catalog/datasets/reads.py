"""Reading and listing datasets and scripts, and what has changed recently."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from itertools import chain, islice
from typing import Any, Literal

from more_itertools import chunked

from ground.catalog.core.context import Context
from ground.catalog.core.names import names_of, resolve
from ground.catalog.core.operation import Client, operation
from ground.catalog.core.records.datasets import ANALYSES, CODE
from ground.catalog.core.records.lineage import SCRIPT_LINKS, ScriptLinks
from ground.catalog.core.records.names import BY_NAME
from ground.catalog.core.records.privacy import LABELS
from ground.catalog.core.records.quality import RULES
from ground.catalog.datasets.glossary_terms import terms_of
from ground.catalog.metamodel.items import edges_at, history_of, locate, version_at
from ground.catalog.privacy.inheritance import inheritance_warnings
from ground.catalog.privacy.masking_gate import masked_columns
from ground.catalog.privacy.policies import PURPOSE, warnings
from ground.catalog.quality.suppressions import unaccepted
from ground.catalog.quality.thinned import thinning_warnings
from ground.catalog.quality.unchecked import staleness_warnings
from ground.model import dataset as tag
from ground.model.browsing import Update
from ground.model.changes import State
from ground.model.dataset import NAME, Column, Dataset, Script, content_version, description_of
from ground.model.errors import NotFound
from ground.model.graph import Version
from ground.model.lineage import links_in
from ground.model.names import NamedItem
from ground.model.observation import Analysis
from ground.model.page import Limit, Page, SmallLimit, paged
from ground.model.profile import ColumnProfile
from ground.model.tags import NO_TAGS, Tags
from ground.storage.ports import GraphStore

# From a column's name to its label, description and terms.
Annotations = Callable[[str], dict[str, Any]]

LISTING_BATCH = 500  # items whose versions are fetched in one query
_PROFILE_FIELDS = [field.name for field in fields(ColumnProfile)]
RECENT_COMMITS = 200  # how far back in the change log to look
COMMITS_PER_READ, RECENT_BATCH = 10, 50


@dataclass(frozen=True, slots=True)
class Listed:
    """A dataset or script in a listing."""

    id: str
    name: str
    version: str
    time: datetime
    description: str | None


@operation("GET /datasets/{name}")
def dataset(
    ctx: Context,
    name: str,
    as_of: datetime | None = None,
    version: str | None = None,
    purpose: str | None = None,
) -> Dataset:
    """A dataset with its profile: as it is now, as it was at a time, or in one version.

    It has a warning for each column whose label forbids the `purpose`.
    """
    named = resolve(ctx.store, name, "dataset")
    state = _requested_version(ctx, named, as_of, version)
    entry = entry_fields(named.id, named.name, state)
    entry["warnings"] += inheritance_warnings(ctx.store, named.id)
    annotations = _column_annotations(ctx, named.id, state)
    if purpose := purpose or entry["tags"].get(PURPOSE):
        made_from = edges_at(ctx.store, "lineage_edge", "target", [named.id], None)
        declared = [edge.source or "" for edge, how in made_from if not links_in(how.tags)]
        entry["warnings"] += warnings(ctx.store, [named.id, *declared], purpose)
    if as_of is None and version is None:
        entry["warnings"] += staleness_warnings(ctx.store, named.id, named.name)
    analysis = ANALYSES.get(ctx.store, content_version(state)) if state else None
    if state is None or analysis is None:
        entry["warnings"] += thinning_warnings(ctx.store, [state] if state else [])
        consumer = state.tags.get(tag.CONSUMER) if state else None
        return Dataset(**entry, columns=_declared_columns(state, annotations), consumer=consumer)
    profile, tags, rules = analysis.profile, state.tags, RULES.get(ctx.store, named.id)
    shown = unaccepted(analysis.findings, rules, content_version(state))
    return Dataset(
        **entry,
        rows=profile.rows,
        rows_seen=profile.rows_seen,
        columns=_columns(analysis, annotations),
        keys=profile.keys,
        primary_key=tuple(tags.get(tag.PRIMARY_KEY, ())),
        foreign_keys=tuple(tags.get(tag.FOREIGN_KEYS, ())),
        notes=profile.notes,
        flagged=sum(group.count for group in shown.groups),
    )


@operation("GET /scripts/{name}")
def script(
    ctx: Context, name: str, as_of: datetime | None = None, version: str | None = None
) -> Script:
    """A script with its text: as it is now, as it was at a time, or in one version."""
    named = resolve(ctx.store, name, "script")
    state = _requested_version(ctx, named, as_of, version)
    code = CODE.get(ctx.store, content_version(state)) if state else None
    if state is None or code is None:
        raise NotFound(f"The catalog holds no text of {named.name}.")
    links = SCRIPT_LINKS.get(ctx.store, content_version(state)) or ScriptLinks()
    names = names_of(ctx.store, [*links.inputs, *links.outputs])
    entry = entry_fields(named.id, named.name, state)
    entry["warnings"] += warnings(ctx.store, links.inputs, state.tags.get(PURPOSE))
    return Script(
        **entry,
        text=code.text,
        language=code.language,
        dialect=state.tags.get(tag.DIALECT, code.dialect),
        inputs=tuple(sorted(names[id] for id in links.inputs)),
        outputs=tuple(sorted(names[id] for id in links.outputs)),
        unresolved=links.unresolved,
    )


@operation("GET /names/{name}")
def lookup(ctx: Context, name: str) -> NamedItem:
    """Find what a name, a suffix, a path or a URI stands for."""
    return resolve(ctx.store, name)


def show(
    client: Client, name: str, as_of: datetime | None = None, version: str | None = None
) -> Dataset | Script:
    """A dataset or a script, whichever the name stands for."""
    named = client.call(lookup, name)
    if named.type == "script":
        return client.call(script, named.id, as_of, version)
    return client.call(dataset, named.id, as_of, version)


@operation("GET /datasets")
def datasets(
    ctx: Context,
    name: str | None = None,
    type: Literal["dataset", "script"] = "dataset",
    as_of: datetime | None = None,
    limit: Limit | None = None,
    cursor: str | None = None,
) -> Page[Listed]:
    """List the datasets, or the scripts, in order of name. Given a name, resolve it to one."""
    at = ctx.at(as_of)
    if name is not None:
        return Page(_listed(ctx, [resolve(ctx.store, name, type)], at, removed=True))

    def fetch(count: int | None) -> list[Listed]:
        every = (
            named for _, named in BY_NAME.scan(ctx.store, f"{type}/", f"{type}/{cursor or ''}")
        )
        batches = (_listed(ctx, some, at, removed=False) for some in chunked(every, LISTING_BATCH))
        return list(islice(chain.from_iterable(batches), count))

    return paged(
        fetch, limit, lambda listed: f"{names_of(ctx.store, [listed.id])[listed.id]}\n{listed.id}"
    )


@operation("GET /datasets/{name}/versions")
def history(
    ctx: Context,
    name: str,
    as_of: datetime | None = None,
    limit: Limit | None = None,
    cursor: str | None = None,
) -> Page[Version]:
    """The versions of a dataset, a script or any other item, newest first."""
    return history_of(ctx, locate(ctx.store, name).id, as_of, limit, cursor)


def _requested_version(
    ctx: Context, named: NamedItem, as_of: datetime | None, id: str | None
) -> Version | None:
    if named.state == "mentioned" and as_of is None and id is None:
        return None
    return version_at(ctx, named.id, named.name, as_of, id)


def entry_fields(id: str, name: str, state: Version | None) -> dict[str, Any]:
    """The fields of an Entry for one version of an item. `name` is used if it has none."""
    if state is None:
        return {"id": id, "name": name, "version": None, "tags": NO_TAGS, "warnings": ()}
    written = state.tags.written()
    written.pop(tag.DESCRIPTION, None)
    owner = written.pop(tag.OWNER, None)
    notice = f"It is deprecated. {written.get(tag.STATUS_NOTE, '')}".strip()
    return {
        "id": id,
        "name": state.tags.get(tag.NAME, name),
        "version": state.id,
        "time": state.time,
        "uri": state.tags.get(tag.URI),
        "description": description_of(state),
        "owner": None if owner is None else str(owner),
        "tags": Tags(written),
        "removed": state.removed,
        "warnings": (notice,) if written.get(tag.STATUS) == "deprecated" else (),
    }


def _column_annotations(ctx: Context, id: str, state: Version | None) -> Annotations:
    tags = state.tags if state else NO_TAGS
    labels, terms = masked_columns(LABELS.get(ctx.store, id) or {}), terms_of(ctx.store, tags)
    comments = dict(zip(tags.get(tag.COLUMNS, ()), tags.get(tag.COLUMN_COMMENTS, ()), strict=False))
    return lambda column: {
        "comment": comments.get(column) or None,
        "label": labels.get(column),
        "description": tags.get(tag.COLUMN_DESCRIPTION + column)
        or tags.get(tag.COLUMN_DOCUMENTED + column.casefold()),
        "terms": terms.get(column, ()),
    }


def _columns(analysis: Analysis, annotations: Annotations) -> tuple[Column, ...]:
    return tuple(
        Column(
            **{field: getattr(column, field) for field in _PROFILE_FIELDS},
            structure=analysis.findings.structures.get(column.name),
            **annotations(column.name),
        )
        for column in analysis.profile.columns
    )


def _declared_columns(state: Version | None, annotations: Annotations) -> tuple[Column, ...]:
    tags = state.tags if state else NO_TAGS
    documented = (key.partition(tag.COLUMN_DOCUMENTED)[2] for key in tags)
    known = list(zip(tags.get(tag.COLUMNS, ()), tags.get(tag.DATA_TYPES, ()), strict=True))
    schema = known or [(name, "unknown") for name in documented if name]
    return tuple(
        Column(
            name=name, data_type=type, total=0, null_count=0, distinct_count=0, **annotations(name)
        )
        for name, type in schema
    )


def _listed(
    ctx: Context, names: Sequence[NamedItem], at: int | None, *, removed: bool
) -> list[Listed]:
    states = ctx.store.latest([named.id for named in names], at)
    return [
        Listed(named.id, state.tags[tag.NAME], state.id, state.time, description_of(state))
        for named in names
        if (state := states.get(named.id)) and (removed or not state.removed)
    ]


@operation("GET /recent")
def recent(ctx: Context, limit: SmallLimit = 10) -> Page[Update]:
    """The items that were last added, changed or removed, newest first."""
    return Page(islice(_updates(ctx), limit))


def _updates(ctx: Context) -> Iterator[Update]:
    seen: set[str] = set()
    for ids in chunked(_recent_versions(ctx.store), RECENT_BATCH):
        found = ctx.store.versions(ids)
        versions = [found[id] for id in ids if id in found]
        items = ctx.store.items({version.item for version in versions} - seen)
        for version in versions:
            if (item := items.pop(version.item, None)) and not item.is_internal:
                seen.add(item.id)
                name, kind = version.tags.get(NAME, item.key), item.type or item.kind
                yield Update(item.id, name, kind, _state(version), version.time, version.author)


def _recent_versions(store: GraphStore) -> Iterator[str]:
    """Newest first. Commits can be large, so few are read at once."""
    last = store.last_commit()
    for end in range(last, max(0, last - RECENT_COMMITS), -COMMITS_PER_READ):
        after = max(0, end - COMMITS_PER_READ)
        for commit in reversed(store.log(after, end - after)):
            yield from reversed(commit.versions)


def _state(version: Version) -> State:
    return "removed" if version.removed else "changed" if version.parents else "added"
