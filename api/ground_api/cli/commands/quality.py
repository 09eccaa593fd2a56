"""Listing discrepancies, auditing a file, and accepting or pinning."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ground.model.errors import Invalid, NotFound
from ground_api.cli.commands.blame import NEW, discrepancy_line
from ground_api.cli.commands.causes import cause_lines, nothing_wrong, unchecked_lines
from ground_api.cli.commands.profiling import (
    is_file_or_url,
    layout_option,
    part_option,
    table_and_mask,
)
from ground_api.cli.common import (
    as_of_option,
    catalog,
    limit_option,
    main,
    options,
    param,
    prints,
    suggest,
)
from ground_api.text import bold, clipped, counted, dim, more, safe, table

if TYPE_CHECKING:
    from ground.model.dataset import DatasetDiscrepancy
    from ground.model.discrepancy import (
        AuditReport,
        AuditSummary,
        ColumnStructure,
        Discrepancy,
        Gate,
    )
    from ground.model.quality_rules import Acceptance, Rules

SHOWN = 3  # examples of each group

all_option = click.option(
    "--all", "every", is_flag=True, help="Show more than a few of each group."
)


def _group(
    place: str, count: int, examples: Sequence["Discrepancy"], shown: int | None
) -> Iterator[str]:
    first = examples[0]
    noun = "cell" if first.column else "row"
    size = f", {counted(count, noun)}" if first.row or count > 1 else ""
    new = f"  {NEW}" if getattr(first, "new", False) else ""
    yield f"{bold(place)}  {dim(first.kind + size)}{new}"
    yield f"  {safe(first.reason)}"
    for found in examples[:shown]:
        if example := _example(found):
            yield f"    {example}"
    yield ""


def _example(found: "Discrepancy") -> str:
    words = [dim(found.id)] if hasattr(found, "id") else []
    if found.row:
        words.append(safe(found.key) if found.key else f"row {found.row}")
    if found.value is not None:
        words.append(f'"{clipped(found.value)}"')
    if found.suggestion is not None:
        words.append(f'{dim("likely")} "{clipped(found.suggestion)}"')
    return "  ".join(words)


def _is_overview() -> bool:
    """Whether `discrepancies` is to show the catalog's causes, and not list them one by one."""
    return not any(map(param, ("name", "as_of", "every", "as_json")))


def _discrepancy_lines(results: list["DatasetDiscrepancy"]) -> Iterator[str]:
    if _is_overview():
        yield from cause_lines(catalog().causes(param("limit")))
        return
    groups: dict[object, list[DatasetDiscrepancy]] = {}
    for found in results:
        groups.setdefault((found.dataset, found.column, found.kind, found.cause), []).append(found)
    for group in groups.values():
        place = " ".join(filter(None, (group[0].dataset, group[0].column)))
        yield from _group(place, group[0].count, group, None if param("every") else SHOWN)
    yield from more(results)
    if results:
        yield f"Next: {suggest('blame', results[0].id)}"
        yield f"Fine? {suggest('accept', results[0].id)}"
    yield from _failed_and_unchecked(param("name"), has_none=not results)


def _failed_and_unchecked(name: str | None, *, has_none: bool) -> Iterator[str]:
    """The failed checks and what was not checked, or the all-clear if there is nothing to list."""
    from ground.model.causes import failed_checks

    if param("as_of"):
        yield from ["Nothing was flagged then."] * has_none
        return
    causes = catalog().causes(name=name) if name or has_none else []
    failed = failed_checks(causes, catalog().lookup(name).name if name else None)
    yield from (f"{discrepancy_line(one)}  {dim(f'cause {cause.id}')}" for cause, one in failed)
    if has_none and not failed:
        yield from nothing_wrong(name)
    elif name:
        yield from unchecked_lines(catalog().unchecked(name))


@main.command()
@click.argument("name", required=False)
@as_of_option
@limit_option()
@all_option
@prints(_discrepancy_lines)
def discrepancies(every: bool, **arguments: Any) -> list["DatasetDiscrepancy"]:
    """List what looks wrong in a dataset, or in the whole catalog, by cause and worst first."""
    return [] if _is_overview() else catalog().discrepancies(**arguments)


def _audit(report: "AuditReport") -> Iterator[str]:
    rows = (
        (name, clipped(one.pattern), f"{int(one.coverage * 1000) / 10:g}%", _sample(one))
        for name, one in report.structures.items()
    )
    yield from (f"{dim('note')} {safe(note)}" for note in report.notes)
    yield from table(("column", "structure", "fits", "example"), rows)
    yield ""
    every = param("every")
    examples: dict[object, list[Discrepancy]] = {}
    for found in report.results:
        examples.setdefault((found.column, found.kind, found.cause), []).append(found)
    for group in report.groups:
        if some := examples.get((group.column, group.kind, group.cause)):
            yield from _group(group.column or "rows", group.count, some, None if every else SHOWN)
    total = sum(group.count for group in report.groups)
    summary = (
        f"{counted(total, 'discrepancy', 'discrepancies')}." if total else "Nothing looks wrong."
    )
    yield f"{summary} The audit fails on {report.failed:,}." if report.failed else summary


def _sample(structure: "ColumnStructure") -> str:
    return clipped(structure.forms[0].example, 30) if structure.forms else ""


def _gates(_ctx: object, _option: object, gates: tuple[str, ...]) -> list["Gate"]:
    from ground.model.discrepancy import parse_gate

    try:
        return [parse_gate(word) for words in gates for word in words.split(",")]
    except Invalid as error:
        raise click.BadParameter(safe(error)) from None


@main.command()
@click.argument("source")
@click.option(
    "--fail-on",
    metavar="WHAT",
    multiple=True,
    callback=_gates,
    help='Exit with 1 on "any" discrepancy, on these kinds, or from this confidence up (0.8).',
)
@click.option(
    "--settings",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A ground.toml whose domains to use.",
)
@part_option
@layout_option
@click.option(
    "--limit", type=click.IntRange(1), help="List at most this many, under --all or --json."
)
@all_option
@prints(_audit, failed=lambda report: report.failed)
def audit(
    source: str,
    fail_on: list["Gate"],
    settings: Path | None,
    limit: int | None,
    every: bool,
    **reading: Any,
) -> "AuditReport":
    """Infer the structure of a file, a URL or a dataset, and list what looks wrong in it now."""
    from ground import quality
    from ground.model.names import PART
    from ground.model.settings import Settings
    from ground.model.sources import source_uri
    from ground.structure.settings import declared_domains

    domains = declared_domains(Settings.load(settings)) if settings else []
    rows, mask = table_and_mask(source, **reading)
    audited = quality.audit(rows, domains=domains)
    broken = None
    if not is_file_or_url(source):
        broken = _broken_rules(source)
    elif fail_on:  # by its URI, since a relative path could match the name of another table
        part = reading["part"]
        broken = _broken_rules(source_uri(source) + (PART + part if part else ""))
    report = audited.report(fail_on, every=every or param("as_json"), limit=limit, broken=broken)
    return mask.report(report) if mask else report


def _broken_rules(source: str) -> "AuditSummary":
    """The pins and contracts that a table breaks, if it is in the catalog."""
    from ground.connection import require_catalog
    from ground.model.contracts import as_discrepancies

    try:
        require_catalog(options().location)
        name = catalog().dataset(source).id
    except NotFound:
        return as_discrepancies([])
    results = catalog().check(name).results
    return as_discrepancies(
        one for one in results if one.status == "failed" and one.blocking and one.kind != "cause"
    )


def _scope(one: "Acceptance") -> str:
    return "any value (muted)" if one.is_mute else clipped(one.scope, 40)


def _rules(rules: "Rules") -> Iterator[str]:
    yield from table(("pinned", "structure"), ((c, pin.pattern) for c, pin in rules.pins.items()))
    rows = (
        (one.id, one.column, one.kind, _scope(one), one.hides, one.author, one.time)
        for one in rules.accepted
    )
    yield from table(("accepted", "column", "kind", "what", "hides", "by", "time"), rows)
    if not rules.pins and not rules.accepted:
        yield "Nothing is pinned or accepted."


@main.command()
@click.argument("name")
@prints(_rules)
def rules(name: str) -> "Rules":
    """List a dataset's pinned structures and accepted discrepancies."""
    return catalog().rules(name)


@main.command()
@click.argument("id")
@click.option("--shown", is_flag=True, help="Accept all the values that are listed in its group.")
@click.option("--group", is_flag=True, help="The same as `ground mute`.")
@click.option("--undo", is_flag=True, help="Flag it again.")
@prints(_rules)
def accept(id: str, shown: bool, group: bool, undo: bool) -> "Rules":
    """Accept a discrepancy as fine, so that later versions do not flag it."""
    return catalog().reopen(id) if undo else catalog().accept(id, group, shown)


@main.command()
@click.argument("id")
@click.option("--undo", is_flag=True, help="Turn the check on again.")
@prints(_rules)
def mute(id: str, undo: bool) -> "Rules":
    """Turn off the check that found a discrepancy, in that column, whatever it finds later."""
    return catalog().reopen(id) if undo else catalog().mute(id)


@main.command()
@click.argument("name")
@click.argument("column", required=False)
@click.option("--regex", help="An RE2 pattern to pin, in place of the inferred structure.")
@click.option("--undo", is_flag=True, help="Remove the pin.")
@prints(_rules)
def pin(name: str, column: str | None, regex: str | None, undo: bool) -> "Rules":
    """Require later versions to keep the structure of a column, or of every column."""
    return catalog().unpin(name, column) if undo else catalog().pin(name, column, regex)
