"""Turn a scored comparison into a match, with its reasons and warnings in sentences."""

from collections.abc import Iterator, Mapping, Sequence

from ground.model.match import ColumnPair, Join, Match
from ground.related import snippets
from ground.related.comparison import Comparison
from ground.related.joins import cardinality, growth, is_key, match_rate
from ground.related.overlap import normalised
from ground.related.sketch_view import Pair

NAMES_LISTED = 8
LIKELY = 0.5
DECIMALS = 4
NOTICEABLE_GROWTH = 1.05
BASES = {
    "foreign key": "a declared foreign key",
    "dbt test": "a dbt relationships test",
    "contract": "a contract",
    "code": "joins in scripts",
    "query history": "joins in the query history",
}


def explain(pair: Comparison, score: float, measures: Mapping[str, float]) -> Match:
    """The match for a comparison that is among the best."""
    join, mapped = _join(pair), pair.alignment.reported
    if join:
        sql, pandas = snippets.join(pair.on, pair.adds)
    else:
        sql, pandas = snippets.union(pair.query, pair.other, list(mapped), pair.task.use == "union")
    if join and pair.lead and pair.options:
        column, mapping, shared = pair.lead[1].name, join.on, None
    else:
        column, mapping = None, tuple(_described(*both) for both in mapped.items())
        shared = round(pair.shared_rows / max(1, pair.query.rows), DECIMALS)
    return Match(
        pair.other.id,
        pair.other.name,
        column,
        round(score, DECIMALS),
        tuple(reasons(pair, join, measures)),
        measures={name: round(value, DECIMALS) for name, value in measures.items()},
        mapping=mapping,
        join=join,
        shared_rows=shared,
        adds=tuple(added.name for added in pair.adds),
        sql=sql,
        pandas=pandas,
    )


def _join(pair: Comparison) -> Join | None:
    """A whole table is joined only on a key. A pair of columns is joined even many to many."""
    if not (pair.options or pair.task.use == "join") or not (pair.lead and pair.on):
        return None
    if not pair.options and not any(map(is_key, zip(*pair.on, strict=True))):
        return None
    kind, rate, known = cardinality(pair.on), match_rate(pair.on), pair.pool.known.behind(pair.lead)
    on = (
        _described(both, max(pair.links.get(both, 0), pair.alignment.mapped.get(both, 0)))
        for both in pair.on
    )
    grows = 1.0 if kind.endswith("one") else growth(*pair.on[0]) if len(pair.on) == 1 else None
    return Join(
        tuple(on),
        kind,
        round(rate.estimate, DECIMALS),
        rate.exact,
        match_range=(round(rate.low, DECIMALS), round(rate.high, DECIMALS)),
        growth=grows and round(grows, DECIMALS),
        basis=tuple(dict.fromkeys(join.basis for join in known)),
        uses=sum(join.uses for join in known) if pair.lead in pair.pool.known.joins else 0,
    )


def _described(pair: Pair, similarity: float) -> ColumnPair:
    return ColumnPair(pair[0].name, pair[1].name, round(similarity, DECIMALS), normalised(*pair))


def reasons(pair: Comparison, join: Join | None, measures: Mapping[str, float]) -> Iterator[str]:
    """Why the table is related. Each warning starts with "Warning:"."""
    if not pair.options:
        yield from _columns(pair)
        yield from _rows(pair)
    if join:
        yield from _how_to_join(pair, join)
    yield from _gains(pair, measures)
    for table in (pair.query, pair.other):
        if table.sampled:
            yield f"Warning: only a sample of {table.name} was seen, so shares may be too low."


def claims(join: Join) -> list[str]:
    """What a join does to the rows: a sentence, and then a warning if they may multiply."""
    low, high = (_share(end, exact=True) for end in join.match_range)
    rate = f"{low if low == high else f'between {low} and {high}'} of the query's rows match"
    if join.match_range == (0, 1):
        rate = "it is not known how many of the query's rows match"
    kind = "" if join.cardinality == "unknown" else f" {join.cardinality}"
    on = _listed([c.query if c.query == c.other else f"{c.query} = {c.other}" for c in join.on])
    said = f"Joins{kind} on {on}: {rate}{', as checked on the data' * join.verified}."
    if join.cardinality.endswith("one") or (join.growth == 1 and join.exact):
        return [said]
    if join.growth and join.growth >= NOTICEABLE_GROWTH:
        return [said, f"Warning: this multiplies rows, about {_times(join.growth)}."]
    if join.cardinality == "unknown":
        return [said, "Warning: the key was not checked for duplicates, so rows may multiply."]
    return [said, "Warning: the key has duplicates, so some rows may multiply."]


def _how_to_join(pair: Comparison, join: Join) -> Iterator[str]:
    yield from claims(join)
    # The column that was asked for is the one that would be used alone, or else the first.
    ours, theirs = pair.lead if pair.lead and len(pair.options) == 1 else pair.on[0]
    if len(pair.on) > 1 and (alone := growth(ours, theirs) or 0) >= NOTICEABLE_GROWTH:
        yield f"Warning: {ours.name} alone multiplies rows, about {_times(alone)}."
    if join.basis:
        verb = "rests on" if pair.lead in pair.pool.known.joins else "shares a key through"
        uses = f", and is used {join.uses:,} time{'s' * (join.uses > 1)}" if join.uses else ""
        yield f"It {verb} {_listed([BASES[basis] for basis in join.basis])}{uses}."
    for columns in join.on:
        if what := columns.normalised:
            yield f"{columns.query} differs in {what}, so its values are normalised to match."
    used = {ours for ours, _ in pair.on}
    likely = (both for both, chance in pair.links.items() if chance >= LIKELY)
    if others := [both for both in likely if both[0] not in used and both[1].unique]:
        yield f"It also joins on {_pairs(others, 'or')}."


def _columns(pair: Comparison) -> Iterator[str]:
    mapped, widths = pair.alignment.reported, (len(pair.query.columns), len(pair.other.columns))
    renamed = [(ours, theirs) for ours, theirs in mapped if ours.name != theirs.name]
    ending = f", with {_pairs(renamed)}" if renamed else ""
    verb = "has" if pair.alignment.mapped else "may have"
    yield f"It {verb} {len(mapped)} of the query's {widths[0]} columns{ending}."
    if 2 * len(pair.alignment.mapped) < min(widths) and pair.task.use != "join":
        yield "Warning: this is a loose match. The tables look alike, but few columns surely agree."


def _rows(pair: Comparison) -> Iterator[str]:
    exact = all(table.cells.shape[1] == table.rows for table in (pair.query, pair.other))
    share = pair.shared_rows / max(1, pair.query.rows)
    if share == 1:
        yield f"It {'holds' if exact else 'appears to hold'} all of the query's rows."
    elif share:
        yield f"It holds {_share(share, exact)} of the query's rows."
    if new := round(pair.other.rows - pair.shared_rows):
        yield f"The query lacks {'' if exact else 'about '}{new:,} of its rows."


def _gains(pair: Comparison, measures: Mapping[str, float]) -> Iterator[str]:
    if pair.adds:
        yield f"It adds {_listed([column.name for column in pair.adds])}."
    if measures.get("null_decrement"):
        fuller = [a.name for a, b in pair.alignment.mapped if b.null_share < a.null_share]
        yield f"It has fewer nulls in {_listed(fuller)}."
    elif measures.get("fault_decrement"):
        yield "It has fewer flagged values or inconsistently written values."
    if measures.get("provenance", 0) >= LIKELY:
        yield "The two were made in similar ways, or from the same tables."


def _share(share: float, exact: bool) -> str:
    shown = f"{min(share, 0.999):.1%}" if share < 1 else "100%"
    return shown if exact else f"{'about' if share < 1 else 'an estimated'} {shown}"


def _times(factor: float) -> str:
    return f"{factor:,.0f} times" if factor >= 10 else f"{factor:.1f} times"


def _pairs(pairs: Sequence[Pair], last: str = "and") -> str:
    return _listed([a.name if a.name == b.name else f"{a.name} = {b.name}" for a, b in pairs], last)


def _listed(names: Sequence[str], last: str = "and") -> str:
    if len(names) > NAMES_LISTED:
        names = [*names[: NAMES_LISTED - 1], f"{len(names) - NAMES_LISTED + 1} more"]
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
