"""Version history, diffs and the change log."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import click

from ground_api.cli.common import TIME, all_clear, as_of_option, catalog, limit_option, main, prints
from ground_api.text import (
    EXTREMES,
    bold,
    cell,
    change_factor,
    clipped,
    contrasted,
    dim,
    exact,
    more,
    safe,
    table,
    unified,
)

if TYPE_CHECKING:
    from ground.model.changes import Diff, ItemChange, MetricDiff
    from ground.model.graph import Commit, Version

SHORT_COMMIT = 10


def version_lines(versions: list["Version"]) -> Iterator[str]:
    """A history, with parents shown only where it is not a straight line."""
    from ground.model.changes import summarise_change
    from ground.model.dataset import CONTENT
    from ground.model.projects import AUTHOR, COMMIT

    by_id = {version.id: version for version in versions}
    straight = {oldest.id: oldest.parents[:1] for oldest in versions[-1:]}
    straight |= {later.id: (earlier.id,) for later, earlier in pairwise(versions)}

    def row(version: "Version") -> tuple[object, ...]:
        change = summarise_change(
            version, by_id.get(version.parents[0]) if version.parents else None
        )
        commit = version.tags.get(COMMIT, "")[:SHORT_COMMIT]
        parents = version.parents if version.parents != straight.get(version.id) else None
        author = version.tags.get(AUTHOR) if CONTENT not in version.tags else None
        return version.id, version.time, author or version.author, change, commit, parents

    header = ("version", "time", "author", "change", "commit", "follows")
    yield from table(header, map(row, versions))
    yield from more(versions) if versions else ["It has no version yet."]


@main.command()
@click.argument("name")
@as_of_option
@limit_option()
@prints(version_lines)
def history(name: str, as_of: datetime | None, limit: int | None) -> list["Version"]:
    """List the versions of a dataset, a script or any node, newest first."""
    return catalog().history(name, as_of, limit)


def _metric_row(change: "MetricDiff") -> tuple[object, ...]:
    before, after = change.before, change.after
    factor = change_factor(before, after)
    shown = map(exact, (before, after)) if change.figure in EXTREMES else contrasted(before, after)
    return change.figure, change.column, *(clipped(text, 40) for text in shown), factor


def _differences(found: "Diff | list[ItemChange]") -> Iterator[str]:
    if isinstance(found, list):
        yield from table(("change", "name", "kind"), ((c.state, c.name, c.kind) for c in found))
        if not found:
            yield all_clear("Nothing changed.")
        return
    yield f"{bold(found.name)}: {found.before or 'nothing'} → {found.after}"
    if found.rows:
        yield safe(str(found.rows)) + "."
    before, after = found.tags.before, found.tags.after
    rows = [
        *(
            ("column", c.name, c.before or "(absent)", c.after or "(absent)", "")
            for c in found.columns
        ),
        *map(_metric_row, found.figures),
        *(
            ("tag", k, clipped(exact(before.get(k))), clipped(exact(after.get(k))), "")
            for k in {**before, **after}
        ),
    ]
    yield from table(("what", "of", "before", "after", "factor"), rows)
    yield from unified(found.text or "")
    if found.removed:
        yield "It was removed."
    elif not (rows or found.text or found.rows):
        yield dim("No difference in schema, metrics or tags.")


@main.command()
@click.argument("name", required=False)
@click.argument("before", required=False)
@click.argument("after", required=False)
@click.option("--since", type=TIME, help="Compare two times of the whole catalog instead.")
@click.option("--until", type=TIME, help="The second of those times. [default: now]")
@prints(_differences)
def diff(
    name: str | None, since: datetime | None, until: datetime | None, **versions: Any
) -> "Diff | list[ItemChange]":
    """Compare two versions of NAME (by default its last two), or two times of the catalog."""
    if name and not (since or until):
        return catalog().diff(name, **versions)
    if since and not name:
        return catalog().diff_catalog(since, until)
    raise click.UsageError("Give either a NAME, or --since.")


def _commits(commits: Any) -> Iterator[str]:
    rows = ((c.number, c.time, c.author, len(c.versions), clipped(c.items)) for c in commits)
    yield from table(("commit", "time", "author", "versions", "items"), rows)
    yield dim(f"For what follows: --cursor {safe(cell(commits.next))}")


@main.command()
@click.option("--cursor", help="Where an earlier call left off.")
@limit_option(1000)
@prints(_commits)
def changes(cursor: str | None, limit: int) -> list["Commit"]:
    """Read the change log, oldest first."""
    return catalog().changes(cursor, limit)


@main.command()
@click.argument("name")
@click.argument("version")
@prints(lambda version: [f"Reverted, as version {version.id}."])
def revert(name: str, version: str) -> "Version":
    """Make an item what it was in VERSION, as a new version."""
    return catalog().revert(name, version)
