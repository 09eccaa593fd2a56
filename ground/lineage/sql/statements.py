"""What each kind of statement reads and writes."""

from collections.abc import Callable

from sqlglot import exp

from ground.lineage.relation import UNKNOWN_STAR, Relation, RelationColumn, union_by_name
from ground.lineage.sql import dml, queries
from ground.lineage.sql.dialects import SELECTS_INTO_VARIABLES, THREE_LEVELS, TRANSACT_SQL
from ground.lineage.sql.parsing import OUTPUT_INTO
from ground.lineage.sql.scope import QueryScope
from ground.model.script_lineage import STAR

STREAMS = {"stdin", "stdout", "/dev/stdin", "/dev/stdout"}


def execute(node: exp.Expr, outer: QueryScope) -> Relation:
    """Record what a statement reads and writes, and return the rows that it gives or changes.

    A statement that changes rows can also be the body of a CTE.
    """
    if isinstance(node, exp.Query | exp.Table | exp.Values | exp.Pivot | exp.Paren):
        rows = queries.query(node, outer)
        if outer.outer is None:
            _select_into(node, rows, outer)
            _assign(node, rows, outer)
        return rows
    scope = outer.inner(node)
    queries.define_ctes(node, scope)
    if handler := HANDLERS.get(type(node)):
        rows = handler(node, scope) or Relation()
        if logged := node.meta.get(OUTPUT_INTO):
            dml.output_into(logged, scope)
        if outer.outer:  # what it returns is read by the statement around it
            scope.context.tables.collector.inputs |= rows.tables
        return rows
    scope.context.report(node, "Ground has no lineage for this kind of statement")
    return Relation()


def _select_into(node: exp.Expr, rows: Relation, scope: QueryScope) -> None:
    while isinstance(node, exp.SetOperation | exp.Subquery):
        node = node.this
    into, context = node.args.get("into"), scope.context
    if not into or not into.this or context.dialect in SELECTS_INTO_VARIABLES:
        return
    if into.this.name.lower() not in context.statement.variables:
        temporary = into.args.get("temporary") and context.dialect not in TRANSACT_SQL
        _create_table(into.this, rows, scope, bool(temporary))


def _assign(node: exp.Expr, rows: Relation, scope: QueryScope) -> None:
    """Give a query's result to the variables of its INTO, or to those in `SELECT @a = b`."""
    context, into = scope.context, scope.context.statement.into
    line, branch = context.statement.line, context.statement.branch
    if len(into) == 1:
        context.tables.assign(into[0], rows, line, branch)
        return
    if into and STAR in rows.names:
        context.report(node, UNKNOWN_STAR)
    names = into or [queries.assigned_variable(i, context.dialect) for i in node.expressions]
    for column in rows.relabel(names).fields[: len(names)]:
        if column.name:
            context.tables.assign(column.name, rows.with_fields([column]), line, branch)


def _create_table(table: exp.Expr, rows: Relation, scope: QueryScope, temp: bool = False) -> None:
    if name := scope.context.name(table):
        scope.context.tables.create(name, rows, scope.context.line(table), temp)


def _create(node: exp.Expr, scope: QueryScope) -> None:
    if node.text("kind").upper() not in ("TABLE", "VIEW"):
        return
    table, listed = dml.target_of(node.this)
    if destination := node.find(exp.ToTableProperty):
        table, listed = dml.target_of(destination.this)
    rows = _content(node, listed, scope)
    if node.args.get("exists") and not node.expression and not listed:
        dml.write(table, rows, scope)
    else:
        temporary = node.find(exp.TemporaryProperty, exp.VolatileProperty)
        _create_table(table, rows, scope, bool(temporary))


def _content(node: exp.Expr, listed: list[str], scope: QueryScope) -> Relation:
    """What CREATE puts in a table or view: a query's rows, another table's, a file's or none."""
    if node.expression:
        rows = queries.query(node.expression, scope)
        by_name = STAR in rows.names or scope.context.dialect == "mysql"
        return rows if by_name and node.find(exp.ColumnDef) else rows.relabel(listed)
    if clone := node.args.get("clone"):
        return queries.query(clone.this, scope)
    if like := node.find(exp.LikeProperty):
        model = queries.query(like.this, scope)
        return model.with_fields(RelationColumn(name, {}) for name in (*model.names, *listed))
    if paths := _option(node, "path"):
        return _read(paths, scope)
    if partitions := node.find(exp.PartitionedByProperty):
        listed = [*listed, *(column.name for column in partitions.find_all(exp.ColumnDef))]
    return Relation(tuple(RelationColumn(name, {}) for name in listed))


def _option(node: exp.Expr, name: str) -> list[exp.Expr]:
    """The strings given for an option, such as `uris = ['a', 'b']`."""
    options = (o for o in node.find_all(exp.Property) if o.name.lower() == name)
    return [text for option in options for text in option.args["value"].find_all(exp.Literal)]


def _read(sources: list[exp.Expr], scope: QueryScope) -> Relation:
    """The rows of some queries, tables and files."""
    parts = []
    for source in sources:
        if isinstance(source, exp.Query | exp.Table):
            parts.append(queries.query(source, scope))
        elif source.name.lower() not in STREAMS and (name := scope.context.name(source)):
            parts.append(scope.context.tables.read(name))
    return union_by_name(parts)


def _copy(node: exp.Expr, scope: QueryScope) -> None:
    table, listed = dml.target_of(node.this)
    files = node.args.get("files") or []
    if node.args.get("kind"):  # FROM
        rows = _read(files, scope)
        if any(isinstance(file, exp.Query) for file in files):
            rows = dml.align(rows, table, listed, scope, named=True)
        elif listed:
            rows = rows.select(listed)
        dml.write(table, rows, scope)
        return
    rows = _read([table], scope)
    for file in files:
        if file.name.lower() not in STREAMS:
            dml.write(file, rows.select(listed) if listed else rows, scope)


def _load(node: exp.Expr, scope: QueryScope) -> None:
    inpath = node.args.get("inpath")
    rows = _read([inpath] if inpath else _option(node, "uris"), scope)
    dml.write(dml.target_of(node.this)[0], rows, scope)


def _export(node: exp.Expr, scope: QueryScope) -> None:
    rows = queries.query(node.this, scope)
    for path in _option(node.args["options"], "uri"):
        dml.write(path, rows, scope)


def _cache(node: exp.Expr, scope: QueryScope) -> None:
    if node.expression:
        _create_table(node.this, queries.query(node.expression, scope), scope, temp=True)


def _alter(node: exp.Expr, scope: QueryScope) -> None:
    tables, name = scope.context.tables, scope.context.name(node.this)
    if not name or node.text("kind").upper() not in ("TABLE", "VIEW"):
        return
    for action in node.args.get("actions") or ():
        match action:
            case exp.AlterRename():
                _rename(node.this, action.this, scope)
                tables.rename_away(name)
            case exp.SwapTable():
                _swap(node.this, action.this, scope)
            case exp.Query():
                _create_table(node.this, queries.query(action, scope), scope)
            case _:
                tables.alter(name, _altered(action, Relation.of_table(name, tables.columns(name))))
                dml.write(node.this, _renamed_column(action, name), scope)


def _swap(live: exp.Expr, work: exp.Expr, scope: QueryScope) -> None:
    """The table that the script filled last goes live. With neither filled, the second does."""
    first, second = map(scope.context.name, (live, work))
    if scope.context.tables.last_written(first, second) == first:
        live, work = work, live
    dml.write(live, queries.query(work, scope), scope, replaces=True)


def _rename(old: exp.Expr, new: exp.Expr, scope: QueryScope) -> None:
    if not new.text("db") and scope.context.dialect not in ("mysql", "snowflake"):
        new.set("db", old.args.get("db"))  # the table stays in its schema
        new.set("catalog", old.args.get("catalog"))
    _create_table(new, queries.query(old, scope), scope)


def _altered(action: exp.Expr, table: Relation) -> tuple[str, ...]:
    """A table's column names after an action of ALTER TABLE."""
    match action:
        case exp.RenameColumn():
            return table.rename({action.this.name: action.args["to"].name}, 0).names
        case exp.Drop():
            return table.without(column.name for column in action.find_all(exp.Column)).names
    return (*table.names, *(column.name for column in action.find_all(exp.ColumnDef)))


def _renamed_column(action: exp.Expr, table: str) -> Relation:
    if not isinstance(action, exp.RenameColumn):
        return Relation()
    old = Relation.of_table(table, [action.this.name])
    return old.relabel([action.args["to"].name])


def _drop(node: exp.Expr, scope: QueryScope) -> None:
    for table in node.args.get("tables") or filter(None, [node.this]):
        if name := scope.context.name(table):
            scope.context.tables.drop(name)


def _truncate(node: exp.Expr, scope: QueryScope) -> None:
    for table in node.expressions:
        dml.write(table, Relation(), scope, replaces=not node.args.get("partition"))


def _use(node: exp.Expr, scope: QueryScope) -> None:
    tables, kind = scope.context.tables, node.text("kind").upper()
    if kind not in ("", "DATABASE", "CATALOG", "SCHEMA") or not node.this:
        return
    *database, last = (part.name for part in node.this.parts)
    three_levels = scope.context.dialect in THREE_LEVELS
    if database:
        tables.database, tables.schema = database[-1], last
    elif kind == "CATALOG" or (three_levels and kind != "SCHEMA"):
        tables.database, tables.schema = last, None
    else:
        tables.schema = last


HANDLERS: dict[type[exp.Expr], Callable[[exp.Expr, QueryScope], Relation | None]] = {
    exp.Alter: _alter,
    exp.Cache: _cache,
    exp.Copy: _copy,
    exp.Create: _create,
    exp.Delete: dml.delete,
    exp.Drop: _drop,
    exp.Export: _export,
    exp.Insert: dml.insert,
    exp.LoadData: _load,
    exp.Merge: dml.merge_into,
    exp.MultitableInserts: dml.multitable_insert,
    exp.TruncateTable: _truncate,
    exp.Update: dml.update,
    exp.Use: _use,
}
