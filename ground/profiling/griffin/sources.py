"""A Griffin job's data source, opened as a table."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ground.model.errors import Invalid, NotFound
from ground.model.layout import Layout
from ground.profiling.griffin.job import Files, GriffinJob, GriffinMeasure, parse
from ground.tables import Table, open_table
from ground.tables.table import with_names


def open_source(job: GriffinJob, measure: GriffinMeasure) -> Table:
    name = measure.data_source
    connector = next((each.connector for each in job.data_sources if each.name == name), None)
    if connector is None:
        fault = "is not in the job"
    elif connector.type.lower() != "file":
        fault = f'has a connector of type "{connector.type}", and Ground reads only "file"'
    elif connector.pre_proc:
        fault = "has pre.proc steps, which are Spark SQL"
    else:
        return open_files(parse(connector.config, Files))
    raise Invalid(f'The data source "{name}" {fault}. Give the table to profile beside the job.')


def open_files(files: Files) -> Table:
    """The rows of all the connector's files, one file after another."""
    tables = [_named(open_table(path, layout=_layout(files)), files) for path in _paths(files)]
    if not tables:
        raise NotFound(f"There is no file to profile in: {', '.join(files.paths)}.")
    if any(table.schema != tables[0].schema for table in tables):
        raise Invalid(f"The files in {', '.join(files.paths)} do not all have the same columns.")
    return replace(tables[0], scan=lambda names: (b for t in tables for b in t.batches(names)))


def _paths(files: Files) -> Iterator[str]:
    """As Spark lists them: a folder stands for its files, but for markers such as _SUCCESS."""
    for given in files.paths:
        path = Path(given.removeprefix("file://"))
        if path.is_dir():
            yield from map(str, sorted(filter(Path.is_file, path.glob("[!._]*"))))
        elif "://" in given.removeprefix("file://") or path.exists() or not files.skip_on_error:
            yield given


def _layout(files: Files) -> Layout:
    options = {name.lower(): str(value) for name, value in files.options.items()}
    header = options.get("header", "false" if files.schema else None)
    tab = "\t" if files.format.lower() == "tsv" else None
    return Layout(
        encoding=options.get("encoding"),
        delimiter=options.get("sep", options.get("delimiter", tab)),
        quote=options.get("quote"),
        header=None if header is None else header.lower() == "true",
    )


def _named(table: Table, files: Files) -> Table:
    """A delimited file under the names of the connector's schema, if it has one."""
    if not files.schema or files.format.lower() not in ("csv", "tsv"):
        return table
    if len(files.schema) != len(table.schema):
        raise Invalid(
            f"The job's schema has {len(files.schema)} columns, and its file {len(table.schema)}."
        )
    return with_names(table, [field.name for field in files.schema])
