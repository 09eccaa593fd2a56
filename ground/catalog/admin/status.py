"""What takes the room in a catalog."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ground.catalog.core.change_log import follow_log
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records import alerts, causes, datasets, runs, stewardship
from ground.catalog.core.space import scan_raw
from ground.catalog.retention import Retention
from ground.model.codec import encode
from ground.storage.ports import GraphStore

_PARTS = {
    datasets.ANALYSES.name: "analyses",
    datasets.SKETCHES.name: "sketches",
    datasets.ROW_INDEXES.name: "row indexes",
    datasets.CODE.name: "code",
    runs.RUN_RECORDS.name: "runs",
    alerts.DIGESTS.name: "alerts",
    causes.CAUSES.name: "causes",
    stewardship.USAGE_COUNTS.name: "usage",
}


@dataclass(frozen=True, slots=True)
class StoredPart:
    """One kind of thing that a catalog keeps. `retention_days` is None if it is kept for ever."""

    name: str
    count: int
    bytes: int
    retention_days: int | None


@operation("GET /status", "admin")
def status(ctx: Context) -> list[StoredPart]:
    """What takes the room, largest first. It reads the whole catalog."""
    keep = ctx.settings.section("retention", Retention)
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for part, size in _sizes(ctx.store):
        counts[part] += 1
        sizes[part] += size
    return [
        StoredPart(part, counts[part], size, getattr(keep, part, None))
        for part, size in sizes.most_common()
    ]


def _sizes(store: GraphStore) -> Iterator[tuple[str, int]]:
    for batch in follow_log(store):
        yield from (("change log", len(encode(commit))) for commit in batch.commits)
        yield from (("versions", len(encode(version))) for version in batch.versions.values())
    for space in store.spaces():
        part = _PARTS.get(space, "other records")
        yield from ((part, len(key) + len(value)) for key, value in scan_raw(store, space))
