"""Running a SQL script on files. Tables that it names are loaded into memory, then saved."""

import csv
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ground.model.errors import GroundError, Invalid

if TYPE_CHECKING:
    import pyarrow as pa

Tables = Mapping[str, Path]  # by the name in the script


def run_sql(
    script: Path,
    root: Path,
    reads: Tables,
    writes: Tables,
    digests: Mapping[Path, str],
    engine: str | None,
) -> str:
    """Returns the engine that ran it. Raises Invalid if it fails.

    A script that names only tables does not say what ran it, and engines differ, as in division.
    So with no `engine`, SQLite's result is taken if it has the expected `digests` and DuckDB's
    has not.
    """
    text = script.read_text(encoding="utf-8")
    engines = {"duckdb": _run_in_duckdb, "sqlite": _run_in_sqlite}
    if engine is None and reads and writes:
        for name, run in engines.items():
            with suppress(GroundError):
                run(text, root, reads, writes)
                if all(_digest(path) == digest for path, digest in digests.items()):
                    return name
                engine = engine or name
    engine = engine or "duckdb"
    engines[engine](text, root, reads, writes)
    return engine


def _run_in_duckdb(text: str, root: Path, reads: Tables, writes: Tables) -> None:
    import duckdb

    # With one thread, rows come in the same order every time.
    config = {"autoinstall_known_extensions": False, "threads": 1}
    try:
        with duckdb.connect(config=dict(config)) as database:
            for *catalog, schema in _qualifiers([*reads, *writes]):
                if catalog:
                    database.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {_quoted(catalog)}")
                database.execute(f"CREATE SCHEMA IF NOT EXISTS {_quoted([*catalog, schema])}")
            for table, path in reads.items():
                database.register("ground_input", _read(path))
                database.execute(f"CREATE TABLE {_quoted(table.split('.'))} AS FROM ground_input")
            database.execute("SET allowed_directories = ?", [[str(root)]])
            database.execute("SET enable_external_access = false; SET lock_configuration = true")
            database.execute(text)
            for table, path in writes.items():
                file = str(path).replace("'", "''")
                database.execute(f"COPY {_quoted(table.split('.'))} TO '{file}'")
    except duckdb.Error as error:
        raise Invalid(" ".join(str(error).split("\n\n")[0].split())) from None


def _run_in_sqlite(text: str, _root: Path, reads: Tables, writes: Tables) -> None:
    def authorize(action: int, *_: object) -> int:
        return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK

    if any(path.suffix != ".csv" for path in writes.values()):
        raise Invalid("From SQLite, tables are saved only as CSV.")
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            for schema in _qualifiers([*reads, *writes]) - {("main",)}:
                database.execute(f"ATTACH ':memory:' AS {_quoted(schema)}")
            for table, path in reads.items():
                rows, name = _in_sqlite_types(path), _quoted(table.split("."))
                columns = ", ".join(_quoted([column]) for column in rows.column_names)
                database.execute(f"CREATE TABLE {name} ({columns})")
                insert = f"INSERT INTO {name} VALUES ({', '.join('?' * rows.num_columns)})"
                database.executemany(insert, _tuples(rows))
            database.commit()
            database.set_authorizer(authorize)
            database.executescript(text)
            for table, path in writes.items():
                found = database.execute(f"SELECT * FROM {_quoted(table.split('.'))}")
                with path.open("w", encoding="utf-8", newline="") as file:
                    writer = csv.writer(file, lineterminator="\n")
                    writer.writerow(column for column, *_ in found.description)
                    writer.writerows(found)
    except sqlite3.Error as error:
        raise Invalid(str(error)) from None


def _in_sqlite_types(path: Path) -> "pa.Table":
    """SQLite has no decimals, and keeps dates and times as they are written."""
    import pyarrow as pa

    rows, written = _read(path), _read(path, as_text=True)
    for at, field in enumerate(rows.schema):
        if pa.types.is_temporal(field.type):
            rows = rows.set_column(at, field.name, written[at])
        elif pa.types.is_decimal(field.type):
            rows = rows.set_column(at, field.name, rows[at].cast(pa.float64()))
    return rows


def _qualifiers(tables: Iterable[str]) -> set[tuple[str, ...]]:
    return {tuple(table.lower().split(".")[:-1]) for table in tables} - {()}


def _quoted(names: Iterable[str]) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def _tuples(rows: "pa.Table") -> Iterator[tuple[object, ...]]:
    for batch in rows.to_batches():
        yield from zip(*batch.to_pydict().values(), strict=True)


def _read(path: Path, *, as_text: bool = False) -> "pa.Table":
    from ground.catalog.data_diff.locations import locate
    from ground.model.settings import Settings
    from ground.tables import read

    with locate(path).open(Settings()) as table:
        return read(table, as_text)


def _digest(path: Path) -> str:
    from ground.analysis import table_digest
    from ground.tables import open_table

    return table_digest(open_table(path))
