"""OpenLineage events and their runs, aliases, and unresolved dataset names."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from ground_api.cli.common import all_clear, catalog, limit_option, main, prints, suggest
from ground_api.text import bold, clipped, counted, dim, more, safe, table

if TYPE_CHECKING:
    from ground.catalog.stewardship.aliases import Joined, Unresolved
    from ground.model.openlineage import BatchResponse
    from ground.model.run import Run

SHOWN_USERS = 3


def _receipt(receipt: "BatchResponse") -> Iterator[str]:
    for refusal in receipt.failed_events:
        yield f"Event {refusal.index + 1}: {safe(refusal.reason)}"
    yield f"Stored {receipt.summary.successful:,} of {counted(receipt.summary.received, 'event')}."


@main.command()
@click.argument("file", type=click.File("rb"))
@prints(_receipt, failed=lambda receipt: receipt.failed_events)
def events(file: BinaryIO) -> "BatchResponse":
    """Store the OpenLineage events in a file: one to a line, or as one JSON value."""
    from ground.model.codec import parse
    from ground.model.errors import Invalid

    text = file.read()
    try:
        whole = parse(text, Any, what=file.name)
    except Invalid:
        lines = enumerate(text.splitlines(), 1)
        whole = [parse(line, Any, what=f"Line {at}") for at, line in lines if line.strip()]
    return catalog().record_events(whole if isinstance(whole, list) else [whole])


def _runs(runs: list["Run"]) -> Iterator[str]:
    rows = (
        (run.started, run.state, _took(run), run.job, _rows(run), _problem(run)) for run in runs
    )
    yield from table(("started", "state", "took", "job", "rows", "problem"), rows)
    yield from more(runs) if runs else [dim("No run has been reported.")]


def _took(run: "Run") -> str | None:
    return f"{(run.ended - run.started).total_seconds():,.0f} s" if run.ended else None


def _rows(run: "Run") -> list[int]:
    return [run.rows[name] for name in run.outputs if name in run.rows]


def _problem(run: "Run") -> str:
    failed = [f"{c.name}({c.column})" if c.column else c.name for c in run.checks if not c.passed]
    return clipped(run.error or (failed and f"failed {', '.join(failed)}") or "")


@main.command()
@click.argument("name")
@limit_option(20)
@prints(_runs)
def runs(name: str, limit: int) -> list["Run"]:
    """List the runs of a job, or those that wrote or tested a dataset."""
    return catalog().runs(name, limit)


def _joined(joined: "Joined") -> Iterator[str]:
    yield bold(joined.name)
    yield from (f"  is also {safe(name)}" for name in joined.aliases)
    if not joined.aliases:
        yield dim("  is joined to no other dataset")


@main.command()
@click.argument("name")
@click.argument("dataset", required=False)
@prints(_joined)
def alias(name: str, dataset: str | None) -> "Joined":
    """Say that NAME is another name for DATASET. With NAME alone, show its other names."""
    return catalog().alias(name, dataset) if dataset else catalog().aliases(name)


@main.command()
@click.argument("name")
@prints(_joined)
def unalias(name: str) -> "Joined":
    """Separate a dataset from its aliases."""
    return catalog().unalias(name)


def _unresolved(found: list["Unresolved"]) -> Iterator[str]:
    yield from table(("matches no crawled dataset", "named by", "may be"), list(_by_folder(found)))
    for one in (one for one in found if one.problem):
        yield safe(one.problem)
        yield dim(f"  at {', '.join(_first_few(one.places))}")
    yield from more(found) if found else [all_clear("Every reference matches a dataset.")]
    if example := next((one for one in found if one.like), None):
        yield dim(f"If two are one: {suggest('alias', example.name or '', example.like[0])}")


def _by_folder(found: list["Unresolved"]) -> Iterator[tuple[str, list[str], tuple[str, ...]]]:
    """Many names in one folder or schema take one row, since one crawl would match them all."""
    folders: dict[str, list[Unresolved]] = {}
    for one in found:
        if one.name:
            folder = re.match(r".*/|.*\.|.*:|", one.name)
            folders.setdefault(one.name if one.like or not folder else folder[0], []).append(one)
    for name, alike in folders.items():
        if len(alike) > SHOWN_USERS * 2:
            users = tuple(sorted({user for one in alike for user in one.by}))
            yield f"{name}* ({len(alike):,} names; --json lists them)", _first_few(users), ()
        else:
            yield from ((one.name or "", _first_few(one.by), one.like) for one in alike)


def _first_few(names: tuple[str, ...]) -> list[str]:
    rest = len(names) - SHOWN_USERS
    return [*names[:SHOWN_USERS], f"and {rest:,} more"] if rest > 0 else list(names)


@main.command()
@limit_option(200)
@prints(_unresolved)
def unresolved(limit: int) -> list["Unresolved"]:
    """List the references in scripts, manifests and events that match no crawled dataset."""
    return catalog().unresolved(limit)
