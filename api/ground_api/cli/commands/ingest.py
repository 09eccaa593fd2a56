"""Crawling, registering and removing sources."""

import sys
import time
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager, suppress
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from ground.model.errors import GroundError
from ground.model.names import language_of, within
from ground.model.schedules import parse_interval
from ground_api.cli.commands.blame import discrepancy_line
from ground_api.cli.common import (
    catalog,
    description_option,
    main,
    options,
    owner_option,
    param,
    prints,
    suggest,
    tag_option,
)
from ground_api.text import bold, counted, dim, safe, table

if TYPE_CHECKING:
    from ground.catalog.ingest.workers.dispatch import Progress
    from ground.model.dataset import Dataset, DatasetDiscrepancy, Script
    from ground.model.observation import CrawlReport, Source
    from ground.model.scans import ScanPlan

SHOWN = 8  # names in each part of a summary
CAUSES_PER_PAGE = 50


def summary(report: "CrawlReport") -> Iterator[str]:
    """What a crawl found, and what looks wrong."""
    states = {"added": report.added, "changed": report.changed, "removed": report.removed}
    counts: dict[str, Sized] = {
        **states,
        "unchanged": report.unchanged,
        "queued": report.queued,
        "failed": report.failed,
    }
    totals = ", ".join(f"{len(names):,} {state}" for state, names in counts.items() if names)
    yield f"{bold(report.source)}: {totals or 'no tables or scripts found'}."
    for state, names in states.items():
        yield from (f"  {state:8}{safe(name)}" for name in names[:SHOWN])
        if len(names) > SHOWN:
            yield dim(f"  {'':8}and {len(names) - SHOWN:,} more")
    if sampled := [name for name in report.sampled if name not in report.unchecked]:
        rest = f" and {len(sampled) - SHOWN:,} more" if len(sampled) > SHOWN else ""
        yield dim(safe(f"  Only some rows were examined in {', '.join(sampled[:SHOWN])}{rest}."))
    if report.unchecked:
        tables = counted(len(report.unchecked), "unchanged table")
        yield dim(f"  Only a sample was read of {tables}; updates to other rows are unchecked.")
    for name, notes in list(report.skipped_rows.items())[:SHOWN]:
        yield dim(safe(f"  note    {name}: {' '.join(notes)}"))
    if (more := len(report.skipped_rows) - SHOWN) > 0:
        yield dim(f"  {'':8}Rows were skipped in {counted(more, 'more table')}.")
    for failure in report.failed:
        yield f"  {click.style('failed', fg='red')}  {safe(failure)}"
    if failures := _failed_checks(report):
        yield "\nWhat is failing:"
        yield from (f"  {discrepancy_line(found)}" for found in failures[:SHOWN])
        if len(failures) > SHOWN:
            yield dim(f"  and {len(failures) - SHOWN:,} more")
        yield dim(f"  To see why: {suggest('causes')}")
    if report.flagged:
        yield from _worst_discrepancies(report, bool(failures or report.failed))


def _failed_checks(report: "CrawlReport") -> list["DatasetDiscrepancy"]:
    """The source's failed checks and broken rules, less those that are listed elsewhere."""
    from ground.model.causes import is_failed_check

    page = catalog().causes(CAUSES_PER_PAGE)
    causes = list(page)
    while page.next and not page[-1].standing:  # every incident comes before the standing problems
        page = catalog().causes(CAUSES_PER_PAGE, page.next)
        causes += page
    failed = (
        one
        for cause in causes
        for one in cause.effects
        if within(one.dataset, report.source)
        # A new rule can break on old data, which makes an incident but no new discrepancy.
        and (is_failed_check(one) or (_is_old_breach(one) and not cause.standing))
    )
    return [one for one in failed if not (one.kind == "failed_read" and report.failed)]


def _is_old_breach(one: "DatasetDiscrepancy") -> bool:
    return one.kind == "expectation" and not one.new


def _worst_discrepancies(report: "CrawlReport", has_failures: bool) -> Iterator[str]:
    """Each table's worst discrepancy. After the first crawl, only the new ones."""
    worst = [each.worst for each in catalog().attention(SHOWN, report.source)]
    added = set(report.added)
    shown = [f for f in worst if f.dataset in added or (f.new and f.dataset in report.flagged)]
    if shown:
        yield (
            "\nWhat is newly wrong:" if any(found.new for found in shown) else "\nWhat looks wrong:"
        )
        yield from (f"  {discrepancy_line(found)}" for found in shown)
    others = len(report.flagged.keys() - {found.dataset for found in shown})
    if shown and others:
        yield dim(f"  {counted(others, 'more table has', 'more tables have')} discrepancies.")
    elif others and len(worst) == SHOWN and worst[-1].new:  # more may be new than were fetched
        yield f"\n{counted(others, 'table has', 'tables have')} discrepancies."
    elif others and not has_failures:
        yield f"\nNothing is newly wrong. Older discrepancies remain in {counted(others, 'table')}."


def _report(report: "CrawlReport") -> Iterator[str]:
    yield from summary(report)
    if names := [*report.flagged, *report.changed, *report.added]:
        yield "\nNext:"
        if report.flagged or report.failed:
            yield f"  {suggest('causes')}"
        if report.changed:
            yield f"  {suggest('diff', report.changed[0])}"
        tables = (name for name in names if not language_of(name))
        yield f"  {suggest('show', next(tables, names[0]))}"
        yield f"  {suggest('search', 'WORDS')}"


@contextmanager
def progress_bar() -> Iterator["Progress | None"]:
    """On a terminal only, and gone once the crawl is done."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Listing", total=None)
        yield lambda done, total: bar.update(
            task, completed=done, total=total, description="Reading" if done < total else "Linking"
        )


def _seconds(_ctx: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (interval := parse_interval(text) or parse_interval(f"{text}s")):
        raise click.BadParameter(f"{text!r} is not an interval, such as 30s, 15m, 6h or 1d.")
    return interval.total_seconds()


def _plan(plan: "ScanPlan") -> Iterator[str]:
    due = [scan for scan in plan.scans if scan.action != "unchanged"]
    read = counted(sum(scan.action == "read" for scan in due), "table")
    size = f", about {plan.size / 1e6:,.1f} MB" if plan.size else ""
    unchanged = len(plan.scans) - len(due)
    yield f"{bold(plan.source)}: would read {read}{size}, and skip {unchanged:,} unchanged."
    rows = ((s.name, "push down" if s.pushed_down else s.action, s.rows, s.size) for s in due)
    yield from table(("name", "action", "rows", "bytes"), rows)


def _as_list(result: Any) -> list[Any]:
    return result if isinstance(result, list) else [result]


def _repeated(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--every`. A run that fails is reported, and the next one still comes."""

    @click.option("--every", metavar="INTERVAL", callback=_seconds, help="Repeat, such as 15m.")
    @wraps(command)
    def run(every: float | None, **arguments: Any) -> None:
        if every is None:
            command(**arguments)
        while every:
            began = time.monotonic()
            with suppress(SystemExit):
                try:
                    with click.Context(main, obj=options()) as each:  # which closes the catalog
                        each.params = arguments
                        command(**arguments)
                except GroundError as error:
                    click.echo(f"Error: {safe(error, lines=True)}", err=True)
            time.sleep(max(0, began + every - time.monotonic()))

    return run


@main.command()
@click.argument("source", required=False)
@click.option("--name", help="The source's name. [default: the last part of its path]")
@click.option("--no-wait", is_flag=True, help="On a cluster, return once the workers have the job.")
@click.option("--dry-run", is_flag=True, help="Say what would be scanned, and read no rows.")
@click.option("--full", is_flag=True, help="Also read files whose size and time are unchanged.")
@_repeated
@prints(
    lambda result: (
        line for each in _as_list(result) for line in (_plan if param("dry_run") else _report)(each)
    ),
    failed=lambda result: not param("dry_run") and any(each.failed for each in _as_list(result)),
)
def crawl(source: str | None, name: str | None, no_wait: bool, full: bool, dry_run: bool) -> object:
    """Catalog a folder, a file, a URL or a named source; by default, every named source.

    Run it again to record what has changed.
    """
    if name and source is None:
        raise click.UsageError("--name needs a source.")
    if dry_run and source is None:
        return [catalog().plan_crawl(each.name) for each in catalog().configured_sources()]
    if dry_run and source:
        return catalog().plan_crawl(source, name)
    try:
        with progress_bar() as progress:
            if source is None:
                return catalog().crawl_all(progress=progress, wait=not no_wait, full=full)
            return catalog().crawl(source, name, progress=progress, wait=not no_wait, full=full)
    except KeyboardInterrupt:
        click.echo("\nWhat was recorded is kept, and the next crawl goes on from there.", err=True)
        raise


def _registered(entry: "Dataset | Script") -> Iterator[str]:
    yield f"Registered {bold(entry.name)}, version {entry.version}."
    yield from (f"Warning: {safe(warning)}" for warning in entry.warnings)


@main.command()
@click.argument("source")
@click.option("--name", help="Its name. [default: the one that a crawl would give it]")
@description_option
@owner_option
@tag_option
@click.option("--input", "inputs", multiple=True, help="A dataset that it is made from, or reads.")
@click.option("--output", "outputs", multiple=True, help="A dataset that this script writes.")
@click.option("--dialect", help="Of SQL, by sqlglot's name for it.")
@prints(_registered)
def register(
    source: str,
    tags: tuple[Any, ...],
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    **rest: Any,
) -> "Dataset | Script":
    """Catalog one dataset or script, with what you know of it."""
    return catalog().register(
        source, tags=dict(tags), inputs=inputs or None, outputs=outputs or None, **rest
    )


@main.command()
@click.argument("source")
@prints(lambda names: [f"Marked {counted(len(names), 'item')} removed. Their history stays."])
def remove(source: str) -> list[str]:
    """Retire a source that was crawled by mistake, or one dataset or script."""
    from pathlib import Path

    known = {found.name for found in catalog().sources()}
    is_path = source not in known and Path(source).is_dir()
    return catalog().remove(str(Path(source).resolve()) if is_path else source)


@main.command()
@click.argument("source")
@click.argument("location")
@prints(lambda moved: table(("name", "uri"), [(moved.name, moved.uri)]))
def move(source: str, location: str) -> "Source":
    """Say that a source is now at LOCATION. Its history, labels and rules stay."""
    from ground.model.sources import source_uri

    return catalog().move_source(source, source_uri(location))


@main.command()
@prints(lambda found: table(("name", "uri"), ((source.name, source.uri) for source in found)))
def sources() -> list["Source"]:
    """List the sources that have been crawled."""
    return catalog().sources()
