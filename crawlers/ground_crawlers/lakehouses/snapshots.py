"""From a table's snapshots to its versions, whichever format keeps them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ground.catalog.ingest.crawler import Found
from ground.model.dataset import SNAPSHOT, Declared
from ground_crawlers.drivers import spooled_table

if TYPE_CHECKING:
    import pyarrow as pa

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
    rows: Callable[[], "pa.RecordBatchReader"]


def versions_of(
    table_id: str, snapshots: Sequence[Snapshot], size: int, description: str | None
) -> Iterator[Found]:
    """A version for each of `snapshots`, oldest first, of a table that now takes `size` bytes."""
    *earlier, newest = snapshots[-MAX_SNAPSHOTS:]
    first_read = len(earlier) - min(EARLIER_READ, EARLIER_BYTES // max(size, 1))
    for position, snapshot in enumerate([*earlier, newest]):
        found = Found(
            _columns(snapshot.schema()),
            description=description,
            tags={SNAPSHOT: snapshot.id},
            snapshot=f"{table_id}@{snapshot.id}",
            modified=snapshot.time,
        )
        if position >= first_read:
            try:
                reader = snapshot.rows()
                with spooled_table(reader.schema, reader) as table:
                    yield replace(found, content=table)
                continue
            except OSError:  # a vacuum deletes the files of old snapshots
                if snapshot is newest:
                    raise
        yield found


def _columns(schema: "pa.Schema") -> list[Declared]:
    from ground.tables import type_name

    return [Declared(field.name, type_name(field.type)) for field in schema]


def rename_options(options: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, str]:
    """fsspec's options under another library's names. Any that it has no name for pass as is."""
    return {names.get(key, key): str(value) for key, value in options.items()}
