"""Opening a file, or the files of a partitioned dataset, as tables and scripts."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from ground.catalog.datasets.contents import MAX_SCRIPT_CHARACTERS
from ground.catalog.ingest.crawler import Found
from ground.catalog.ingest.row_names import RowsByFile
from ground.model.errors import GroundError, LimitExceeded, Unreadable
from ground.model.formats import suffix_of, unpacked_name
from ground.model.layout import UNPINNED, Layout
from ground.model.names import language_of
from ground.model.observation import Code, Failure
from ground.model.script_lineage import Language
from ground.profiling.counting import count_columns
from ground.profiling.spill import Spill
from ground.tables import Table, open_table, tables_in
from ground.tables.decoding import DecodedText
from ground.tables.delimited import looks_delimited
from ground.tables.files import File, decompressed
from ground_crawlers.files.listing import MAYBE_TABLES
from ground_crawlers.files.partitioned_table import (
    Partition,
    TableCache,
    partitioned_table,
)
from ground_crawlers.files.partitions import parse_path

Files = Mapping[str, tuple[File, Layout]]  # by path

# A notebook is mostly its outputs, which are dropped.
LARGEST_SCRIPT_FILE = 10 * MAX_SCRIPT_CHARACTERS


def open_file(file: File, layout: Layout, *, chosen: bool) -> Iterator[Found | Failure]:
    """A script, or each table in a file. One that was not `chosen` by name may hold neither."""
    if language := language_of(file.name):
        code = script_code(file, language)
        if language == "contract":  # if it is malformed, the last good version stays in force
            from ground.contracts.odcs import parse_contract

            parse_contract(code.text, file.name)
        yield Found(code)
    elif chosen or _holds_tables(file, layout):
        for part, opener in tables_in(file, layout):
            try:
                table = opener()
            except GroundError as error:
                if not part:
                    raise
                yield Failure(part, str(error))
            else:
                yield Found(table, part or None)


def open_partitions(files: Files) -> Iterator[tuple[Found, list[str]]]:
    """Each table that the files at these paths make up, with the paths that it is in."""
    if not any(file.size for file, _ in files.values()):
        raise Unreadable("Every one of its files is empty.")
    by_part: dict[str, list[Partition]] = {}
    cache = TableCache()
    for path, (file, layout) in files.items():
        # Spark leaves an empty file for each partition that got no rows.
        if file.size and _holds_tables(file, layout):
            named = replace(file, name=path)  # for errors, as partitions often share a file name
            for part, opener in tables_in(named, layout):
                table = cache.keep(opener(), partial(open_table, named, layout=layout, part=part))
                by_part.setdefault(part, []).append(Partition(path, table, parse_path(path).values))
    for part, partitions in by_part.items():
        table, name_rows = partitioned_table(partitions), RowsByFile(partitions)
        yield Found(table, part or None, name_rows=name_rows), [each.path for each in partitions]
    for file, _ in files.values():
        file.require_unchanged()


def are_typed_alike(old: Files, new: Files) -> bool:
    """Whether each column has one unambiguous type in `old`, in `new` and in both together."""
    types: dict[tuple[str | None, str], str] = {}
    for files in (old, new, {**old, **new}):
        for found, _ in open_partitions(files):
            assert isinstance(found.content, Table)
            with Spill() as spill:
                _, columns = count_columns(found.content, spill)
            for column in (each for each in columns if each.distinct_count):
                known = types.setdefault((found.part, column.name), column.data_type)
                if known != column.data_type or (column.note or "").startswith("Ambiguous"):
                    return False
    return True


def _holds_tables(file: File, layout: Layout) -> bool:
    if layout != UNPINNED or suffix_of(unpacked_name(file.name)) not in MAYBE_TABLES:
        return True
    with file.reading():
        return looks_delimited(decompressed(file))


def script_code(file: File, language: Language) -> Code:
    """A script as it is stored: a notebook without its outputs. Raises Unreadable."""
    with file.reading():
        if file.size > LARGEST_SCRIPT_FILE:
            raise LimitExceeded(f"a script's file may take at most {LARGEST_SCRIPT_FILE:,} bytes")
        with DecodedText(file).open() as stream:
            text = stream.read().decode().replace("\r\n", "\n")
    if language == "notebook":
        from ground.lineage import notebook_code

        return Code(notebook_code(text), "python")
    return Code(text, language)
