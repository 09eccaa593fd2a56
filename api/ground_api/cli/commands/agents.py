"""Helping to write SQL, and serving AI agents."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

import click

from ground_api.cli.commands.admin import LOOPBACK, port_error
from ground_api.cli.common import catalog, connection, limit_option, main, options, prints
from ground_api.text import bold, clipped, counted, dim, safe, table

if TYPE_CHECKING:
    from ground.model.review import QuestionContext, Review


def _context(found: "QuestionContext") -> Iterator[str]:
    for metric in found.metrics:
        yield f"{dim('metric')} {bold(metric.name)} {safe(metric.description or '')}".rstrip()
        yield from (f"{dim('from')} {safe(part)}" for part in metric.computed_from)
        yield ""
    for each in found.tables:
        rows = "" if each.rows is None else f" ({counted(each.rows, 'row')})"
        yield bold(each.name) + rows + " " + dim(safe("; ".join(each.reasons)))
        yield from table(
            ("column", "type", "format", "examples", "description"),
            (
                (
                    c.name,
                    c.data_type,
                    clipped(c.format),
                    clipped(c.examples),
                    clipped(c.description),
                )
                for c in each.columns
            ),
        )
        if each.other_columns:
            yield f"{dim('also')} {safe(', '.join(each.other_columns))}"
        yield from (f"{dim('query')} {safe(query)}" for query in each.queries)
        yield from (f"{bold(issue.kind)} {safe(issue.message)}" for issue in each.issues)
        yield ""
    for join in found.joins:
        on = " AND ".join(f"{left} = {right}" for left, right in join.on)
        rates = (rate for rate in join.match_range or [join.match_rate] if rate is not None)
        share = " to ".join(f"{rate:.0%}" for rate in rates)
        how = f"{join.cardinality}, {share} of rows match" if share else "declared"
        yield safe(f"{join.left} joins {join.right} on {on} ({how})")


@main.command()
@click.argument("question", nargs=-1, required=True)
@limit_option(5)
@prints(_context)
def context(question: tuple[str, ...], limit: int) -> "QuestionContext":
    """Show the tables, values and joins that a question needs."""
    return catalog().context(" ".join(question), limit)


def _review(found: "Review") -> Iterator[str]:
    for issue in found.issues:
        yield safe(f"line {issue.line}: " * bool(issue.line) + issue.message)
    yield from (f"{bold('not checked')} {safe(part)}" for part in found.unchecked)
    yield from (f"{dim('note')} {safe(note)}" for note in found.notes)
    if found.passed:
        yield f"No issue was found in its use of {counted(len(found.datasets), 'table')}."


@main.command()
@click.argument("file", type=click.File(encoding="utf-8-sig", errors="replace"), default="-")
@click.option("--dialect", help="One of sqlglot's, such as postgres. [default: guessed]")
@click.option("--schema", help="Where to look first for a table, such as shop/public.")
@prints(_review, failed=lambda found: not found.passed)
def review(file: TextIO, dialect: str | None, schema: str | None) -> "Review":
    """Check the SQL in a file or on standard input, without running it."""
    return catalog(existing=True).review(file.read(), dialect, schema)


@main.command()
@click.option("--port", type=click.IntRange(0, 65535), help="Serve streamable HTTP, not stdio.")
@click.option(
    "--host", default=LOOPBACK, show_default=True, help="Beyond loopback, put TLS in front."
)
@click.option("--write", is_flag=True, help="Add the tools that describe and accept things.")
@click.option(
    "--max-tokens",
    type=click.IntRange(500),
    default=4000,
    show_default=True,
    help="The size of a reply. A longer one is paged.",
)
def mcp(port: int | None, host: str, write: bool, max_tokens: int) -> None:
    """Serve the catalog to AI agents, by the Model Context Protocol."""
    from ground.catalog.core.local_connection import LocalConnection
    from ground.connection import require_catalog, resolve_location
    from ground.model.errors import needs_extra

    with needs_extra("mcp"):
        from ground_api.mcp.server import Backend, create_server, serve_http, serve_stdio

    location = options().location
    require_catalog(location)
    opened = connection()
    backend = Backend(
        opened if isinstance(opened, LocalConnection) else str(resolve_location(location))
    )
    # An empty token is refused, so that an unset variable in a client's settings grants nothing.
    token = os.environ.get("GROUND_TOKEN") if options().token is None else options().token
    server = create_server(backend, token, write=write, max_tokens=max_tokens)
    if port is None:
        backend.check(token)
        serve_stdio(server)
    elif error := port_error(host, port):
        raise click.ClickException(f"Cannot listen on {host}:{port}: {error}. Try another --port.")
    else:
        serve_http(server, backend, host, port, lambda url: click.echo(f"Serving MCP on {url}"))
