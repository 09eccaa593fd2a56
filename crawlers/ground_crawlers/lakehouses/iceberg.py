"""Iceberg tables, from a metadata file or through a catalog."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ground.catalog.ingest.crawler import Found
from ground.model.errors import Unavailable, needs_extra
from ground.model.observation import Failure, Observation
from ground.model.settings import Settings
from ground.model.sources import settings_for, source_uri
from ground_crawlers.drivers import wrap_driver_errors
from ground_crawlers.include_exclude import is_selected
from ground_crawlers.lakehouses.snapshots import Snapshot, rename_options, versions_of

SCHEME = "iceberg://"
# pyiceberg's names for the options of fsspec's file systems.
OPTION_NAMES = {
    **dict.fromkeys(("key", "aws_access_key_id"), "s3.access-key-id"),
    **dict.fromkeys(("secret", "aws_secret_access_key"), "s3.secret-access-key"),
    "aws_session_token": "s3.session-token",
    "endpoint_url": "s3.endpoint",
    "region_name": "s3.region",
    "profile": "s3.profile-name",
    "project": "gcs.project-id",
    **{
        name: f"adls.{name.replace('_', '-')}"
        for name in ("account_name", "account_key", "connection_string", "sas_token", "tenant_id")
    },
}
# To a catalog these names mean its own sign-in, so they are renamed only for a table in a store.
STORE_OPTION_NAMES = {
    "s3": {"token": "s3.session-token", "anon": "s3.anonymous"},
    "gs": {"token": "gcs.oauth2.token", "endpoint_url": "gcs.service.host"},
    "ab": {"client_id": "adls.client-id", "client_secret": "adls.client-secret"},
}


def open_iceberg(
    urls: Sequence[str], options: Mapping[str, Any], since: str, only: str | None = None
) -> Iterator[Found]:
    """The table's versions after the fingerprint `since`, which starts with a metadata file.

    `urls` are its metadata files, highest number first. The one that was written last counts,
    since a table that was dropped leaves its own behind.
    """
    with needs_extra("iceberg"):
        from pyiceberg.table import StaticTable

    if not urls:
        raise Unavailable("Cannot list its metadata files.")
    properties = _properties(options, OPTION_NAMES | STORE_OPTION_NAMES.get(urls[0][:2], {}))
    with wrap_driver_errors(urls[0], options.values()):
        tables, superseded = [], set[str]()
        for url in urls:
            if metadata_fingerprint(url) not in superseded:
                tables.append(StaticTable.from_metadata(url, properties))
                log = tables[-1].metadata.metadata_log
                superseded.update(metadata_fingerprint(entry.metadata_file) for entry in log)
        newest = max(tables, key=lambda table: table.metadata.last_updated_ms)
        yield from _versions(newest, since, only)


def _properties(options: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, str]:
    properties = rename_options(options, names)
    if "s3.endpoint" in properties:  # or pyiceberg would ask AWS about another store's bucket
        properties.setdefault("s3.region", os.environ.get("AWS_REGION", "us-east-1"))
    return properties


def metadata_fingerprint(metadata_url: str) -> str:
    """A metadata file is never rewritten, so its name says which state it holds."""
    return metadata_url.rpartition("/")[2]


def _versions(table: Any, since: str, only: str | None) -> Iterator[Found]:
    from pyiceberg.table.snapshots import ancestors_of

    metadata, current = table.metadata, table.current_snapshot()
    seen_until = max(
        (
            e.timestamp_ms
            for e in metadata.metadata_log
            if since.startswith(metadata_fingerprint(e.metadata_file))
        ),
        default=metadata.last_updated_ms
        if since.startswith(metadata_fingerprint(table.metadata_location))
        else 0,
    )
    earlier = [each for each in ancestors_of(current, metadata) if each.timestamp_ms > seen_until]
    snapshots = [_snapshot(table, each, pinned=True) for each in reversed(earlier[1:])]
    size = int(current.summary.get("total-files-size") or 0) if current and current.summary else 0
    yield from versions_of(
        str(metadata.table_uuid),
        [*snapshots, _snapshot(table, current, pinned=False)],
        size,
        table.properties.get("comment"),
        only,
    )


def _snapshot(table: Any, snapshot: Any, *, pinned: bool) -> Snapshot:
    """Unless `pinned`, it takes the current schema, which can change without a new snapshot."""
    scan = table.scan(snapshot_id=snapshot.snapshot_id if pinned else None)
    schema = scan.projection()
    id = str(snapshot.snapshot_id) if snapshot else "empty"
    is_altered = schema.schema_id != (snapshot.schema_id if snapshot else 0)
    written = (
        snapshot.timestamp_ms if snapshot and not is_altered else table.metadata.last_updated_ms
    )
    return Snapshot(
        f"{id} schema {schema.schema_id}" if is_altered else id,
        written / 1000,
        schema.as_arrow,
        lambda: _rows(scan),
    )


def _rows(scan: Any) -> Any:
    """None if some rows are deleted by their values, which pyiceberg cannot apply."""
    try:
        return scan.to_arrow_batch_reader()
    except (ValueError, NotImplementedError) as error:
        if "equality deletes" in str(error):
            return None
        raise


class IcebergCrawler:
    """Implements Crawler for `iceberg://NAME`, a catalog that pyiceberg can load."""

    def __init__(self, location: str, settings: Settings) -> None:
        self.uri = source_uri(location)
        self._source = settings_for(location, settings)

    @staticmethod
    def accepts(location: str) -> bool:
        return location.startswith(SCHEME)

    def observe(self) -> Iterator[Observation | Failure]:
        with self._catalog() as catalog:
            namespaces = catalog.list_namespaces()
            for namespace in namespaces:
                namespaces += [n for n in catalog.list_namespaces(namespace) if n != namespace]
                for names in catalog.list_tables(namespace):
                    if self.covers(uri := "/".join([self.uri, *names])):
                        yield self._observe(catalog, uri, names)

    def _observe(self, catalog: Any, uri: str, names: tuple[str, ...]) -> Observation | Failure:
        try:
            with wrap_driver_errors("its metadata"):
                fingerprint = metadata_fingerprint(catalog.load_table(names).metadata_location)
        except Unavailable as error:
            return Failure(uri, str(error))
        return Observation(uri, fingerprint, locator=names)

    def covers(self, uri: str) -> bool:
        return is_selected(uri.removeprefix(self.uri + "/"), self._source)

    def open(self, observation: Observation) -> Iterator[Found]:
        with self._catalog() as catalog:
            table = catalog.load_table(observation.locator)
            yield from _versions(table, observation.since, observation.snapshot)

    @contextmanager
    def _catalog(self) -> Iterator[Any]:
        with needs_extra("iceberg"):
            from pyiceberg.catalog import load_catalog

        options = _properties(self._source.arguments(), OPTION_NAMES)
        with (
            wrap_driver_errors(
                self.uri, (options.get(OPTION_NAMES.get(k, k)) for k in self._source.credentials)
            ),
            load_catalog(self.uri.removeprefix(SCHEME), **options) as catalog,
        ):
            yield catalog
