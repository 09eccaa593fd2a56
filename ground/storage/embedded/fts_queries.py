"""Documents and queries in the syntax of SQLite's FTS5.

Everything that a document can be found by is a token, whose first character identifies its field.
Only a range query on a tag's values needs a table of its own.
"""

from collections.abc import Iterable
from typing import get_args

from xxhash import xxh3_64_hexdigest

from ground.model.search import Condition, Field, IndexDocument, IndexQuery, QueryTerm
from ground.storage.embedded.database import SqliteDatabase, as_array
from ground.storage.embedded.fuzzy_terms import similar_terms

FIELD_PREFIXES = {field: str(number) for number, field in enumerate(get_args(Field))}

# "+" makes FTS5 drive the join. The planner would otherwise run the match once for each id.
MATCHING = """SELECT hit FROM terms CROSS JOIN documents ON number = terms.rowid
    WHERE terms MATCH ? AND {} ORDER BY terms.rowid LIMIT ?"""
MATCH_AMONG = "+terms.rowid IN (SELECT number FROM documents WHERE id IN ({}))"
LISTING = "SELECT hit FROM documents WHERE {} ORDER BY number LIMIT ?"
LIST_AMONG = "number IN (SELECT number FROM documents WHERE id IN ({}))"
GIVEN = "SELECT value FROM json_each(?)"
IN_RANGE = "SELECT id FROM tags WHERE key = ? AND ({})"
COMPARES = "(value {} ? AND (typeof(value) = 'text') = ?)"  # SQLite would rank text over numbers

Subquery = tuple[str, list[object]]  # SQL that selects ids, and its parameters


def tokens(document: IndexDocument) -> str:
    """A document's tokens, which serve every search except ranges."""
    found = [
        FIELD_PREFIXES[field] + term for field, terms in document.terms.items() for term in terms
    ]
    return " ".join([*found, *scope_tokens(document)])


def scope_tokens(document: IndexDocument) -> list[str]:
    """The tokens of a document's tags and kind."""
    found = [_tag_token(key) for key, _ in document.tags]
    found += [_tag_token(key, value) for key, value in document.tags if value is not None]
    return [*found, _tag_token(None, document.hit.kind)]


def scope_filters(query: IndexQuery) -> tuple[list[list[str]], list[Subquery]]:
    """All but a query's terms: a match has a token of each list, and an id from each subquery."""
    required = [[_tag_token(None, query.kind)]] if query.kind else []
    subqueries: list[Subquery] = []
    for condition in query.conditions:
        if not condition.values:
            required.append([_tag_token(condition.key)])
        elif condition.comparison == "=":
            required.append([_tag_token(condition.key, value) for value in condition.values])
        else:
            subqueries.append(_in_range(condition))
    if query.ids is not None:
        subqueries.append((GIVEN, [as_array(query.ids)]))
    return required, subqueries


def statement(db: SqliteDatabase, query: IndexQuery) -> Subquery:
    """The SQL that answers a query, and its parameters. The caller adds the last one, the limit."""
    in_scope, subqueries = scope_filters(query)
    required = [*(_term_query(db, term) for term in query.terms), *map(_any, in_scope)]
    sql, among = (MATCHING, MATCH_AMONG) if required else (LISTING, LIST_AMONG)
    filters = " AND ".join(among.format(ids) for ids, _ in subqueries) or "TRUE"
    parameters: list[object] = [" AND ".join(required)] if required else []
    return sql.format(filters), parameters + [one for _, some in subqueries for one in some]


def _tag_token(key: str | None, value: str | float | None = None) -> str:
    """The token for a tag's key, for a key and its value or, with no key, for an item's kind."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return "x" + xxh3_64_hexdigest(ascii((key, whole)).encode())


def _term_query(db: SqliteDatabase, term: QueryTerm) -> str:
    others = similar_terms(db, term.text, term.edits) if term.edits else []
    endings = dict.fromkeys(others, "") | {term.text: "*" * term.prefix}
    return _any(
        '"' + FIELD_PREFIXES[field] + text.replace('"', '""') + '"' + ending
        for field in term.fields
        for text, ending in endings.items()
    )


def _any(phrases: Iterable[str]) -> str:
    return f"({' OR '.join(phrases)})"


def _in_range(condition: Condition) -> Subquery:
    tests = [COMPARES.format(condition.comparison)] * len(condition.values)
    values = [p for value in condition.values for p in (value, isinstance(value, str))]
    return IN_RANGE.format(" OR ".join(tests)), [condition.key, *values]
