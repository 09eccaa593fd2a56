"""Making a past version of a table again."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ground_api.cli.commands.data_diff import data_diff_lines
from ground_api.cli.common import catalog, main, param, prints, show_command
from ground_api.text import bold, dim, safe, table

if TYPE_CHECKING:
    from ground.model.reproduction import Reproduction


def _lines(made: "Reproduction") -> Iterator[str]:
    yield f"{bold(made.name)}, version {made.version}, in {safe(made.folder)}\n"
    rows = ((one.path, one.version, one.origin or "missing") for one in made.inputs)
    yield from table(("input", "version", "from"), rows)
    if made.equal is None and made.commands:
        yield from ("", *(dim("$ ") + safe(command) for command in made.commands))
    yield ""
    yield from map(safe, (*made.notes, *made.problems))
    if made.diff is not None:
        yield f"With the replacement, {safe(made.path)} changes as follows.\n"
        yield from data_diff_lines(made.diff)
    elif made.equal:
        yield bold(f"{made.path} equals the recorded version.")
    elif made.problems:
        yield bold("The version was not reproduced.")
    elif made.commands:
        yield f"To make {safe(made.path)}, add --run, or run `make` in the folder."


def _has_failed(made: "Reproduction") -> bool:
    if param("replacing"):
        return made.diff is None
    return bool(made.problems) if made.equal is None else not made.equal


def _pairs(_ctx: object, _option: object, given: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in given):
        raise click.BadParameter("Give NAME=FILE, or NAME=VERSION.")
    return {name: value for name, _, value in (pair.partition("=") for pair in given)}


@main.command()
@click.argument("name")
@click.argument("folder")
@click.option("--version", help="The version to make again. [default: the newest]")
@click.option("--run", is_flag=True, help="Run its scripts on this machine, and check the result.")
@click.option(
    "--with",
    "replacing",
    metavar="NAME=FILE",
    multiple=True,
    callback=_pairs,
    help="Run with another script, input or input's version, and show what changes.",
)
@prints(_lines, failed=_has_failed)
def reproduce(
    name: str, folder: str, version: str | None, run: bool, replacing: dict[str, str]
) -> "Reproduction":
    """Write a folder with the scripts and inputs that made a version of a table."""
    return catalog().reproduce(
        name, folder, version, run, replacing=replacing, progress=show_command
    )
