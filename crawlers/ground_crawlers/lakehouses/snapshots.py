"""From a table's snapshots to its versions, whichever format keeps them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ground.catalog.ingest.crawler import Found
from ground.model.dataset import SNAPSHOT, Declared
from ground_crawlers.drivers import spooled_table

if TYPE_CHECKING:
    import pyarrow as pa

    from ground.tables import Table

# Of the snapshots made since the last crawl, the rows of the newest are read, within these limits.
# Only the schema of the rest is recorded.
EARLIER_READ = 10
EARLIER_BYTES = 256 << 20
MAX_SNAPSHOTS = 1000


@dataclass(frozen=True, slots=True)
class Snapshot:
    id: str
    time: float | None
    schema: Callable[[], "pa.Schema"]
    rows: Callable[[], "pa.RecordBatchReader | None"]
    """Gives None if the rows cannot be read rightly, and only the schema is to be recorded."""


def versions_of(
    table_id: str,
    snapshots: Sequence[Snapshot],
    size: int,
    description: str | None,
    only: str | None = None,
) -> Iterator[Found]:
    """A version for each of `snapshots`, oldest first, of a table that now takes `size` bytes.

    With `only`, just the snapshot of that id if there is one, or for "" the newest.
    """
    if only is not None:
        snapshots = [each for each in snapshots if only in ("", each.id.partition(" ")[0])][-1:]
        if not snapshots:
            return
    *earlier, newest = snapshots[-MAX_SNAPSHOTS:]
    first_read = len(earlier) - min(EARLIER_READ, EARLIER_BYTES // max(size, 1))
    for position, snapshot in enumerate([*earlier, newest]):
        with ExitStack() as spool:
            content: Table | list[Declared] | None = None
            try:
                content = _columns(snapshot.schema())
                if position >= first_read and (reader := snapshot.rows()) is not None:
                    content = spool.enter_context(spooled_table(reader.schema, reader))
            except Exception:
                # A vacuum deletes an old snapshot's files, and cleaning the log its schema. Each
                # library reports these in errors of its own.
                if snapshot is newest:
                    raise
            if content is not None:
                yield Found(
                    content,
                    description=description,
                    tags={SNAPSHOT: snapshot.id},
                    snapshot=f"{table_id}@{snapshot.id}",
                    modified=snapshot.time,
                )


def _columns(schema: "pa.Schema") -> list[Declared]:
    from ground.tables import type_name

    return [Declared(field.name, type_name(field.type)) for field in schema]


def rename_options(options: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, str]:
    """fsspec's options under another library's names. Any that it has no name for pass as is."""
    flat = {**options.get("client_kwargs", {}), **options}
    return {names.get(key, key): str(flat[key]) for key in flat if key != "client_kwargs"}
