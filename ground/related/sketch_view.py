"""A sketch opened for comparing, with what the catalog knows of its table."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ground.model.column_names import is_identifier
from ground.model.sketch import ColumnSketch, TableSketch
from ground.model.words import alias_label, header_words, table_words
from ground.related.headers import (
    SHORTENED,
    Case,
    Style,
    Words,
    case_of,
    name_similarity,
    style_of,
    subject,
)
from ground.related.provenance import Provenance
from ground.related.row_sample import Cells
from ground.related.sketch_building import LEVELS
from ground.tables.buffers import Floats, Hashes, Integers

Extent = tuple[float, float]

# A column is a key if each value has at most this many rows on average: real keys have a few
# duplicates.
ROWS_PER_KEY = 1.02
# The row numbers of flattened JSON, which mean nothing outside their file.
_FLATTENED = re.compile(r"_(row|parent|parent_node|depth|index\w*)")
NAMING_COLUMNS = 2  # a table's first few names say what it is about, and later ones seldom do
FAR_FROM_ONE = 100  # integers that start above this are rare enough to mean something
ALL_HASHES = np.uint64(2**64 - 1)


@dataclass(frozen=True, eq=False)
class TableView:
    """A table. `location` is a path or URL that `ground.read` opens, if it has one."""

    id: str
    name: str
    sketch: TableSketch
    description: str = ""
    provenance: Provenance = ()
    location: str | None = None
    primary_key: tuple[str, ...] = ()
    referring: frozenset[str] = frozenset()
    """The columns of its declared foreign keys."""
    qualified: tuple[str, ...] = ()
    """Its schema and its name, if it is in a database."""

    @property
    def rows(self) -> int:
        return self.sketch.rows

    @cached_property
    def columns(self) -> tuple["ColumnView", ...]:
        return tuple(ColumnView(self, at, sketch) for at, sketch in enumerate(self.sketch.columns))

    @cached_property
    def cells(self) -> Cells:
        """The sampled rows, by column and then row."""
        cells = np.frombuffer(self.sketch.sample.cells, np.uint32)
        return cells.reshape(len(self.columns), len(cells) // max(1, len(self.columns)))

    @cached_property
    def sampled(self) -> bool:
        """Whether only a sample of the table was read, so even short columns are incomplete."""
        return self.sketch.sampled or any(
            len(c.hashes) == c.sketch.distinct and not c.sketch.complete for c in self.columns
        )

    @cached_property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @cached_property
    def words(self) -> tuple[str, ...]:
        return table_words(self.name)

    @cached_property
    def headers(self) -> frozenset[str]:
        return frozenset(c.name for c in self.sketch.columns if header_words(c.name))

    @cached_property
    def header_words(self) -> frozenset[str]:
        return frozenset(word for column in self.columns for word in column.words)

    @cached_property
    def text_share(self) -> float:
        return sum(column.kind == "text" for column in self.sketch.columns) / len(self.columns)

    @cached_property
    def dates(self) -> list[float]:
        """The latest time in each of its last few columns of dates."""
        dated = [c for c in self.columns if c.sketch.kind == "moment" and c.sketch.quantiles]
        return [float(column.quantiles[-1]) for column in dated[-NAMING_COLUMNS:]]

    @cached_property
    def topics(self) -> tuple[Words, ...]:
        """What its rows may be, going by the headers of the first few columns that name them."""
        names = [c for c in self.columns if c.names_rows and c.subject][:NAMING_COLUMNS]
        return tuple((word,) for column in names for word in column.subject)

    @cached_property
    def describes(self) -> bool:
        """Whether it has descriptive text, unlike a junction table of numbers."""
        text = (c for c in self.columns if c.sketch.kind == "text" and c.sketch.distinct > 1)
        return not all(column.identifies for column in text)

    @cached_property
    def identifier(self) -> "ColumnView | None":
        """The first column that looks like its own key."""
        return next((column for column in self.columns if column.identifies), None)

    @cached_property
    def styles(self) -> frozenset[Style]:
        """The ways in which its headers join their words."""
        return frozenset(filter(None, map(style_of, self.headers)))

    @cached_property
    def cases(self) -> frozenset[Case]:
        return frozenset(map(case_of, self.headers))


@dataclass(frozen=True, eq=False)
class ColumnView:
    table: TableView
    index: int
    sketch: ColumnSketch

    @property
    def name(self) -> str:
        return self.sketch.name

    @cached_property
    def words(self) -> tuple[str, ...]:
        return header_words(self.name)

    @cached_property
    def subject(self) -> Words:
        return subject(self.words)

    @cached_property
    def style(self) -> Style | None:
        return style_of(self.name) if self.words else None

    @cached_property
    def labels(self) -> bytes:
        """Its labels in the index. The first is the header that other tables would give it."""
        return alias_label(self.table.name, self.name) + self.sketch.labels

    @cached_property
    def hashes(self) -> Hashes:
        return np.frombuffer(self.sketch.hashes, np.uint64)

    @cached_property
    def limit(self) -> np.uint64:
        """Every value whose hash is at most this is in the sketch."""
        whole = self.sketch.complete or not self.sketch.hashes
        return ALL_HASHES if whole else np.uint64(self.hashes[-1])

    @cached_property
    def counts(self) -> Integers:
        if not self.sketch.counts:
            return np.ones(len(self.hashes), np.int64)
        return np.frombuffer(self.sketch.counts, np.uint32).astype(np.int64)

    @cached_property
    def quantiles(self) -> Floats:
        return np.frombuffer(self.sketch.quantiles)

    @cached_property
    def extent(self) -> Extent | None:
        """The least and greatest of an integer column."""
        if self.sketch.kind != "integer" or not self.sketch.quantiles:
            return None
        return float(self.quantiles[0]), float(self.quantiles[-1])

    @cached_property
    def filled(self) -> int:
        """The rows that are not null."""
        return self.table.rows - self.sketch.nulls

    @cached_property
    def null_share(self) -> float:
        return self.sketch.nulls / max(1, self.table.rows)

    @cached_property
    def rows_per_value(self) -> float:
        return self.filled / max(1, self.sketch.distinct)

    @cached_property
    def unique(self) -> bool:
        return 0 < self.rows_per_value <= ROWS_PER_KEY

    @cached_property
    def joinable(self) -> bool:
        """Whether its values could name things, as measurements and truth values do not."""
        sketch = self.sketch
        measures = sketch.kind == "real" or sketch.data_type == "boolean"
        return bool(sketch.distinct) and not measures and not _FLATTENED.fullmatch(self.name)

    @cached_property
    def named_as_key(self) -> bool:
        is_data = bool(self.words) and not _FLATTENED.fullmatch(self.name)
        return is_data and is_identifier(self.name, or_code=True)

    @cached_property
    def names_rows(self) -> bool:
        """Whether it is text that differs in nearly every row, as names and titles do."""
        return self.sketch.kind == "text" and 0 < self.rows_per_value < 2 and not self.named_as_key

    @property
    def is_declared(self) -> bool:
        """Whether its source says what it identifies, with a primary key or a foreign key."""
        return self.name in self.table.referring or (self.name,) == self.table.primary_key

    @cached_property
    def could_be_key(self) -> bool:
        """Whether it is worth asking what it refers to: it holds integers, or is named as a key."""
        return self.joinable and (self.named_as_key or self.sketch.kind == "integer")

    @cached_property
    def reach(self) -> float:
        """The logarithm of its greatest integer, or else of its number of values."""
        return math.log1p(abs(self.extent[1]) if self.extent else self.sketch.distinct)

    @property
    def numbered(self) -> bool:
        """Whether it holds small integers, as so many columns do."""
        return self.extent is not None and self.extent[0] < FAR_FROM_ONE

    @cached_property
    def density(self) -> float:
        """The share of the integers in its range that it holds."""
        low, high = self.extent or (0, 0)
        return min(1, self.sketch.distinct / (high - low + 1))

    @cached_property
    def identifies(self) -> bool:
        """Whether it looks like its own table's key."""
        if not self.unique or self.sketch.nulls:
            return False
        if self.index == 0 or name_similarity(self.subject, self.table.words) >= SHORTENED:
            return True
        first = self.table.columns[0]
        return self.named_as_key and not (first.unique and first.named_as_key)

    @cached_property
    def unevenness(self) -> float:
        """From 0 for numbers spread evenly over their range, to 1 for those heaped at one end."""
        spread = np.ptp(self.quantiles)
        if not spread:
            return 0.0
        gaps = np.abs((self.quantiles - self.quantiles[0]) / spread - LEVELS)
        chance = 1 / math.sqrt(self.filled) + 1 / self.sketch.distinct
        return max(0.0, float(gaps.max()) - chance)


Pair = tuple[ColumnView, ColumnView]  # the query's column, then the other table's
