"""Name resolution in one query: which source columns each expression reads."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, reduce
from itertools import count
from typing import NamedTuple

from sqlglot import Dialect, ErrorLevel, exp
from sqlglot.generator import Generator

from ground.lineage.collector import WILDCARD
from ground.lineage.join_conditions import equal_columns, join_conditions
from ground.lineage.relation import (
    AMBIGUOUS,
    Relation,
    RelationColumn,
    Sources,
    as_member,
    combine,
    derive,
    member_of,
    merge,
)
from ground.lineage.sql.dialects import NO_LATERAL_ALIASES, NO_STRUCTS, QUOTES_KEEP_CASE
from ground.lineage.sql.splitting import Statement
from ground.lineage.sql.tables import Tables
from ground.model.script_lineage import STAR, ExpressionStep

PSEUDOCOLUMNS = {
    *("connect_by_isleaf", "current_schema", "current_user", "currval", "default", "nextval"),
    *("rowid", "rownum", "session_user", "sysdate", "systimestamp"),
}
SPARE_SCOPES = 1000  # a statement may open this many scopes, plus one per character
DATE_FUNCTION = re.compile(r"(?:date|time|timestamp)_?(?:add|sub|diff|part|name|trunc)", re.I)
DATE_PART = re.compile(r"(?:year|quarter|month|week|day|hour|minute|second)s?|yy|mm|dd", re.I)


@dataclass(frozen=True)
class StatementContext:
    """What all the scopes of one statement share."""

    tables: Tables
    statement: Statement
    dialect: str
    resolve: Callable[[exp.Expr, "QueryScope"], Relation]
    scopes: Iterator[int] = field(default_factory=count)

    @cached_property
    def _generator(self) -> Generator:
        dialect = Dialect.get_or_raise(self.dialect)
        return dialect.generator(comments=False, unsupported_level=ErrorLevel.IGNORE)

    def lines(self, node: exp.Expr) -> tuple[int, int]:
        lines = [part.meta["line"] - 1 for part in node.walk() if "line" in part.meta] or [0]
        return self.statement.line + min(lines), self.statement.line + max(lines)

    def line(self, node: exp.Expr) -> int:
        return self.lines(node)[0]

    def text(self, node: exp.Expr) -> str:
        return self._generator.generate(node)

    def step(self, node: exp.Expr, clause: str = "") -> ExpressionStep:
        expression = f"{clause} {self.text(node)}".strip().replace(WILDCARD, "?")
        return ExpressionStep(expression, *self.lines(node))

    def report(self, node: exp.Expr, problem: str) -> None:
        self.tables.collector.report(self.line(node), problem)

    def folded(self, name: exp.Expr) -> str:
        """A name in the letter case in which the dialect compares it."""
        if self.dialect in QUOTES_KEEP_CASE and isinstance(name, exp.Identifier):
            name = Dialect.get_or_raise(self.dialect).normalize_identifier(name.copy())
            return name.name
        return name.name.lower()

    def name(self, table: exp.Expr) -> str | None:
        return self.tables.name(table, self.dialect, self.line(table))


class FromItem(NamedTuple):
    """One item of a FROM clause. `alias` and the parts of `table` are in lower case."""

    alias: str
    table: tuple[str, ...]
    rows: Relation


@dataclass
class QueryScope:
    context: StatementContext
    node: exp.Expr
    outer: "QueryScope | None" = None
    ctes: dict[str, Relation] = field(default_factory=dict)
    members: list[FromItem] = field(default_factory=list)
    row: Relation = field(default_factory=Relation)  # all that FROM gives, as `*` lists it
    aliases: dict[str, RelationColumn] = field(default_factory=dict)
    # True in clauses, such as GROUP BY, that may use the SELECT's aliases in every dialect.
    after_select: bool = False
    _used_as_column: set[str] = field(default_factory=set)
    _influences: list[Relation] = field(default_factory=list)

    def inner(self, node: exp.Expr) -> "QueryScope":
        # Nested recursive CTEs take exponentially many iterations, so scopes are limited.
        if next(self.context.scopes) > SPARE_SCOPES + len(self.context.statement.text):
            raise RecursionError
        return QueryScope(self.context, node, self)

    def outwards(self) -> Iterator["QueryScope"]:
        scope: QueryScope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def cte(self, name: str) -> Relation | None:
        return next((s.ctes[name] for s in self.outwards() if name in s.ctes), None)

    def member(self, qualifier: Sequence[str]) -> FromItem | None:
        """The nearest item of FROM with this alias, or else whose name ends in these parts."""
        parts = tuple(part.lower() for part in qualifier)
        members = [member for scope in self.outwards() for member in scope.members]
        by_alias = (member for member in members if (member.alias,) == parts)
        by_name = (
            member
            for member in members
            if member.table and member.table[-len(parts) :] == parts[-len(member.table) :]
        )
        return next(by_alias, None) or next(by_name, None)

    def include(self, rows: Relation) -> None:
        """Let the tables and filters of `rows` count as this query's own."""
        self._influences.append(rows)

    def restrict(self, condition: exp.Expr | None, clause: str) -> None:
        """Record the columns by which a clause chooses rows, one conjunct at a time."""
        if condition:
            for part in condition.flatten() if isinstance(condition, exp.And) else [condition]:
                self.restrict_by(self.gather(part)[0], self.context.step(part, clause))
            self.context.tables.collector.joins += join_conditions(
                (self._column(left), self._column(right))
                for left, right in equal_columns(condition)
            )

    def restrict_by(self, sources: Sources, step: ExpressionStep) -> None:
        self.include(Relation(filters=derive(sources, step)))

    def result(self, fields: Sequence[RelationColumn]) -> Relation:
        return combine([self.row, *self._influences], fields)

    def field(self, name: str, value: exp.Expr) -> RelationColumn:
        """The column `name`, computed as `value`."""
        while isinstance(value, exp.Paren | exp.Alias):
            value = value.this
        sources, aggregates = self.gather(value)
        if sources and not isinstance(value, exp.Column):
            sources = derive(sources, self.context.step(value), aggregates)
        return RelationColumn(name, sources, self.context.line(value))

    def gather(self, value: exp.Expr) -> tuple[Sources, bool]:
        """The sources of all the columns in an expression, and whether it aggregates them."""
        found: list[Sources] = []
        aggregates = False
        bound = set()
        pending = [value]  # not recursion: a long sum is a tree as deep as it is long
        while pending:
            node = pending.pop()
            aggregates |= isinstance(node, exp.AggFunc)
            if isinstance(node, exp.PropertyEQ | exp.Dot | exp.Bracket | exp.JSONExtract):
                aggregates |= node.find(exp.AggFunc) is not None
            if isinstance(node, exp.Comprehension):
                bound.add(node.expression.name)
            if bound and isinstance(node, exp.Column) and node.parts[0].name in bound:
                continue
            if (sources := self._leaf(node)) is not None:
                found.append(sources)
            else:
                pending.extend(reversed(self._operands(node)))
        return merge(found), aggregates

    def _leaf(self, node: exp.Expr) -> Sources | None:
        match node:
            case exp.Column(this=exp.Identifier()):
                return self._column(node)
            case exp.Parameter(this=exp.Literal()) | exp.Column(this=exp.Parameter()):
                return self._numbered(node)
            case exp.Parameter() | exp.Placeholder():
                return self._variable(node.name).all_sources()
            case exp.Anonymous(expressions=[name]) if node.name.lower() == "getvariable":
                return self._variable(name.name).all_sources()
            case exp.PropertyEQ() if _is_struct_member(node):
                return as_member(self.gather(node.expression)[0], node.this.name)
            case exp.Dot() | exp.Bracket() | exp.StructExtract() | exp.JSONExtract() if (
                path := _member_path(node)
            ):
                return reduce(member_of, path, self.gather(node.this)[0])
            case exp.Count(this=exp.Star() | exp.Literal() | None):
                return self.row.row_count()
            case exp.Star() | exp.Column(this=exp.Star()) | exp.Columns():
                return self.star(node).all_sources()
            case exp.PositionalColumn():
                return self.row.relabel([""] * (at := int(node.name))).fields[at - 1].sources
            case exp.Anonymous(expressions=[name, exp.Literal() as attribute, *keys]) if (
                node.name.lower().startswith("dictget") and (table := self.context.name(name))
            ):  # ClickHouse looks a value up in a dictionary, which is a table
                self.include(rows := self.context.tables.read(table))
                return merge([rows.find(attribute.name) or {}, *(self.gather(k)[0] for k in keys)])
            case exp.Query() | exp.Table():
                rows = self.context.resolve(node, self)
                self.include(rows)
                return {} if isinstance(node.parent, exp.Exists) else rows.all_sources()
        return None

    def _variable(self, name: str) -> Relation:
        rows = self.context.tables.variable(name) or Relation()
        self.include(rows)
        return rows

    def _record(self, name: str) -> Relation | None:
        """The variable or cursor of this name, unless a column has the name."""
        rows = Relation() if self.row.column(name) else self._variable(name)
        return rows if rows.fields else None

    def _numbered(self, node: exp.Expr) -> Sources:
        """Snowflake's `$1` is the first column, as of a staged file; elsewhere, a parameter."""
        number = (node.this if isinstance(node, exp.Column) else node).name
        if self.context.dialect != "snowflake" or not number.isdecimal():
            return {}
        member = self.member([node.table]) if isinstance(node, exp.Column) else None
        rows, position = member.rows if member else self.row, int(number)
        if STAR in rows.names[:position]:
            return rows.find(f"${position}") or {}
        return merge(column.sources for column in rows.fields[position - 1 : position])

    def _operands(self, node: exp.Expr) -> list[exp.Expr]:
        operands = list(node.iter_expressions())
        if isinstance(node, exp.Window) and node.alias:
            named = self.node.args.get("windows") or ()
            operands += [w for w in named if w.name.lower() == node.alias.lower() and w is not node]
        elif isinstance(node, exp.Anonymous) and DATE_FUNCTION.fullmatch(node.name):
            # In a dialect that lacks this function, its unit parses as a column.
            operands = [part for part in operands if not DATE_PART.fullmatch(part.name)]
        return operands

    def star(self, node: exp.Expr) -> Relation:
        """The columns that `*`, `t.*` or COLUMNS(...) stands for, with its modifiers applied."""
        rows = self.row
        if isinstance(node, exp.Columns) and not node.this.is_star:
            return self._matching(node.this)
        if isinstance(node, exp.Columns):
            return self.star(node.this)
        if isinstance(node, exp.Column):
            qualifier = [part.name for part in node.parts[:-1]]
            member = self.member(qualifier)
            rows = member.rows if member else self._struct_star(node, qualifier)
            node = node.this
        for excluded in node.args.get("except_") or ():
            self.require(rows, excluded)
        rows = rows.without(column.name for column in node.args.get("except_") or ())
        for new in node.args.get("replace") or ():
            rows = rows.assign(self.field(new.alias, new))
        if pattern := node.args.get("ilike"):
            rows = _select_like(rows, pattern.name)
        renames = {new.this.name: new.alias for new in node.args.get("rename") or ()}
        return rows.rename(renames, self.context.line(node))

    def _matching(self, pattern: exp.Expr) -> Relation:
        if isinstance(pattern, exp.Array):
            names = [item.name for item in pattern.expressions]
            return Relation(self.row.select(names).fields)
        self.context.report(pattern, "columns chosen by a pattern are not followed")
        return Relation()

    def _struct_star(self, node: exp.Expr, path: list[str]) -> Relation:
        if len(path) == 1 and (record := self._record(path[0])):
            return record
        sources = derive(self._path(node, path), self.context.step(node))
        if not (sources and all(how.members for how in sources.values())):
            return Relation((RelationColumn(STAR, sources),))
        names = dict.fromkeys(p[0] for how in sources.values() for p in sorted(how.members))
        return Relation(tuple(RelationColumn(name, member_of(sources, name)) for name in names))

    def _column(self, node: exp.Column) -> Sources:
        path = [part.name for part in node.parts]
        name = path[-1].lower()
        is_pseudo = name in PSEUDOCOLUMNS or (name == "level" and self.node.args.get("connect"))
        if WILDCARD in path[-1] or (is_pseudo and not node.this.quoted):
            return {}
        return self._path(node, path)

    def _path(self, node: exp.Expr, path: list[str]) -> Sources:
        """Resolve a dotted path: perhaps a table's name, then a column, then fields of a struct."""
        for length in range(len(path) - 1, 0, -1):
            if member := self.member(path[:length]):
                if nested := member.rows.column(".".join(path[length:])):
                    return nested.sources
                sources = self._of_member(node, member, path[length])
                break
        else:
            length = 0
            if len(path) > 1 and (nested := self.row.column(".".join(path))):
                return nested.sources
            if len(path) > 1 and (record := self._record(path[0])):
                return record.find(path[1]) or {}
            if len(path) > 1 and self.context.dialect in NO_STRUCTS:
                return self._missing(node, path[0], "is not a table of this query")
            sources = self._unqualified(node, path[0])
        if length == len(path) - 1:
            return sources
        return derive(reduce(member_of, path[length + 1 :], sources), self.context.step(node))

    def _of_member(self, node: exp.Expr, member: FromItem, name: str) -> Sources:
        if (sources := member.rows.find(name)) is not None:
            return sources
        if member.rows.stars(name):
            return self._missing(node, name, AMBIGUOUS)
        return self._missing(node, name, f'is not a column of "{member.alias}"')

    def _unqualified(self, node: exp.Expr, name: str) -> Sources:
        for scope in self.outwards():
            if (sources := scope._own(name)) is not None:
                return sources
            if scope.row.stars(name):
                return self._missing(node, name, AMBIGUOUS)
        if whole_row := self.member([name]):
            return whole_row.rows.all_sources()
        return self._missing(node, name, "is not a column of any table in this query")

    def _own(self, name: str) -> Sources | None:
        """Resolve a bare name in this scope alone. Without schemas, infer it from the query."""
        folded = name.lower()
        if column := self.row.column(name):
            return column.sources
        if folded in self.context.statement.variables:
            return self._variable(folded).all_sources()
        alias = self.aliases.get(folded)
        if alias and folded not in self._used_as_column and self._prefers(alias):
            return alias.sources
        self._used_as_column.add(folded)
        if (sources := self.row.find(name)) is not None:
            return sources
        if self.row.stars(name):
            owners = [m.rows for m in self.members if (m.alias, folded) in self.qualified]
            return owners[0].find(name) if len(owners) == 1 else None
        return alias.sources if alias else None

    def _prefers(self, alias: RelationColumn) -> bool:
        """Whether a name means this alias and not an unlisted column, as in `a AS b, b AS a`."""
        computed = not alias.sources or any(each.steps for each in alias.sources.values())
        return self.after_select or (computed and self.context.dialect not in NO_LATERAL_ALIASES)

    @cached_property
    def qualified(self) -> set[tuple[str, str]]:
        """Each `table.column` in the query. In valid SQL, a bare `column` is in that table too."""
        return {(c.table.lower(), c.name.lower()) for c in self.node.find_all(exp.Column)}

    def _missing(self, node: exp.Expr, name: str, why: str) -> Sources:
        if name.lower() not in self.context.statement.variables:
            self.context.report(node, f'"{name}" {why}')
            if why != AMBIGUOUS:
                self.note_missing(node, name)
        return {}

    def note_missing(self, node: exp.Expr, name: str) -> None:
        missing, line = self.context.tables.collector.missing_columns, self.context.line(node)
        missing[name] = min(line, missing.get(name, line))

    def require(self, rows: Relation, name: exp.Expr) -> None:
        """Note a column that must exist, though its values go nowhere."""
        if not (rows.column(name.name) or rows.stars(name.name)):
            self.note_missing(name, name.name)


def _is_struct_member(node: exp.Expr) -> bool:
    """Whether this is a named field of a struct. A cast may give it another name."""
    struct = node.parent
    is_named = isinstance(node.this, exp.Identifier | exp.Literal)
    return is_named and isinstance(struct, exp.Struct) and not isinstance(struct.parent, exp.Cast)


def _member_path(node: exp.Expr) -> list[str]:
    """The fields that `a.b`, `a['b']` or `a:b.c` picks. Empty for anything else."""
    key = node.expressions[0] if isinstance(node, exp.Bracket) and node.expressions else None
    key = key or node.args.get("expression")
    if isinstance(key, exp.JSONPath):
        return [part.name for part in key.expressions if isinstance(part, exp.JSONPathKey)]
    return [key.name] if key and (key.is_string or isinstance(key, exp.Identifier)) else []


def _select_like(rows: Relation, pattern: str) -> Relation:
    glob = pattern.lower().replace("%", "*").replace("_", "?")
    matching = (f for f in rows.fields if f.name == STAR or fnmatchcase(f.name.lower(), glob))
    return rows.with_fields(matching)
