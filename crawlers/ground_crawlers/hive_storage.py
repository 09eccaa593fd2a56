"""The files of a Hive table, read in the format and with the columns that the Metastore gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ground.model.layout import UNPINNED, Layout
from ground_crawlers.files.filesystems import FileSystem, Stat

if TYPE_CHECKING:
    import pyarrow as pa

    from ground.tables import Table

SERDES = ("lazysimple", "opencsv", "multidelimit", "parquet", "orc", "avro", "json")
# Sequence files are binary under a text SerDe, and Hudi's files hold old versions of rows too.
UNREAD_INPUT_FORMATS = ("sequencefile", "hoodie", "symlink")
TEXT_TYPES = ("string", "varchar", "char")
NESTED_TYPES = ("struct", "array", "map", "uniontype")


@dataclass(frozen=True, slots=True)
class DataFile:
    fs: FileSystem
    name: str
    stat: Stat
    values: dict[str, str | None]
    """Those of its partition."""
    storage: Any
    """Its partition's StorageDescriptor, whose format may not be the table's."""


def is_readable(table: Any) -> bool:
    """Whether the table's rows are simply those in its files, in a format that Ground reads."""
    if table.parameters.get("transactional", "").lower() == "true" or _provider(table) == "hudi":
        return False
    serde = (table.sd.serdeInfo.serializationLib or "").lower()
    input_format = (table.sd.inputFormat or "").lower()
    return _provider(table) in ("csv", "json") or (
        any(name in serde for name in SERDES)
        and not any(name in input_format for name in UNREAD_INPUT_FORMATS)
    )


def read_files(table: Any, files: Sequence[DataFile]) -> "Table":
    """The rows of all the files. A column that is declared as text stays text."""
    from ground_crawlers.files.partitioned_table import Partition, TableCache, partitioned_table

    cache, partitions = TableCache(), []
    for file in files:
        opener = partial(_open, file, table)
        partitions.append(
            Partition(file.fs.url(file.name), cache.keep(opener(), opener), file.values)
        )
    rows = partitioned_table(partitions)
    fields = [*table.sd.cols, *table.partitionKeys]
    rows.untyped -= {field.name for field in fields if field.type.startswith(TEXT_TYPES)}
    return rows


def _provider(table: Any) -> str:
    return str(table.parameters.get("spark.sql.sources.provider", "")).lower()


def _open(file: DataFile, table: Any) -> "Table":
    from ground.tables import open_table
    from ground.tables.table import with_names

    source = replace(file.fs.file(file.name), name=file.fs.url(file.name))
    if _provider(table) in ("csv", "json"):  # Spark registers these with a made-up format
        return open_table(source)
    serde, names = file.storage.serdeInfo, [column.name for column in table.sd.cols]
    options = {**table.parameters, **(serde.parameters or {})}
    layout = _layout(serde.serializationLib.lower(), options)
    rows = open_table(source, layout=layout)
    is_text = layout != UNPINNED
    if is_text or rows.schema.names[0] == "_col0":  # as Hive names the columns of ORC files
        rows = with_names(rows, names)
    elif not names or any(column.type.startswith(NESTED_TYPES) for column in table.sd.cols):
        return rows  # its schema is in its files, or is spread over columns of other names
    null = options.get("serialization.null.format", r"\N") if is_text else None
    return _with_columns(rows, names, null)


def _layout(serde: str, options: dict[str, str]) -> Layout:
    """Text has no header or footer but those that are declared. Other formats need no layout."""
    plain = Layout(
        header=False,
        skip=int(options.get("skip.header.line.count", 0)),
        footer=int(options.get("skip.footer.line.count", 0)),
    )
    if "opencsv" in serde:
        delimiter, quote = options.get("separatorChar", ","), options.get("quoteChar", '"')
        return replace(plain, delimiter=delimiter[0], quote=quote[0])
    if "lazysimple" in serde or "multidelimit" in serde:
        delimiter = options.get("field.delim") or options.get("serialization.format", "1")
        delimiter = chr(int(delimiter)) if delimiter.isdecimal() else delimiter
        escaped = options.get("escape.delim") == "\\"
        return replace(plain, delimiter=delimiter, quote="", backslash=escaped)
    return UNPINNED


def _with_columns(rows: "Table", names: list[str], null: str | None) -> "Table":
    """These columns, found in any letter case. One that the file lacks is null, as in Hive."""
    import pyarrow as pa
    import pyarrow.compute as pc

    own = {name.lower(): name for name in rows.schema.names}
    found = {name: own[name.lower()] for name in names if name.lower() in own}
    schema = pa.schema(
        (name, rows.schema.field(found[name]).type if name in found else pa.null())
        for name in names
    )

    def cells(batch: "pa.RecordBatch", name: str) -> "pa.Array":
        if name not in found:
            return pa.nulls(len(batch))
        values = batch[found[name]]
        return values if null is None else pc.if_else(pc.equal(values, null), None, values)

    def scan(columns: Sequence[str]) -> Iterator["pa.RecordBatch"]:
        wanted = [found[name] for name in columns if name in found]
        for batch in rows.batches(wanted or rows.schema.names[:1]):
            yield pa.record_batch([cells(batch, name) for name in columns], list(columns))

    untyped = frozenset(name for name in found if found[name] in rows.untyped)
    extra = len(own) - len(found)
    notes = (f"Left out columns that the Metastore does not list: {extra}.",) if extra else ()
    return replace(rows, schema=schema, scan=scan, untyped=untyped, notes=notes)
