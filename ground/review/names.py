"""Resolving a query's tables and columns, and reporting those that do not exist.

sqlglot's `qualify` stops at the first unknown name, and needs every table's columns.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from ground.model.dataset import Column
from ground.model.review import Issue
from ground.review.report import FindTable, KnownTable, Report, closest, did_you_mean, line_of

# Words that the parser takes for columns, and that databases supply themselves.
_BUILT_IN = re.compile(
    r"rowid|rownum|ctid|oid|level|sysdate|systimestamp|user|current_\w+|_\w+|[$@#].*|metadata\$\w+"
)
_DATE_PARTS = {"year", "quarter", "month", "week", "day", "hour", "minute", "second", "epoch"}
_SYSTEM_SCHEMAS = {"information_schema", "pg_catalog", "sys", "system"}


@dataclass(eq=False)
class Relation:
    """What a FROM clause names: a cataloged `table`, a subquery's `scope`, or neither.

    `outputs` has its columns in lower case, each with the expression or column that gives it.
    If it is `open`, it may have other columns too.
    """

    alias: str
    outputs: dict[str, "exp.Expr | Reference | None"] = field(default_factory=dict)
    open: bool = False
    table: KnownTable | None = None
    scope: Scope | None = None


class Reference(NamedTuple):
    """A column of a relation, in lower case."""

    relation: Relation
    name: str


class Names:
    """The names in one script. `created` has the tables that its earlier statements made."""

    def __init__(self, find_table: FindTable, report: Report, dialect: str) -> None:
        self.created: set[str] = set()
        self._find_table, self._report, self._dialect = find_table, report, dialect
        self._relations: dict[Scope, dict[str, Relation]] = {}

    def relations(self, scope: Scope) -> dict[str, Relation]:
        """What a scope selects from, by alias in lower case."""
        if scope not in self._relations:
            found = self._relations[scope] = {}  # a recursive CTE finds itself unfinished
            for alias, node in scope.references:
                key = alias.casefold() or f"#{len(found)}"
                found[key] = self._relation(scope, alias, node)
        return self._relations[scope]

    def check(self, scope: Scope) -> None:
        """Report the scope's unknown tables and columns, and record the columns that it uses."""
        relations = self.relations(scope)
        if not isinstance(scope.expression, exp.Select):
            return
        for node in list(scope.walk()):
            if isinstance(node, exp.Join):
                for name in node.args.get("using") or ():
                    self._check_using(name, list(relations.values()))
            elif type(node) is exp.Column and not node.is_star:
                self._check_ambiguity(scope, node)
                if origin := self.origin(self.resolve(scope, node)):
                    self._report.used[origin[0].dataset.name].add(origin[1].name)
                elif self._may_exist(scope, node):
                    continue
                elif self._dialect == "sqlite" and _is_meant_as_text(node):
                    node.replace(exp.Literal.string(node.name))
                else:
                    self._report_unknown(scope, node)
        for star in _stars(scope.expression):
            for relation in _starred(star, relations):
                if relation.table:
                    columns = relation.table.dataset.columns
                    self._report.used[relation.table.dataset.name].update(c.name for c in columns)

    def resolve(self, scope: Scope, node: exp.Expr) -> Reference | None:
        """The column that an expression names, in this scope or in one around it."""
        if not isinstance(node, exp.Column):
            return None
        *path, _ = parts = [part.name.casefold() for part in node.parts]
        for relations in self._visible(scope):
            # A qualifier may be a table's, or part of a flattened name such as `address.city`.
            for at, alias in enumerate(path):
                if (
                    alias in relations
                    and (name := ".".join(parts[at + 1 :])) in relations[alias].outputs
                ):
                    return Reference(relations[alias], name)
            for relation in relations.values():
                if (name := ".".join(parts)) in relation.outputs:
                    return Reference(relation, name)
            if any(alias in relations for alias in path):
                break
        return None

    def inner(self, reference: Reference) -> Reference | None:
        """The column that a subquery's column merely repeats."""
        relation, given = reference.relation, reference.relation.outputs[reference.name]
        if isinstance(given, exp.Expr):
            return self.resolve(relation.scope, given) if relation.scope else None
        return given

    def origin(self, reference: Reference | None) -> tuple[KnownTable, Column] | None:
        """The cataloged column whose values a reference has, through any subqueries."""
        while reference and not reference.relation.table:
            reference = self.inner(reference)
        table = reference.relation.table if reference else None
        return (table, table.columns[reference.name]) if table and reference else None

    def _visible(self, scope: Scope | None) -> Iterator[dict[str, Relation]]:
        while scope:
            yield self.relations(scope)
            scope = scope.parent if scope.can_be_correlated or scope.is_udtf else None

    def _may_exist(self, scope: Scope, node: exp.Column) -> bool:
        if self.resolve(scope, node):
            return True
        first, *rest = (part.name.casefold() for part in node.parts)
        visible = [each for relations in self._visible(scope) for each in relations.values()]
        named = [r for r in visible if r.alias.casefold() in (first, *rest[:-1])]
        if named:  # it is a whole row, or a field of a struct
            return not rest or any(r.open or _has_struct(r, rest) for r in named)
        if any(relation.open or _has_struct(relation, [first]) for relation in visible):
            return True
        return first in _aliases(scope, node) or (not rest and _is_keyword(node))

    def _report_unknown(self, scope: Scope, node: exp.Column) -> None:
        visible = [each for relations in self._visible(scope) for each in relations.values()]
        named = [r for r in visible if r.alias.casefold() == node.table.casefold()][:1]
        if node.table and not named:
            meant = closest(node.table, (relation.alias for relation in visible))
            message = f'Nothing in the FROM clause is called "{node.table}".{did_you_mean(meant)}'
            self._report.add(Issue("unknown_table", message, None, None, line_of(node), meant))
        else:
            self._report_missing(node, named if node.table else visible)

    def _check_ambiguity(self, scope: Scope, node: exp.Column) -> None:
        """Report a bare name that two joined tables have, unless an output or a join settles it."""
        relations, name, select = self.relations(scope), node.name.casefold(), scope.expression
        having = [relation for relation in relations.values() if name in relation.outputs]
        if node.table or len(having) < 2 or node.find_ancestor(exp.Star):
            return
        joins = list(select.find_all(exp.Join))  # some may be in brackets
        is_merged = any(name in shared_columns(join, relations) for join in joins)
        is_hidden = any(join.kind in ("SEMI", "ANTI") for join in joins)
        # A join's condition sees only the tables before it, and a later clause sees the outputs.
        clause = node.find_ancestor(
            exp.Join, exp.Order, exp.Group, exp.Having, exp.Qualify, exp.Select
        )
        if isinstance(clause, exp.Join):
            having = [r for r in having if r in _joined_by(clause, relations)]
        outputs = {each.alias_or_name.casefold() for each in select.expressions}
        is_output = not isinstance(clause, exp.Join | exp.Select) and bool(outputs & {name, "*"})
        if len(having) < 2 or is_merged or is_hidden or is_output or name in _aliases(scope, node):
            return
        options = " or ".join(f"{relation.alias}.{node.name}" for relation in having)
        message = f'Several tables have a column "{node.name}". Write {options}.'
        self._report.add(Issue("unknown_column", message, None, node.name, line_of(node)))

    def _check_using(self, name: exp.Expr, relations: list[Relation]) -> None:
        lacking = [r for r in relations if not r.open and name.name.casefold() not in r.outputs]
        if len(relations) - len(lacking) < 2:
            self._report_missing(name, lacking)

    def _report_missing(self, node: exp.Expr, relations: list[Relation]) -> None:
        owners = {name: relation for relation in relations for name in _column_names(relation)}
        meant = closest(node.name, owners)
        names = dict.fromkeys(r.table.dataset.name if r.table else r.alias for r in relations)
        where = " or ".join(filter(None, names)) or "the query"
        table = (owners[meant] if meant else relations[0]).table if relations else None
        message = f'There is no column "{node.name}" in {where}.{did_you_mean(meant)}'
        if _is_meant_as_text(node) and not meant:
            message += " Text goes in single quotes."
        dataset = table.dataset.name if table else None
        self._report.add(Issue("unknown_column", message, dataset, node.name, line_of(node), meant))

    def _relation(self, scope: Scope, alias: str, node: exp.Expr) -> Relation:
        source = scope.sources.get(alias)
        if isinstance(node, exp.Table) and not node.db:  # a CTE's name is in any letter case
            ctes = {name.casefold(): cte for name, cte in scope.cte_sources.items()}
            source = ctes.get(node.name.casefold(), source)
        if isinstance(source, Scope):
            relation = self._derived(alias, source)
        else:
            relation = self._cataloged(alias, node)
        aliased = node if isinstance(node, exp.Table) else node.parent or node
        if aliased.args.get("pivots") or (isinstance(node, exp.Table) and node.alias_column_names):
            return Relation(alias, open=True)
        return relation

    def _cataloged(self, alias: str, node: exp.Expr) -> Relation:
        if not (isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier | exp.Dot)):
            self._report.unchecked["The columns of a table function are not known."] = None
            return Relation(alias, open=True)
        name = node.name.casefold()
        if name in self.created or name == "dual" or node.db.casefold() in _SYSTEM_SCHEMAS:
            return Relation(alias, open=True)
        found = self._find_table(tuple(part.name for part in node.parts))
        if isinstance(found, KnownTable):
            self._report.used.setdefault(found.dataset.name, set())
            if found.columns:
                return Relation(alias, dict.fromkeys(found.columns), table=found)
            found = f"The catalog has no columns for {found.dataset.name}."
        if isinstance(found, Issue):
            self._report.add(replace(found, line=line_of(node)))
        else:
            self._report.unchecked[found] = None
        return Relation(alias, open=True)

    def _derived(self, alias: str, scope: Scope) -> Relation:
        """The columns of a union are named by its first branch, and have the values of all."""
        first = scope
        while first.set_operation_scopes:
            first = first.set_operation_scopes[0]
        if not isinstance(first.expression, exp.Select):
            return Relation(alias, open=True)
        outputs: list[tuple[str, exp.Expr | Reference | None]] = []
        by_name = any(each.args.get("by_name") for each in scope.expression.find_all(exp.Union))
        is_open = by_name
        for projection in first.expression.selects:
            if not projection.is_star:
                outputs.append((projection.alias_or_name.casefold(), projection.unalias()))
                is_open |= isinstance(projection, exp.Columns | exp.Aliases)
                continue
            star = projection.find(exp.Star)
            altered = bool(star and any(star.args.values()))
            starred = _starred(projection, self.relations(first))
            is_open |= altered or not starred or any(relation.open for relation in starred)
            outputs += [
                (n, None if altered else Reference(r, n)) for r in starred for n in r.outputs
            ]
        renamed = [name.casefold() for name in scope.outer_columns]
        names = renamed + [name for name, _ in outputs[len(renamed) :]]
        given = [each for _, each in outputs] if first is scope else []
        # Of two columns with one name, the first is meant.
        columns = {
            name: given[at] if given[at:] else None for at, name in reversed([*enumerate(names)])
        }
        return Relation(alias, columns, is_open, scope=scope if first is scope else None)


def shared_columns(join: exp.Join, relations: dict[str, Relation]) -> list[str]:
    """The columns that USING or NATURAL joins on, in lower case."""
    joined = relations.get(join.alias_or_name.casefold())
    if join.method != "NATURAL" or not joined:
        return [name.name.casefold() for name in join.args.get("using") or ()]
    before = _joined_by(join, relations)[:-1]
    return [name for name in joined.outputs if any(name in each.outputs for each in before)]


def _joined_by(join: exp.Join, relations: dict[str, Relation]) -> list[Relation]:
    """The relations up to and including the one that a join adds."""
    aliases, alias = list(relations), join.alias_or_name.casefold()
    return list(relations.values())[: aliases.index(alias) + 1 if alias in aliases else 0]


def _is_keyword(node: exp.Column) -> bool:
    name = node.name.casefold()
    is_unit = name in _DATE_PARTS and isinstance(node.parent, exp.Anonymous)
    return not node.this.args.get("quoted") and (is_unit or bool(_BUILT_IN.fullmatch(name)))


def _is_meant_as_text(node: exp.Expr) -> bool:
    """As in `city = "Oslo"`. SQLite takes a quoted name for text, if no column has it."""
    is_quoted = isinstance(node, exp.Column) and not node.table and node.this.args.get("quoted")
    return bool(is_quoted) and isinstance(node.parent, exp.Predicate) and node.arg_key != "this"


def _stars(select: exp.Select) -> list[exp.Expr]:
    return [projection for projection in select.selects if projection.is_star]


def _starred(star: exp.Expr, relations: dict[str, Relation]) -> list[Relation]:
    wanted = star.table.casefold() if isinstance(star, exp.Column) else None
    return [relation for alias, relation in relations.items() if wanted in (None, alias)]


def _aliases(scope: Scope, node: exp.Expr) -> set[str]:
    """The names that the query gives, other than to the expression that `node` is part of."""
    select, own = scope.expression, node.find_ancestor(exp.Alias)
    given = [each for each in select.expressions if isinstance(each, exp.Alias) and each is not own]
    names = {each.alias for each in given}
    if scope.can_be_correlated and scope.parent and isinstance(scope.parent.expression, exp.Query):
        names.update(each.alias for each in scope.parent.expression.selects if each is not own)
    return {name.casefold() for name in names}


def _has_struct(relation: Relation, parts: list[str]) -> bool:
    """Whether a name starts with a column, or is the start of a flattened column's name."""
    return any(name.partition(".")[0] == parts[0] for name in relation.outputs)


def _column_names(relation: Relation) -> list[str]:
    table = relation.table
    return [column.name for column in table.dataset.columns] if table else list(relation.outputs)
