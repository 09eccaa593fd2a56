"""The Hive Metastore, through Thrift. It gives the schema, and the rows are read from the files."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from xxhash import xxh3_64_hexdigest

from ground.catalog.ingest.crawler import Found
from ground.model.codec import encode
from ground.model.dataset import COLUMN_COMMENTS, Declared
from ground.model.errors import GroundError, Unavailable, needs_extra
from ground.model.observation import Code, Failure, Observation
from ground.model.settings import Settings
from ground.model.sources import settings_for, source_uri
from ground.model.uris import table_uri
from ground_crawlers.databases.crawler import DEFINITION
from ground_crawlers.drivers import wrap_driver_errors
from ground_crawlers.files.filesystems import FileSystem, Stat, file_system_at
from ground_crawlers.files.listing import DELTA_LOG, log_fingerprint
from ground_crawlers.files.partitions import HIVE_NULL
from ground_crawlers.hive_kerberos import sasl_transport
from ground_crawlers.hive_storage import DataFile, is_readable, read_files
from ground_crawlers.include_exclude import is_selected
from ground_crawlers.lakehouses import metadata_fingerprint, open_delta, open_iceberg

if TYPE_CHECKING:
    from ground.tables import Table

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
                        yield from self._observe(metastore, uri, _table(metastore, database, name))

    def _observe(self, metastore: Any, uri: str, table: Any) -> Iterator[Observation | Failure]:
        names = (table.dbName, table.tableName)
        try:
            files = [(f.name, f.stat, f.values) for f in self._files(metastore, table)]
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
            return log_fingerprint(next(fs.list([f"{DELTA_LOG}/"], lambda name: name[0].isdigit())))
        return None

    def covers(self, uri: str) -> bool:
        return is_selected(uri.removeprefix(self.uri + "/").removesuffix(DEFINITION), self._source)

    def open(self, observation: Observation) -> Iterator[Found]:
        database, name, *is_script = observation.locator
        with self._metastore() as metastore:
            table = _table(metastore, database, name)
            files = list(self._files(metastore, table))
        options = self._source.arguments()
        if is_script:
            text = f"CREATE VIEW `{database}`.`{name}` AS\n{table.viewExpandedText}"
            yield Found(Code(text, "sql", "spark"))
        elif metadata := table.parameters.get("metadata_location"):
            yield from open_iceberg([metadata], options, observation.since)
        elif _is_delta(table):
            yield from open_delta(_url(_folder(table.sd)), options, observation.since)
        else:
            yield _found(table, files)

    def _files(self, metastore: Any, table: Any) -> Iterator[DataFile]:
        is_snapshotted = _is_delta(table) or "metadata_location" in table.parameters
        if table.viewExpandedText or is_snapshotted or not self._source.read_rows:
            return
        if not is_readable(table):
            return
        keys = [key.name for key in table.partitionKeys]
        locations: list[tuple[Any, list[str]]] = [(table.sd, [])]
        if keys:
            partitions = metastore.get_partitions(table.dbName, table.tableName, ALL_PARTITIONS)
            locations = [(p.sd, p.values) for p in sorted(partitions, key=lambda p: p.values)]
        for storage, texts in locations:
            values = {k: None if v == HIVE_NULL else v for k, v in zip(keys, texts, strict=True)}
            fs = file_system_at(_url(_folder(storage)), self._source)
            for name, stat in sorted(_data_files(fs)):
                yield DataFile(fs, name, stat, values, storage)

    @contextmanager
    def _metastore(self) -> Iterator[Any]:
        with needs_extra("hive"):
            from pymetastore.hive_metastore import ThriftHiveMetastore
            from thrift.protocol.TBinaryProtocol import TBinaryProtocol
            from thrift.transport import TSocket, TTransport

        with wrap_driver_errors(self.uri):
            socket = TSocket.TSocket(self._url.hostname, self._url.port or PORT)
            socket.setTimeout(self._source.timeout * 1000)
            principal = self._source.kerberos_principal.replace("_HOST", self._url.hostname or "")
            plain = TTransport.TBufferedTransport(socket)
            with closing(sasl_transport(socket, principal) if principal else plain) as transport:
                try:
                    transport.open()
                    yield ThriftHiveMetastore.Client(TBinaryProtocol(transport))
                except TTransport.TTransportException as error:
                    if "Could not connect" in str(error) or error.type == error.TIMED_OUT:
                        raise
                    advice = (
                        f"Check that it uses Kerberos, and that {principal} is its principal."
                        if principal
                        else "If it uses Kerberos, set the source's kerberos_principal."
                    )
                    raise Unavailable(f"{self.uri} hung up ({error}). {advice}") from None


def _table(metastore: Any, database: str, name: str) -> Any:
    """Hive has `get_table_req` from 2.3 on, and `get_table` up to 4.0.0."""
    from pymetastore.hive_metastore import ttypes
    from thrift.Thrift import TApplicationException

    # Without this, Hive 3 refuses even to describe a table that only takes inserts.
    able = ttypes.ClientCapabilities([ttypes.ClientCapability.INSERT_ONLY_TABLES])
    try:
        return metastore.get_table_req(ttypes.GetTableRequest(database, name, able)).table
    except TApplicationException as error:
        if error.type != TApplicationException.UNKNOWN_METHOD:
            raise
    return metastore.get_table(database, name)


def _data_files(fs: FileSystem, path: str = "") -> Iterator[tuple[str, Stat]]:
    """The files in a folder and those within it, such as the HIVE_UNION_SUBDIR_1 of a UNION."""
    folder = next(fs.list([path], _is_visible))
    if folder.error:
        raise Unavailable(
            f"Cannot list its files: {folder.error}. "
            "To catalog schemas alone, set read_rows = false for the source."
        )
    yield from ((path + name, stat) for name, stat in folder.files.items() if stat.size)
    for name in filter(_is_visible, folder.folders):
        yield from _data_files(fs, f"{path}{name}/")


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "_"))


def _found(table: Any, files: list[DataFile]) -> Found:
    """A table with no files, such as a view, is known by its columns alone."""
    fields = [*table.sd.cols, *table.partitionKeys]
    content: Table | list[Declared] = [
        Declared(field.name, DATA_TYPES.get(re.split("[(<]", field.type)[0], "string"))
        for field in fields
    ]
    names = [field.name for field in fields]
    if files:
        content = read_files(table, files)
        names = content.schema.names
    comments = {field.name: field.comment for field in fields if field.comment}
    tags = {COLUMN_COMMENTS: [comments.get(name.lower(), "") for name in names]} if comments else {}
    return Found(content, description=table.parameters.get("comment"), tags=tags)


def _is_delta(table: Any) -> bool:
    return bool(table.parameters.get("spark.sql.sources.provider", "").lower() == "delta")


def _folder(storage: Any) -> str:
    """The table's folder. For tables that Spark created, it is in the SerDe parameters."""
    return str(storage.serdeInfo.parameters.get("path") or storage.location)


def _url(location: str) -> str:
    """Hadoop writes `file:/data` for `file:///data`."""
    return re.sub(r"^file:/+", "/", location)
