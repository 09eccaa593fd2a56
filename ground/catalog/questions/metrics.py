"""The metrics that a question names, and the tables behind them and behind dashboards."""

from collections.abc import Iterator
from dataclasses import replace

from ground.catalog.core.context import Context
from ground.catalog.lineage.traversal import lineage
from ground.model.dataset import COLUMNS, CONSUMER
from ground.model.lineage import LineageEdge
from ground.model.review import MetricContext
from ground.model.search import Hit

MAX_DEPTH = 6  # a dashboard, its chart, two metrics and a semantic model lie above a table
MAX_EDGES = 200


def tables_and_metrics(
    ctx: Context, hits: list[Hit], limit: int
) -> tuple[list[Hit], list[MetricContext]]:
    """The best tables, and the metrics that rank among them.

    A hit that holds no data, such as a metric or a chart, stands for the tables that it reads.
    """
    heads = ctx.store.latest([hit.id for hit in hits])
    tables: dict[str, Hit] = {}
    metrics = []
    for hit in (hit for hit in hits if hit.id in heads):
        if len(tables) >= limit:
            break
        if not (kind := heads[hit.id].tags.get(CONSUMER)):
            tables.setdefault(hit.id, hit)
            continue
        columns = heads[hit.id].tags.get(COLUMNS, ()) if kind == "metric" else ()
        parts = [edge for column in columns for edge in _from_tables(ctx, hit.id, column)]
        if kind == "metric":
            texts = (f"{e.expression or e.source.column} of {e.source.name}" for e in parts)
            metrics.append(MetricContext(hit.name, hit.description, tuple(dict.fromkeys(texts))))
        for source in (edge.source for edge in parts or _from_tables(ctx, hit.id, None)):
            new = Hit(source.id, source.name, hit.kind, reasons=(f"feeds {hit.name}",))
            found = tables.get(new.id, new)
            tables[new.id] = replace(found, columns=(*found.columns, source.column or ""))
    return list(tables.values())[:limit], metrics


def _from_tables(ctx: Context, id: str, column: str | None) -> Iterator[LineageEdge]:
    """The edges that start at the nearest tables upstream."""
    edges = lineage(ctx, id, column, depth=MAX_DEPTH, limit=MAX_EDGES).edges
    heads, reached = ctx.store.latest({edge.source.id for edge in edges}), {id}
    for edge in edges:  # nearest first
        if edge.target.id in reached and (head := heads.get(edge.source.id)):
            if CONSUMER in head.tags:
                reached.add(edge.source.id)
            else:
                yield edge
