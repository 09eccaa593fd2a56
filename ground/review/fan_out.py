"""Finding a join that repeats rows under a sum.

A sum is right if each row that it adds up meets at most one row of every other table. So we start
from the summed tables, and add each table that is joined on a unique key. Any that is left over
repeats rows.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from ground.model.review import Issue
from ground.review.names import Names, Reference, Relation, shared_columns
from ground.review.report import Report, line_of


@dataclass
class _Conditions:
    """What every row of a SELECT satisfies.

    A `narrowed` relation has a condition that may pick one row of several, as a date range can.
    """

    equal: list[tuple[Reference, Reference]] = field(default_factory=list)
    constant: set[Reference] = field(default_factory=set)
    narrowed: set[Relation] = field(default_factory=set)


def check_sums(scope: Scope, names: Names, report: Report) -> None:
    if not isinstance(select := scope.expression, exp.Select):
        return
    grouped = {names.resolve(scope, each) for each in _grouped_by(select)}
    for total in scope.find_all(exp.Sum):
        if isinstance(total.this, exp.Distinct) or (
            isinstance(total.parent, exp.Window) and grouped
        ):
            continue
        summed = [names.resolve(scope, column) for column in _amounts(total.this)]
        if summed and None not in summed and not grouped.issuperset(summed):
            _check(
                total, scope, set(filter(None, summed)), set(filter(None, grouped)), names, report
            )


def _check(
    total: exp.Sum,
    scope: Scope,
    summed: set[Reference],
    grouped: set[Reference],
    names: Names,
    report: Report,
) -> None:
    relations, conditions = list(names.relations(scope).values()), _conditions(scope, names)
    single = {reference.relation for reference in summed}
    if not single.issubset(relations):
        return
    while more := [
        relation
        for relation in relations
        if relation not in single
        and _is_unique(relation, _fixed(relation, single, conditions, grouped), names)
    ]:
        single.update(more)
    for relation in relations:
        if relation not in single and relation not in conditions.narrowed:
            _report_repeats(total, relation, single, conditions, names, report)
    # The join may be in a subquery, which only passes its rows on.
    [source, *others] = {reference.relation for reference in summed}
    if not others and source.scope and not _merges_rows(source.scope.expression):
        inner = [each for reference in summed for each in _inner_amounts(reference, names)]
        if inner and None not in inner:
            _check(total, source.scope, set(filter(None, inner)), set(), names, report)


def _report_repeats(
    total: exp.Sum,
    relation: Relation,
    single: set[Relation],
    conditions: _Conditions,
    names: Names,
    report: Report,
) -> None:
    on = _joined_on(relation, single, conditions)
    if not on and any(relation in (a.relation, b.relation) for a, b in conditions.equal):
        return  # it is joined to another that is left over, which is reported
    origins = [names.origin(Reference(relation, name)) for name in sorted(on)]
    table = relation.table or (origins[0][0] if origins and origins[0] else None)
    name = table.dataset.name if table else relation.alias or "a subquery"
    columns = [origin[1] for origin in origins if origin]
    is_plain = relation.table or _only_selects(relation, names)
    if table and is_plain and table.dataset.rows_seen and len(columns) == len(on):
        null_share = sum(column.null_count / (column.total or 1) for column in columns)
        rows = round(table.dataset.rows_seen * (1 - null_share))
        combinations = math.prod(max(1, column.distinct_count) for column in columns)
        filtered = [c for c in conditions.constant if c.relation is relation]
        # Where a database counted the nulls, the sample's share of them is only close to that.
        is_sure = not any(c.estimated and c.null_count and not c.frequent for c in columns)
        if (
            is_sure
            and rows > combinations
            and not _may_pick_one(rows / combinations, filtered, names)
        ):
            keys = ", ".join(column.name for column in columns)
            repeats = float(f"{rows / combinations:.3g}")
            how = f"about {repeats:,.12g} rows for each {keys}" if on else "no join condition"
            message = (
                f"{total.sql():.80} counts rows more than once, because {name} has {how}. "
                "Aggregate it before the join, or use EXISTS."
            )
            column = columns[0].name if columns else None
            report.add(Issue("fan_out", message, name, column, line_of(total)))
            return
    report.notes[f"{total.sql():.80} is right only if each row meets one row of {name}."] = None


def _may_pick_one(repeats: float, filtered: Iterable[Reference], names: Names) -> bool:
    """Whether filters such as `version = 1` have enough values to tell the repeats apart."""
    origins = (names.origin(reference) for reference in filtered)
    values = math.prod(origin[1].distinct_count if origin else math.inf for origin in origins)
    return values > 1 and values >= repeats


def _is_unique(relation: Relation, columns: set[str], names: Names) -> bool:
    """Whether no two rows of a relation are known to agree in these columns."""
    if table := relation.table:
        is_key = any(columns.issuperset(map(str.casefold, key)) for key in table.keys)
        return is_key or table.dataset.rows == 1
    if not (relation.scope and isinstance(select := relation.scope.expression, exp.Select)):
        return False
    if _only_selects(relation, names):
        inner = filter(None, (names.inner(Reference(relation, name)) for name in columns))
        [source] = names.relations(relation.scope).values()
        if _is_unique(source, {reference.name for reference in inner}, names):
            return True
    if select.args.get("distinct") and columns >= relation.outputs.keys():
        return True
    given = {_identity(relation.outputs[name], relation.scope, names) for name in columns}
    grouped = {_identity(each, relation.scope, names) for each in _grouped_by(select)}
    return _aggregates(select) and grouped <= given


def _identity(column: exp.Expr | Reference | None, scope: Scope, names: Names) -> object:
    return (names.resolve(scope, column) or column) if isinstance(column, exp.Expr) else column


def _only_selects(relation: Relation, names: Names) -> bool:
    """Whether a subquery has all the rows of one table, as they are."""
    scope = relation.scope
    if not scope or _merges_rows(scope.expression) or len(names.relations(scope)) != 1:
        return False
    [source] = names.relations(scope).values()
    filters = any(scope.expression.args.get(part) for part in ("where", "qualify", "limit"))
    return not filters and bool(source.table or _only_selects(source, names))


def _fixed(
    relation: Relation, single: set[Relation], conditions: _Conditions, grouped: set[Reference]
) -> set[str]:
    """The columns of a relation that have one value for each summed row, within a group."""
    given = {name for owner, name in conditions.constant | grouped if owner is relation}
    return given | _joined_on(relation, single, conditions)


def _joined_on(relation: Relation, single: set[Relation], conditions: _Conditions) -> set[str]:
    """The columns that equal one of a relation in `single`, directly or through others."""
    reached = {each for pair in conditions.equal for each in pair if each.relation in single}
    while more := {b for a, b in conditions.equal if a in reached} - reached:
        reached |= more
    return {name for owner, name in reached if owner is relation}


def _conditions(scope: Scope, names: Names) -> _Conditions:
    found, select, relations = _Conditions(), scope.expression, names.relations(scope)
    clauses = [select.args["where"].this] if select.args.get("where") else []
    for join in select.args.get("joins") or ():
        clauses += filter(None, [join.args.get("on")])
        joined = relations.get(join.alias_or_name.casefold())
        if joined and (join.kind in ("SEMI", "ANTI") or join.method not in ("", "NATURAL")):
            found.narrowed.add(joined)
        for name in shared_columns(join, relations):
            having = [Reference(r, name) for r in relations.values() if name in r.outputs]
            found.equal += [(a, b) for a in having for b in having if a != b]
    for test in (test for clause in clauses for test in _conjuncts(clause)):
        columns = [names.resolve(scope, column) for column in test.find_all(exp.Column)]
        involved = {
            each.relation for each in columns if each and each.relation in relations.values()
        }
        sides = [test.left, test.right] if isinstance(test, exp.EQ | exp.NullSafeEQ) else []
        own = [
            r
            for side in sides
            if (r := names.resolve(scope, side.unnest())) and r.relation in involved
        ]
        if len(own) == 2:
            found.equal += [(own[0], own[1]), (own[1], own[0])]
        elif own and len(involved) == 1:
            found.constant.add(own[0])
        elif len(involved) > 1 or _picks_current_row(test):
            found.narrowed |= involved
    return found


def _picks_current_row(test: exp.Expr) -> bool:
    """As `is_current` and `valid_to IS NULL` do, in a table that keeps its history."""
    return isinstance(test, exp.Column | exp.Is)


def _conjuncts(condition: exp.Expr) -> list[exp.Expr]:
    """The tests that must all hold. Of an OR, those are the ones that each branch has."""
    condition = condition.unnest()
    if isinstance(condition, exp.And):
        return [test for part in condition.flatten() for test in _conjuncts(part)]
    if isinstance(condition, exp.Or):
        first, *others = map(_conjuncts, condition.flatten())
        if common := [test for test in first if all(test in other for other in others)]:
            return common
    return [condition]


def _amounts(expression: exp.Expr) -> Iterator[exp.Column]:
    """The columns whose values are added up, and not those that only choose among them."""

    def is_not_added(node: exp.Expr) -> bool:
        chooses = isinstance(node.parent, exp.If | exp.Case) and node.arg_key == "this"
        return chooses or isinstance(node, exp.Predicate | exp.AggFunc | exp.Query | exp.Window)

    nodes = expression.walk(prune=is_not_added)
    return (node for node in nodes if isinstance(node, exp.Column) and not is_not_added(node))


def _inner_amounts(reference: Reference, names: Names) -> list[Reference | None]:
    relation, given = reference.relation, reference.relation.outputs[reference.name]
    if isinstance(given, exp.Expr) and relation.scope:
        return [names.resolve(relation.scope, column) for column in _amounts(given)]
    return [names.inner(reference)]


def _grouped_by(select: exp.Select) -> list[exp.Expr]:
    """The grouping expressions, with positions, aliases and ALL replaced by what they stand for."""
    if not (group := select.args.get("group")):
        return []
    projections = [each.unalias() for each in select.selects]
    if group.args.get("all"):
        return [each for each in projections if not each.find(exp.AggFunc)]
    named = {each.alias.casefold(): each.unalias() for each in select.selects if each.alias}
    named |= {str(position): each for position, each in enumerate(projections, 1)}
    return [named.get(each.sql().casefold(), each) for each in group.iter_expressions()]


def _aggregates(select: exp.Expr) -> bool:
    calls = (call for each in select.expressions for call in each.find_all(exp.AggFunc))
    plain = (c for c in calls if c.find_ancestor(exp.Window, exp.Select) is select)
    return bool(select.args.get("group")) or any(plain)


def _merges_rows(select: exp.Expr) -> bool:
    return _aggregates(select) or bool(select.args.get("distinct") or select.args.get("qualify"))
