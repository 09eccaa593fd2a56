"""What every command shares: the catalog, common options, `--json` and error reporting."""

import atexit
import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from ground.connection import open_connection, require_catalog, resolve_location
from ground.model.errors import GroundError
from ground.model.times import parse_time
from ground_api.text import safe

if TYPE_CHECKING:
    from ground.catalog.catalog import Catalog
    from ground.catalog.core.operation import Connection

GC_THRESHOLD = 10_000  # new objects between collections, most of which come from imports
CONNECTIONS = "ground.connections"  # where a command's context keeps those that it has opened


@dataclass(frozen=True, slots=True)
class GlobalOptions:
    """The options that come before the command's name."""

    location: str | None
    token: str | None
    key: str | None


# How `ground --help` is laid out. Any other command, such as a plugin's, comes last.
SECTIONS = {
    "Fill the catalog": "demo crawl register events sources move remove",
    "Look around": "search datasets show annotate history diff series revert",
    "See what looks wrong": "discrepancies causes cause unchecked blame why impact accept mute "
    "pin rules",
    "Stop it early": "check contract preview",
    "Follow lineage": "lineage reproduce runs workflow unresolved alias unalias",
    "Find related tables": "related links holding",
    "Write SQL, or let an agent": "context review mcp",
    "Work on a file": "profile audit compare cat query split recipe flow griffin",
    "Describe and follow": "describe mark edit glossary usage subscribe unsubscribe "
    "subscriptions alerts notify",
    "Govern": "label policy purge user groups access trail",
    "Model anything": "item changes",
    "Run it": "serve token status verify reindex export import worker queue ready",
}


class _SectionedGroup(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = dict(sorted(self.commands.items()))
        for title, names in (*SECTIONS.items(), ("More", " ".join(left))):
            commands = [(name, left.pop(name)) for name in names.split() if name in left]
            rows = [(f"{name:13}", each.get_short_help_str(limit=120)) for name, each in commands]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GroundError as error:
            raise click.ClickException(safe(error, lines=True)) from None


@click.group(
    cls=_SectionedGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--catalog",
    metavar="LOCATION",
    help="A folder, a .toml file or a URL. [default: $GROUND_CATALOG, or your data folder]",
)
@click.option("--token", help="For a URL. $GROUND_TOKEN keeps it out of your shell's history.")
@click.option("--idempotency-key", metavar="KEY", help="A write repeated with it adds nothing.")
@click.version_option(package_name="ground-catalog", prog_name="ground")
@click.pass_context
def main(
    ctx: click.Context, catalog: str | None, token: str | None, idempotency_key: str | None
) -> None:
    """Catalog a data lake, flag what looks wrong in it, and trace that to its cause.

    Start with `ground crawl FOLDER`, or with `ground demo`.
    """
    ctx.obj = GlobalOptions(catalog, token, idempotency_key)
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # or Python scans every module for garbage as it exits


def options() -> GlobalOptions:
    chosen: GlobalOptions = click.get_current_context().obj
    return chosen


def param(name: str) -> Any:
    """An argument or option of the command that is running."""
    return click.get_current_context().params[name]


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause the garbage collector while a block imports modules, which are never garbage."""
    known = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > known:
            gc.freeze()  # so that later collections skip the new modules too
        gc.enable()


def catalog(*, existing: bool = False) -> "Catalog":
    """The catalog that the command line names, open until the command ends.

    With `existing`, a mistyped folder is an error, and does not become a new, empty catalog.
    """
    with gc_paused():
        from ground.catalog.catalog import Catalog

    if existing:
        require_catalog(options().location)
    return Catalog(connection(), options().key or None)


def connection() -> "Connection":
    """The connection to that catalog, which a command opens only once."""
    command, place = click.get_current_context(), resolve_location(options().location)
    opened: dict[object, Connection] = command.meta.setdefault(CONNECTIONS, {})
    if place not in opened:
        with gc_paused():
            opened[place] = open_connection(place, options().token)
        command.call_on_close(opened[place].close)
    return opened[place]


def suggest(*words: str) -> str:
    """A command to run next, on the same catalog."""
    import shlex

    from ground.model.names import without_credentials

    location = options().location
    where = ["--catalog", without_credentials(location)] if location else []
    return safe(shlex.join([_program(), *where, *words]))


def all_clear(message: str) -> str:
    """`message`, unless the catalog is empty: a mistyped location must not pass for good news."""
    return message if catalog().datasets(limit=1) else empty_catalog_note()


def empty_catalog_note() -> str:
    return f"This catalog has no datasets. Try: {suggest('crawl', 'FOLDER')}"


def _read_an_empty_catalog() -> bool:
    is_open = CONNECTIONS in click.get_current_context().meta
    return is_open and not catalog().datasets(limit=1)


def show_command(command: str) -> None:
    """Say what is about to be run."""
    click.echo(f"$ {safe(command)}", err=True)


def _program() -> str:
    """How to start this program again, which may be in an environment that is not activated."""
    import shutil

    started = sys.argv[0]
    return started if started.endswith("/ground") and not shutil.which("ground") else "ground"


def prints(
    lines: Callable[[Any], Iterable[str]], failed: Callable[[Any], object] = lambda _: False
) -> Callable[[Callable[..., object]], Callable[..., None]]:
    """Print what a command returns: as `lines` for people, or with `--json`.

    The exit status is 1 if the result has `failed`.
    """

    def decorate(command: Callable[..., object]) -> Callable[..., None]:
        @click.option(
            "--json", "as_json", is_flag=True, help="Print JSON, as the REST API gives it."
        )
        @wraps(command)
        def run(as_json: bool, **arguments: Any) -> None:
            result = command(**arguments)
            text = "" if as_json else "\n".join(lines(result))
            if as_json:
                from ground.remote.wire import to_json

                click.echo(to_json(result))
            elif text:
                click.echo(text)
            else:
                click.echo("There are none.", err=True)
            if result == [] and not text and _read_an_empty_catalog():
                click.echo(empty_catalog_note(), err=True)
            if failed(result):
                raise SystemExit(1)

        return run

    return decorate


class _Time(click.ParamType[datetime]):
    name = "time"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        try:
            return parse_time(value)
        except GroundError as error:
            self.fail(str(error))


class _Tag(click.ParamType[tuple[str, Any]]):
    name = "key[=value]"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, Any]:
        from ground.model.tags import parse_tag

        return parse_tag(value)


TIME, TAG = _Time(), _Tag()

as_of_option = click.option(
    "--as-of", type=TIME, help="Answer as at this time, or this long ago (3d)."
)
tag_option = click.option("--tag", "tags", type=TAG, multiple=True, help="Such as gold, or tier=2.")
description_option = click.option("--description", help="In Markdown.")
owner_option = click.option("--owner", help="Whom to ask about it, and to alert.")


def limit_option(default: int | None = None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        "--limit", type=int, default=default, show_default=True, help="The most to list."
    )
