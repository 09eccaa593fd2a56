"""Delta Lake's tables, and the builders with which Delta and Spark describe a merge."""

import re
from dataclasses import dataclass, field, replace

from ground.lineage.python import dataframes, files
from ground.lineage.python.call import PythonCall
from ground.lineage.python.columns import bound_sources
from ground.lineage.python.values import UNKNOWN, Frame, Value, is_known, relation_of, text
from ground.lineage.relation import (
    Relation,
    RelationColumn,
    Sources,
    combine,
    derive,
    union_by_name,
)

QUALIFIER = re.compile(r"\b([A-Za-z_]\w*)\.(?=[A-Za-z_`])")
MAINTENANCE = ("vacuum", "optimize", "history", "detail", "generate")


@dataclass(eq=False)
class DeltaTable(Frame):
    path: Value = None
    alias: str = ""


@dataclass(frozen=True, eq=False)
class MergeBuilder:
    """`parts` has what each clause so far writes."""

    target: DeltaTable
    source: Frame
    parts: tuple[Relation, ...] = field(default=())


def call_function(name: str, call: PythonCall) -> Value:
    """A call that opens a Delta table. NotImplemented for any other."""
    if name == "deltalake.DeltaTable":
        path = call.argument(0, "table_uri", default=UNKNOWN)
        return DeltaTable(files.read(path, call), "pandas", path=path)
    if name.endswith(("DeltaTable.forPath", "DeltaTable.forName")):
        return _unread(call.argument(1, "path", "tableOrViewName", default=UNKNOWN), call)
    return NotImplemented


def _unread(path: Value, call: PythonCall) -> DeltaTable:
    with call.script.session.tables.unread():
        return DeltaTable(files.read(path, call), "spark", path=path)


def call_method(call: PythonCall) -> Value:
    """A method of a Delta table or of a merge. NotImplemented for any other."""
    subject = call.receiver
    if isinstance(subject, MergeBuilder):
        return _merge_method(subject, call)
    if isinstance(subject, DeltaTable):
        return _table_method(subject, call)
    if isinstance(subject, Frame) and call.name == "mergeInto":
        table = call.argument(0, "table")
        target = replace(_unread(table, call), alias=text(table).rpartition(".")[2])
        return _matching(MergeBuilder(target, subject), call.argument(1, "condition"), call)
    return NotImplemented


def _table_method(table: DeltaTable, call: PythonCall) -> Value:
    if call.name == "alias":
        return replace(table, alias=text(call.argument(0)))
    if call.name == "merge":
        table = replace(table, alias=text(call.argument(None, "target_alias") or table.alias))
        source = Frame(relation_of(call.argument(0, "source")), table.library)
        condition = call.argument(1, "condition", "predicate")
        return _matching(MergeBuilder(table, source), condition, call)
    if call.name in ("update", "delete"):
        changed = _assignments(MergeBuilder(table, Frame(table.rows, table.library)), call)
        files.write(table.path, Frame(changed), call)
        return UNKNOWN
    if call.name in MAINTENANCE:
        return UNKNOWN
    call.script.collector.inputs |= table.rows.tables
    rows = Frame(table.rows, table.library)
    is_whole = call.name in ("toDF", "to_pyarrow_table", "to_pyarrow_dataset")
    return rows if is_whole else dataframes.call_method(replace(call, receiver=rows))


def _merge_method(merge: MergeBuilder, call: PythonCall) -> Value:
    if call.name in ("execute", "merge"):
        rows = union_by_name(merge.parts)
        files.write(merge.target.path, Frame(combine([rows, merge.source.rows], rows.fields)), call)
        return UNKNOWN
    whole = call.name.lower().endswith("all")
    part = merge.source.rows if whole else _assignments(merge, call)
    return replace(merge, parts=(*merge.parts, part))


def _matching(merge: MergeBuilder, condition: Value, call: PythonCall) -> MergeBuilder:
    keys = derive(_sources(merge, condition, call), call.step())
    return replace(merge, parts=(Relation(filters=keys),))


def _assignments(merge: MergeBuilder, call: PythonCall) -> Relation:
    given = next((value for value in call.values if isinstance(value, dict)), {})
    fields = (
        RelationColumn(text(name).rpartition(".")[2], _sources(merge, value, call), call.line)
        for name, value in given.items()
    )
    return Relation(tuple(fields))


def _sources(merge: MergeBuilder, value: Value, call: PythonCall) -> Sources:
    """The sources of a column, or of SQL in which any alias but the target's is the source's."""
    if not (isinstance(value, str) and is_known(value)):
        return bound_sources(value, merge.source, call)
    aliases = {alias.lower() for alias in QUALIFIER.findall(value)} or {"source"}
    target, session = merge.target, call.script.session
    views = {a: target.rows if a == target.alias.lower() else merge.source.rows for a in aliases}
    tables = ", ".join(f"`{alias}`" for alias in sorted(views))
    with session.tables.viewing(views), session.tables.unread():
        rows = session.run(f"SELECT {value} FROM {tables}", "databricks", call.line)
    return rows.all_sources() if rows else {}
