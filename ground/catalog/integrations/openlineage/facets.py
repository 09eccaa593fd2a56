"""What a dataset's facets say, in Ground's terms."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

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

_DIRECT: dict[str | None, Role] = {"IDENTITY": "copy", "AGGREGATION": "aggregate"}
_SHAPING = ("CONDITIONAL", "WINDOW")  # OpenLineage calls these indirect, but they decide a value

Way = tuple[Identifier, Link]  # a column's way from an input

_masked = lru_cache(maxsize=1 << 14)(without_secrets)  # for names, which every event repeats


@dataclass(frozen=True, slots=True)
class Facts:
    """What one event says of one dataset. None is where it says nothing."""

    dataset: Identifier
    columns: dict[str, str] | None  # the type of each
    description: str | None
    symlinks: tuple[Identifier, ...]
    ways: tuple[Way, ...]
    dropped: bool | None
    renamed_from: Identifier | None
    rows: int | None
    assertions: tuple[Assertion, ...] | None


def facts_of(dataset: EventDataset) -> Facts:
    """Read a dataset's facets. Producers differ on which of three places holds the last two."""
    facets = dataset.facets or NO_FACETS
    every = [f for f in (dataset.output_facets, dataset.input_facets, facets) if f]
    counts = (facet for f in every for facet in (f.output_statistics, f.data_quality_metrics))
    tests = next((t.assertions for f in every if (t := f.data_quality_assertions)), None)
    lifecycle = facets.lifecycle_state_change
    previous = lifecycle.previous_identifier if lifecycle else None
    renaming = ((previous, Link(STAR, STAR, "copy")),) if previous else ()
    return Facts(
        Identifier(dataset.namespace, dataset.name),
        columns=dict(_columns(facets.schema.fields if facets.schema else None)) or None,
        description=described(facets.documentation),
        symlinks=(facets.symlinks and facets.symlinks.identifiers) or (),
        ways=(*_ways(facets), *renaming),
        dropped=lifecycle.lifecycle_state_change == "DROP" if lifecycle else None,
        renamed_from=previous,
        rows=next((count.row_count for count in counts if count), None),
        assertions=tests and tuple(map(_assertion, tests)),
    )


def described(facet: DocumentationFacet | None) -> str | None:
    """A dataset's or a job's description, without secrets."""
    text = facet.description if facet else None
    return text and without_secrets(text)


def _assertion(test: Assertion) -> Assertion:
    column = test.column and _masked(test.column)
    return Assertion(without_secrets(test.assertion), test.success, column)


def _columns(fields: Iterable[SchemaField] | None, within: str = "") -> Iterator[tuple[str, str]]:
    for field in fields or ():
        name = within + _masked(field.name)
        yield name, field.type or "unknown"
        if field.fields:
            yield from _columns(field.fields, f"{name}.")


def _ways(facets: DatasetFacets) -> Iterator[Way]:
    if (lineage := facets.column_lineage) is None:
        return
    for column, made in (lineage.fields or {}).items():
        for source in made.input_fields or ():
            for step in source.transformations or [_older_form(made)]:
                yield _dataset(source), _link(_masked(source.field), _masked(column), step)
    for source in lineage.dataset or ():
        yield _dataset(source), Link(_masked(source.field), STAR, "indirect")


def _older_form(made: FieldLineage) -> Transformation:
    """Before each input had transformations, the output had one."""
    return Transformation("DIRECT", made.transformation_type, made.transformation_description)


def _link(source: str, target: str, step: Transformation) -> Link:
    if step.type == "INDIRECT" and step.subtype not in _SHAPING:
        return Link(source, STAR, "indirect")
    role = _DIRECT.get(step.subtype, "derive")
    shown = step.description if role != "copy" else None
    return Link(source, target, role, code_without_secrets(shown) if shown else "")


def _dataset(field: InputField) -> Identifier:
    return Identifier(field.namespace, field.name)
