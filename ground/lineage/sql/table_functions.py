"""The items of FROM that make their own columns, such as UNNEST, VALUES and PIVOT."""

from itertools import cycle

from sqlglot import exp

from ground.lineage.relation import Relation, RelationColumn, derive, merge, union_by_position
from ground.lineage.sql.scope import FromItem, QueryScope
from ground.model.script_lineage import STAR

# The default column names of FLATTEN, and of functions such as `json_each`.
FLATTENED = ("seq", "key", "path", "index", "value", "this")
JSON_MEMBERS = ("key", "value")


def values(node: exp.Expr, scope: QueryScope) -> Relation:
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
    computed = [row for row in rows if not all(isinstance(cell, exp.Literal) for cell in row)]
    parts = [
        Relation(tuple(scope.field(f"column{n}", cell) for n, cell in enumerate(row, 1)))
        for row in computed or rows[:1] or [[]]
    ]
    return union_by_position(parts)


def table_function(call: exp.Expr, alias: str, names: list[str], scope: QueryScope) -> Relation:
    """Each column depends on all the arguments, except that UNNEST gives one column per array."""
    whole = scope.field(STAR, call)
    if isinstance(call, exp.Unnest) and len(names) == len(call.expressions) > 1:
        step = scope.context.step(call)
        arrays = [derive(scope.gather(array)[0], step) for array in call.expressions]
        fields = list(map(RelationColumn, names, arrays))
    else:
        columns = names or _default_names(call, alias, scope)
        fields = [RelationColumn(name, whole.sources) for name in columns]
    if isinstance(position := call.args.get("offset"), exp.Identifier):
        fields.append(RelationColumn(position.name, whole.sources))
    return Relation(tuple(fields) if names else (*fields, whole))


def _default_names(call: exp.Expr, alias: str, scope: QueryScope) -> tuple[str, ...]:
    if isinstance(call, exp.Explode) and scope.context.dialect == "snowflake":
        return FLATTENED
    if isinstance(call, exp.Anonymous) and "_each" in call.name.lower():
        return JSON_MEMBERS
    return (alias,) if alias else ()


def pivot(node: exp.Pivot, rows: Relation, outer: QueryScope) -> Relation:
    """PIVOT or UNPIVOT, as a clause or as DuckDB's statement."""
    scope = outer.inner(node)
    scope.row, scope.members = rows, outer.members
    new = _unpivoted(node, scope) if node.unpivot else _pivoted(node, scope)
    columns = [column for column in node.find_all(exp.Column) if not _within(column, node.this)]
    excluded = [column.name for column in columns if isinstance(column.parent, exp.Star)]
    used = [column.name for column in columns if column.name not in excluded]
    for chosen in node.find_all(exp.Columns):
        used += () if _within(chosen, node.this) else scope.star(chosen).names
    if STAR in used:  # all that is left of the unlisted columns is those excluded
        rows = rows.with_fields([*rows.without(excluded).fields, *rows.select(excluded).fields])
    if group := node.args.get("group"):
        kept = [scope.field(key.output_name, key) for key in group.expressions]
    else:
        kept = list(rows.without([*used, *(column.name for column in new)]).fields)
    return scope.result([*kept, *new])


def _within(node: exp.Expr | None, ancestor: exp.Expr | None) -> bool:
    while node is not None and node is not ancestor:
        node = node.parent
    return node is not None


def _pivoted(node: exp.Pivot, scope: QueryScope) -> list[RelationColumn]:
    pivots = node.fields or node.expressions
    measures = (node.expressions if node.fields else node.args.get("using")) or [exp.Count()]
    keys = merge(scope.gather(s.this if isinstance(s, exp.In) else s)[0] for s in pivots)
    step = scope.context.step(pivots[0], "PIVOT FOR") if pivots else None
    cells = [
        merge([scope.field(STAR, measure).sources, derive(keys, step, True) if step else {}])
        for measure in measures
    ]
    names = [column.name.strip("'") for column in node.args.get("columns") or ()]
    if not names and len(pivots) == len(measures) == 1 and not measures[0].alias:
        names = [value.alias_or_name for value in pivots[0].expressions]
    if not names or node.find(exp.PivotAny):
        return [RelationColumn(STAR, merge(cells))]  # the data decides which columns there are
    return list(map(RelationColumn, names, cycle(cells)))


def _unpivoted(node: exp.Pivot, scope: QueryScope) -> list[RelationColumn]:
    if node.fields:
        label, measures = node.fields[0].this.name, _items(node.expressions[0])
        groups, names = node.fields[0].expressions, [measure.name for measure in measures]
    elif into := node.args.get("into"):
        label, groups, names = into.this.name, node.expressions, [v.name for v in into.expressions]
    else:
        label, groups, names = "name", node.expressions, ["value"]
    parts = [
        Relation(tuple(RelationColumn("", scope.gather(column)[0]) for column in _items(group)))
        for group in groups
    ]
    union = union_by_position(parts).relabel(names)
    step = scope.context.step(node.fields[0] if node.fields else node, "UNPIVOT FOR")
    return [RelationColumn(label, derive(union.all_sources(), step)), *union.fields]


def _items(node: exp.Expr) -> list[exp.Expr]:
    node = node.this if isinstance(node, exp.Alias) else node
    return list(node.expressions) if isinstance(node, exp.Tuple) else [node]


def match_recognize(node: exp.Expr, rows: Relation, outer: QueryScope) -> Relation:
    scope = outer.inner(node)
    scope.row = rows
    variables = {column.table.lower() for column in node.find_all(exp.Column)}
    scope.members = [FromItem(variable, (), rows) for variable in variables]
    for definition in node.args.get("define") or ():
        scope.restrict(definition.this, "DEFINE")
    keys = [scope.field(key.output_name, key) for key in node.args.get("partition_by") or ()]
    measures = [scope.field(m.this.alias, m.this) for m in node.args.get("measures") or ()]
    all_rows = node.text("rows").upper().startswith("ALL")
    return scope.result([*(rows.fields if all_rows else keys), *measures])
