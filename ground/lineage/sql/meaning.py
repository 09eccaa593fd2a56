"""Fingerprints of what SQL computes, which layout, aliases and the names of CTEs do not change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope
from xxhash import xxh3_64_hexdigest

from ground.lineage.sql.dialects import candidate_dialects
from ground.lineage.sql.session import MALFORMED
from ground.model.script_lineage import STAR

# From a table's name as it is written to a key that no other table has, and its known columns.
Resolve = Callable[[str], tuple[str, Sequence[str]]]
OTHER_STATEMENTS = ""
_NOT_ROWS = ("expressions", "with_", "order", "from_", "joins")


@dataclass(frozen=True, slots=True)
class Meaning:
    """Fingerprints of what decides a table's `rows`, and of what gives each of its `columns`."""

    rows: str
    columns: dict[str, str]


def meanings(sql: str, dialect: str | None, resolve: Resolve) -> dict[str, Meaning] | None:
    """The meaning of each table that a script creates, by its key. None if it cannot be read.

    All its other statements are together under OTHER_STATEMENTS.
    """
    for candidate in candidate_dialects(sql, dialect):
        try:
            return _meanings(sql, candidate, resolve)
        except MALFORMED:
            continue
    return None


def _meanings(sql: str, dialect: str, resolve: Resolve) -> dict[str, Meaning]:
    found: dict[str, Meaning] = {}
    others = []
    for statement in filter(None, sqlglot.parse(sql, read=dialect)):
        for name in statement.find_all(exp.Identifier):
            name.set("this", name.name.lower())
        is_table = isinstance(statement, exp.Create) and isinstance(statement.this, exp.Table)
        is_plain = is_table and isinstance(statement.expression, exp.Query)
        if is_plain and (key := resolve(_name(statement.this))[0]) not in found:
            found[key] = _QueryMeaning(statement.expression.unnest().copy(), resolve).meaning()
        elif not isinstance(statement, exp.Semicolon):
            others.append(statement.sql(dialect, comments=False))
    return found | {OTHER_STATEMENTS: Meaning(_hash(others), {})}


def _name(table: exp.Table) -> str:
    return ".".join(part.name for part in table.parts)


def _hash(*parts: object) -> str:
    return xxh3_64_hexdigest(repr(parts).encode(errors="replace"))


class _QueryMeaning:
    def __init__(self, query: exp.Expr, resolve: Resolve) -> None:
        schema: dict[str, Any] = {}
        for scope in traverse_scope(query):
            for table in scope.tables:
                is_cte = not table.db and table.name in scope.cte_sources
                if isinstance(table.this, exp.Identifier) and not is_cte:
                    key, columns = resolve(_name(table))
                    alias = table.args.get("alias") or exp.TableAlias(this=table.this.copy())
                    table.set("alias", alias)
                    table.set("this", exp.to_identifier(f"t{key}"))
                    table.set("db", None)
                    table.set("catalog", None)
                    if columns and STAR not in columns:
                        schema[f"t{key}"] = {column.lower(): "unknown" for column in columns}
        query = qualify(
            query,
            schema=schema,
            validate_qualify_columns=False,
            allow_partial_qualification=True,
            quote_identifiers=False,
        )
        scopes = traverse_scope(query)
        self._root, self._scopes = scopes[-1], {id(scope.expression): scope for scope in scopes}
        self._rows, self._column = cache(self._rows_of), cache(self._column_of)

    def meaning(self) -> Meaning:
        names = self._names(self._root)
        return Meaning(self._rows(self._root), {n: self._column(self._root, n) for n in names})

    def _names(self, scope: Scope) -> list[str]:
        query: Any = scope.expression
        return scope.outer_columns or [one.output_name or STAR for one in query.selects]

    def _branches(self, scope: Scope) -> list[Scope]:
        sides = (scope.expression.this, scope.expression.expression)
        return [self._scopes[id(side.unnest())] for side in sides]

    def _all(self, scope: Scope) -> list[str]:
        return sorted(self._column(scope, name) for name in self._names(scope))

    def _rows_of(self, scope: Scope) -> str:
        query = scope.expression
        skipped = _NOT_ROWS if isinstance(query, exp.Select) else (*_NOT_ROWS, "this", "expression")
        clauses = {k: v for k, v in query.args.items() if v and k not in skipped}
        if "limit" in clauses or "distinct" in clauses:
            clauses["order"] = query.args.get("order")
        parts = [(key, self._value(clauses[key], scope)) for key in sorted(clauses)]
        if "distinct" in clauses:
            parts.append(("of", self._all(scope)))
        if isinstance(query, exp.SetOperation):
            return _hash(query.key, parts, [*map(self._rows, self._branches(scope))])
        if not isinstance(query, exp.Select):
            return _hash(query.sql(comments=False))
        parts += [("join", self._value(join, scope)) for join in query.args.get("joins") or ()]
        aggregates = (one.find(exp.AggFunc) for one in query.selects)
        if "group" not in clauses and any(
            a and not a.find_ancestor(exp.Window) for a in aggregates
        ):
            parts.append(("aggregates", ""))
        clause = query.args.get("from_")
        source = self._value(clause.this, scope) if clause else ""
        return _hash(source, parts) if parts else source

    def _column_of(self, scope: Scope, name: str) -> str:
        query, names = scope.expression, self._names(scope)
        if isinstance(query, exp.SetOperation):
            sides = self._branches(scope)
            if name not in names or query.args.get("by_name"):
                return _hash([self._column(side, name) for side in sides])
            at = names.index(name)
            return _hash([self._column(side, self._names(side)[at]) for side in sides])
        if not isinstance(query, exp.Select):
            return _hash(query.sql(comments=False), name)
        if name in names and name != STAR:
            return str(self._value(query.selects[names.index(name)], scope))
        stars = [one for one in query.selects if one.is_star]
        plain = len(stars) == 1 and not any(stars[0].args.values())
        if plain and len(scope.selected_sources) == 1:
            return self._read(scope, next(iter(scope.selected_sources)), name)
        return _hash([star.sql(comments=False) for star in stars], name)

    def _read(self, scope: Scope, table: str, name: str) -> str:
        """A column of a source. Sources after the first are told apart by their position."""
        if table not in scope.selected_sources:
            if not table and name in self._names(scope):  # an output, as in ORDER BY
                return _hash("output", self._names(scope).index(name))
            return self._read(scope.parent, table, name) if scope.parent and table else name
        source = scope.selected_sources[table][1]
        own = self._column(source, name) if isinstance(source, Scope) else f"{source.name}.{name}"
        place = list(scope.selected_sources).index(table)
        return _hash(own, place) if place else own

    def _value(self, node: Any, scope: Scope) -> Any:
        if isinstance(node, list):
            return [self._value(one, scope) for one in node]
        if not isinstance(node, exp.Expr):
            return node
        if isinstance(node, exp.Column):
            return self._read(scope, node.table, node.name)
        if isinstance(node, exp.Identifier):
            return node.name
        if (inner := self._scopes.get(id(node))) and inner is not scope and inner.is_subquery:
            return _hash(self._rows(inner), self._all(inner))
        if isinstance(node, exp.Table | exp.Subquery) and not node.args.get("pivots"):
            source = scope.sources.get(node.alias_or_name)
            if isinstance(source, Scope):
                return self._rows(source)
        if isinstance(node, exp.Paren | exp.Alias):
            return self._value(node.this, scope)
        if isinstance(node, exp.And | exp.Or):
            return _hash(node.key, sorted(self._value(list(node.flatten()), scope)))
        given = {k: v for k, v in node.args.items() if k != "alias" and v not in (None, False, [])}
        if isinstance(node, exp.Join) and node.kind in ("INNER", "OUTER"):
            del given["kind"]
        parts = {key: self._value(given[key], scope) for key in sorted(given)}
        if isinstance(node, exp.Group) and "expressions" in parts:
            parts["expressions"].sort()
        return _hash(node.key, parts)
