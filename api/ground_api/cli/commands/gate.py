"""The commands that stop a fault before it spreads."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ground.model.errors import NotFound
from ground.model.times import SQL_TIMEOUT_SECONDS
from ground_api.cli.commands.profiling import is_file_or_url
from ground_api.cli.common import catalog, main, prints
from ground_api.reports import checks, previews

if TYPE_CHECKING:
    from ground.model.contracts import CheckReport
    from ground.model.preview import Preview

Formats = Mapping[str, Callable[[Any], Iterable[str]]]


def _format_option(formats: Formats) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    choices = click.Choice([*formats, "json"])
    return click.option("--format", "form", type=choices, default="text", help="How to print it.")


def _lines(formats: Formats) -> Callable[[Any], Iterable[str]]:
    def lines(result: Any) -> Iterable[str]:
        from ground.remote.wire import to_json

        form = click.get_current_context().params["form"]
        return formats[form](result) if form in formats else [to_json(result).decode()]

    return lines


CHECK_FORMATS: Formats = {"text": checks.text, "junit": checks.junit, "markdown": checks.markdown}


@main.command()
@click.argument("table", required=False)
@click.option("--contract", metavar="FILE", help="An ODCS file. [default: those in the catalog]")
@click.option(
    "--timeout",
    type=click.IntRange(1),
    default=SQL_TIMEOUT_SECONDS,
    show_default=True,
    help="Seconds for each SQL rule.",
)
@click.option("--allow-unchecked", is_flag=True, help="Pass even if some rules could not be run.")
@_format_option(CHECK_FORMATS)
@prints(_lines(CHECK_FORMATS), failed=lambda report: not report.passed)
def check(
    table: str | None, contract: str | None, timeout: int, allow_unchecked: bool, form: str
) -> "CheckReport":
    """Check a file, a table, a source or the catalog. Exits 1 on a broken rule or a new cause."""
    report = _check(table, contract, timeout)
    if not allow_unchecked:
        return report
    results = (replace(r, blocking=r.blocking and r.status == "failed") for r in report.results)
    return report.of(results)


def _check(table: str | None, contract: str | None, timeout: int) -> "CheckReport":
    from ground.model.names import language_of

    if table and not contract and language_of(table) == "contract" and Path(table).is_file():
        table, contract = None, table
    if contract and (table is None or is_file_or_url(table)):
        import ground

        return ground.check(table, contract, timeout=timeout)
    try:
        return catalog(existing=True).check(table, contract=contract, timeout=timeout)
    except NotFound as error:
        hint = " Crawl it, or give a contract with --contract." * is_file_or_url(table or "\0")
        raise NotFound(f"{error}{hint}") from None


@main.command()
@click.argument("name")
@prints(lambda text: [text.rstrip("\n")])
def contract(name: str) -> str:
    """Draft an ODCS contract from what a dataset has always been."""
    return catalog(existing=True).draft_contract(name)


PREVIEW_FORMATS: Formats = {"text": previews.text, "markdown": previews.markdown}


@main.command()
@click.argument("folder")
@click.option("--against", metavar="PLACE", help="The folder or schema where the branch is built.")
@_format_option(PREVIEW_FORMATS)
@prints(_lines(PREVIEW_FORMATS), failed=lambda found: found.breaking)
def preview(folder: str, against: str | None, form: str) -> "Preview":
    """Show what merging a working tree would break and change. Exits 1 if anything breaks."""
    return catalog(existing=True).preview(folder, against)
