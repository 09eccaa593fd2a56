"""A question as a list of concepts: what each word may match, and how much that counts."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ground.model.english import COMPUTING_WORDS, FILLER_WORDS, HINTS
from ground.model.ranking_terms import meanings, pair_term, value_term, word_stem
from ground.model.search import (
    HEADERS,
    Alternatives,
    IndexQuery,
    QueryTerm,
    RankingField,
    RankQuery,
    max_typos,
)
from ground.model.search_terms import query_words
from ground.storage.ports import Index

MAX_CONCEPTS = 48  # a longer question is ranked by its start
MIN_PREFIX_LETTERS = 3
MAX_GLOSSARY_TERMS, MIN_DEFINING_WORDS = 3, 2
YEARS = range(1900, 2100)

# How much a match counts in each field, heaviest first.
FIELD_WEIGHTS: dict[RankingField, float] = {
    "name": 1.6,
    "columns": 1.0,
    "folder": 0.8,
    "values": 0.8,
    "prose": 0.7,
}
# How much these count, beside a plain word.
COMPUTING, PAIR, HINT, GUESS = 0.4, 0.5, 0.5, 0.4
INDEX_UNITS = 15  # the index adds whole numbers, and this many stand for the heaviest match


class Concept(NamedTuple):
    """A word of the question, or two neighbouring ones. `terms` are in order of FIELD_WEIGHTS.

    It is `typed` unless it was derived from other words.
    """

    text: str
    terms: tuple[QueryTerm, ...]
    weight: float = 1
    typed: bool = True


def word_concepts(text: str) -> list[Concept]:
    """One for each different word, other than filler words."""
    typed = query_words(text)
    content = [word for word in typed if word not in FILLER_WORDS] or typed
    by_stem = {word_stem(word): word for word in content}
    return [_word_concept(word) for word in by_stem.values()][:MAX_CONCEPTS]


def weighted_concepts(index: Index, text: str) -> list[Concept]:
    """The concepts that can match something. The rarer one is, the more it weighs."""
    concepts = [*word_concepts(text), *_derived_concepts(query_words(text))][:MAX_CONCEPTS]
    total, counts = index.counts([concept.terms for concept in concepts])
    weighted = []
    for concept, count in zip(concepts, counts, strict=True):
        weight = concept.weight * math.log(1 + (total + 1) / (count + 1))
        if count:
            weighted.append(Concept(concept.text, concept.terms, weight, concept.typed))
        elif concept.typed and (guesses := _guesses(concept.text)):
            weighted.append(Concept(concept.text, guesses, weight * GUESS))
    return weighted


def glossary_concepts(index: Index, concepts: list[Concept]) -> list[Concept]:
    """The glossary terms that the question describes, by using words of their definitions."""
    query = RankQuery(index_groups(concepts), IndexQuery(kind="term"))
    least = min(MIN_DEFINING_WORDS, sum(concept.typed for concept in concepts))
    found = []
    for hit, _, matched in index.rank(query, MAX_GLOSSARY_TERMS):
        defining = [concepts[number] for number, term in matched.items() if term.field == "prose"]
        if defining and len(defining) >= least:
            name = word_stem("".join(query_words(hit.name)[-2:]))
            terms = tuple(QueryTerm(field, name) for field in HEADERS)
            weight = HINT * sum(concept.weight for concept in defining)
            found.append(Concept(hit.name, terms, weight, typed=False))
    return found


def index_groups(concepts: list[Concept]) -> tuple[Alternatives, ...]:
    """The concepts as the index scores them."""
    unit = max((each.weight for each in concepts), default=1) * FIELD_WEIGHTS["name"] / INDEX_UNITS
    return tuple(
        tuple(
            (term, round(concept.weight * field_weight(term) / unit) or 1) for term in concept.terms
        )
        for concept in concepts
    )


def field_weight(term: QueryTerm) -> float:
    return FIELD_WEIGHTS[term.field]  # type: ignore[index]


def _word_concept(word: str) -> Concept:
    stems = meanings(word)
    terms = tuple(
        QueryTerm(field, text)
        for field in FIELD_WEIGHTS
        for text in ((value_term(word),) if field == "values" else stems)
    )
    return Concept(word, terms, COMPUTING if word in COMPUTING_WORDS or word.isdigit() else 1)


def _derived_concepts(typed: tuple[str, ...]) -> Iterator[Concept]:
    def concept(text: str, stems: list[str], weight: float) -> Concept:
        terms = tuple(QueryTerm(field, stem) for field in HEADERS for stem in stems)
        return Concept(text, terms, weight, typed=False)

    for first, second in dict.fromkeys(pairwise(typed)):
        if first not in FILLER_WORDS and second not in FILLER_WORDS:
            yield concept(f"{first} {second}", [pair_term(first, second)], PAIR)
    for hinted, word in {_hints(word): word for word in typed}.items():
        if stems := [word_stem(each) for each in hinted if each not in typed]:
            yield concept(word, stems, HINT)


def _hints(word: str) -> tuple[str, ...]:
    is_year = len(word) == 4 and word.isdecimal() and int(word) in YEARS
    return ("year", "date") if is_year else HINTS.get(word, ())


def _guesses(word: str) -> tuple[QueryTerm, ...]:
    """A word that nothing has may be unfinished, or have a typo."""
    if len(word) < MIN_PREFIX_LETTERS or word.isdigit() or word in COMPUTING_WORDS or word in HINTS:
        return ()
    return tuple(QueryTerm(field, word, True, max_typos(word)) for field in HEADERS)
