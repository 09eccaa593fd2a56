"""Defining, listing and removing glossary terms. Each is a node."""

import re

from ground.catalog.core.context import Context
from ground.catalog.core.entries import revise
from ground.catalog.core.operation import operation
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.glossary_terms import (
    TERM,
    term_key,
    term_keys_for,
    terms_by_id,
    terms_by_key,
)
from ground.catalog.metamodel.items import scan_items
from ground.catalog.search.indexing import catch_up
from ground.model import search
from ground.model.credentials import without_pasted_secrets
from ground.model.dataset import COLUMNS, DESCRIPTION, NAME
from ground.model.errors import Conflict, Invalid, NotFound
from ground.model.glossary import Term, TermUses
from ground.model.lineage import Place
from ground.model.names import checked_name
from ground.model.page import Page
from ground.model.search_terms import query_words, single_term
from ground.storage.ports import GraphStore

MAX_DATASETS = 1000  # searched for the columns of one term


@operation("POST /terms", "writer", status=201)
def define(ctx: Context, term: str, definition: str) -> Term:
    """Add a term to the glossary, or redefine it. The definition is Markdown."""
    if not single_term(checked_name(term, "term")):
        raise Invalid("A term needs a letter or a digit.")
    if "," in term:
        raise Invalid("A term cannot have a comma, since commas separate the terms of a column.")

    def plan(tx: Transaction) -> None:
        item = tx.find_or_create("node", term_key(term), TERM)
        head, tags = (
            tx.latest(item.id),
            {NAME: term, DESCRIPTION: without_pasted_secrets(definition)},
        )
        if head and not head.removed:
            if _symbols(other := head.tags[NAME]) != _symbols(term):
                raise Conflict(f'"{term}" would replace "{other}". Spell its symbols out in words.')
            revise(tx, head, tags)
        else:
            tx.add(item.id, tags)

    ctx.write(plan)
    return Term(term, definition)


@operation("DELETE /terms/{term}", "writer")
def undefine(ctx: Context, term: str) -> Term:
    """Take a term out of the glossary. Its history stays."""
    found = term_named(ctx.store, term)
    id = ctx.store.find("node", [term_key(term)])[term_key(term)].id
    ctx.write(lambda tx: tx.add(id, {NAME: found.name}, removed=True).id)
    return found


@operation("GET /terms")
def terms(ctx: Context) -> Page[Term]:
    """List the glossary."""
    ids = [item.id for batch in scan_items(ctx.store, "node", TERM) for item in batch]
    return Page(sorted(terms_by_id(ctx.store, ids).values(), key=lambda term: term.name.casefold()))


@operation("GET /terms/{term}")
def term(ctx: Context, term: str) -> TermUses:
    """A term, with the columns that it explains."""
    found = term_named(ctx.store, term)
    query = search.IndexQuery(
        tuple(search.QueryTerm("words", w) for w in query_words(found.name)), kind="dataset"
    )
    hits = catch_up(ctx.store, ctx.index).search(query, MAX_DATASETS)
    columns = (
        Place(id, head.tags[NAME], column)
        for id, head in ctx.store.latest([hit.id for hit in hits]).items()
        for column in head.tags.get(COLUMNS, ())
        if term_key(term) in term_keys_for(column, head.tags)
    )
    return TermUses(found.name, found.definition, tuple(sorted(columns, key=str)))


def term_named(store: GraphStore, name: str) -> Term:
    """Raises NotFound."""
    for found in terms_by_key(store, [term_key(name)]).values():
        return found
    raise NotFound(f'The glossary has no term "{name}". Define it first.')


def _symbols(term: str) -> str:
    """A term's key has only its letters and digits, and yet C# is not C++."""
    return re.sub(r"[\w\s.'-]", "", term)
