"""From a scored comparison to a match that explains itself."""

from collections.abc import Mapping

from ground.model.match import ColumnPair, Join, Match
from ground.related import snippets
from ground.related.comparison import Comparison
from ground.related.joins import cardinality, match_rate
from ground.related.overlap import normalised
from ground.related.reasons import reasons
from ground.related.sketch_view import Pair

PLACES = 4


def explain(pair: Comparison, score: float, measures: Mapping[str, float]) -> Match:
    """The match for a comparison that is among the best."""
    join, mapped = _join(pair), pair.alignment.mapped
    if join:
        sql, pandas = snippets.join(pair.on, pair.adds)
    else:
        sql, pandas = snippets.stack(pair.query, pair.other, list(mapped), pair.task.use == "union")
    if join and pair.lead and pair.options:
        column, mapping, shared = pair.lead[1].name, join.on, None
    else:
        column, mapping = None, tuple(_described(*both) for both in mapped.items())
        shared = round(pair.shared_rows / max(1, pair.query.rows), PLACES)
    return Match(
        pair.other.id,
        pair.other.name,
        column,
        round(score, PLACES),
        tuple(reasons(pair, join, measures)),
        measures={name: round(value, PLACES) for name, value in measures.items()},
        mapping=mapping,
        join=join,
        shared_rows=shared,
        adds=tuple(added.name for added in pair.adds),
        sql=sql,
        pandas=pandas,
    )


def _join(pair: Comparison) -> Join | None:
    """A whole table is joined only on a key. A pair of columns is joined as best it can be."""
    if not (pair.options or pair.task.use == "join") or not pair.on:
        return None
    kind = cardinality(pair.on)
    if kind == "many-to-many" and not pair.options:
        return None
    rate, exact = match_rate(pair.on)
    on = (
        _described(both, max(pair.links.get(both, 0), pair.alignment.mapped.get(both, 0)))
        for both in pair.on
    )
    return Join(tuple(on), kind, round(rate, PLACES), exact)


def _described(pair: Pair, similarity: float) -> ColumnPair:
    return ColumnPair(pair[0].name, pair[1].name, round(similarity, PLACES), normalised(*pair))
