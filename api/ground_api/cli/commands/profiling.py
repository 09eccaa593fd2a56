"""A table's rows, its profile, and its metrics over time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ground.model.errors import NotFound
from ground_api.cli.common import TAG, as_of_option, catalog, limit_option, main, param, prints
from ground_api.text import (
    EXTREMES,
    MORE,
    bold,
    cell,
    clipped,
    counted,
    dim,
    exact,
    more,
    safe,
    table,
)

if TYPE_CHECKING:
    from ground.catalog.core.operation import Client
    from ground.catalog.datasets.series import Point
    from ground.catalog.privacy.masking import Mask
    from ground.model.layout import Layout
    from ground.model.profile import ColumnProfile, Histogram, Profile
    from ground.profiling.griffin import GriffinRun
    from ground.tables import Table

BARS = " ▁▂▃▄▅▆▇█"
FEW_VALUES = 5  # up to this many distinct values are listed in place of a histogram
SHOWN_ROWS = 20


def _layout(_ctx: object, _option: object, pinned: tuple[tuple[str, Any], ...]) -> "Layout":
    from ground.model.codec import convert
    from ground.model.layout import Layout

    known = [field.name for field in fields(Layout)]
    if unknown := dict(pinned).keys() - known:
        raise click.BadParameter(f"{safe(min(unknown))} is not one of {', '.join(known)}.")
    layout: Layout = convert(dict(pinned), Layout, what="layout")
    return layout


part_option = click.option("--part", help="A sheet, an archive's member or a nested table.")
layout_option = click.option(
    "--layout", type=TAG, multiple=True, callback=_layout, help="Pin such as skip=3 or decimal=,."
)


def table_of(source: str, part: str | None, layout: "Layout", first_rows: int = 0) -> "Table":
    """The table in a file or at a URL, or else the catalog's dataset of that name.

    With `first_rows`, a database need send no more than these.
    """
    from ground.model.sources import is_in_database
    from ground.tables import open_table
    from ground.tables.databases import open_in_database

    if first_rows and not part and is_in_database(source):
        return open_table(open_in_database(source, first_rows=first_rows))
    if is_file_or_url(source) or part:
        return open_table(source, layout=layout, part=part)
    from ground.catalog.recipes.masked_table import open_dataset

    with _client_for(source) as client:
        return open_dataset(client, source, layout, first_rows)


def table_and_mask(source: str, part: str | None, layout: "Layout") -> "tuple[Table, Mask | None]":
    """As `table_of`, but a dataset has its true values, and a mask for what is made of them."""
    if is_file_or_url(source) or part:
        return table_of(source, part, layout), None
    from ground.catalog.recipes.masked_table import open_with_mask

    with _client_for(source) as client:
        return open_with_mask(client, source, layout)


@contextmanager
def _client_for(source: str) -> Iterator["Client"]:
    """The catalog in which to look for a source that is no file."""
    from ground.catalog.catalog import client_of

    try:
        yield client_of(catalog(existing=True))
    except NotFound as error:
        raise NotFound(f'There is no file "{source}". {error}') from None


def is_file_or_url(location: str) -> bool:
    """Whether it can be opened directly, so that no catalog need be opened for it."""
    from ground.model.sources import is_in_database

    return "://" in location or Path(location).expanduser().exists() or is_in_database(location)


def _profile_lines(profile: "Profile") -> Iterator[str]:
    size = f"{counted(profile.rows, 'row')}, {counted(len(profile.columns), 'column')}"
    if profile.rows_seen != profile.rows:
        size += f" (the statistics are from a sample of {profile.rows_seen:,})"
    yield bold(size)
    yield from (f"{dim('key ')} {safe(' + '.join(key))}" for key in profile.keys)
    yield from (f"{dim('note')} {safe(note)}" for note in profile.notes)
    yield ""
    header = ("column", "type", "nulls", "distinct", "min", "max", "avg", "std dev", "values")
    yield from table(header, map(_row, profile.columns))


def _row(column: "ColumnProfile") -> tuple[object, ...]:
    commonest = [f"{clipped(each.value, 12)} ({each.count:,})" for each in column.frequent[:2]]
    varied = column.distinct_count > FEW_VALUES
    return (
        *(column.name, column.data_type, column.null_count, column.distinct_count),
        *(
            clipped(exact(column.min), 20),
            clipped(exact(column.max), 20),
            column.avg,
            column.std_dev,
        ),
        _bars(column.histogram) if column.histogram and varied else commonest,
    )


def _bars(histogram: "Histogram") -> str:
    """Rounded up, so that a bin with one row can be seen."""
    tallest = max(histogram.counts)
    return "".join(BARS[-(-count * (len(BARS) - 1) // tallest)] for count in histogram.counts)


@main.command()
@click.argument("source")
@click.option("--columns", metavar="A,B", help="Only these.")
@click.option("--sample", default=1.0, type=click.FloatRange(0, 1), help="A share of the rows.")
@click.option("--decimals", type=int, help="Round the averages and the measures of spread.")
@click.option("--key-width", default=1, type=click.IntRange(1), help="The most columns in a key.")
@part_option
@layout_option
@prints(_profile_lines)
def profile(
    source: str, columns: str | None, part: str | None, layout: "Layout", **rest: Any
) -> "Profile":
    """Profile a file, a URL or a dataset, as it is now, without cataloging it."""
    from ground import profiling

    names = None if columns is None else [name.strip() for name in columns.split(",")]
    rows, mask = table_and_mask(source, part, layout)
    found = profiling.profile(rows, columns=names, **rest)
    return mask.profile(found) if mask else found


def _metrics(run: "GriffinRun") -> Iterator[str]:
    import json

    for name in run.skipped:
        click.echo(f"Skipped {safe(name)}, which is not a profiling measure.", err=True)
    return map(json.dumps, run.metrics)


@main.command()
@click.argument("job")
@click.argument("source", required=False)
@prints(_metrics)
def griffin(job: str, source: str | None) -> "GriffinRun":
    """Run the profiling measures of an Apache Griffin job, on its own data or on SOURCE."""
    from ground.profiling import run_griffin

    return run_griffin(job, source)


def _points(points: list["Point"]) -> Iterator[str]:
    def row(point: "Point") -> tuple[object, ...]:
        sampled = f"{point.rows_seen:,} of {point.rows:,}" if point.rows_seen != point.rows else ""
        value = exact(point.value) if param("figure") in EXTREMES else point.value
        return point.version, point.time, clipped(value), sampled

    yield from table(("version", "time", safe(param("figure")), "rows sampled"), map(row, points))
    yield from more(points) if points else ["No version of it has been profiled."]


@main.command()
@click.argument("name")
@click.argument("figure", default="rows")
@click.option("--column", help="Needed for every metric but rows.")
@as_of_option
@limit_option()
@prints(_points)
def series(**arguments: Any) -> list["Point"]:
    """Show a metric, such as rows, null_share, avg or p50, over a dataset's versions."""
    return catalog().series(**arguments)


@main.command()
@click.argument("source")
@click.option("--as-text", is_flag=True, help="With --json, give cells as they are written.")
@click.option(
    "--limit", type=click.IntRange(1), help=f"Rows. [default: {SHOWN_ROWS}; all with --json]"
)
@part_option
@layout_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list of rows.")
def cat(source: str, as_text: bool, limit: int | None, as_json: bool, **where: Any) -> None:
    """Print the rows of a file, a URL or a dataset, as Ground reads them."""
    from ground.profiling.preview import first_rows, json_rows
    from ground.tables import read

    shown = limit or SHOWN_ROWS
    opened = table_of(source, first_rows=0 if as_json else shown + 1, **where)
    if as_json:
        for piece in json_rows(read(opened, as_text).slice(0, limit)):
            click.echo(piece, nl=False)
    else:
        rows, names = first_rows(opened, shown + 1), opened.schema.names
        lines = table([*map(safe, names)], ([*map(clipped, row)] for row in rows[:shown]))
        click.echo("\n".join(lines) or f"No rows. The columns are: {cell(names)}")
        if len(rows) > shown:
            click.echo(dim(MORE))
    for note in opened.notes:
        click.echo(f"{dim('note')} {safe(note)}", err=True)
