"""What reads a project's tables and holds no data: exposures, semantic models and metrics."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from ground.model.projects import Exposure
from ground_crawlers.dbt.artifacts import Artifact, ManifestNode, SemanticField

AGGREGATES = {
    "average": "avg({})",
    "count_distinct": "count(DISTINCT {})",
    "sum_boolean": "sum({})",
}


def owner_of(node: ManifestNode, document: Artifact) -> str | None:
    """An exposure's own owner, or else the one in `meta`, or else its group's."""
    name = node.group or (node.config and node.config.group)
    groups = (group.owner for group in document.groups.values() if group.name == name)
    stated = _meta(node).get("owner")
    owner = node.owner or (stated if isinstance(stated, str) else None) or next(groups, None)
    return str(owner or "") or None


def tags_of(node: ManifestNode) -> dict[str, Any]:
    contract = node.config and node.config.contract
    by_column = [f"{c.name}: {tag}" for c in node.columns.values() for tag in c.tags or ()]
    tags = {
        "dbt.tags": sorted(set(node.tags or ())),
        "dbt.column_tags": by_column,
        "dbt.group": node.group or (node.config and node.config.group),
        "dbt.access": node.access != "protected" and node.access,  # the default says nothing
        "dbt.contract": contract and contract.enforced,
        "dbt.label": node.label,
    }
    meta = {
        f"dbt.meta.{key:.200}": value if isinstance(value, str | bool) else json.dumps(value)
        for key, value in _meta(node).items()
    }
    return {key: value for key, value in tags.items() if value} | meta


def _meta(node: ManifestNode) -> dict[str, Any]:
    return {**((node.config and node.config.meta) or {}), **(node.meta or {})}


def consumers(
    document: Artifact, inputs_of: Callable[[ManifestNode], tuple[str, ...]]
) -> Iterator[Exposure]:
    """A query calls its inputs input_0, input_1 and so on."""

    def consumer(key: str, node: ManifestNode, folder: str, **more: Any) -> Exposure:
        more.setdefault("inputs", inputs_of(node))
        return Exposure(
            name=node.name,
            type=node.type or node.resource_type,
            description=node.description or node.label,
            owner=owner_of(node, document),
            url=node.url,
            key=key,
            folder=folder,
            tags=tags_of(node),
            **more,
        )

    measures: dict[str, str] = {}
    for key, node in document.semantic_models.items():
        measures |= {measure.name: key for measure in node.measures or ()}
        listed = (*(node.entities or ()), *(node.dimensions or ()), *(node.measures or ()))
        fields = [field for field in listed if isinstance(field, SemanticField)]
        query = f"SELECT {', '.join(map(_selected, fields))} FROM input_0" if fields else None
        columns = {field.name: field.description or "" for field in fields}
        yield consumer(key, node, "semantic_models", query=query, columns=columns)
    metrics = {node.name: key for key, node in document.metrics.items()}
    for key, node in document.metrics.items():
        read = _metric_inputs(node, measures, metrics)
        inputs = tuple(dict.fromkeys([*(source for source, _ in read), *inputs_of(node)]))
        parts = [f"SELECT {c} AS {node.name} FROM input_{inputs.index(k)}" for k, c in read]
        query, columns = " UNION ALL ".join(parts) or None, {node.name: ""}
        yield consumer(key, node, "metrics", inputs=inputs, query=query, columns=columns)
    for key, node in document.exposures.items():
        yield consumer(key, node, "exposures")


def _selected(field: SemanticField) -> str:
    value = field.name if field.expr is None else str(field.expr)
    if field.agg:
        value = AGGREGATES.get(field.agg, field.agg + "({})").replace("{}", value)
    return f"{value}\n AS {field.name}"


def _metric_inputs(
    metric: ManifestNode, measures: dict[str, str], metrics: dict[str, str]
) -> list[tuple[str, str]]:
    """The key and the column of each metric that it is made from, or else of each measure."""
    if (given := metric.type_params) is None:
        return []
    others = filter(None, (*(given.metrics or ()), given.numerator, given.denominator))
    return [(metrics[one.name], one.name) for one in others if one.name in metrics] or [
        (measures[one.name], one.name) for one in given.input_measures or () if one.name in measures
    ]
