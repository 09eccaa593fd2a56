"""Ranking by relevance: the index proposes candidates, and they are scored here."""

from collections.abc import Sequence

from ground.catalog.core.context import Context
from ground.catalog.core.records.quality import FLAGGED
from ground.catalog.search.join_keys import DECLARED
from ground.catalog.search.question import (
    Concept,
    glossary_concepts,
    index_groups,
    weighted_concepts,
    word_concepts,
)
from ground.catalog.search.scoring import (
    JOINED_TO_BEST,
    Links,
    Scored,
    own_score,
    score_together,
    with_standing,
)
from ground.model.match import LINK
from ground.model.ranking_terms import hashed_term, name_terms
from ground.model.search import Candidate, Hit, IndexQuery, QueryTerm, RankQuery, term_matches
from ground.storage.ports import GraphStore, Index

# These are scored together, however many hits are asked for, so that pages join up.
CANDIDATES, NEIGHBOURS = 30, 15
BEST_FOLDERS = 2
MAX_JOIN_TERMS = 60
JOIN_UNITS = 5  # a third of the heaviest word
NEW_DISCREPANCY = 1  # the least urgency of a dataset that has one

STATUSES = ("status=certified", "status=deprecated")
_PLACES = {"name": "name", "folder": "folder", "columns": "column", "prose": "description or tag"}


def relevant(ctx: Context, index: Index, text: str, scope: IndexQuery, count: int) -> list[Hit]:
    """The first `count` hits for a question. Each has some of its words, or joins one that has."""
    if not (concepts := weighted_concepts(index, text)):
        return []
    if ctx.store.scan("node", "term", "", 1):
        concepts += glossary_concepts(index, concepts)
    query = RankQuery(index_groups(concepts), scope)
    found = index.rank(query, max(count, CANDIDATES))
    pool = {each.hit.id: own_score(each, concepts) for each in found[:CANDIDATES]}
    ranked = score_together(pool.values())
    links = _links(ctx.store, [each.candidate.hit.id for each in ranked[:JOINED_TO_BEST]])
    for each in index.rank(_neighbours(query, ranked, links), NEIGHBOURS) if ranked else ():
        if each.hit.id not in pool:
            pool[each.hit.id] = own_score(each, concepts)
    ranked = [each for each in score_together(pool.values(), links) if each.gains or each.joins]
    # A discrepancy may be against a hidden table, so a restricted caller's order ignores them.
    flagged = {} if ctx.unfiltered else FLAGGED.many(ctx.store, pool)
    ranked = with_standing(
        ranked, concepts, {id: u >= NEW_DISCREPANCY for id, u in flagged.items()}
    )
    rest = (each for each in found[CANDIDATES:] if each.hit.id not in pool)
    hits = [_explained(each.candidate, concepts, each.joins) for each in ranked[:count]]
    return (hits + [_explained(each, concepts) for each in rest])[:count]


def with_every_word(index: Index, text: str, scope: IndexQuery, count: int) -> list[Hit]:
    """The hits that have each word of a name in some form: as a stem, abbreviated or as a value."""
    concepts = word_concepts(text)
    found = index.rank(RankQuery(index_groups(concepts), scope), count)
    return [_explained(each, concepts) for each in found if len(each.matched) == len(concepts)]


def _links(store: GraphStore, ids: list[str]) -> Links:
    """The foreign keys that crawls have found in the values of these tables."""
    edges = (pair for end in ("source", "target") for pair in store.edges("edge", end, ids))
    pairs = {
        (edge.source or "", edge.target or "")
        for edge, version in edges
        if edge.type == LINK and not version.removed and "foreign_key" in version.tags.values()
    }
    return pairs | {(target, source) for source, target in pairs}


def _neighbours(query: RankQuery, ranked: Sequence[Scored], links: Links) -> RankQuery:
    """A query for the tables that are beside the best ones, or that join them."""
    referred = sorted(
        {k for each in ranked[:JOINED_TO_BEST] for k in each.candidate.features.refers}
    )
    certain = [_key("id", id) for id in sorted({id for id, _ in links})]
    certain += [_key("offers", key) for key in referred if key.startswith(DECLARED)]
    likely = [_key("offers", key) for key in referred if not key.startswith(DECLARED)]
    folders = list(dict.fromkeys(each.folder for each in ranked))[:BEST_FOLDERS]
    joins = tuple((term, JOIN_UNITS) for term in (certain + likely)[:MAX_JOIN_TERMS])
    among = (*certain[:MAX_JOIN_TERMS], *(_key("folder", folder) for folder in folders))
    return RankQuery((*query.groups, joins), query.scope, among)


def _key(kind: str, value: str) -> QueryTerm:
    return QueryTerm("keys", hashed_term(kind, value))


def _explained(candidate: Candidate, concepts: Sequence[Concept], joins: Sequence[str] = ()) -> Hit:
    """The hit, with only the columns that match, and with its reasons."""
    hit, features, matched = candidate
    words: dict[str, list[str]] = {}
    columns: set[str] = set()
    for number, term in sorted(matched.items()):
        if number >= len(concepts):
            continue
        if term.field == "values":
            holders = [column for column, terms in features.values if term.text in terms]
            place = f"value of {holders[0]}"
            columns.update(holders)
        else:
            place = _PLACES[term.field]
        words.setdefault(place, []).append(concepts[number].text)
    terms = [term for term in matched.values() if term.field in ("name", "columns")]
    exact, guessed = {t.text for t in terms}, [t for t in terms if t.prefix]
    for column in hit.columns:
        own = name_terms(column)
        if not exact.isdisjoint(own) or any(term_matches(t, w) for t in guessed for w in own):
            columns.add(column)
    reasons = [f"{place}: {', '.join(some)}" for place, some in words.items()]
    reasons += [f"joins {name}" for name in joins[:1]]
    reasons += [tag.removeprefix("status=") for tag in hit.tags if tag in STATUSES]
    shown = tuple(column for column in hit.columns if column in columns)
    return Hit(
        hit.id, hit.name, hit.kind, hit.description, shown, hit.owner, hit.tags, tuple(reasons)
    )
