"""The Hive Metastore, through Thrift. It gives the schema, and the rows are read from the files."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from xxhash import xxh3_64_hexdigest

from ground.catalog.ingest.crawler import Found
from ground.model.codec import encode
from ground.model.dataset import COLUMN_COMMENTS, Declared
from ground.model.errors import GroundError, Unavailable, needs_extra
from ground.model.layout import Layout
from ground.model.observation import Code, Failure, Observation
from ground.model.settings import Settings
from ground.model.sources import settings_for, source_uri
from ground.model.uris import table_uri
from ground_crawlers.databases.crawler import DEFINITION
from ground_crawlers.drivers import wrap_driver_errors
from ground_crawlers.files.filesystems import FileSystem, Stat, file_system_at
from ground_crawlers.files.listing import DELTA_LOG, newest_entry
from ground_crawlers.files.partitions import HIVE_NULL
from ground_crawlers.include_exclude import is_selected
from ground_crawlers.lakehouses import metadata_fingerprint, open_delta, open_iceberg

if TYPE_CHECKING:
    from ground.tables import Table
    from ground.tables.files import File

PORT = 9083
ALL_PARTITIONS = -1
DATA_TYPES = {
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), "integer"),
    **dict.fromkeys(("float", "double"), "float"),
    **{
        name: name
        for name in ("boolean", "date", "timestamp", "decimal", "binary", "struct", "map")
    },
    "array": "list",
}

# A table's data file: its folder, its name, its Stat and its partition values.
DataFile = tuple[FileSystem, str, Stat, dict[str, str | None]]


class HiveCrawler:
    """Implements Crawler for `hive://HOST:PORT`, with or without a database after it."""

    def __init__(self, location: str, settings: Settings) -> None:
        self.uri = source_uri(location)
        self._url = urlsplit(location)
        self._source = settings_for(location, settings)

    @staticmethod
    def accepts(location: str) -> bool:
        return location.startswith("hive://")

    def observe(self) -> Iterator[Observation | Failure]:
        chosen = self._url.path.strip("/")
        with self._metastore() as metastore:
            for database in (
                [metastore.get_database(chosen).name] if chosen else metastore.get_all_databases()
            ):
                for name in metastore.get_all_tables(database):
                    uri = table_uri(self.uri, *([name] if chosen else [database, name]))
                    if self.covers(uri):
                        yield from self._observe(
                            metastore, uri, metastore.get_table(database, name)
                        )

    def _observe(self, metastore: Any, uri: str, table: Any) -> Iterator[Observation | Failure]:
        names = (table.dbName, table.tableName)
        try:
            files = [file[1:] for file in self._files(metastore, table)]
        except GroundError as error:
            yield Failure(uri, str(error))
            return
        fingerprint = self._snapshot_fingerprint(table)
        if fingerprint is None:
            is_known = all(stat.stamp for _, stat, _ in files)
            fingerprint = xxh3_64_hexdigest(encode([repr(table), files])) if is_known else ""
        yield Observation(uri, fingerprint, sum(stat.size for _, stat, _ in files), locator=names)
        if table.viewExpandedText:
            yield Observation(uri + DEFINITION, fingerprint, locator=(*names, DEFINITION))

    def _snapshot_fingerprint(self, table: Any) -> str | None:
        if metadata := table.parameters.get("metadata_location"):
            return metadata_fingerprint(metadata)
        if _is_delta(table):
            fs = file_system_at(_url(_folder(table.sd)), self._source)
            return newest_entry(next(fs.list([f"{DELTA_LOG}/"], str.isprintable)))[0]
        return None

    def covers(self, uri: str) -> bool:
        return is_selected(uri.removeprefix(self.uri + "/").removesuffix(DEFINITION), self._source)

    def open(self, observation: Observation) -> Iterator[Found]:
        database, name, *is_script = observation.locator
        with self._metastore() as metastore:
            table = metastore.get_table(database, name)
            files = list(self._files(metastore, table))
        options = self._source.arguments()
        if is_script:
            text = f"CREATE VIEW `{database}`.`{name}` AS\n{table.viewExpandedText}"
            yield Found(Code(text, "sql", "spark"))
        elif metadata := table.parameters.get("metadata_location"):
            yield from open_iceberg(metadata, options, observation.since)
        elif _is_delta(table):
            yield from open_delta(_url(_folder(table.sd)), options, observation.since)
        else:
            yield _found(table, files)

    def _files(self, metastore: Any, table: Any) -> Iterator[DataFile]:
        is_snapshotted = _is_delta(table) or "metadata_location" in table.parameters
        if table.viewExpandedText or is_snapshotted or not self._source.read_rows:
            return
        keys = [key.name for key in table.partitionKeys]
        locations: list[tuple[Any, list[str]]] = [(table.sd, [])]
        if keys:
            partitions = metastore.get_partitions(table.dbName, table.tableName, ALL_PARTITIONS)
            locations = [(p.sd, p.values) for p in sorted(partitions, key=lambda p: p.values)]
        for storage, texts in locations:
            values = {k: None if v == HIVE_NULL else v for k, v in zip(keys, texts, strict=True)}
            fs = file_system_at(_url(_folder(storage)), self._source)
            folder = next(fs.list([""], lambda name: not name.startswith((".", "_"))))
            if folder.error:
                raise Unavailable(
                    f"Cannot list its files: {folder.error}. "
                    "To catalog schemas alone, set read_rows = false for the source."
                )
            for name, stat in sorted(folder.files.items()):
                if stat.size:
                    yield fs, name, stat, values

    @contextmanager
    def _metastore(self) -> Iterator[Any]:
        with needs_extra("hive"):
            from pymetastore.hive_metastore import ThriftHiveMetastore
            from thrift.protocol.TBinaryProtocol import TBinaryProtocol
            from thrift.transport import TSocket, TTransport

        with wrap_driver_errors(self.uri):
            socket = TSocket.TSocket(self._url.hostname, self._url.port or PORT)
            socket.setTimeout(self._source.timeout * 1000)
            with closing(TTransport.TBufferedTransport(socket)) as transport:
                transport.open()
                yield ThriftHiveMetastore.Client(TBinaryProtocol(transport))


def _found(table: Any, files: list[DataFile]) -> Found:
    """A table with no files, such as a view, is known by its columns alone."""
    from ground_crawlers.files.partitioned_table import Partition, TableCache, partitioned_table

    fields = [*table.sd.cols, *table.partitionKeys]
    content: Table | list[Declared] = [
        Declared(field.name, DATA_TYPES.get(re.split("[(<]", field.type)[0], "string"))
        for field in fields
    ]
    names = [field.name for field in fields]
    if files:
        cache, partitions = TableCache(), []
        for fs, name, _, values in files:
            path = fs.url(name)
            opener = partial(_open_file, replace(fs.file(name), name=path), table)
            partitions.append(Partition(path, cache.keep(opener(), opener), values))
        content = partitioned_table(partitions)
        names = content.schema.names
    comments = {field.name: field.comment for field in fields if field.comment}
    tags = {COLUMN_COMMENTS: [comments.get(name.lower(), "") for name in names]} if comments else {}
    return Found(content, description=table.parameters.get("comment"), tags=tags)


def _open_file(file: "File", table: Any) -> "Table":
    """Hive's text files have no header, so their columns take the metastore's names."""
    from ground.tables import open_table
    from ground.tables.table import with_names

    serde = table.sd.serdeInfo
    if "LazySimpleSerDe" not in serde.serializationLib:
        return open_table(file)
    delimiter = serde.parameters.get("field.delim", "\x01")
    skip = int(table.parameters.get("skip.header.line.count", 0))
    escaped = serde.parameters.get("escape.delim") == "\\"
    layout = Layout(
        delimiter=delimiter, quote="", skip=skip, header=False, footer=0, backslash=escaped
    )
    return with_names(open_table(file, layout=layout), [c.name for c in table.sd.cols])


def _is_delta(table: Any) -> bool:
    return bool(table.parameters.get("spark.sql.sources.provider", "").lower() == "delta")


def _folder(storage: Any) -> str:
    """The table's folder. For tables that Spark created, it is in the SerDe parameters."""
    return str(storage.serdeInfo.parameters.get("path") or storage.location)


def _url(location: str) -> str:
    """Hadoop writes `file:/data` for `file:///data`."""
    return re.sub(r"^file:/+", "/", location)
