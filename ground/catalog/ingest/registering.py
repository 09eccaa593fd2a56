"""Registering one dataset or script, with the user's description, tags and lineage."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ground.analysis import analyse, with_analysis_settings
from ground.catalog.core.context import Context
from ground.catalog.core.entries import as_time, identify
from ground.catalog.core.operation import Client, Upload, operation
from ground.catalog.core.records.names import ALIASES, NAMES
from ground.catalog.core.settings import analysis_settings
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.contents import annotation_tags, declared_content, script_content
from ground.catalog.datasets.reads import dataset, lookup, script, show
from ground.catalog.datasets.recording import Arrival, forget_fingerprint, record_content
from ground.catalog.datasets.row_indexes import row_indexes, stored_indexes
from ground.catalog.ingest.closing_steps import run_closing_steps
from ground.catalog.ingest.crawl import Crawl
from ground.catalog.ingest.crawler import crawler_for
from ground.catalog.ingest.reading import Reader
from ground.catalog.ingest.row_checks import check_dataframe, check_rows, check_upload
from ground.catalog.privacy.masking_gate import has_labels
from ground.catalog.privacy.quarantine import has_lineage
from ground.catalog.quality.queues import source_of
from ground.model.dataset import DIALECT, INPUTS, OUTPUTS, Dataset, Declared, Script
from ground.model.errors import Invalid, Unreadable
from ground.model.labels import QuarantineKey
from ground.model.names import canonical_uri, checked_name, language_of
from ground.model.observation import Code, Content, Failure, Observation
from ground.model.row_changes import RowHistory, RowIndex
from ground.model.script_lineage import Language
from ground.model.tags import GivenTags, Tags

Names = Sequence[str | os.PathLike[str]]


@operation("POST /datasets", "writer", status=201)
def register_dataset(
    ctx: Context,
    name: str,
    schema: list[Declared] | None = None,
    file: Upload | None = None,
    description: str | None = None,
    owner: str | None = None,
    tags: GivenTags | None = None,
    inputs: list[str] | None = None,
) -> Dataset:
    """Register a dataset from an uploaded file or from its schema, or version it by name."""
    written = _user_tags(description, owner, tags, inputs)
    if schema is not None and not file:
        return dataset(ctx, register_content(ctx, name, declared_content(schema), written))
    if schema is not None or not file:
        raise Invalid("Give a dataset either a file or a schema.")
    from ground.tables import open_table

    table = open_table(file.path)
    if id := ctx.earlier_result():
        run_closing_steps(ctx, "")  # the first request may have been cut off after its commit
    else:
        history = RowHistory(stored_indexes(ctx.store, [name]).get(name, {}).get(""))
        id = register_content(ctx, name, analyse(table, ctx.settings, history), written)
    check_upload(ctx, id, table)
    return dataset(ctx, id)


@operation("POST /scripts", "writer", status=201)
def register_script(
    ctx: Context,
    name: str,
    text: str,
    language: Language | None = None,
    dialect: str | None = None,
    description: str | None = None,
    owner: str | None = None,
    tags: GivenTags | None = None,
    inputs: list[str] | None = None,
    outputs: list[str] | None = None,
) -> Script:
    """Register a script from its text, or version it by name. It is SQL unless named otherwise."""
    content = script_content(Code(text, language or language_of(name) or "sql"))
    written = _user_tags(description, owner, tags, inputs, outputs, dialect)
    return script(ctx, register_content(ctx, name, content, written))


@operation("POST /contents", "writer", status=201)
def register_content(
    ctx: Context,
    name: str,
    content: Content,
    written: GivenTags | None = None,
    uri: str | None = None,
    modified: float | None = None,
) -> str:
    """Register what the caller has read and analysed, and return its id.

    If a crawl has already named it, it keeps that name, and this one becomes an alias.
    """
    store = ctx.unrestricted().store
    quarantine = QuarantineKey.new() if has_labels(store) and has_lineage(store) else None

    def plan(tx: Transaction) -> str:
        id = identify(tx, content.type, checked_name(name), uri and checked_name(uri, "uri"))
        named = tx.get(NAMES, id) if id else None
        if named:
            forget_fingerprint(tx, named.id)
            tx.put(ALIASES, name, named.id)
        own_name = named.name if named else name
        arrival = Arrival(
            content, own_name, uri, "", as_time(modified), annotation_tags(tags=written), quarantine
        )
        return record_content(tx, id, arrival)[0]

    id = ctx.write(plan)
    run_closing_steps(ctx, "", quarantine.key if quarantine else None)
    return id


def register(
    client: Client,
    source: Any,
    name: str | None = None,
    *,
    description: str | None = None,
    owner: str | None = None,
    tags: GivenTags | None = None,
    inputs: Names | None = None,
    outputs: Names | None = None,
    dialect: str | None = None,
) -> Dataset | Script:
    """Catalog one file, URL or dataframe, with a description, tags and declared lineage.

    A dataframe needs a name. Raises Unreadable, with the cause, if it cannot be read.
    """
    given = tags and Tags.parse(tags)
    written = _user_tags(description, owner, given, _names(inputs), _names(outputs), dialect)
    settings = with_analysis_settings(client.connection.settings, client.call(analysis_settings))
    if not isinstance(source, str | os.PathLike):
        from ground.tables import open_table

        if name is None:
            raise Invalid("A dataframe needs a name.")
        table = open_table(source)
        history = RowHistory(_last_indexes(client, name).get(""))
        id = client.call(register_content, name, analyse(table, settings, history), written)
        check_dataframe(client, id, client.call(lookup, id).name, table)
        return show(client, id)

    location = os.fspath(source)
    crawler = crawler_for(location, settings)
    seen = _single_observation(list(crawler.observe()), crawler.uri)
    if name is None:
        report = Crawl(client, location, written=written).run()
        if report.failed:
            raise Unreadable(str(report.failed[0]))
        if not (names := report.added + report.changed + report.unchanged):
            raise Invalid(f"{seen.uri} holds no table or script.")
        return show(client, min(names))
    read = Reader(crawler, settings).contents(seen, _last_indexes(client, name))
    contents = [*{content.part: content for content in read}.values()]
    if len(contents) != 1:
        raise Invalid(f"{seen.uri} holds {len(contents)} tables. Register it without a name.")
    id = client.call(register_content, name, contents[0], written, seen.uri, seen.modified)
    check_rows(client, crawler, source_of(client.call(lookup, id).name))
    return show(client, id)


def _last_indexes(client: Client, name: str) -> dict[str, RowIndex]:
    return client.call(row_indexes, [name]).get(name, {})


def _single_observation(listed: list[Observation | Failure], uri: str) -> Observation:
    if len(listed) != 1:
        raise Invalid(f"{uri} is not one dataset or script. Crawl it instead.")
    if isinstance(listed[0], Failure):
        raise Unreadable(str(listed[0]))
    return listed[0]


def _names(given: Names | None) -> list[str] | None:
    if given is None:
        return None
    names = [given] if isinstance(given, str | os.PathLike) else given
    return [name if isinstance(name, str) else canonical_uri(os.fspath(name)) for name in names]


def _user_tags(
    description: str | None,
    owner: str | None,
    tags: Mapping[str, Any] | list[str] | None,
    inputs: list[str] | None,
    outputs: list[str] | None = None,
    dialect: str | None = None,
) -> Tags:
    for name in (*(inputs or ()), *(outputs or ())):
        checked_name(name, "A name in inputs or outputs")
    if dialect is not None:
        from ground.lineage import sql_lineage

        sql_lineage("", dialect)  # raises for an unknown dialect
    declared = {INPUTS: inputs, OUTPUTS: outputs, DIALECT: dialect}
    given = {key: value for key, value in declared.items() if value is not None}
    return Tags.parse(annotation_tags(description, owner, tags) | given)
