"""Which glossary terms explain a column: those linked to it, and those in its name."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from ground.model.dataset import COLUMN_TERMS, COLUMNS, NAME, description_of
from ground.model.glossary import Term
from ground.model.search_terms import single_term, words
from ground.model.tags import Tags
from ground.storage.ports import GraphStore

TERM = "term"
MAX_TERM_WORDS = 4  # a longer one explains only the columns that are linked to it


def terms_of(store: GraphStore, tags: Tags) -> dict[str, tuple[Term, ...]]:
    """The terms that explain each column of a version."""
    if not store.scan("node", TERM, "", 1):
        return {}
    keys = {column: term_keys_for(column, tags) for column in tags.get(COLUMNS, ())}
    found = terms_by_key(store, {key for some in keys.values() for key in some})
    return {column: tuple(found[k] for k in some if k in found) for column, some in keys.items()}


def term_keys_for(column: str, tags: Tags) -> Sequence[str]:
    """The keys of the terms linked to a column, and of each phrase in its name."""
    parts = words(column)
    spans = combinations(range(len(parts) + 1), 2)
    phrases = ("".join(parts[start:end]) for start, end in spans if end - start <= MAX_TERM_WORDS)
    return list(dict.fromkeys(map(term_key, (*tags.get(COLUMN_TERMS + column, ()), *phrases))))


def terms_by_key(store: GraphStore, keys: Iterable[str]) -> dict[str, Term]:
    items = store.find("node", list(keys))
    found = terms_by_id(store, [item.id for item in items.values()])
    return {key: found[item.id] for key, item in items.items() if item.id in found}


def terms_by_id(store: GraphStore, ids: Sequence[str]) -> dict[str, Term]:
    heads = store.latest(ids)
    return {
        id: Term(head.tags[NAME], description_of(head) or "")
        for id, head in heads.items()
        if NAME in head.tags and not head.removed
    }


def term_key(name: str) -> str:
    return f"{TERM}:{single_term(name)}"
