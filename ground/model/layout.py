"""Where the table is in a delimited file or a sheet, and how its values are written."""

from dataclasses import dataclass
from typing import Literal

from ground.model.errors import Invalid


@dataclass(frozen=True, slots=True)
class Layout:
    """What a person pins about a file. Ground finds whatever is left as None."""

    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    """The empty string means that no cell is quoted."""
    skip: int | None = None
    """How many rows stand above the table, blank ones included."""
    header: bool | None = None
    footer: int | None = None
    """How many rows stand below the table, not counting blank ones at the very end."""
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None and not _is_mark(self.delimiter):
            raise Invalid(f"A delimiter is one ASCII character, not {self.delimiter!r}.")
        if self.quote and (not _is_mark(self.quote) or self.quote == self.delimiter):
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


def _is_mark(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in "\0\r\n"
