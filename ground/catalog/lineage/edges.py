"""Writing the lineage edges between datasets: one for each source, target and producer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from ground.catalog.core.records.lineage import EDGES_BY_PRODUCER
from ground.catalog.core.review_queue import queue_for_review
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.open_edges import is_open
from ground.model.graph import Span
from ground.model.lineage import (
    FLOW,
    HOW,
    OTHER_SOURCE,
    OTHER_VIA,
    RECORDS_RUN,
    VIA,
    VIA_VERSION,
    How,
    Link,
    link_tags,
)
from ground.model.tags import NO_TAGS, Tags

TargetSpan = Literal["closed", "open", "extended"]  # see ground.catalog.lineage.open_edges


@dataclass(frozen=True, slots=True)
class VersionRef:
    """An item and the version that took part. If that is uncertain, `other` is the runner-up."""

    id: str
    version: str | None = None
    other: str | None = None


def edge_key(source: str, target: str, via: str | None) -> str:
    return f"{FLOW}:{source}:{target}:{via or ''}"


def put_edge(
    tx: Transaction,
    source: VersionRef,
    target: VersionRef,
    via: VersionRef | None,
    how: How,
    links: Iterable[Link],
    *,
    fed: bool,
    span: TargetSpan = "closed",
    more: Mapping[str, object] = NO_TAGS,
) -> str:
    """Record that `via` makes `target` from `source`, and return the edge's id.

    An edge that already says so gets no new version. `fed` also asserts that exactly these versions
    produced the target's version, which blame relies on. `more` are further tags. With the `span`
    "extended", an open edge that says the same of an earlier target gets none either.
    """
    key = edge_key(source.id, target.id, via.id if via else None)
    if (edge := tx.find("lineage_edge", key)) is None:
        edge = tx.create("lineage_edge", key, FLOW, source.id, target.id)
        queue_for_review(tx, target.id, "lineage")
        if via:
            tx.put(EDGES_BY_PRODUCER, f"{via.id}\n{edge.id}", edge.id)
    given = {
        HOW: how,
        RECORDS_RUN: fed,
        VIA: via.id if via else None,
        VIA_VERSION: via.version if via else None,
        OTHER_VIA: via.other if via else None,
        OTHER_SOURCE: source.other,
    }
    tags = Tags({k: v for k, v in {**given, **more}.items() if v is not None} | link_tags(links))
    spans = [Span(end.version, end.version) if end.version else None for end in (source, target)]
    head = tx.latest(edge.id)
    if span != "closed" and target.version:
        is_same = head and is_open(head) and [head.source, head.tags] == [spans[0], tags]
        spans[1] = head.target if head and is_same and span == "extended" else Span(target.version)
    if head is None or head.removed or [head.source, head.target, head.tags] != [*spans, tags]:
        tx.add(edge.id, tags, source=spans[0], target=spans[1])
        if fed:
            queue_for_review(tx, target.id, "lineage", target.version)
    return edge.id


def drop_edge(tx: Transaction, id: str) -> None:
    """Remove an edge from the current lineage. Its history stays."""
    head = tx.latest(id)
    if head and not head.removed:
        tx.add(id, {key: head.tags[key] for key in (HOW, VIA) if key in head.tags}, removed=True)
