"""Ranking by relevance: the index proposes candidates, and they are scored here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from ground.catalog.core.context import Context
from ground.catalog.core.records.quality import FLAGGED
from ground.catalog.lineage.joins import joins_of
from ground.catalog.search.join_keys import DECLARED
from ground.catalog.search.question import (
    Concept,
    glossary_concepts,
    index_groups,
    weighted_concepts,
    word_concepts,
)
from ground.catalog.search.scoring import (
    CLOSE_COSINE,
    JOINED_TO_BEST,
    Links,
    Scored,
    add_meaning,
    own_score,
    score_together,
    sort_with_boosts,
)
from ground.catalog.search.semantic import embed, model_of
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


def relevant(
    ctx: Context, index: Index, text: str, scope: IndexQuery, count: int, shown: int
) -> list[Hit]:
    """The first `count` hits for a question. Those after the first `shown` may have no reasons.

    Each has some of its words, is close to it in meaning, or joins one of the best.
    """
    concepts = weighted_concepts(index, text)
    if concepts and ctx.store.scan("node", "term", "", 1):
        concepts += glossary_concepts(index, concepts)
    query, model = RankQuery(index_groups(concepts), scope), model_of(ctx.settings)
    found = index.rank(query, max(count, CANDIDATES)) if concepts else []
    pool = _Pool(index, concepts, embed(model, text) if model else None)
    pool.add(found[:CANDIDATES])
    pool.add_nearest(query)
    if not (ranked := score_together(pool.scored.values())):
        return []
    links = _links(ctx.store, [each.candidate.hit.id for each in ranked[:JOINED_TO_BEST]])
    pool.add(index.rank(_neighbours(query, ranked, links), NEIGHBOURS))
    ranked = score_together(pool.scored.values(), links)
    # A discrepancy may be against a hidden table, so a restricted caller's order ignores them.
    flagged = {} if ctx.unfiltered else FLAGGED.many(ctx.store, pool.scored)
    unhealthy = {id for id, urgency in flagged.items() if urgency >= NEW_DISCREPANCY}
    hits = (
        _explained(each.candidate, concepts, _other_reasons(each))
        for each in sort_with_boosts(ranked, concepts, unhealthy)
    )
    best = [hit for hit in hits if hit.reasons]
    rest = (c for c in found[CANDIDATES:] if c.hit.id not in pool.scored)
    best += (_explained(c, concepts) for c in islice(rest, max(0, shown - len(best))))
    return [*best, *(c.hit for c in rest)][:count]


@dataclass
class _Pool:
    """The candidates so far, by id. `vector` is the question's, if search by meaning is on."""

    index: Index
    concepts: list[Concept]
    vector: bytes | None
    scored: dict[str, Scored] = field(default_factory=dict)

    def add(self, found: list[Candidate]) -> None:
        new = {c.hit.id: own_score(c, self.concepts) for c in found if c.hit.id not in self.scored}
        if self.vector and new:
            for id, cosine in self.index.nearest(self.vector, IndexQuery(ids=(*new,)), len(new)):
                add_meaning(new[id], cosine, self.concepts)
        self.scored |= new

    def add_nearest(self, query: RankQuery) -> None:
        nearest = self.index.nearest(self.vector, query.scope, CANDIDATES) if self.vector else []
        if among := tuple(_key("id", id) for id, cosine in nearest if cosine >= CLOSE_COSINE):
            self.add(self.index.rank(replace(query, among=among), CANDIDATES))


def _other_reasons(scored: Scored) -> list[str]:
    return ["close in meaning"] * scored.is_close + [f"joins {name}" for name in scored.joins[:1]]


def with_every_word(index: Index, text: str, scope: IndexQuery, count: int) -> list[Hit]:
    """The hits that have each word of a name in some form: as a stem, abbreviated or as a value."""
    concepts = word_concepts(text)
    found = index.rank(RankQuery(index_groups(concepts), scope), count)
    return [_explained(each, concepts) for each in found if len(each.matched) == len(concepts)]


def _links(store: GraphStore, ids: list[str]) -> Links:
    """The known joins of these tables, and the foreign keys that crawls found in their values."""
    edges = (pair for end in ("source", "target") for pair in store.edges("edge", end, ids))
    pairs = {
        (edge.source or "", edge.target or "")
        for edge, version in edges
        if edge.type == LINK and not version.removed and "foreign_key" in version.tags.values()
    }
    pairs |= {(join.source, join.target) for join in joins_of(store, ids)}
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


def _explained(candidate: Candidate, concepts: Sequence[Concept], more: Sequence[str] = ()) -> Hit:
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
    reasons += more
    reasons += [tag.removeprefix("status=") for tag in hit.tags if reasons and tag in STATUSES]
    shown = tuple(column for column in hit.columns if column in columns)
    return Hit(
        hit.id, hit.name, hit.kind, hit.description, shown, hit.owner, hit.tags, tuple(reasons)
    )
