"""Scoring the candidates for a question together.

A question often needs several tables that join. So a table scores for its own words, for how well
its folder answers the whole question, and for joining a table that scores well.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from ground.catalog.search.hits import folder_of
from ground.catalog.search.join_keys import DECLARED
from ground.catalog.search.question import Concept, field_weight
from ground.model.search import Candidate

TYPICAL_COLUMNS = 8
WIDTH_PENALTY = 0.15  # a wide table has more words by chance
NAME_COVERAGE = 0.5  # how much of a name's weight depends on the question having all its words
TABLES_PER_ANSWER = 4  # a folder scores by its best few, so that a large one gains nothing
JOINED_TO_BEST = 3  # how many of the best tables lift those that join them

FOLDER_WEIGHT = 1.5
ADDS_WEIGHT = 0.5  # for the words that no better table of its folder has
JOIN_WEIGHT = 0.25
ALL_WORDS_FACTOR = 1.3
CERTIFIED_FACTOR, DEPRECATED_FACTOR, UNHEALTHY_FACTOR = 1.1, 0.7, 0.93
USE_FACTOR = 0.01  # for each doubling of use

MEANING = -1  # the key of its gain, beside the concepts' numbers
MEANING_WEIGHT = 4
UNRELATED_COSINE = 0.1  # what any two texts have
CLOSE_COSINE = 0.25  # enough to be a hit with no word in common

Links = Collection[tuple[str, str]]  # the ids of two tables whose values join, both ways round


@dataclass(slots=True)
class Scored:
    """A candidate, with its `gains` for each concept, their sum (`own`), and its final `score`."""

    candidate: Candidate
    folder: str
    gains: dict[int, float]
    own: float
    score: float = 0
    is_close: bool = False
    joins: list[str] = field(default_factory=list)


def own_score(candidate: Candidate, concepts: Sequence[Concept]) -> Scored:
    """Score a candidate by itself."""
    hit, features, matched = candidate
    matches = [(n, concepts[n], term) for n, term in matched.items() if n < len(concepts)]
    in_name = sum(term.field == "name" and concept.typed for _, concept, term in matches)
    name = 1 - NAME_COVERAGE * max(0, 1 - in_name / (features.name_words or 1))
    width = (max(len(hit.columns), TYPICAL_COLUMNS / 2) / TYPICAL_COLUMNS) ** -WIDTH_PENALTY
    factors = {"name": name, "columns": width, "values": width}
    gains = {
        number: concept.weight * field_weight(term) * factors.get(term.field, 1)
        for number, concept, term in matches
    }
    return Scored(candidate, folder_of(hit), gains, sum(gains.values()))


def add_meaning(scored: Scored, cosine: float, concepts: Sequence[Concept]) -> None:
    """Add how close it is in meaning, on the scale of the question's words."""
    if cosine > UNRELATED_COSINE:
        scale = math.hypot(*(concept.weight for concept in concepts)) or 1
        scored.gains[MEANING] = MEANING_WEIGHT * scale * (cosine - UNRELATED_COSINE)
        scored.own += scored.gains[MEANING]
    scored.is_close = cosine >= CLOSE_COSINE


def score_together(pool: Iterable[Scored], links: Links = ()) -> list[Scored]:
    """Set each one's `score` and `joins`. Returns them best first."""
    ranked = sorted(pool, key=lambda each: -each.own)
    folders: dict[str, list[Scored]] = defaultdict(list)
    for each in ranked:
        folders[each.folder].append(each)
    for members in folders.values():
        covered: dict[int, float] = {}
        for place, each in enumerate(members):
            adds = {n: gain for n, gain in each.gains.items() if gain > covered.get(n, 0)}
            each.score = each.own + ADDS_WEIGHT * sum(
                g - covered.get(n, 0) for n, g in adds.items()
            )
            if place < TABLES_PER_ANSWER:
                covered |= adds
        together = FOLDER_WEIGHT * sum(covered.values())
        for each in members:
            each.score += together
    ranked.sort(key=lambda each: -each.score)
    best = ranked[:JOINED_TO_BEST]
    for each in ranked:
        partners = [other for other in best if other is not each and _join(each, other, links)]
        each.joins = [other.candidate.hit.name for other in partners]
        each.score += JOIN_WEIGHT * sum(other.own for other in partners[:2])
    ranked.sort(key=lambda each: -each.score)
    return ranked


def sort_with_boosts(
    ranked: Iterable[Scored], concepts: Sequence[Concept], unhealthy: Collection[str]
) -> list[Scored]:
    """Sort best first, boosting what has every word, or is certified, used or healthy."""
    typed = {number for number, concept in enumerate(concepts) if concept.typed}

    def lifted(each: Scored) -> float:
        hit, features, _ = each.candidate
        factor = 1 + USE_FACTOR * features.popularity
        factor *= ALL_WORDS_FACTOR if typed and typed <= each.gains.keys() else 1
        factor *= CERTIFIED_FACTOR if "status=certified" in hit.tags else 1
        factor *= DEPRECATED_FACTOR if "status=deprecated" in hit.tags else 1
        factor *= UNHEALTHY_FACTOR if hit.id in unhealthy else 1
        return each.score + each.own * (factor - 1) * (1 + FOLDER_WEIGHT)

    return sorted(ranked, key=lambda each: -lifted(each))


def _join(one: Scored, other: Scored, links: Links) -> bool:
    (hit, mine, _), (other_hit, theirs, _) = one.candidate, other.candidate
    keys = (mine.refers & theirs.offers) or (theirs.refers & mine.offers)
    if keys and (one.folder == other.folder or any(key.startswith(DECLARED) for key in keys)):
        return True
    return (hit.id, other_hit.id) in links
