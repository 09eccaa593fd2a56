"""Checking the best joins on the data, where the sketches left a doubt and it may be read.

The server reads only the sources that its settings name. A caller reads files with their own
rights. Both see the rows masked, so a join on a masked column keeps its estimate.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from threading import Semaphore
from typing import TYPE_CHECKING, TypeVar

from ground.catalog.core.context import Context
from ground.catalog.core.operation import Client
from ground.catalog.datasets.reads import dataset
from ground.catalog.recipes.rows import MAX_CONCURRENT_READS, open_rows
from ground.model.dataset import Dataset
from ground.model.errors import GroundError, LimitExceeded
from ground.model.match import Join, JoinStep, Match
from ground.model.names import FILE

if TYPE_CHECKING:
    from ground.tables import Table

Opened = AbstractContextManager["Table"]
Explained = TypeVar("Explained", Match, JoinStep)

MATCHES_VERIFIED = 5  # each costs a read of two tables' key columns
# A guessed join on several columns that proves to match fewer rows goes to the end of the list.
# On one column any match will do, since a table may hold a small part of a key.
LEAST_RATE = 0.01

_slots = Semaphore(MAX_CONCURRENT_READS)  # each verification holds two columns of hashes


@contextmanager
def in_source(ctx: Context, name: str) -> Iterator["Table"]:
    """A dataset's rows as the server may read them. Raises a GroundError unless it has them all."""
    _refuse_if_large(dataset(ctx, name))
    with open_rows(ctx, name) as (table, is_sample):
        if is_sample:
            raise LimitExceeded(f"Only a sample of {name} can be read.")
        yield table


@contextmanager
def on_this_machine(client: Client, name: str) -> Iterator["Table"]:
    """A dataset's local file. Raises a GroundError if it has none, or it is too large."""
    from ground.catalog.recipes.masked_table import open_dataset

    known = client.call(dataset, name)
    if not (known.uri or "").startswith(FILE):
        raise LimitExceeded(f"{known.name} is not a local file.")
    _refuse_if_large(known)
    yield open_dataset(client, name)


def _refuse_if_large(known: Dataset) -> None:
    """Ask the catalog first, so that no warehouse is sent a query whose answer would be dropped."""
    from ground.catalog.joins.measuring import MAX_ROWS

    if (known.rows or 0) > MAX_ROWS:
        raise LimitExceeded(f"{known.name} has over {MAX_ROWS:,} rows.")


def verified_matches(
    matches: Sequence[Match], query: Callable[[], Opened], other: Callable[[str], Opened]
) -> list[Match]:
    """The matches, of which the first few are verified."""
    checked = [verified(match, query(), other(match.id)) for match in matches[:MATCHES_VERIFIED]]
    return sorted([*checked, *matches[MATCHES_VERIFIED:]], key=_is_useless)


def verified(found: Explained, query: Opened, other: Opened) -> Explained:
    """A match or a step with its join measured, or as it was if either table cannot be read."""
    if found.join is None or not _is_in_doubt(found.join):
        return found
    from ground.catalog.joins.measuring import measured

    with _slots, suppress(GroundError, OSError), query as ours, other as theirs:
        join = measured(found.join, ours, theirs)
        return replace(found, join=join, reasons=_restated(found.reasons, found.join, join))
    return found


def _restated(reasons: tuple[str, ...], before: Join, after: Join) -> tuple[str, ...]:
    from ground.related.explaining import claims

    old = claims(before)
    at = reasons.index(old[0]) if old[0] in reasons else 0  # another release may word it otherwise
    return (*reasons[:at], *claims(after), *reasons[at + len(old) :])


def _is_in_doubt(join: Join) -> bool:
    return not join.exact or join.growth is None or join.cardinality == "unknown"


def _is_useless(match: Match) -> bool:
    join = match.join
    if join is None or join.basis or not join.verified:
        return False
    return join.match_rate <= (LEAST_RATE if len(join.on) > 1 else 0)
