"""Finding the table among rows of text, whether they come from a delimited file or a sheet."""

from ground.tables.layout.cells import Row, is_blank, is_comment
from ground.tables.layout.footer import Footer, find_footer, is_plain_end
from ground.tables.layout.preamble import Preamble, find_preamble
from ground.tables.layout.repeated_headers import REPEATED, holds_names, page_breaks, table_starts

__all__ = [
    "REPEATED",
    "Footer",
    "Preamble",
    "Row",
    "find_footer",
    "find_preamble",
    "holds_names",
    "is_blank",
    "is_comment",
    "is_plain_end",
    "page_breaks",
    "table_starts",
]
