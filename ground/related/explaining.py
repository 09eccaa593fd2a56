"""Turn a scored comparison into a match, with its reasons and warnings in sentences."""

from collections.abc import Iterator, Mapping, Sequence

from ground.model.match import ColumnPair, Join, Match
from ground.related import snippets
from ground.related.comparison import Comparison
from ground.related.joins import cardinality, match_rate, shows_duplicates
from ground.related.overlap import MIN_SAMPLE, normalised, overlap
from ground.related.sketch_view import ColumnView, Pair

NAMES_LISTED = 8
LIKELY = 0.5
DECIMALS = 4


def explain(pair: Comparison, score: float, measures: Mapping[str, float]) -> Match:
    """The match for a comparison that is among the best."""
    join, mapped = _join(pair), pair.alignment.mapped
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
    return Join(tuple(on), kind, round(rate, DECIMALS), exact)


def _described(pair: Pair, similarity: float) -> ColumnPair:
    return ColumnPair(pair[0].name, pair[1].name, round(similarity, DECIMALS), normalised(*pair))


def reasons(pair: Comparison, join: Join | None, measures: Mapping[str, float]) -> Iterator[str]:
    """Why the table is related. Each warning starts with "Warning:"."""
    if not pair.options:
        yield from _columns(pair)
        yield from _rows(pair)
    if join:
        yield from _how_to_join(pair, join)
        yield from _join_warnings(pair, join)
    yield from _gains(pair, measures)
    for table in (pair.query, pair.other):
        if table.sampled:
            yield f"Warning: only a sample of {table.name} was seen, so shares may be too low."


def _how_to_join(pair: Comparison, join: Join) -> Iterator[str]:
    rate = _share(join.match_rate, join.exact)
    yield f"Joins {join.cardinality} on {_pairs(pair.on)}: {rate} of the query's rows match."
    for columns in join.on:
        if what := columns.normalised:
            yield f"{columns.query} differs in {what}, so its values are normalised to match."
    used = {ours for ours, _ in pair.on}
    likely = (both for both, chance in pair.links.items() if chance >= LIKELY)
    if others := [both for both in likely if both[0] not in used and both[1].unique]:
        yield f"It also joins on {_pairs(others, 'or')}."


def _join_warnings(pair: Comparison, join: Join) -> Iterator[str]:
    repeated = [(ours, theirs) for ours, theirs in pair.on if not theirs.unique]
    if len(pair.on) > 1 and repeated:
        # The column that was asked for is the one that would be used alone, or else the first.
        asked = [both for both in repeated if len(pair.options) == 1 and both == pair.lead]
        ours, theirs = (asked or repeated)[0]
        yield f"Warning: {ours.name} alone multiplies rows, about {_times(theirs.rows_per_value)}."
        if join.cardinality.endswith("to-one") and not shows_duplicates([b for _, b in pair.on]):
            yield "Warning: only some rows were checked for duplicates of this key."
    elif repeated and join.cardinality == "many-to-many":
        yield f"Warning: this multiplies rows, about {_times(repeated[0][1].rows_per_value)}."
    elif len(pair.on) == 1 and not repeated and (extra := _duplicates(pair.on[0][1])):
        yield f"Warning: {pair.on[0][1].name} is unique except for {extra:,} of the table's rows."
    if any(overlap(*both).checked < min(MIN_SAMPLE, len(both[0].hashes)) for both in pair.on):
        yield "Warning: the table is too large to check these few values, so the rate is a guess."


def _columns(pair: Comparison) -> Iterator[str]:
    mapped, widths = pair.alignment.mapped, (len(pair.query.columns), len(pair.other.columns))
    renamed = [(ours, theirs) for ours, theirs in mapped if ours.name != theirs.name]
    ending = f", with {_pairs(renamed)}" if renamed else ""
    yield f"It has {len(mapped)} of the query's {widths[0]} columns{ending}."
    if 2 * len(mapped) < min(widths) and pair.task.use != "join":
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


def _duplicates(key: ColumnView) -> int:
    return key.filled - key.sketch.distinct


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
