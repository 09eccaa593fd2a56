"""Collect the reads and writes found in a script, and build its ScriptLineage from them."""

import posixpath
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ground.lineage.relation import (
    ROW_COUNT,
    Origin,
    Relation,
    RelationColumn,
    Sources,
    merge,
    substitute,
    union_by_name,
)
from ground.model.script_lineage import (
    STAR,
    ColumnMapping,
    JoinCondition,
    ScriptLineage,
    WorkflowStep,
)

# Stands for a part of a name or text that is known only at run time. It is a letter with no case
# that no script uses, so it parses as a SQL identifier and survives `upper()`.
WILDCARD = "\N{CYRILLIC LETTER MULTIOCULAR O}"


class TableWrite(NamedTuple):
    table: str
    rows: Relation
    line: int
    replaces: bool = False  # whether the table's earlier rows are gone


@dataclass
class PendingOperation:
    """A workflow step whose statement is still being analysed."""

    name: str = ""
    uses: list[str] = field(default_factory=list)
    makes: list[str] = field(default_factory=list)
    tables_read: list[str] = field(default_factory=list)
    tables_written: list[str] = field(default_factory=list)


class LineageCollector:
    """One for each script, shared by the analyses of its Python and of its SQL."""

    def __init__(self, with_parts: bool = False) -> None:
        self.with_parts = with_parts  # whether a sheet is `book.xlsx#Sheet`, or just its file
        self.inputs: set[str] = set()
        self.writes: list[TableWrite] = []
        self.joins: list[JoinCondition] = []
        self.wildcard_names: set[str] = set()  # names whose `*` replaces a WILDCARD
        self.listed_folders: set[str] = set()  # the folders that the script lists
        self.missing_columns: dict[str, int] = {}  # read, but in no table; with the first line
        self.unparsed_lines: set[int] = set()
        self._workflow: dict[WorkflowStep, None] = {}  # an ordered set
        self._pending = PendingOperation()
        self._unresolved: set[tuple[int, str]] = set()

    def read(self, table: str, columns: Iterable[str] = (STAR,)) -> Relation:
        self.inputs.add(table)
        self._pending.tables_read.append(table)
        return Relation.of_table(table, columns)

    def write(self, table: str, rows: Relation, line: int, replaces: bool = False) -> None:
        self.writes.append(TableWrite(table, rows, line, replaces))
        self._pending.tables_written.append(table)

    @contextmanager
    def operation(
        self, line: int, cell: int | None = None, name: str = ""
    ) -> Iterator[PendingOperation]:
        """Add the block to the workflow as one step, if it reads a table or makes anything."""
        outer, self._pending = self._pending, (pending := PendingOperation(name))
        try:
            yield pending
        finally:
            self._pending = outer
        uses = tuple(dict.fromkeys(pending.tables_read + pending.uses))
        makes = tuple(dict.fromkeys(pending.tables_written + pending.makes))
        if makes or pending.tables_read:
            self._workflow[WorkflowStep(pending.name, line, uses, makes, cell)] = None

    def report(self, line: int, problem: str) -> None:
        self._unresolved.add((line, problem.replace(WILDCARD, STAR)))

    def inline_table(self, table: str) -> None:
        """Remove a temporary table, so that its readers read directly from its sources."""
        self.inputs.discard(table)
        self.read_through(table)
        self.writes = [write for write in self.writes if write.table != table]

    def read_through(self, table: str) -> None:
        """Let each write that read a table read what the table held at that time."""
        content: Relation | None = None
        for at, write in enumerate(self.writes):
            rows = write.rows
            if table in rows.tables and content:
                rows = _read_through(rows, table, content)
                self.writes[at] = write._replace(rows=rows)
            elif table in rows.tables:
                self.inputs.add(table)  # a permanent table of the same name, read earlier
            if write.table == table:
                content = union_by_name([content, rows]) if content and not write.replaces else rows

    def lineage(self) -> ScriptLineage:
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
            undetermined=tuple(sorted(self.wildcard_names & (unlisted | outputs))),
            joins=tuple(dict.fromkeys(self.joins)),
        )

    def _is_listed(self, name: str) -> bool:
        """Whether the first `*` of a name is in a folder that the script lists."""
        return posixpath.normpath(posixpath.dirname(name.partition(STAR)[0])) in self.listed_folders


def _read_through(rows: Relation, table: str, content: Relation) -> Relation:
    def in_content(column: str) -> Sources:
        if column == STAR:
            return merge(star.sources for star in content.stars(STAR))
        return content.row_count() if column == ROW_COUNT else content.find(column) or {}

    def upstream(sources: Sources) -> Sources:
        return substitute(sources, table, in_content)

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
        if WILDCARD in column.name:
            continue
        for origin, (steps, aggregates, _) in column.sources.items():
            yield ColumnMapping(
                source_table=origin.table,
                source_column=origin.column or STAR,
                target_table=write.table,
                target_column=column.name,
                expression=steps[-1].expression if steps else origin.column,
                line=steps[-1].line if steps else column.line or write.line,
                indirect=column is rows or origin.column == ROW_COUNT,
                copies=not steps and column is not rows,
                aggregates=aggregates,
                steps=steps,
            )
