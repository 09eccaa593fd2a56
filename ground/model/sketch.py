"""What is kept of a table to find related ones: hashes of its values, and their distribution.

Every list of hashes is of little-endian uint64.
"""

import sys
from array import array
from collections.abc import Collection
from dataclasses import dataclass, replace
from operator import le
from typing import Annotated, Literal, Self

from msgspec import Meta

from ground.model.words import alias_label

HASH_BYTES = 8
TABLE_SLOT = 0  # in the index; column n has slot n + 1

QUANTILES = 9
MAX_ROWS_KEPT = 128
NO_LIMIT = 1 << 32

Count = Annotated[int, Meta(ge=0, lt=1 << 53)]
Kind = Literal["text", "integer", "real", "moment"]


@dataclass(frozen=True, slots=True)
class ColumnSketch:
    """A column's smallest value hashes, a bottom-k sample that compares across columns.

    `kind` is what the values mean, whatever their `data_type`: "007" and 7.0 are integers.
    """

    name: str
    data_type: str
    kind: Kind
    distinct: Count
    nulls: Count
    hashes: bytes
    """In ascending order."""
    complete: bool
    """Whether every value's hash is here."""
    counts: bytes = b""
    """The rows that hold each hash, as uint32. Empty if each is held once."""
    spellings: bytes = b""
    """For each hash, a one-byte hash of the raw text. Empty if all is plain lower case."""
    quantiles: bytes = b""
    """For numbers, dates and times, in ascending order, as float64."""
    length: Annotated[float, Meta(ge=0, le=1 << 53)] = 0
    """The mean length of a text value."""
    words: bytes = b""
    """Hashes of the commonest words in the values."""
    labels: bytes = b""
    """Hashes of the header, its words, the domain and the size of the numbers."""
    shapes: bytes = b""
    """Hashes of the inferred structure, and of the commonest shapes of the text."""
    domain: str | None = None
    flagged: Count = 0
    variants: Count = 0
    """How many of its raw texts are known to be another way to write one of its values."""
    numbers_rows: bool = False
    """Whether it is the unnamed row number that dataframes write out."""
    masked: bool = False

    def __post_init__(self) -> None:
        kept = len(self.hashes) // HASH_BYTES
        if (
            (len(self.hashes) | len(self.words) | len(self.labels) | len(self.shapes)) % HASH_BYTES
            or len(self.counts) not in (0, 4 * kept)
            or len(self.spellings) not in (0, kept)
            or len(self.quantiles) not in (0, 8 * QUANTILES)
            or not (self.distinct >= kept > 0 or self.distinct == kept)
        ):
            raise ValueError("the parts of a column's sketch differ in length")
        if self.quantiles:
            numbers = memoryview(self.quantiles).cast("d").tolist()
            largest = 2.0**63 if self.kind == "integer" else sys.float_info.max
            if not (kept and all(map(le, [-largest, *numbers], [*numbers, largest]))):
                raise ValueError("a column's quantiles are not finite and rising")


@dataclass(frozen=True, slots=True)
class RowSample:
    """The rows with the smallest hashes in the `anchor` column, which related tables sample too.

    `cells` has the top 32 bits of each cell's hash, column after column, and 0 for a null. Of the
    rows whose anchor is below `limit`, the share `fraction` is here.
    """

    anchor: Count = 0
    limit: Annotated[int, Meta(ge=0, le=NO_LIMIT)] = NO_LIMIT
    fraction: Annotated[float, Meta(gt=0, le=1)] = 1
    cells: bytes = b""


@dataclass(frozen=True, slots=True)
class TableSketch:
    """The sketches of a table's columns, and a sample of its rows."""

    rows: Count
    columns: tuple[ColumnSketch, ...]
    sample: RowSample = RowSample()
    prints: bytes = b""
    """A hash of all the cells, and one of all the headers. Empty if they are not known."""
    sampled: bool = False
    """Whether `rows` are only some of the table's. An older sketch may not say."""

    def __post_init__(self) -> None:
        kept, rest = divmod(len(self.sample.cells), 4 * len(self.columns) or 1)
        if rest or kept > min(self.rows, MAX_ROWS_KEPT) or len(self.prints) % HASH_BYTES:
            raise ValueError("the parts of a table's sketch differ in length")
        if any(column.nulls + column.distinct > self.rows for column in self.columns):
            raise ValueError("a column has more values than its table has rows")

    def terms(self) -> bytes:
        """The hashes in `prints`, then the labels and the words of all columns, each once."""
        labels, words = ([c.labels for c in self.columns], [c.words for c in self.columns])
        hashes = dict.fromkeys(memoryview(b"".join([self.prints, *labels, *words])).cast("Q"))
        return array("Q", hashes).tobytes()

    def postings(self, name: str) -> tuple[bytes, ...]:
        """The lists of hashes to index, by slot, for the table called `name`."""
        columns = (c.hashes + c.labels + alias_label(name, c.name) for c in self.columns)
        return (self.terms(), *columns)

    def without_masked_values(self) -> Self:
        """The sketch with its masked columns empty, so that no guess can be tested against them."""
        if not any(column.masked for column in self.columns):
            return self
        columns = tuple(
            replace(c, distinct=0, hashes=b"", counts=b"", spellings=b"", complete=True, variants=0)
            if c.masked
            else c
            for c in self.columns
        )
        return replace(self, columns=columns, sample=RowSample(), prints=b"")

    def mask(self, names: Collection[str]) -> Self:
        """The sketch without what would reveal these columns' values. They can still be joined."""
        columns = tuple(
            replace(column, quantiles=b"", words=b"", masked=True)
            if column.name in names
            else column
            for column in self.columns
        )
        return replace(self, columns=columns)
