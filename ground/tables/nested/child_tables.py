"""The flat tables of a nested source: which there are, their names, and their rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import LimitExceeded, NotFound
from ground.tables.limits import check_grid
from ground.tables.nested.flattening import ROW, Flattener, Path, Piece
from ground.tables.nested.values import inflate, is_collection, is_mixed, to_text
from ground.tables.table import BATCH_ROWS, Table, in_memory
from ground.tables.types import infer_type

MAIN = ""
ENVELOPE = "envelope"
MAX_TABLES = 1000
# Enough of a column of strings to tell whether they hold dates or numbers.
STRING_SAMPLE = 20


@dataclass(slots=True, eq=False)
class JsonEnvelope(Table):
    """One row, which is an envelope around the records that people think of as the table."""

    records: Callable[[], Table] = field(kw_only=True)


class Nested:
    """Rows that may hold arrays and objects, seen as flat tables.

    `lone` says that the rows are one document, which may be an envelope around the records.
    """

    def __init__(self, rows: Table, lone: bool = False) -> None:
        self._rows, self._lone = rows, lone
        head = list(islice(rows.batches(), 2)) or [pa.RecordBatch.from_pylist([], rows.schema)]
        flattener = Flattener(lone)
        # Which tables and columns there are follows from the schema, so any batch shows them all.
        self._first = flattener.flatten(head[0])
        self._first_is_all = len(head) == 1
        self._parents = flattener.parents
        if len(self._first) > MAX_TABLES:
            raise LimitExceeded(f"it holds more than {MAX_TABLES:,} nested tables, the limit")
        self._main, self._paths = self._name_tables()

    @property
    def rows(self) -> Table:
        """The rows as the source has them, still nested."""
        rows = self._rows
        if self._lone and self._main and self._holds_records(self._main):
            return JsonEnvelope(rows.schema, rows.scan, rows.size, records=self._records)
        return replace(rows)

    def _records(self) -> Table:
        """The main table's rows, still nested, with their keys if they are a map's values."""
        collection = self._rows.to_arrow().to_struct_array().combine_chunks()
        for key in self._main:
            collection = pc.struct_field(collection, [collection.type.get_field_index(key)])
        if not is_collection(collection.type):
            return self.table()
        found = inflate(collection)
        if not pa.types.is_struct(found.items.type) or is_mixed(found.items.type):
            return self.table()
        names, columns = found.items.type.names, found.items.flatten()
        if pa.types.is_map(collection.type):
            names, columns = _unique(["key", *names]), [found.keys, *columns]
        return in_memory(pa.table(columns, names))

    @property
    def parts(self) -> tuple[str, ...]:
        """The tables' names. That of a lone table is empty."""
        return tuple(self._paths) if len(self._paths) > 1 else (MAIN,)

    def table(self, part: str | None = None) -> Table:
        """One flat table, by default the main one. Raises NotFound."""
        if part and part not in self._paths:
            known = ", ".join(filter(None, self._paths)) or "none"
            raise NotFound(f'There is no nested table "{part}". The nested tables are: {known}.')
        table = self._paths[part] if part else self._main
        pieces = self._first[table]
        paths = self._columns(table)
        label = str(table[-1]) if table else "value"
        names = dict(zip(_unique(_path_name(path) or label for path in paths), paths, strict=True))
        check_grid(0, len(names))
        fields, untyped, notes = [], set(), [*self._rows.notes, *(() if part else self._notes())]
        for name, path in names.items():
            data_type, text_type = _unify([piece[path] for piece in pieces if path in piece])
            fields.append(pa.field(name, data_type))
            # Strings stay strings, as their writer meant, but JSON has no other way to say a date.
            if text_type in ("mixed", "date", "timestamp", "time"):
                untyped.add(name)
            elif text_type in ("integer", "float") and path[:1] != (None,):
                notes.append(f"{name}: Kept as text: the file writes these numbers as strings.")
        schema = pa.schema(fields)
        scan = partial(self._scan, table, schema, names)
        return Table(schema, scan, self._rows.size, frozenset(untyped), tuple(notes))

    def _scan(
        self, table: Path, schema: pa.Schema, paths: dict[str, Path], columns: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        flattened: Iterable[dict[Path, list[Piece]]] = [self._first]
        if not self._first_is_all:
            flattened = map(Flattener(self._lone, only=table).flatten, self._rows.batches())
        for tables in flattened:
            for piece in tables[table]:
                size = len(piece[ROW])
                arrays = {
                    name: _conform(piece.get(paths[name]), schema.field(name).type, size)
                    for name in columns
                }
                yield from pa.table(arrays).to_batches(BATCH_ROWS)

    def _columns(self, table: Path) -> list[Path]:
        paths = dict.fromkeys(path for piece in self._first[table] for path in piece)
        if table not in self._parents:
            del paths[ROW]
        if () in paths and (0,) in paths and not self._holds_values(table, ()):
            del paths[()]
        return sorted(paths, key=lambda path: path[:1] != (None,))

    def _holds_values(self, table: Path, path: Path) -> bool:
        found = (piece[path] for piece in self._first[table] if path in piece)
        return not self._first_is_all or any(values.null_count < len(values) for values in found)

    def _name_tables(self) -> tuple[Path, dict[str, Path]]:
        """The main table, and every table by its name."""
        tables = list(self._first)
        inner = [table for table in tables if table and not _within(table, tables)]
        is_empty = not any(path[:1] != (None,) for path in self._columns(()))
        wrapped = is_empty or (self._lone and () not in self._parents)
        records = [table for table in inner if self._holds_records(table)] or inner * is_empty
        if not wrapped or not records:
            return (), dict(zip(_unique(map(_path_name, tables)), tables, strict=True))
        main = max(records, key=lambda table: sum(len(p[ROW]) for p in self._first[table]))
        names = {table: _path_name(table) or ENVELOPE for table in tables if table or not is_empty}
        if len(records) == 1:
            inside = {t: _path_name(t[len(main) :]) for t in tables if t[: len(main)] == main}
            names = inside | {table: name for table, name in names.items() if table not in inside}
        return main, dict(zip(_unique(names.values()), names, strict=True))

    def _holds_records(self, table: Path) -> bool:
        named = any(path and isinstance(path[0], str) for path in self._columns(table))
        return named or table in self._parents

    def _notes(self) -> tuple[str, ...]:
        others = [name for name, table in self._paths.items() if table != self._main]
        shown = ", ".join(others[:10]) + (", ..." if len(others) > 10 else "")
        return (f"Other nested values are in these parts: {shown}.",) if others else ()


def _within(table: Path, tables: Collection[Path]) -> bool:
    return any(table[:length] in tables for length in range(1, len(table)))


def _path_name(path: Path) -> str:
    steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in path if key is not None)
    return "".join(steps).removeprefix(".").strip()


def _unique(names: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        candidate, copies = name, 1
        while candidate in taken:
            copies += 1
            candidate = f"{name}_{copies}"
        taken[candidate] = None
    return list(taken)


def _unify(arrays: Sequence[pa.Array]) -> tuple[pa.DataType, str | None]:
    """The type of a column made of these pieces and, if it is text, the type that it looks like."""
    types = {array.type for array in arrays} - {pa.null()}
    if len(types) > 1 or any(map(is_mixed, types)):
        return pa.string(), "mixed"
    if types != {pa.string()}:
        return types.pop() if types else pa.string(), None
    strings = pa.chunked_array(array for array in arrays if array.type == pa.string())
    sample = strings.drop_null()[:STRING_SAMPLE].unique()
    has_digits = any(character.isdigit() for text in sample.to_pylist() for character in text[:12])
    return pa.string(), infer_type(sample).data_type if has_digits else None


def _conform(values: pa.Array | None, data_type: pa.DataType, size: int) -> pa.Array:
    if values is None or pa.types.is_null(values.type):
        return pa.nulls(size, data_type)
    return values if values.type == data_type else to_text(values)
