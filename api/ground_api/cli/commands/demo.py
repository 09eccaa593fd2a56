"""Trying Ground on a real lake."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ground_api.cli.commands.admin import DEFAULT_PORT, LOOPBACK, port_error, run_server
from ground_api.cli.commands.ingest import progress_bar, summary
from ground_api.cli.common import catalog, main, options, suggest
from ground_api.text import bold, dim

if TYPE_CHECKING:
    from ground.catalog.catalog import Catalog

MARKER_FILE = ".ground-demo"  # only a folder that has this is ever emptied
BUILDING = "building"  # its text until the folder's own catalog is complete
TOKEN = "demo"


@main.command()
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="ground-demo",
    show_default=True,
    help="Where to build it.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"To serve on. [default: {DEFAULT_PORT}, or any free one]",
)
@click.option("--serve/--no-serve", default=True, help="Whether to serve it afterwards.")
def demo(folder: Path, port: int | None, serve: bool) -> None:
    """Build a lake of real flight data with planted faults, catalog it, and serve it.

    The catalog is in the folder, unless --catalog names another. A second run opens it as it is.
    """
    own = folder / "catalog"
    is_built = not options().location and own.exists() and _marker(folder) == ""
    if not is_built:
        _reset_folder(folder)
    location = str(own) if is_built else options().location or _own_catalog(folder)
    click.get_current_context().obj = replace(options(), location=location)
    opened = catalog()
    if is_built:
        click.echo(f"The demo is already built. To start afresh, delete {folder}.\n")
    else:
        _build(opened, folder)
    click.echo("\n".join(_things_to_try(opened, folder)))
    if serve and not location.startswith(("http://", "https://")):
        _serve(opened, location, port)


def _build(opened: "Catalog", folder: Path) -> None:
    from ground_api.demo.lake import PLANTED, deliveries, write_branch

    for number, delivery in enumerate(deliveries(folder / "lake"), 1):
        click.echo(bold(f"Delivery {number}: New York's flights, {delivery}"))
        with progress_bar() as progress:
            report = opened.crawl(folder / "lake", progress=progress)
        click.echo("\n".join(summary(report)) + "\n")
    write_branch(folder / "lake", folder / "branch")
    (folder / MARKER_FILE).write_text("")
    click.echo(bold("The second delivery has two planted faults:"))
    click.echo("\n".join(f"  - {fault}" for fault in PLANTED))
    click.echo("Whatever else is flagged is in the real data.\n")


def _marker(folder: Path) -> str | None:
    return (folder / MARKER_FILE).read_text() if (folder / MARKER_FILE).exists() else None


def _reset_folder(folder: Path) -> None:
    """The folder's own catalog goes only if it was left half built."""
    if (marker := _marker(folder)) is None and folder.exists() and any(folder.iterdir()):
        raise click.ClickException(f"{folder} holds other files. Give --folder an empty one.")
    for made in ("lake", "branch", "catalog") if marker == BUILDING else ("lake", "branch"):
        shutil.rmtree(folder / made, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER_FILE).write_text("" if options().location else BUILDING)


def _own_catalog(folder: Path) -> str:
    """Its settings name the lake, so that the web app may show its rows and crawl it again."""
    (folder / "catalog").mkdir(mode=0o700)
    (folder / "catalog" / "ground.toml").write_text('[sources.lake]\nuri = "../lake"\n')
    return str(folder / "catalog")


def _things_to_try(opened: "Catalog", folder: Path) -> Iterator[str]:
    from ground_api.demo.lake import BAD_TAILNUM

    fleet, routes = opened.discrepancies("jfk_fleet.csv"), opened.discrepancies("routes.csv")
    planted = {
        "a value traced to its source": [found for found in fleet if found.value == BAD_TAILNUM],
        "and one to an edit": [found for found in routes if (found.value or "").endswith("*")],
    }
    commands = {
        "what a branch would break": ["preview", str(folder / "branch")],
        "a contract that December broke": ["check", "flights.csv"],
        "all that looks wrong, by cause": ["causes"],
        **{purpose: ["blame", examples[0].id] for purpose, examples in planted.items() if examples},
        "a table by its column": ["search", "dep", "delay"],
        "its profile": ["show", "flights.csv"],
        "what the second delivery changed": ["diff", "flights.csv"],
        "where a column comes from": ["lineage", "jfk_fleet.csv", "--column", "aircraft"],
        "what joins": ["related", "flights.csv", "--column", "tailnum"],
        "what unions": ["related", "departures_jfk.csv", "--task", "union"],
    }
    yield bold("Try:")
    for purpose, words in commands.items():
        yield f"  {suggest(*words)}  {dim('# ' + purpose)}"


def _serve(opened: "Catalog", location: str, port: int | None) -> None:
    import loky

    if any(token.name == TOKEN for token in opened.tokens()):
        opened.revoke_token(TOKEN)
    secret = opened.create_token(TOKEN, "writer").token
    opened.close()
    # The server forks, and a pool of crawl workers that it inherited would never answer.
    loky.get_reusable_executor(reuse=True).shutdown()

    def greet(url: str) -> Iterator[str]:
        yield f"\nServing on {url} until you press Ctrl-C. Open it, and sign in with this token:"
        yield f"\n  {secret}\n"
        yield "Or in another terminal:"
        yield f"  export GROUND_TOKEN={secret}"
        yield f'  curl -H "Authorization: Bearer $GROUND_TOKEN" "{url}/api/v1/search?q=tailnum"'

    if port is None:
        port = 0 if port_error(LOOPBACK, DEFAULT_PORT) else DEFAULT_PORT
    run_server(location, LOOPBACK, port, None, greet)
