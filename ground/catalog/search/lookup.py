"""Looking up a name: a series of ever looser queries, of which earlier ones rank higher."""

from dataclasses import replace
from functools import lru_cache
from itertools import compress

from ground.model.search import (
    WORD_FIELDS,
    Hit,
    IndexQuery,
    QueryTerm,
    max_typos,
    term_matches,
)
from ground.model.search_terms import indexed_words, query_words, single_term
from ground.storage.ports import Index

Terms = tuple[QueryTerm, ...]

MAX_WORDS = 200  # each is a clause of a query, and an index takes only so many
_PLACES = {
    "title": "exact name",
    "column": "exact column",
    "name_words": "name",
    "column_words": "column",
    "words": "name, column, description or tag",
}


class Lookup:
    """The first `count` hits in a scope for one text, by each way of matching it."""

    def __init__(self, index: Index, text: str, scope: IndexQuery, count: int) -> None:
        self._index, self._text, self._scope, self._count = index, text, scope, count
        self._words = query_words(text)[:MAX_WORDS]
        self._answers: dict[Terms, list[Hit]] = {}

    def everything(self) -> list[Hit]:
        return self._run([()])

    def exact(self) -> list[Hit]:
        """Those whose whole name it is, and then those with a column of that name."""
        return self._run(self._exact_queries())

    def by_words(self) -> list[Hit]:
        """The exact hits, then those with all its words, then those with all as prefixes."""
        loose = [
            tuple(QueryTerm(field, word, prefix) for word in self._words)
            for prefix in (False, True)
            for field in WORD_FIELDS
        ]
        return self._run([*self._exact_queries(), *loose])

    def despite_typos(self) -> list[Hit]:
        """Only a word that no indexed word starts with is a typo, so "male" never finds "sale"."""
        edits = {word: max_typos(word) for word in self._words if not self._is_prefix(word)}
        if not any(edits.values()):
            return []
        whole = single_term(self._text)
        loose = [
            tuple(QueryTerm(field, w, w not in edits, edits.get(w, 0)) for w in self._words)
            for field in WORD_FIELDS
        ]
        return self._run([(QueryTerm("title", whole, edits=max_typos(whole)),), *loose])

    def _exact_queries(self) -> list[Terms]:
        whole = single_term(self._text)
        return [(QueryTerm("title", whole),), (QueryTerm("column", whole),)]

    def _is_prefix(self, word: str) -> bool:
        return bool(self._index.search(IndexQuery((QueryTerm("words", word, prefix=True),)), 1))

    def _run(self, queries: list[Terms]) -> list[Hit]:
        """Run the queries in order, until there are enough hits or no more can be found.

        The last query is the loosest: it finds all that any other query on words does.
        """
        matches: dict[str, tuple[Hit, Terms]] = {}
        for terms in queries:
            matches |= {hit.id: (hit, terms) for hit in self._query(terms) if hit.id not in matches}
            if len(matches) >= self._count:
                break
            about_words = all(term.field in WORD_FIELDS for term in terms)
            if about_words and all(hit.id in matches for hit in self._query(queries[-1])):
                break
        return [_explained(*match) for match in list(matches.values())[: self._count]]

    def _query(self, terms: Terms) -> list[Hit]:
        if terms not in self._answers:
            hits = self._index.search(replace(self._scope, terms=terms), self._count)
            ending = f"/{self._text}"
            self._answers[terms] = sorted(hits, key=lambda hit: not f"/{hit.name}".endswith(ending))
        return self._answers[terms]


def _explained(hit: Hit, terms: Terms) -> Hit:
    """A hit with its reason, and with only the columns that match the most terms."""
    counts = [_terms_in(column, terms) for column in hit.columns]
    most = max(counts, default=0)
    columns = tuple(compress(hit.columns, map(most.__eq__, counts))) if most else ()
    reasons = _reasons(terms)
    return Hit(hit.id, hit.name, hit.kind, hit.description, columns, hit.owner, hit.tags, reasons)


@lru_cache(maxsize=16)
def _reasons(terms: Terms) -> tuple[str, ...]:
    words = (f"like {t.text}" if t.edits else f"{t.text}…" if t.prefix else t.text for t in terms)
    return (f"{_PLACES[terms[0].field]}: {', '.join(words)}",) if terms else ()


@lru_cache(maxsize=4096)  # the hits of one search share many of their columns
def _terms_in(column: str, terms: Terms) -> int:
    column_words = *indexed_words(column), single_term(column)
    return sum(any(term_matches(term, word) for word in column_words) for term in terms)
