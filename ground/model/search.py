"""The documents, queries and hits of the search index."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# `Index.search` looks in the first fields, and `Index.rank` in the second.
Field = Literal["title", "column", "name_words", "column_words", "words"]
RankingField = Literal["name", "folder", "columns", "prose", "values", "keys"]
Comparison = Literal["=", "<", "<=", ">", ">="]

WORD_FIELDS: tuple[Field, ...] = ("name_words", "column_words", "words")
HEADERS: tuple[RankingField, ...] = ("name", "columns")  # the ranking fields that allow typos
MAX_EDITS = 2
# A word may have one typo from 4 letters, and two from 8. In a shorter word, that many edits
# would match unrelated words.
MIN_LETTERS_FOR_ONE_TYPO, MIN_LETTERS_FOR_TWO_TYPOS = 4, 8
MAX_FUZZY_LENGTH = 32  # letters in the longest term that is matched despite typos
MAX_POPULARITY = 99


@dataclass(frozen=True, slots=True)
class Hit:
    """An item that a search found. `columns` are those of its columns that match.

    `tags` are its labels and short texts, as written in a query: "gold", or "tier=gold".
    `reasons` say why it was found.
    """

    id: str
    name: str
    kind: str
    description: str | None = None
    columns: tuple[str, ...] = ()
    owner: str | None = None
    tags: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()


class Features(NamedTuple):
    """What ranking needs to know of a document, beyond its Hit.

    `name_words` counts the words of its own name. It joins the documents that `offer` one of the
    keys that it `refers` to. `values` has the terms of each column's values, with spaces between.
    """

    name_words: int = 0
    popularity: int = 0
    offers: frozenset[str] = frozenset()
    refers: frozenset[str] = frozenset()
    values: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class IndexDocument:
    """An item as it is indexed, with its text already split into terms.

    `tags` has a pair for each tag, or for each element of a list. `postings` are the hash lists
    of a table's sketch, by slot. The higher its `popularity`, the higher it ranks. Its `vector`
    is of signed bytes, and is empty unless search by meaning is on.
    """

    hit: Hit
    version: str
    terms: dict[Field, tuple[str, ...]]
    tags: tuple[tuple[str, str | int | float | None], ...] = ()
    postings: tuple[bytes, ...] = ()
    popularity: int = 0
    ranking_terms: dict[RankingField, frozenset[str]] = field(default_factory=dict)
    features: Features = field(default_factory=Features)
    vector: bytes = b""

    def ranking_tokens(self) -> Iterator[str]:
        for name, terms in self.ranking_terms.items():
            yield from map(ranking_token(name, "").__add__, terms)

    @property
    def place(self) -> str:
        """Its sort key: the most popular first, then by name, then by id."""
        return f"{MAX_POPULARITY - self.popularity:02}{self.hit.name}\x01{self.hit.id}"


class QueryTerm(NamedTuple):
    """A term to find in a field: exactly, as a prefix, or with up to `edits` typos."""

    field: Field | RankingField
    text: str
    prefix: bool = False
    edits: int = 0

    @property
    def fields(self) -> tuple[Field | RankingField, ...]:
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


# Ways to match one thing, each with a weight above zero. The heaviest come first.
Alternatives = tuple[tuple[QueryTerm, int], ...]


@dataclass(frozen=True, slots=True)
class RankQuery:
    """A document scores, for each group, the weight of the first alternative that it has.

    It must be in `scope`, which has no terms. It must have one of the terms `among` or, if there
    are none, a score.
    """

    groups: tuple[Alternatives, ...]
    scope: IndexQuery = IndexQuery()
    among: tuple[QueryTerm, ...] = ()


class Candidate(NamedTuple):
    """A ranked document, with the alternative that it `matched` in each group, by number."""

    hit: Hit
    features: Features
    matched: Mapping[int, QueryTerm]


class TermCounts(NamedTuple):
    """How many of `total` documents have a term of each group."""

    total: int
    groups: tuple[int, ...]


def ranking_token(field: str, text: str) -> str:
    """A term with its field, as both indexes store it."""
    return f"{field[0]}:{text}"


def max_typos(word: str) -> int:
    """How many typos a word can have and still match."""
    if word.isdigit() or not MIN_LETTERS_FOR_ONE_TYPO <= len(word) <= MAX_FUZZY_LENGTH:
        return 0
    return 1 if len(word) < MIN_LETTERS_FOR_TWO_TYPOS else MAX_EDITS


def term_matches(term: QueryTerm, word: str) -> bool:
    if word == term.text or (term.prefix and word.startswith(term.text)):
        return True
    if not term.edits:
        return False
    from rapidfuzz.distance import OSA

    return OSA.distance(term.text, word) <= term.edits
