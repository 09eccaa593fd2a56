"""From a file, a URL or a dataframe to Arrow batches."""

from ground.model.formats import is_table_file
from ground.tables.opening import Source, open_table, read, tables_in
from ground.tables.table import Table
from ground.tables.types import TextFormat, TypedValues, infer_format, infer_type, type_name

__all__ = [
    "Source",
    "Table",
    "TextFormat",
    "TypedValues",
    "infer_format",
    "infer_type",
    "is_table_file",
    "open_table",
    "read",
    "tables_in",
    "type_name",
]
