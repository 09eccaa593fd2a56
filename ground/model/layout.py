"""Where the table is in a delimited file or a sheet, and how its values are written."""

import re
from dataclasses import dataclass
from typing import Literal

from ground.model.errors import Invalid

DELIMITER = re.compile(r"[^\0\r\n\ud800-\udfff]{1,8}")
QUOTE = re.compile(r"(?![\r\n])[\x01-\x7f]")


@dataclass(frozen=True, slots=True)
class Layout:
    """How to read a file. Ground detects whatever is left as None."""

    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    """The empty string means that no cell is quoted."""
    skip: int | None = None
    """How many rows are above the table, blank ones included."""
    header: bool | None = None
    footer: int | None = None
    """How many rows are below the table, not counting blank ones at the very end."""
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    backslash: bool | None = None
    """Whether a backslash escapes a delimiter, a quote or a line end, as MySQL and Hive write."""

    def __post_init__(self) -> None:
        if self.delimiter is not None and not DELIMITER.fullmatch(self.delimiter):
            raise Invalid(f"A delimiter is 1 to 8 characters on one line, not {self.delimiter!r}.")
        if self.quote and (not QUOTE.fullmatch(self.quote) or self.quote in (self.delimiter or "")):
            raise Invalid(f"A quote is one ASCII character, not the delimiter: {self.quote!r}.")
        if min(self.skip or 0, self.footer or 0) < 0:
            raise Invalid("skip and footer count rows, so neither can be negative.")
        if self.decimal not in (None, ".", ","):
            raise Invalid(f'decimal is "." or ",", not {self.decimal!r}.')
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise Invalid(f"{self.encoding!r} is not an encoding. Try utf-8 or cp1252.") from None


UNPINNED = Layout()
