"""Finding the table among rows of text, whether they come from a delimited file or a sheet."""

from ground.tables.grid.cells import Row, is_blank, is_comment
from ground.tables.grid.foot import Foot, find_foot, is_plain_end
from ground.tables.grid.head import Head, find_head
from ground.tables.grid.seams import REPEATED, holds_names, page_breaks, table_starts

__all__ = [
    "REPEATED",
    "Foot",
    "Head",
    "Row",
    "find_foot",
    "find_head",
    "holds_names",
    "is_blank",
    "is_comment",
    "is_plain_end",
    "page_breaks",
    "table_starts",
]
