"""The glossary. A term is a node, and explains each column that has it in its name or its links."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from ground.catalog.core.context import Context
from ground.catalog.core.entries import revise
from ground.catalog.core.operation import operation
from ground.catalog.core.transaction import Transaction
from ground.catalog.metamodel.items import scan
from ground.catalog.search.indexing import catch_up
from ground.model import search
from ground.model.dataset import COLUMN_TERMS, COLUMNS, DESCRIPTION, NAME, description_of
from ground.model.errors import Invalid, NotFound
from ground.model.glossary import Term, TermUses
from ground.model.lineage import Place
from ground.model.names import checked
from ground.model.page import Page
from ground.model.search_terms import joined, words
from ground.model.tags import Tags
from ground.storage.ports import GraphStore

TERM = "term"
MAX_TERM_WORDS = 4  # a longer one explains only the columns that are linked to it
MAX_USES = 1000


@operation("POST /terms", "writer", status=201)
def define(ctx: Context, term: str, definition: str) -> Term:
    """Add a term to the glossary, or redefine it. The definition is Markdown."""
    if not joined(checked(term, "term")):
        raise Invalid("A term needs a letter or a digit.")
    if "," in term:
        raise Invalid("A term cannot have a comma, since commas part the terms of a column.")

    def plan(tx: Transaction) -> None:
        item = tx.find_or_create("node", _key(term), TERM)
        head, tags = tx.latest(item.id), {NAME: term, DESCRIPTION: definition}
        if head and not head.removed:
            revise(tx, head, tags)
        else:
            tx.add(item.id, tags)

    ctx.write(plan)
    return Term(term, definition)


@operation("DELETE /terms/{term}", "writer")
def undefine(ctx: Context, term: str) -> Term:
    """Take a term out of the glossary. Its history stays."""
    found = term_named(ctx.store, term)
    id = ctx.store.find("node", [_key(term)])[_key(term)].id
    ctx.write(lambda tx: tx.add(id, {NAME: found.name}, removed=True).id)
    return found


@operation("GET /terms")
def terms(ctx: Context) -> Page[Term]:
    """List the glossary."""
    ids = [item.id for batch in scan(ctx.store, "node", TERM) for item in batch]
    return Page(sorted(_terms(ctx.store, ids).values(), key=lambda term: term.name.casefold()))


@operation("GET /terms/{term}")
def term(ctx: Context, term: str) -> TermUses:
    """A term, with the columns that it explains."""
    found = term_named(ctx.store, term)
    query = search.IndexQuery(
        tuple(search.QueryTerm("words", w) for w in words(found.name)), kind="dataset"
    )
    hits = catch_up(ctx.store, ctx.index).search(query, MAX_USES)
    columns = (
        Place(id, head.tags[NAME], column)
        for id, head in ctx.store.latest([hit.id for hit in hits]).items()
        for column in head.tags.get(COLUMNS, ())
        if _key(term) in _keys_for(column, head.tags)
    )
    return TermUses(found.name, found.definition, tuple(sorted(columns, key=str)))


def term_named(store: GraphStore, name: str) -> Term:
    """Raises NotFound."""
    for found in _by_key(store, [_key(name)]).values():
        return found
    raise NotFound(f'The glossary has no term "{name}". Define it first.')


def terms_of(store: GraphStore, tags: Tags) -> dict[str, tuple[Term, ...]]:
    """The terms that explain each column of a version."""
    if not store.scan("node", TERM, "", 1):
        return {}
    keys = {column: _keys_for(column, tags) for column in tags.get(COLUMNS, ())}
    found = _by_key(store, {key for some in keys.values() for key in some})
    return {column: tuple(found[k] for k in some if k in found) for column, some in keys.items()}


def _keys_for(column: str, tags: Tags) -> Sequence[str]:
    """Of the terms linked to a column, and of each run of words in its name."""
    parts = words(column)
    spans = combinations(range(len(parts) + 1), 2)
    runs = ("".join(parts[start:end]) for start, end in spans if end - start <= MAX_TERM_WORDS)
    return list(dict.fromkeys(map(_key, (*tags.get(COLUMN_TERMS + column, ()), *runs))))


def _by_key(store: GraphStore, keys: Iterable[str]) -> dict[str, Term]:
    items = store.find("node", list(keys))
    found = _terms(store, [item.id for item in items.values()])
    return {key: found[item.id] for key, item in items.items() if item.id in found}


def _terms(store: GraphStore, ids: Sequence[str]) -> dict[str, Term]:
    heads = store.latest(ids)
    return {
        id: Term(head.tags[NAME], description_of(head) or "")
        for id, head in heads.items()
        if NAME in head.tags and not head.removed
    }


def _key(name: str) -> str:
    return f"{TERM}:{joined(name)}"
