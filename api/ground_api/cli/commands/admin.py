"""Administering a catalog: serving, tokens, verifying, exporting and importing."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import click

from ground_api.cli.common import catalog, main, options, prints, suggest
from ground_api.text import counted, safe, table

if TYPE_CHECKING:
    from ground.catalog.admin.export_import import Imported
    from ground.catalog.admin.status import StoredPart
    from ground.catalog.admin.verify import Verification
    from ground.model.access import NewToken, Role, Token

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8080


def port_error(host: str, port: int) -> str | None:
    """Why the port cannot be listened on, or None if it can."""
    import os
    import socket

    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        return os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
    return None


def run_server(
    location: str | None,
    host: str,
    port: int,
    workers: int | None,
    greet: Callable[[str], Iterable[str]],
) -> None:
    """Serve until stopped. `greet` takes the URL, and returns the lines to print."""
    from ground.connection import resolve_location
    from ground_api.server import GunicornServer

    place = resolve_location(location)
    if isinstance(place, str):
        raise click.UsageError("To serve a catalog, name its folder or its .toml file, not a URL.")
    if error := port_error(host, port):
        raise click.ClickException(f"Cannot listen on {host}:{port}: {error}. Try another --port.")
    GunicornServer(place, host, port, workers, lambda url: click.echo("\n".join(greet(url)))).run()


@main.command()
@click.option(
    "--port",
    default=DEFAULT_PORT,
    type=click.IntRange(0, 65535),
    show_default=True,
    help="With 0, any free one.",
)
@click.option(
    "--host", default=LOOPBACK, show_default=True, help="Beyond loopback, put TLS in front."
)
@click.option(
    "--workers", type=click.IntRange(1), help="Processes. [default: one for each core, up to 8]"
)
def serve(port: int, host: str, workers: int | None) -> None:
    """Serve the web app and the REST API."""
    catalog().close()  # so that a broken catalog or setting is reported before the port opens
    create = suggest("token", "create", "NAME", "--role", "admin")

    def greet(url: str) -> Iterator[str]:
        yield f"Ground is serving on {url}. Open it in a browser, and paste a token to sign in:\n"
        yield f"  {create}\n"
        yield "Programs send a token too, to every route of the API but health:\n"
        yield f"  export GROUND_TOKEN=$({create})"
        yield f"  ground --catalog {url} search WORDS"
        yield f'  curl -H "Authorization: Bearer $GROUND_TOKEN" {url}/api/v1/openapi.json'

    run_server(options().location, host, port, workers, greet)


@main.group()
def token() -> None:
    """Make, list and revoke the tokens that the REST API asks for."""


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["reader", "writer", "admin"]),
    default="reader",
    show_default=True,
    help="What its holder may do.",
)
@click.option("--days", type=float, default=90, show_default=True, help="Until it expires.")
@prints(lambda made: [made.token])
def create(name: str, role: "Role", days: float) -> "NewToken":
    """Print a new token. It cannot be shown again."""
    return catalog().create_token(name, role, days)


@token.command("list")
@prints(
    lambda found: table(("name", "role", "expires"), ((t.name, t.role, t.expires) for t in found))
)
def list_tokens() -> list["Token"]:
    """List the tokens that work."""
    return catalog().tokens()


@token.command()
@click.argument("name")
@prints(lambda name: [f"Revoked {safe(name)}."])
def revoke(name: str) -> str:
    """Stop a token from working."""
    return catalog().revoke_token(name)


def _stored_parts(parts: list["StoredPart"]) -> Iterator[str]:
    from rich.filesize import decimal

    def kept(days: int | None) -> str:
        return counted(days, "day") if days else "for ever"

    rows = ((p.name, p.count, decimal(p.bytes), kept(p.retention_days)) for p in parts)
    yield from table(("what", "count", "size", "kept in full"), rows)
    yield f"{decimal(sum(part.bytes for part in parts))} in all, without the search index."


@main.command()
@prints(_stored_parts)
def status() -> list["StoredPart"]:
    """Show what takes the room in the catalog."""
    return catalog(existing=True).status()


def _verification(result: "Verification") -> Iterator[str]:
    yield from map(safe, result.faults)
    found = counted(len(result.faults), "fault") if result.faults else "no fault"
    checked = f"{counted(result.items, 'item')} and {counted(result.versions, 'version')}"
    yield f"Checked {checked}: {found}."


@main.command()
@prints(_verification, failed=lambda result: result.faults)
def verify() -> "Verification":
    """Check the model's invariants, and the index against the graph."""
    return catalog(existing=True).verify()


@main.command()
@prints(lambda count: [f"Indexed {counted(count, 'item')}."])
def reindex() -> int:
    """Build the search index afresh. The old one answers until the new one is ready."""
    return catalog(existing=True).reindex()


@main.command()
@click.argument("file", type=click.Path(dir_okay=False))
@prints(lambda written: [f"Exported to {safe(written['file'])}."])
def export(file: str) -> dict[str, str]:
    """Write the whole catalog to a file, as JSON Lines."""
    catalog(existing=True).export(file)
    return {"file": file}


@main.command("import")
@click.argument("file", type=click.Path(dir_okay=False))
@prints(lambda result: [f"Imported {counted(result.commits, 'commit')}."])
def import_(file: str) -> "Imported":
    """Fill an empty catalog from an export, with its ids and history."""
    return catalog().import_(file)
