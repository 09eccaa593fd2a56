"""What a logged query reads, writes and joins. A long log repeats a few, so each is cached."""

from functools import lru_cache

import sqlglot
from sqlglot import exp

from ground.lineage import sql_lineage
from ground.model.errors import GroundError

CACHED_QUERIES = 20_000

JoinSide = tuple[str, str]  # a table and its column


@lru_cache(CACHED_QUERIES)
def tables_in(query: str, dialect: str | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The tables that a query reads, and those that it writes."""
    try:
        flow = sql_lineage(query, dialect)
    except GroundError:
        return (), ()
    return flow.inputs, flow.outputs


@lru_cache(CACHED_QUERIES)
def joins_in(query: str, dialect: str | None) -> tuple[tuple[JoinSide, JoinSide], ...]:
    """The pairs of columns that a query requires to be equal, where it names their tables."""
    inputs = {name.casefold() for name in tables_in(query, dialect)[0]}
    try:
        tree = sqlglot.parse_one(query, dialect=dialect) if len(inputs) > 1 else exp.Null()
    except (sqlglot.errors.SqlglotError, RecursionError):
        return ()
    pairs = []
    for select in tree.find_all(exp.Select):
        tables = {
            table.alias_or_name.casefold(): name
            for table in select.find_all(exp.Table)
            if table.parent_select is select
            and (name := ".".join(part.name for part in table.parts)).casefold() in inputs
        }
        for equal in (each for each in select.find_all(exp.EQ) if each.parent_select is select):
            sides = [
                (tables[side.table.casefold()], side.name)
                for side in (equal.left, equal.right)
                if isinstance(side, exp.Column) and side.table.casefold() in tables
            ]
            if len(sides) == 2 and sides[0][0] != sides[1][0]:
                pairs.append((sides[0], sides[1]))
        if len(tables) == 2 and len(joins := select.args.get("joins") or []) == 1:
            left, right = tables.values()
            pairs += [((left, c.name), (right, c.name)) for c in joins[0].args.get("using") or ()]
    return tuple(dict.fromkeys(pairs))
