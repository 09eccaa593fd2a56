"""The documents, queries and hits of the search index."""

from dataclasses import dataclass
from typing import Literal

Field = Literal["title", "column", "name_words", "column_words", "words"]
Comparison = Literal["=", "<", "<=", ">", ">="]

WORD_FIELDS: tuple[Field, ...] = ("name_words", "column_words", "words")
MAX_EDITS = 2
MAX_FUZZY_LENGTH = 32  # letters in the longest term that is matched despite typos
MAX_POPULARITY = 99


@dataclass(frozen=True, slots=True)
class Hit:
    """An item that a search found. `columns` are those of its columns that match.

    `tags` are its labels and short texts, as written in a query: "gold", or "tier=gold".
    """

    id: str
    name: str
    kind: str
    description: str | None = None
    columns: tuple[str, ...] = ()
    owner: str | None = None
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class IndexDocument:
    """An item as it is indexed, with its text already split into terms.

    `tags` has a pair for each tag, or for each element of a list. `postings` are the hash lists
    of a table's sketch, by slot. The higher its `popularity`, the higher it ranks.
    """

    hit: Hit
    version: str
    terms: dict[Field, tuple[str, ...]]
    tags: tuple[tuple[str, str | int | float | None], ...] = ()
    postings: tuple[bytes, ...] = ()
    popularity: int = 0

    @property
    def place(self) -> str:
        """Its sort key: the most popular first, then by name, then by id."""
        return f"{MAX_POPULARITY - self.popularity:02}{self.hit.name}\x01{self.hit.id}"


@dataclass(frozen=True, slots=True)
class QueryTerm:
    """A term to find in a field: exactly, as a prefix, or with up to `edits` typos."""

    field: Field
    text: str
    prefix: bool = False
    edits: int = 0

    @property
    def fields(self) -> tuple[Field, ...]:
        """Where to look. A document's `words` need not repeat those of its name and columns."""
        return WORD_FIELDS if self.field == "words" else (self.field,)


@dataclass(frozen=True, slots=True)
class Condition:
    """A tag that must exist and, if there are `values`, satisfy `comparison` with one of them.

    Text is compared with text, and numbers with numbers.
    """

    key: str
    comparison: Comparison = "="
    values: tuple[str | int | float, ...] = ()


@dataclass(frozen=True, slots=True)
class IndexQuery:
    """Documents that have every term and meet every condition, of one kind, among some ids."""

    terms: tuple[QueryTerm, ...] = ()
    conditions: tuple[Condition, ...] = ()
    kind: str | None = None
    ids: tuple[str, ...] | None = None
