"""What is read of manifest.json, catalog.json, run_results.json and sources.json."""

from datetime import datetime
from typing import Any

from msgspec import Struct, field

PLACEHOLDER = "--placeholder--"  # dbt Fusion leaves a model's code out of the manifest


class NodeColumn(Struct):
    name: str
    description: str | None = None
    data_type: str | None = None
    type: str | None = None  # in the catalog
    index: int = 0
    tags: list[str] | None = None


class Dependencies(Struct):
    nodes: list[str] = []
    macros: list[str] = []


class ContractConfig(Struct):
    enforced: bool = False


class NodeConfig(Struct):
    materialized: str | None = None
    meta: dict[str, Any] | None = None
    group: str | None = None
    contract: ContractConfig | None = None


class GenericTestArguments(Struct):
    field: Any = None


class GenericTest(Struct):
    name: str
    kwargs: GenericTestArguments | None = None


class NodeOwner(Struct):
    name: str | None = None
    email: str | list[str] | None = None

    def __str__(self) -> str:
        emails = [self.email] if isinstance(self.email, str) else self.email or []
        return self.name or ", ".join(emails)


class SemanticField(Struct):
    """An entity, a dimension or a measure."""

    name: str
    description: str | None = None
    expr: str | int | float | bool | None = None
    agg: str | None = None


class MetricInput(Struct):
    name: str


class MetricParameters(Struct):
    input_measures: list[MetricInput] | None = None
    metrics: list[MetricInput] | None = None
    numerator: MetricInput | None = None
    denominator: MetricInput | None = None


class ManifestNode(Struct):
    """A model, source, test, macro, exposure or metric, in any version of the manifest."""

    name: str = ""
    resource_type: str = ""
    package_name: str = ""
    original_file_path: str = ""
    description: str | None = None
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    source_name: str | None = None
    relation_name: str | None = None
    language: str | None = None
    raw_code: str | None = None
    raw_sql: str | None = None
    compiled_code: str | None = None
    compiled_sql: str | None = None
    macro_sql: str = ""
    config: NodeConfig | None = None
    columns: dict[str, NodeColumn] = {}
    depends_on: Dependencies = field(default_factory=Dependencies)
    test_metadata: GenericTest | None = None
    column_name: str | None = None
    attached_node: str | None = None
    type: str | None = None
    label: str | None = None
    owner: NodeOwner | None = None
    url: str | None = None
    tags: list[str] | None = None
    meta: dict[str, Any] | None = None
    group: str | None = None
    access: str | None = None
    entities: list[SemanticField] | None = None
    dimensions: list[SemanticField | str] | None = None
    measures: list[SemanticField] | None = None
    type_params: MetricParameters | None = None

    @property
    def path(self) -> str:
        return self.original_file_path.replace("\\", "/")


class ArtifactMetadata(Struct):
    adapter_type: str | None = None
    project_name: str | None = None
    generated_at: datetime | None = None
    invocation_id: str | None = None


class Invocation(Struct):
    which: str | None = None
    target: str | None = None
    profile: str | None = None
    project_dir: str | None = None
    profiles_dir: str | None = None


class Timing(Struct):
    started_at: datetime | None = None
    completed_at: datetime | None = None


class NodeResult(Struct):
    unique_id: str = ""
    status: str | int | None = None
    message: str | int | None = None
    failures: int | None = None
    timing: list[Timing] = []
    max_loaded_at_time_ago_in_s: float | None = None


class Artifact(Struct):
    """Any of the four files."""

    metadata: ArtifactMetadata = field(default_factory=ArtifactMetadata)
    args: Invocation = field(default_factory=Invocation)
    nodes: dict[str, ManifestNode] = {}
    sources: dict[str, ManifestNode] = {}
    macros: dict[str, ManifestNode] = {}
    exposures: dict[str, ManifestNode] = {}
    metrics: dict[str, ManifestNode] = {}
    semantic_models: dict[str, ManifestNode] = {}
    groups: dict[str, ManifestNode] = {}
    results: list[NodeResult] = []
