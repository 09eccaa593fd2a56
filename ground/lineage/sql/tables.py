"""The tables that a script names: their full names, their columns, and which are temporary."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from sqlglot import exp

from ground.lineage.collector import WILDCARD, LineageCollector
from ground.lineage.relation import Relation
from ground.lineage.sql.dialects import TRANSACT_SQL
from ground.model.script_lineage import STAR

Schemas = Mapping[str, Sequence[str]]

# Spark reads a file as FORMAT.`path`.
FORMATS = {"avro", "binaryfile", "csv", "delta", "json", "orc", "parquet", "text"}
VARIABLE = "#@"  # starts the name of the temporary table that stands for a variable
PATH = re.compile(r"[/\\]|^@|\.(?:csv|tsv|txt|parquet|jsonl?|ndjson|xlsx?|gz|zst)$", re.I)


class Tables:
    """Names that differ only in letter case are one table, named as it was first written."""

    def __init__(self, collector: LineageCollector, schemas: Schemas | None) -> None:
        self.collector = collector
        self.schemas: Schemas = {} if schemas is None else schemas
        self.database: str | None = None
        self.schema: str | None = None
        # Names that stand for dataframes, in lower case.
        self.views: dict[str, Relation] = {}
        self._canonical: dict[str, str] = {}
        self._as_written: dict[str, str] = {}
        self._created: dict[str, Sequence[str]] = {}
        self._temporary: set[str] = set()
        self._assigned_in: dict[str, int] = {}  # the branch of each variable's last assignment

    def name(self, table: exp.Expr, dialect: str, line: int) -> str | None:
        """A table's name after any USE, or a file's path. None if it is known only at run time."""
        parts = _parts(table, dialect)
        if len(parts) == 2 and parts[0].lower() in FORMATS and PATH.search(parts[1]):
            parts = parts[1:]
        written = ".".join(parts)
        if not written.replace(WILDCARD, "").strip(". /") or parts[-1] == WILDCARD:
            self.collector.report(line, "a table's name is known only when the script runs")
            return None
        if WILDCARD in written:
            written = written.replace(WILDCARD, STAR)
            self.collector.wildcard_names.add(written)
        if PATH.search(written) or isinstance(table, exp.Literal):
            return written
        if dialect == "bigquery":
            written = written.partition("$")[0]  # what follows names a partition
        if dialect == "duckdb" and len(parts) == 2 and parts[0] == self.database:
            return self._canonical.setdefault(written.lower(), written)  # `database.table`
        local = written.startswith("#") or self._canonical.get(written.lower()) in self._temporary
        qualifiers = [] if local else [self.database, self.schema][: max(0, 3 - len(parts))]
        name = ".".join([*filter(None, qualifiers), written])
        name = self._canonical.setdefault(name.lower(), name)
        self._as_written[name] = written
        return name

    def columns(self, name: str) -> Sequence[str]:
        """The columns of a table in order, with a star for any that are not known."""
        return self._created.get(name) or self._declared(name) or (STAR,)

    def _declared(self, name: str) -> Sequence[str] | None:
        written = self._as_written.get(name, name)
        if exact := self.schemas.get(name) or (written != name and self.schemas.get(written)):
            return exact
        alike = [key for key in self._keys.get(name.lower(), ()) if len(key) == len(name)]
        return self.schemas[alike[0]] if len(alike) == 1 else None

    @cached_property
    def _keys(self) -> dict[str, list[str]]:
        """The keys of `schemas`, under each of their dotted suffixes in lower case."""
        keys: dict[str, list[str]] = {}
        for key in self.schemas:
            parts = key.lower().split(".")
            for start in range(len(parts)):
                keys.setdefault(".".join(parts[start:]), []).append(key)
        return keys

    def read(self, name: str) -> Relation:
        """Record an input. A schema under a more qualified name is used if it is the only match."""
        columns = self.columns(name)
        if columns == (STAR,) and name not in self._created:
            longer = self._keys.get(name.lower(), ())
            columns = self.schemas[longer[0]] if len(longer) == 1 else columns
        return self.collector.read(name, columns)

    @contextmanager
    def viewing(self, views: Mapping[str, Relation]) -> Iterator[None]:
        """In the block, these names refer to dataframes, unless a table or view has them."""
        before = self.views
        self.views = {name: rows for name, rows in views.items() if name not in self._created}
        self.views |= before
        try:
            yield
        finally:
            self.views = before

    @contextmanager
    def unread(self) -> Iterator[None]:
        """Let the block name tables without making inputs of them."""
        inputs, self.collector.inputs = self.collector.inputs, set()
        try:
            yield
        finally:
            self.collector.inputs = inputs

    @contextmanager
    def changing(self, name: str | None) -> Iterator[None]:
        """Let the block read a table that is being changed in place, which is not an input."""
        was_input = name in self.collector.inputs
        try:
            yield
        finally:
            if name and not was_input:
                self.collector.inputs.discard(name)

    def variable(self, name: str) -> Relation | None:
        """Read a variable or a cursor. None if nothing was assigned to it."""
        table = VARIABLE + name.lower()
        return self.read(table) if table in self._created else None

    def assign(self, name: str, rows: Relation, line: int, branch: int | None) -> None:
        """Set a variable. If it was last set in another `branch`, it may still hold that value."""
        table = VARIABLE + name.lower()
        if rows.tables or table in self._created:
            replaces = branch is None or self._assigned_in.get(table, branch) == branch
            kept = () if replaces else self._created.get(table, ())
            self._created[table] = tuple(dict.fromkeys((*kept, *rows.names)))
            if replaces:
                self._assigned_in.pop(table, None)
            if branch is not None:
                self._assigned_in[table] = branch if replaces else -1
            self.write(table, rows, line, replaces)

    def last_written(self, *names: str | None) -> str | None:
        """Of these tables, the one that the script wrote last."""
        return next((w.table for w in reversed(self.collector.writes) if w.table in names), None)

    def write(self, name: str, rows: Relation, line: int, replaces: bool = False) -> None:
        """Record an output, with its column names in the letter case of its schema."""
        if name.startswith("#"):
            self._temporary.add(name)
        declared = {column.lower(): column for column in self.columns(name)}
        fields = (replace(f, name=declared.get(f.name.lower(), f.name)) for f in rows.fields)
        self.collector.write(name, rows.with_fields(fields), line, replaces)
        if replaces and name in self._temporary and name in self.collector.inputs:
            self.collector.read_through(name)

    def create(self, name: str, rows: Relation, line: int, temporary: bool = False) -> None:
        if name in self._temporary and name not in rows.tables:
            self.drop(name)
        if temporary:
            self._temporary.add(name)
        self._created[name] = rows.names
        self.write(name, rows, line, replaces=True)

    def alter(self, name: str, columns: Sequence[str]) -> None:
        if name in self._created:
            self._created[name] = columns

    def drop(self, name: str) -> None:
        """A table that the script both creates and drops is intermediate, and is inlined."""
        if name in self._created or name in self._temporary:
            self.collector.inline_table(name)
            self._created.pop(name, None)
            self._temporary.discard(name)

    def rename_away(self, name: str) -> None:
        """What the script wrote under a table's old name counts as written under its new one."""
        if self.last_written(name):
            self._temporary.add(name)
        self.drop(name)

    def close(self) -> None:
        """Drop the temporary tables, unless they are the script's only outputs and are unread."""
        permanent = any(write.table not in self._temporary for write in self.collector.writes)
        for name in sorted(self._temporary):
            if permanent or name in self.collector.inputs or name.startswith(VARIABLE):
                self.drop(name)


def _parts(table: exp.Expr, dialect: str) -> list[str]:
    """The parts of a name without their quotes; none if it is computed."""
    if isinstance(table, exp.Literal):
        return [table.name]
    if isinstance(table, exp.Identifier):
        marks = "##" if table.args.get("global_") else "#" if table.args.get("temporary") else ""
        return [marks + table.name]
    if isinstance(table, exp.Parameter) and dialect in TRANSACT_SQL:
        return [VARIABLE + table.name.lower()]  # a table variable is as temporary as a #table
    if isinstance(table, exp.Var):
        return [table.name]
    if isinstance(table, exp.TableFromRows) and table.this.is_string:
        return [part.strip('"`') for part in table.name.split(".")]
    if isinstance(table, exp.Table | exp.Column):
        parts = [_parts(part, dialect) for part in table.parts]
        return [name for part in parts for name in part] if all(parts) else []
    return []
