"""The running record of what a script reads and writes, and its sum as a Flow."""

import posixpath
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ground.lineage.relation import (
    ROWS,
    Origin,
    Relation,
    RelationColumn,
    Sources,
    extend,
    merge,
    stack_by_name,
)
from ground.model.script_lineage import STAR, ColumnMapping, ScriptLineage, WorkflowStep

# Marks, in a name or a text, a part that only a run would give. It is a letter with no case,
# so that it passes for a SQL identifier and survives `upper()`, and no script spells it.
HOLE = "\N{CYRILLIC LETTER MULTIOCULAR O}"


class TableWrite(NamedTuple):
    table: str
    rows: Relation
    line: int


@dataclass
class PendingOperation:
    """An operation while its statement is being followed."""

    name: str = ""
    uses: list[str] = field(default_factory=list)
    makes: list[str] = field(default_factory=list)
    tables_read: list[str] = field(default_factory=list)
    tables_written: list[str] = field(default_factory=list)


class LineageCollector:
    """One for each script, shared by the analyses of its Python and of its SQL."""

    def __init__(self, names_parts: bool = False) -> None:
        self.names_parts = names_parts  # whether a sheet is `book.xlsx#Sheet`, or just its file
        self.inputs: set[str] = set()
        self.writes: list[TableWrite] = []
        self.had_holes: set[str] = set()  # the names in which a star stands for a HOLE
        self.listed: set[str] = set()  # the folders whose files the script goes through
        self._workflow: dict[WorkflowStep, None] = {}  # in order, and once however often it runs
        self._draft = PendingOperation()
        self._unresolved: set[tuple[int, str]] = set()

    def read(self, table: str, columns: Iterable[str] = (STAR,)) -> Relation:
        self.inputs.add(table)
        self._draft.tables_read.append(table)
        return Relation.stored(table, columns)

    def write(self, table: str, rows: Relation, line: int) -> None:
        self.writes.append(TableWrite(table, rows, line))
        self._draft.tables_written.append(table)

    @contextmanager
    def operation(
        self, line: int, cell: int | None = None, name: str = ""
    ) -> Iterator[PendingOperation]:
        """Add the block to the workflow, with the tables that it touches, if it makes anything."""
        outer, self._draft = self._draft, (draft := PendingOperation(name))
        try:
            yield draft
        finally:
            self._draft = outer
        uses = tuple(dict.fromkeys(draft.tables_read + draft.uses))
        makes = tuple(dict.fromkeys(draft.tables_written + draft.makes))
        if makes or draft.tables_read:
            self._workflow[WorkflowStep(draft.name, line, uses, makes, cell)] = None

    def report(self, line: int, problem: str) -> None:
        self._unresolved.add((line, problem.replace(HOLE, STAR)))

    def dissolve(self, table: str) -> None:
        """Forget a table that does not outlast the script: its readers read what was put in it."""
        content: Relation | None = None
        kept = []
        self.inputs.discard(table)
        for write in self.writes:
            if table in write.rows.tables and content:
                write = write._replace(rows=_read_through(write.rows, table, content))
            elif table in write.rows.tables:
                self.inputs.add(table)  # a lasting table of the same name, read before this one
            if write.table == table:
                content = stack_by_name([content, write.rows]) if content else write.rows
            else:
                kept.append(write)
        self.writes = kept

    def flow(self) -> ScriptLineage:
        mappings = tuple(dict.fromkeys(m for write in self.writes for m in _mappings(write)))
        columns = {
            (f"{m.source_table}.{m.source_column}", f"{m.target_table}.{m.target_column}")
            for m in mappings
            if not m.indirect
        }
        pairs = {
            (source, write.table)
            for write in self.writes
            for source in write.rows.tables & self.inputs
        }
        outputs = {write.table for write in self.writes}
        unlisted = {name for name in self.inputs if not self._is_listed(name)}
        return ScriptLineage(
            inputs=tuple(sorted(self.inputs)),
            outputs=tuple(sorted(outputs)),
            pairs=tuple(sorted(pairs)),
            columns=tuple(sorted(columns)),
            mappings=mappings,
            workflow=tuple(self._workflow),
            unresolved=tuple(f"line {line}: {text}" for line, text in sorted(self._unresolved)),
            undetermined=tuple(sorted(self.had_holes & (unlisted | outputs))),
        )

    def _is_listed(self, name: str) -> bool:
        """Whether the first star of a name is in a folder that the script goes through."""
        return posixpath.normpath(posixpath.dirname(name.partition(STAR)[0])) in self.listed


def _read_through(rows: Relation, table: str, content: Relation) -> Relation:
    def behind(column: str) -> Sources:
        if column == STAR:
            return merge(star.sources for star in content.stars(STAR))
        return content.row_count() if column == ROWS else content.find(column) or {}

    def upstream(sources: Sources) -> Sources:
        return merge(
            extend(behind(origin.column), trail) if origin.table == table else {origin: trail}
            for origin, trail in sources.items()
        )

    def expanded(column: RelationColumn) -> Iterator[RelationColumn]:
        yield replace(column, sources=upstream(column.sources))
        if column.name == STAR and Origin(table, STAR) in column.sources:
            for inner in content.without([STAR, *column.hidden, *rows.names]).fields:
                yield RelationColumn(inner.name, upstream(column.pick(inner.name)), column.line)

    fields = tuple(inner for column in rows.fields for inner in expanded(column))
    filters = merge([content.filters, upstream(rows.filters)])
    return Relation(fields, filters, rows.tables - {table} | content.tables)


def _mappings(write: TableWrite) -> Iterator[ColumnMapping]:
    rows = RelationColumn(STAR, write.rows.filters)
    for column in (*write.rows.fields, rows):
        if HOLE in column.name:
            continue
        for origin, (steps, aggregates) in column.sources.items():
            yield ColumnMapping(
                source_table=origin.table,
                source_column=origin.column or STAR,
                target_table=write.table,
                target_column=column.name,
                expression=steps[-1].expression if steps else origin.column,
                line=steps[-1].line if steps else column.line or write.line,
                indirect=column is rows or origin.column == ROWS,
                copies=not steps and column is not rows,
                aggregates=aggregates,
                steps=steps,
            )
