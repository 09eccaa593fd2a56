"""Finding the table among rows of text, whether they come from a delimited file or a sheet."""

from ground.tables.layout.cells import Row, is_blank, is_comment
from ground.tables.layout.footer import Footer, find_footer, is_plain_end
from ground.tables.layout.preamble import Preamble, find_preamble
from ground.tables.layout.repeated_headers import (
    REPEAT_NOTE,
    may_hold_header,
    page_breaks,
    table_starts,
)

__all__ = [
    "REPEAT_NOTE",
    "Footer",
    "Preamble",
    "Row",
    "find_footer",
    "find_preamble",
    "is_blank",
    "is_comment",
    "is_plain_end",
    "may_hold_header",
    "page_breaks",
    "table_starts",
]
