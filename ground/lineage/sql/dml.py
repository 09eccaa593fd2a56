"""Statements that change a table's rows: INSERT, UPDATE, DELETE and MERGE."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from ground.lineage.relation import (
    UNKNOWN_STAR,
    Relation,
    RelationColumn,
    cross_join,
    union_by_name,
)
from ground.lineage.sql import queries
from ground.lineage.sql.dialects import TRANSACT_SQL
from ground.lineage.sql.scope import FromItem, QueryScope
from ground.model.script_lineage import STAR


def target_of(node: exp.Expr) -> tuple[exp.Expr, list[str]]:
    """The table of `t` or `t (a, b)`, and the columns listed."""
    if isinstance(node, exp.Schema):
        columns = (c for c in node.expressions if isinstance(c, exp.Identifier | exp.ColumnDef))
        return node.this, [column.name for column in columns]
    return node, node.alias_column_names


def write(table: exp.Expr, rows: Relation, scope: QueryScope, replaces: bool = False) -> None:
    if name := scope.context.name(table):
        scope.context.tables.write(name, rows, scope.context.line(table), replaces)


def insert(node: exp.Expr, scope: QueryScope) -> Relation:
    values = node.expression or node.args.get("source")
    if not values and not node.args.get("default"):
        raise ValueError("an INSERT needs rows")
    rows = queries.query(values, scope) if values else Relation()
    return insert_rows(node, rows, scope, named=not isinstance(values, exp.Values))


def insert_rows(node: exp.Expr, rows: Relation, scope: QueryScope, named: bool) -> Relation:
    """Insert `rows`. If the target's columns are unknown, use the rows' own names if `named`."""
    table, listed = target_of(node.this)
    if isinstance(table, exp.Directory):
        table = table.this
    elif not node.args.get("by_name"):
        rows = align(rows, table, listed, scope, named)
    if conflict := node.args.get("conflict"):
        rows = union_by_name([rows, _upsert(conflict, table, rows, scope)])
    overwrites = node.args.get("overwrite") and not table.args.get("partition")
    write(table, rows, scope, replaces=bool(overwrites))
    return rows


def output_into(node: exp.Expr, changed: QueryScope) -> None:
    """Transact-SQL's OUTPUT ... INTO, as an INSERT of the rows that a statement just changed."""
    tables = changed.context.tables
    target = tables.read(tables.collector.writes[-1].table)
    scope = changed.inner(node)
    scope.members = [FromItem(alias, (), target) for alias in ("inserted", "deleted")]
    scope.row = target
    scope.include(changed.result(()))
    insert_rows(node, queries.select(node.expression, scope), scope, named=True)


def align(
    rows: Relation, table: exp.Expr, listed: list[str], scope: QueryScope, named: bool
) -> Relation:
    """Give inserted columns the target's names: from its column list, or else its schema."""
    partition = table.args.get("partition")
    partitions = partition.expressions if partition else []
    if listed:
        if STAR in rows.names:
            scope.context.report(table, UNKNOWN_STAR)
        return rows.relabel([*listed, *(p.name for p in partitions if isinstance(p, exp.Column))])
    name = scope.context.name(table)
    fixed = {p.this.name.lower() for p in partitions if isinstance(p, exp.EQ)}
    columns = [c for c in scope.context.tables.columns(name or "") if c.lower() not in fixed]
    if STAR in columns or STAR in rows.names:
        return rows if named else rows.with_fields(())
    names_match = {own.lower() for own in rows.names} <= {column.lower() for column in columns}
    if len(columns) != len(rows.fields) and names_match:
        return rows  # the schema is not the one that the script was written for
    return rows.relabel(columns[: len(rows.fields)])


def _upsert(conflict: exp.Expr, table: exp.Expr, new: Relation, outer: QueryScope) -> Relation:
    scope = outer.inner(conflict)
    _enter_with_target(table, [], scope)
    scope.members.append(FromItem("excluded", (), new))
    for call in list(conflict.find_all(exp.Anonymous)):
        if call.name.upper() == "VALUES":  # MySQL's way to say `excluded.a`
            call.replace(exp.column(call.expressions[0].name, "excluded"))
    return scope.result(list(_assignments(conflict.expressions, scope)))


def multitable_insert(node: exp.Expr, scope: QueryScope) -> None:
    """Oracle's and Snowflake's INSERT ALL, and Hive's FROM ... INSERT ... INSERT."""
    origin = node.args["source"]
    if node.args.get("kind"):
        scope.row = queries.query(origin, scope)
    else:
        queries.enter(origin, scope)
    for branch in node.expressions:
        into = branch.this if isinstance(branch, exp.ConditionalInsert) else branch
        inner = scope.inner(into.expression or into)
        inner.row, inner.members = scope.row, list(scope.members)
        inner.include(scope.result(()))
        if into is not branch:
            inner.restrict(branch.expression, "WHEN")
        if isinstance(into.expression, exp.Select):
            queries.enter_from(into.expression, inner)
            rows = queries.select(into.expression, inner)
        else:
            cells = into.expression.expressions[0].expressions if into.expression else ()
            fields = [inner.field(cell.output_name, cell) for cell in cells]
            rows = inner.result(fields or scope.row.fields)
        insert_rows(into, rows, inner, named=all(rows.names))


def update(node: exp.Expr, scope: QueryScope) -> Relation:
    clause = node.args.get("from_")
    table = _enter_with_target(node.this, [clause.this] if clause else [], scope)
    own = table.alias_or_name.lower()
    scope.qualified.update((own, assignment.this.name.lower()) for assignment in node.expressions)
    changed: dict[int, tuple[exp.Expr, list[RelationColumn]]] = {}
    for assignment in node.expressions:
        joined = _aliased(assignment.this.text("table"), [node.this])  # MySQL sets any table's
        owner = table if joined is None or joined is node.this else joined
        changed.setdefault(id(owner), (owner, []))[1].extend(_assignments([assignment], scope))
    _restrict_where(node, scope)
    for owner, fields in changed.values():
        write(owner, scope.result(fields), scope)
    return scope.result(scope.row.fields)


def delete(node: exp.Expr, scope: QueryScope) -> Relation:
    first, *rest = filter(None, [*(node.args.get("tables") or []), node.this])
    table = _enter_with_target(first, rest[-1:] + (node.args.get("using") or []), scope)
    _restrict_where(node, scope)
    where = node.args.get("where")
    is_whole = not where or scope.context.text(where.this) in ("TRUE", "1 = 1")
    is_alone = len(scope.members) == 1 and not node.args.get("limit")
    write(table, scope.result(()), scope, replaces=is_whole and is_alone)
    return scope.result(scope.row.fields)


def _restrict_where(node: exp.Expr, scope: QueryScope) -> None:
    if where := node.args.get("where"):
        scope.restrict(where.this, "WHERE")


def _enter_with_target(
    target: exp.Expr, sources: Sequence[exp.Expr], scope: QueryScope
) -> exp.Expr:
    """Bring a target and its sources into scope. The target may be an alias of one of them."""
    table = None if target.alias else _aliased(target.name, sources)
    if table and target.text("db") and table.text("db").lower() != target.text("db").lower():
        table = None
    with scope.context.tables.changing(scope.context.name(table or target)):
        for item in sources if table else (target, *sources):
            queries.enter(item, scope)
    return _behind_cte(table or target, scope)


def _behind_cte(target: exp.Expr, scope: QueryScope) -> exp.Expr:
    """In Transact-SQL, a change to a CTE is made to the first table that the CTE reads."""
    if scope.context.dialect in TRANSACT_SQL and not target.text("db"):
        for cte in reversed(list(target.root().find_all(exp.CTE))):
            if cte.alias.lower() == target.name.lower():
                target = cte.find(exp.Table) or target
    return target


def _aliased(name: str, sources: Sequence[exp.Expr]) -> exp.Expr | None:
    """The table in `sources` or their joins whose alias or name is `name`."""
    items = [i for s in sources for i in (s, *(join.this for join in s.args.get("joins") or ()))]
    tables = [item for item in items if isinstance(item, exp.Table)]
    return next((table for table in tables if table.alias_or_name.lower() == name.lower()), None)


def _assignments(assignments: Sequence[exp.Expr], scope: QueryScope) -> Iterator[RelationColumn]:
    for assignment in assignments:
        left, right = assignment.this, assignment.expression
        if isinstance(left, exp.Tuple | exp.Paren):
            names = [column.name for column in left.find_all(exp.Column)]
            if isinstance(right, exp.Subquery):
                scope.include(rows := queries.query(right, scope))
                yield from rows.relabel(names).fields
            else:
                yield from map(scope.field, names, right.expressions or [right])
        elif isinstance(left, exp.Column):
            yield scope.field(left.name, right)


def merge_into(node: exp.Expr, scope: QueryScope) -> Relation:
    table, _ = target_of(node.this)
    unmatched = scope.inner(node)  # a row that matches nothing has only the source's columns
    queries.enter(node.args["using"], unmatched)
    new = unmatched.row
    matched = scope.inner(node)
    table = _enter_with_target(table, [], matched)
    matched.members += unmatched.members
    matched.row = cross_join(matched.row, new)
    matched.restrict(node.args.get("on"), "MERGE ON")
    parts = []
    for when in node.args["whens"].expressions:
        action = when.args["then"]
        branch = unmatched if isinstance(action, exp.Insert) else matched
        branch.restrict(when.args.get("condition"), "WHEN")
        _restrict_where(action, branch)
        parts.append(_merged(action, table, new, branch))
    rows = union_by_name([*parts, matched.result(()), unmatched.result(())])
    write(table, rows, scope)
    scope.members = matched.members  # for OUTPUT
    scope.include(rows)
    return rows


def _merged(action: exp.Expr, table: exp.Expr, new: Relation, scope: QueryScope) -> Relation:
    """What one WHEN of a MERGE writes. With no values given, it takes the source's whole row."""
    if isinstance(action, exp.Update):
        whole = all(isinstance(assignment, exp.Star) for assignment in action.expressions)
        return new if whole else Relation(tuple(_assignments(action.expressions, scope)))
    if not isinstance(action, exp.Insert):
        return Relation()
    if not action.expression:
        return new
    cells = action.expression.expressions or [action.expression]
    listed = [column.name for column in action.this.find_all(exp.Column)] if action.this else []
    rows = Relation(tuple(scope.field(cell.output_name, cell) for cell in cells))
    return align(rows, table, listed, scope, named=all(rows.names))
