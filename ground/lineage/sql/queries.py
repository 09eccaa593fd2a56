"""From a query's tree to its relation. Each CTE and subquery is resolved once, inside out."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from graphlib import TopologicalSorter

from sqlglot import exp

from ground.lineage.join_conditions import join_conditions
from ground.lineage.relation import (
    OPAQUE,
    Relation,
    RelationColumn,
    combine,
    cross_join,
    derive,
    join,
    union_by_name,
    union_by_position,
)
from ground.lineage.sql import table_functions
from ground.lineage.sql.dialects import ALWAYS_RECURSIVE, TRANSACT_SQL
from ground.lineage.sql.scope import FromItem, QueryScope
from ground.model.script_lineage import STAR, ExpressionStep

READS_FILES = re.compile(r"read_\w+|\w+_scan|st_read|file|s3|url|hdfs|gcs|cloud_files", re.I)


def query(node: exp.Expr, outer: QueryScope) -> Relation:
    scope = outer.inner(node)
    define_ctes(node, scope)
    match node:
        case exp.Select():
            enter_from(node, scope)
            return select(node, scope)
        case exp.SetOperation():
            return _set_operation(node, scope)
        case exp.Pivot():
            return table_functions.pivot(node, source(node.this, scope), scope)
        case exp.Subquery() | exp.Paren():
            return scope.context.resolve(node.this, scope)
    scope.row = source(node, scope)
    return scope.result(scope.row.fields)


def define_ctes(node: exp.Expr, scope: QueryScope) -> None:
    clause = node.args.get("with_")
    for cte in _in_order(clause, scope.context.dialect) if clause else ():
        if cte.args.get("scalar"):
            continue  # ClickHouse's name for an expression, which needs the FROM clause
        name = scope.context.folded(cte.args["alias"].this)
        # A query is run only if it is used; a statement that changes rows always is.
        is_query = isinstance(cte.this, exp.Query)
        with scope.context.tables.unread() if is_query else nullcontext():
            scope.ctes[name] = _cte(name, cte, scope)


def _in_order(clause: exp.With, dialect: str) -> list[exp.Expr]:
    """The CTEs in dependency order, in dialects where one may use a later one."""
    ctes: list[exp.Expr] = clause.expressions
    if dialect != "sqlite" and not (dialect == "postgres" and clause.recursive):
        return ctes
    places = {cte.alias.lower(): at for at, cte in enumerate(ctes)}
    uses = {at: {places.get(t, at) for t in _bare_names(cte)} - {at} for at, cte in enumerate(ctes)}
    return [ctes[at] for at in TopologicalSorter(uses).static_order()]


def _cte(name: str, cte: exp.Expr, scope: QueryScope) -> Relation:
    body = cte.this.unnest()
    declared = cte.parent and cte.parent.args.get("recursive")
    may_recur = declared or scope.context.dialect in ALWAYS_RECURSIVE
    if may_recur and isinstance(body, exp.Union) and name.lower() in _bare_names(body.right):
        return _recursive(name, body, cte.alias_column_names, scope.inner(body))
    return scope.context.resolve(body, scope).relabel(cte.alias_column_names)


def _bare_names(node: exp.Expr) -> set[str]:
    """The names of tables that could be CTEs."""
    return {table.name.lower() for table in node.find_all(exp.Table) if not table.db}


def _recursive(name: str, body: exp.Union, columns: list[str], scope: QueryScope) -> Relation:
    """Start from the anchor, and iterate until no column gains a source."""
    anchor: exp.Expr = body
    while isinstance(anchor, exp.SetOperation):
        anchor = anchor.left
    define_ctes(body, scope)
    rows = query(anchor, scope).relabel(columns)
    for _ in rows.fields:
        scope.ctes[name] = before = rows
        rows = query(body, scope).relabel(columns)
        if [set(f.sources) for f in rows.fields] == [set(f.sources) for f in before.fields]:
            break
    return rows


def _set_operation(node: exp.Expr, scope: QueryScope) -> Relation:
    operations = [node]  # not recursion: a union is a tree as deep as it has branches
    while isinstance(left := operations[-1].this, exp.SetOperation) and not left.ctes:
        operations.append(left)
    parts = [query(left, scope)]
    for operation in reversed(operations):
        other = query(operation.expression, scope)
        if isinstance(operation, exp.Except):
            rows = union_by_position(parts)
            step = ExpressionStep("EXCEPT", *scope.context.lines(operation.expression))
            excluded = derive(other.all_sources(), step)
            parts = [combine([rows, other], rows.fields).filtered(excluded)]
        elif operation.args.get("by_name"):
            parts = [union_by_name([union_by_position(parts), other])]
        else:
            parts.append(other)
    return union_by_position(parts)


def enter_from(node: exp.Expr, scope: QueryScope) -> None:
    """Bring a statement's FROM clause into scope, beside whatever is there."""
    if clause := node.args.get("from_"):
        enter(clause.this, scope)
    scope.row = _join_all(scope.row, node, scope)
    for view in node.args.get("laterals") or ():
        enter(view, scope)


def enter(node: exp.Expr, scope: QueryScope) -> None:
    scope.row = cross_join(scope.row, source(node, scope))


def select(node: exp.Expr, scope: QueryScope) -> Relation:
    """The result of a SELECT whose FROM is in scope."""
    for cte in node.args["with_"].expressions if node.args.get("with_") else ():
        if cte.args.get("scalar"):
            scope.aliases[cte.alias.lower()] = scope.field(cte.alias, cte.this)
    if scope.context.dialect == "clickhouse":
        _define_aliases_ahead(node, scope)
    fields = []
    for item in node.expressions:
        fields += (columns := list(_columns(item, scope)))
        if isinstance(item, exp.Alias):
            scope.aliases[item.alias.lower()] = columns[0]
    for clause in ("prewhere", "where", "connect"):
        _restrict(node, clause, scope)
    scope.after_select = True
    for clause in ("having", "qualify"):
        _restrict(node, clause, scope)
    _record_keys(node, fields, scope)
    for tail in filter(None, map(node.args.get, ("order", "limit", "offset"))):
        if tail.find(exp.Select):
            scope.gather(tail)
        else:
            known = cross_join(Relation(tuple(fields)), *(s.row for s in scope.outwards()))
            for column in tail.find_all(exp.Column):
                member = scope.member([column.table]) if column.table else None
                if member or not column.table:
                    scope.require(member.rows if member else known, column)
    return scope.result(fields)


def _define_aliases_ahead(node: exp.Expr, scope: QueryScope) -> None:
    """In ClickHouse, an item of a SELECT can use the alias of a later one."""
    used: set[str] = set()
    for item in node.expressions:
        own = {column.name.lower() for column in item.find_all(exp.Column) if not column.table}
        if item.alias.lower() in used - own:
            scope.aliases[item.alias.lower()] = scope.field(item.alias, item)
        used |= own


def _restrict(node: exp.Expr, key: str, scope: QueryScope) -> None:
    if clause := node.args.get(key):
        scope.restrict(clause.this or clause.args.get(key), key.upper())


def _columns(item: exp.Expr, scope: QueryScope) -> Iterator[RelationColumn]:
    if isinstance(item, exp.Apply) and item.this.is_star:
        step = scope.context.step(item)
        yield from (replace(f, sources=derive(f.sources, step)) for f in _columns(item.this, scope))
    elif isinstance(item, exp.Columns | exp.Star | exp.Column) and _is_star(item):
        line = scope.context.line(item)
        yield from (f if f.line else replace(f, line=line) for f in scope.star(item).fields)
    elif isinstance(item, exp.Aliases):
        yield from (scope.field(name.name, item.this) for name in item.aliases)
    elif isinstance(item, exp.QueryTransform) and item.args.get("schema"):
        yield from (scope.field(name.name, item) for name in item.args["schema"].expressions)
    elif variable := assigned_variable(item, scope.context.dialect):
        yield scope.field(variable, item.expression)
    else:
        yield scope.field(_name(item, scope), item)


def assigned_variable(item: exp.Expr, dialect: str) -> str:
    """The variable that an item of a SELECT sets, as `@a = b` does in Transact-SQL, or else ""."""
    sets = isinstance(item, exp.EQ if dialect in TRANSACT_SQL else exp.PropertyEQ)
    return item.this.name if sets and isinstance(item.this, exp.Parameter) else ""


def _is_star(item: exp.Expr) -> bool:
    return isinstance(item, exp.Columns) or item.is_star


def _name(item: exp.Expr, scope: QueryScope) -> str:
    """An item's alias, or the name of its column even if cast, or else its SQL text."""
    inner = item
    while isinstance(inner, exp.Cast | exp.Paren):
        inner = inner.this
    named = isinstance(inner, exp.Alias | exp.Column | exp.Dot)
    return (named and inner.output_name) or scope.context.text(item)


def _record_keys(node: exp.Expr, fields: list[RelationColumn], scope: QueryScope) -> None:
    """Record the keys that decide which rows there are: of groups, DISTINCT ON and a top N."""
    keys: list[tuple[str, exp.Expr]] = []
    if group := node.args.get("group"):
        keys += [("GROUP BY", key) for key in group.iter_expressions()]
        for column in fields if group.args.get("all") else ():
            if not any(derivation.aggregates for derivation in column.sources.values()):
                step = ExpressionStep("GROUP BY ALL", column.line, column.line)
                scope.restrict_by(column.sources, step)
    if (distinct := node.args.get("distinct")) and distinct.args.get("on"):
        keys.append(("DISTINCT ON", distinct.args["on"]))
    if (order := node.args.get("order")) and (node.args.get("limit") or distinct):
        keys += [("ORDER BY", key.this) for key in order.expressions]
    for clause, key in keys:
        if key.is_int and 0 < int(key.name) <= len(fields):
            scope.restrict_by(fields[int(key.name) - 1].sources, scope.context.step(key, clause))
        else:
            scope.restrict(key, clause)


def source(node: exp.Expr, scope: QueryScope) -> Relation:
    """The columns that an item of FROM contributes to `*`. Its names are added to the scope."""
    if isinstance(node, exp.Subquery) and isinstance(node.unnest(), exp.Table | exp.Join):
        rows = source(node.this, scope)  # a join in parentheses keeps its members' names
    else:
        rows = _rows(node, scope).relabel(node.alias_column_names)
    table = tuple(p.name.lower() for p in node.parts) if isinstance(node, exp.Table) else ()
    scope.members.append(FromItem(node.alias_or_name.lower(), table, rows))
    for clause in node.args.get("pivots") or ():
        rows = table_functions.pivot(clause, rows, scope).relabel(clause.alias_column_names)
        scope.members[-1] = FromItem((clause.alias or node.alias_or_name).lower(), table, rows)
    if _is_call(node) and scope.row.fields:
        rows = rows.with_fields(column for column in rows.fields if column.name != STAR)
    return _join_all(rows, node, scope)


def _is_call(node: exp.Expr) -> bool:
    """Whether this is a table function. Beside other tables, it adds no star of its own."""
    is_function = isinstance(node.this, exp.Func) and not _paths(node.this)
    return is_function or isinstance(node, exp.Unnest)


def _rows(node: exp.Expr, scope: QueryScope) -> Relation:
    match node:
        case exp.Values():
            return table_functions.values(node, scope)
        case exp.MatchRecognize():
            return table_functions.match_recognize(node, source(node.this, scope), scope)
        case exp.Subquery() | exp.Lateral(this=exp.Subquery()):
            return scope.context.resolve(node.this, scope)
        case exp.Table() | exp.TableFromRows() if not isinstance(node.this, exp.Func | exp.Query):
            return _table(node, scope)
        case exp.Table() | exp.TableFromRows() | exp.Lateral():
            return _call(node.this, node, scope)
    return _call(node, node, scope)


def _table(node: exp.Expr, scope: QueryScope) -> Relation:
    tables = scope.context.tables
    if not node.text("db"):
        bare = node.name.lower()
        if known := scope.cte(scope.context.folded(node.this or node)) or tables.views.get(bare):
            tables.collector.inputs |= known.tables
            return known
        if bare == "dual":
            return Relation()
    name = scope.context.name(node)
    return tables.read(name) if name else OPAQUE


def _call(call: exp.Expr, node: exp.Expr, scope: QueryScope) -> Relation:
    if paths := _paths(call):
        names = filter(None, map(scope.context.name, paths))
        return union_by_name([scope.context.tables.read(name) for name in names] or [OPAQUE])
    names_given = node.alias_column_names or (call.alias_column_names if call is not node else [])
    return table_functions.table_function(call, node.alias, names_given, scope)


def _paths(call: exp.Expr) -> list[exp.Expr]:
    """The files that a function such as `read_csv` is given."""
    if not isinstance(call, exp.Func):
        return []
    name = call.name if isinstance(call, exp.Anonymous) else call.sql_name()
    arguments: list[exp.Expr]
    arguments = [a for a in call.iter_expressions() if not isinstance(a, exp.Identifier)]
    if not READS_FILES.fullmatch(name) or not arguments:
        return []
    return list(arguments[0].expressions) if isinstance(arguments[0], exp.Array) else arguments[:1]


def _join_all(rows: Relation, node: exp.Expr, scope: QueryScope) -> Relation:
    for clause in node.args.get("joins") or ():
        scope.row = rows
        rows = _array_join(clause, scope) if clause.kind == "ARRAY" else _join(rows, clause, scope)
    return rows


def _join(left: Relation, clause: exp.Join, scope: QueryScope) -> Relation:
    right = source(clause.this, scope)
    keys = [key.name for key in clause.args.get("using") or ()]
    for key in clause.args.get("using") or ():
        scope.require(left, key)
        scope.require(right, key)
    if clause.method == "NATURAL":
        keys = [name for name in left.names if name != STAR and right.column(name)]
    kind = " ".join(filter(None, [clause.side, clause.kind, "JOIN"]))
    lines = scope.context.lines(clause) if keys else (0, 0)
    step = ExpressionStep(f"{kind} USING ({', '.join(keys)})", *lines)
    joins = join_conditions((left.find(key), right.find(key)) for key in keys)
    scope.context.tables.collector.joins += joins
    scope.row = both = join(left, right, keys, step)
    scope.restrict(clause.args.get("on"), f"{kind} ON")
    scope.restrict(clause.args.get("match_condition"), f"{kind} ON")
    return both.with_fields(left.fields) if clause.kind in ("SEMI", "ANTI") else both


def _array_join(clause: exp.Join, scope: QueryScope) -> Relation:
    rows = scope.row
    for array in (clause.this, *clause.expressions):
        elements = derive(scope.gather(array)[0], scope.context.step(array, "ARRAY JOIN"))
        rows = rows.assign(RelationColumn(array.alias_or_name, elements))
    return rows
