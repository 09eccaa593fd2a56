"""Reading the OpenLineage facets of a dataset."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ground.catalog.integrations.openlineage.locations import masked_name
from ground.model.credentials import code_without_secrets, without_secrets
from ground.model.lineage import Link, Role
from ground.model.openlineage import (
    Assertion,
    DatasetFacets,
    DocumentationFacet,
    EventDataset,
    FieldLineage,
    Identifier,
    InputField,
    SchemaField,
    Transformation,
)
from ground.model.script_lineage import STAR

NO_FACETS = DatasetFacets()

_ROLES: dict[str | None, Role] = {"IDENTITY": "copy", "AGGREGATION": "aggregate"}
_UNNAMED = re.compile(r"_\d+")  # what Airflow calls an expression that has no alias
_DECIDE_VALUES = ("CONDITIONAL", "WINDOW")  # though OpenLineage calls these indirect

ColumnEdge = tuple[Identifier, Link]  # an input dataset, and a link from one of its columns


@dataclass(frozen=True, slots=True)
class DatasetFacts:
    """What one event reports about one dataset. A field is None if it is not reported."""

    dataset: Identifier
    columns: dict[str, str] | None  # the type of each
    description: str | None
    symlinks: tuple[Identifier, ...]
    column_edges: tuple[ColumnEdge, ...]
    dropped: bool | None
    renamed_from: Identifier | None
    rows: int | None
    assertions: tuple[Assertion, ...] | None


def read_facets(dataset: EventDataset) -> DatasetFacts:
    """Read a dataset's facets. Row counts and assertions may be in any of its three sets."""
    facets = dataset.facets or NO_FACETS
    facet_sets = [f for f in (dataset.output_facets, dataset.input_facets, facets) if f]
    counts = (facet for f in facet_sets for facet in (f.output_statistics, f.data_quality_metrics))
    tests = next((t.assertions for f in facet_sets if (t := f.data_quality_assertions)), None)
    lifecycle = facets.lifecycle_state_change
    previous = lifecycle.previous_identifier if lifecycle else None
    renaming = ((previous, Link(STAR, STAR, "copy")),) if previous else ()
    return DatasetFacts(
        Identifier(dataset.namespace, dataset.name),
        columns=dict(_columns(facets.schema.fields if facets.schema else None)) or None,
        description=description_of(facets.documentation),
        symlinks=(facets.symlinks and facets.symlinks.identifiers) or (),
        column_edges=(*_column_edges(facets), *renaming),
        dropped=lifecycle.lifecycle_state_change == "DROP" if lifecycle else None,
        renamed_from=previous,
        rows=next((count.row_count for count in counts if count), None),
        assertions=tests and tuple(map(_assertion, tests)),
    )


def description_of(facet: DocumentationFacet | None) -> str | None:
    """A dataset's or a job's description, without secrets."""
    text = facet.description if facet else None
    return text and without_secrets(text)


def _assertion(test: Assertion) -> Assertion:
    column = test.column and masked_name(test.column)
    return Assertion(without_secrets(test.assertion), test.success, column)


def _columns(fields: Iterable[SchemaField] | None, within: str = "") -> Iterator[tuple[str, str]]:
    for field in fields or ():
        name = within + masked_name(field.name)
        yield name, field.type or "unknown"
        if field.fields:
            yield from _columns(field.fields, f"{name}.")


def _column_edges(facets: DatasetFacets) -> Iterator[ColumnEdge]:
    if (lineage := facets.column_lineage) is None:
        return
    real = {field.name for field in (facets.schema and facets.schema.fields) or ()}
    for column, output in (lineage.fields or {}).items():
        if _UNNAMED.fullmatch(column) and column not in real:
            continue
        for source in output.input_fields or ():
            for step in source.transformations or [_legacy_transformation(output)]:
                yield (
                    _dataset(source),
                    _link(masked_name(source.field), masked_name(column), step),
                )
    for source in lineage.dataset or ():
        yield _dataset(source), Link(masked_name(source.field), STAR, "indirect")


def _legacy_transformation(output: FieldLineage) -> Transformation:
    """Older producers give one transformation for the output column, not one for each input."""
    return Transformation("DIRECT", output.transformation_type, output.transformation_description)


def _link(source: str, target: str, step: Transformation) -> Link:
    if step.type == "INDIRECT" and step.subtype not in _DECIDE_VALUES:
        return Link(source, STAR, "indirect")
    role = _ROLES.get(step.subtype, "derive")
    expression = step.description if role != "copy" else None
    return Link(source, target, role, code_without_secrets(expression) if expression else "")


def _dataset(field: InputField) -> Identifier:
    return Identifier(field.namespace, field.name)
