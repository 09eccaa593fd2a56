"""The dbt projects among a crawl's files, read from their manifests and catalogs."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from ground.catalog.ingest.projects import ProjectListing
from ground.model.dataset import Declared
from ground.model.errors import GroundError, LimitExceeded, Unreadable
from ground.model.names import FILE
from ground.model.observation import Code, Failure
from ground.model.projects import DbtRelation, Exposure, Manifest, Model, text_key

MAX_ARTIFACT_BYTES = 1_000_000_000
SIGNATURE = b"dbt_schema_version"
SIGNATURE_WITHIN = 2_000
# What dbt writes beside its manifest, and what it keeps at the root of a project.
ARTIFACTS = (
    *("manifest.json", "catalog.json", "run_results.json", "sources.json"),
    *("semantic_manifest.json", "graph_summary.json", "perf_info.json", "compiled", "run"),
)
OWN_FOLDERS = ("dbt_packages", "dbt_modules", "logs")
DEFAULT_FOLDERS = ("models", "macros", "snapshots", "tests", "analyses")  # without a manifest
SAME_NAME = "athena bigquery clickhouse databricks duckdb fabric hive mysql oracle postgres"
SAME_NAME += " redshift snowflake spark sqlite starrocks teradata trino"
DIALECTS = {name: name for name in SAME_NAME.split()} | {"sqlserver": "tsql", "synapse": "tsql"}
BUILT = ("model", "snapshot", "seed")


class _Column(Struct):
    name: str
    description: str = ""
    data_type: str | None = None
    type: str | None = None  # in the catalog
    index: int = 0


class _Dependencies(Struct):
    nodes: list[str] = []


class _Config(Struct):
    materialized: str | None = None


class _TestMetadata(Struct):
    name: str


class _Owner(Struct):
    name: str | None = None
    email: str | list[str] | None = None


class _Node(Struct):
    """What is read of a model, source, test, macro or exposure, in any version of the manifest."""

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
    language: str = "sql"
    raw_code: str | None = None
    raw_sql: str | None = None
    compiled_code: str | None = None
    compiled_sql: str | None = None
    config: _Config | None = None
    columns: dict[str, _Column] = {}
    depends_on: _Dependencies = msgspec.field(default_factory=_Dependencies)
    test_metadata: _TestMetadata | None = None
    column_name: str | None = None
    attached_node: str | None = None
    type: str = ""
    owner: _Owner | None = None
    url: str | None = None


class _Metadata(Struct):
    adapter_type: str | None = None
    project_name: str | None = None
    generated_at: datetime | None = None


class _Arguments(Struct):
    target: str | None = None


class _Artifact(Struct):
    """manifest.json, catalog.json or run_results.json."""

    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    args: _Arguments = msgspec.field(default_factory=_Arguments)
    nodes: dict[str, _Node] = {}
    sources: dict[str, _Node] = {}
    macros: dict[str, _Node] = {}
    exposures: dict[str, _Node] = {}


def manifests(listing: ProjectListing) -> Iterator[Manifest | Failure]:
    uris = [found.uri for found in listing.listed]
    for uri in uris:
        if uri.endswith("/manifest.json") and not listing.hides(uri):
            yield from _manifest(Path(uri.removeprefix(FILE)), listing)
    path = _manifest_above(listing.crawler.uri)
    if path and _uri(path) not in uris and any(uri.endswith(".sql") for uri in uris):
        for found in _manifest(path, listing):
            # A folder of data or of other scripts may lie in a project without being part of it.
            if isinstance(found, Failure) or not set(found.own).isdisjoint(uris):
                yield found


def _manifest_above(uri: str) -> Path | None:
    """The manifest of the project that a crawled folder, such as models/, lies in."""
    paths = (folder / "target" / "manifest.json" for folder in Path(uri.removeprefix(FILE)).parents)
    return next(filter(_has_project, paths), None)


def _manifest(path: Path, listing: ProjectListing) -> Iterator[Manifest | Failure]:
    try:
        if _is_dbt_manifest(path):
            yield _Project(path).manifest()
    except (GroundError, OSError, ValueError) as error:  # a path or a time in it may be absurd
        defaults = (_uri(path.parent.parent / name) for name in DEFAULT_FOLDERS + OWN_FOLDERS)
        listing.hidden.update(_artifacts(path), defaults if _has_project(path) else ())
        yield Failure(_uri(path), str(error))


def _is_dbt_manifest(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return SIGNATURE in file.read(SIGNATURE_WITHIN)
    except OSError:
        return False  # the crawl reports it, as it does any file that it cannot read


def _read(path: Path) -> _Artifact:
    try:
        if path.stat().st_size > MAX_ARTIFACT_BYTES:
            raise LimitExceeded(f"{path.name} is over the limit of {MAX_ARTIFACT_BYTES:,} bytes.")
        return msgspec.json.decode(path.read_bytes(), type=_Artifact)
    except FileNotFoundError:
        return _Artifact()
    except (OSError, msgspec.MsgspecError, RecursionError) as error:
        raise Unreadable(f"Cannot read dbt's {path.name}: {error}. Run dbt again.") from None


def _uri(path: Path) -> str:
    return FILE + path.as_posix()


def _artifacts(manifest: Path) -> list[str]:
    return [_uri(manifest.with_name(name)) for name in ARTIFACTS]


def _has_project(manifest: Path) -> bool:
    return (manifest.parent.parent / "dbt_project.yml").exists()


class _Project:
    def __init__(self, path: Path) -> None:
        self.path, self.document = path, _read(path)
        catalog = _read(path.with_name("catalog.json"))
        self.cataloged = catalog.nodes | catalog.sources
        self.nodes = self.document.nodes | self.document.sources
        self.folder = path.parent.parent if _has_project(path) else path.parent
        self.tests = defaultdict(list)
        for test in (node for node in self.nodes.values() if node.resource_type == "test"):
            name = test.test_metadata.name if test.test_metadata else test.name
            for key in [test.attached_node] if test.attached_node else test.depends_on.nodes[-1:]:
                self.tests[key].append(f"{name}({test.column_name})" if test.column_name else name)
        self.relations = {k: self._relation(k, n) for k, n in self.nodes.items() if _is_table(n)}

    def manifest(self) -> Manifest:
        built = {key: node for key, node in self.nodes.items() if node.resource_type in BUILT}
        written = (*self.document.nodes.values(), *self.document.macros.values())
        paths = {node.original_file_path for node in written if node.resource_type != "seed"}
        own = [_uri(self.folder / path) for path in (*OWN_FOLDERS, *sorted(paths - {""}))]
        return Manifest(
            _uri(self.path),
            # Each further target of a project has scripts of its own, named after its folder.
            _uri(self.folder if self.path.parent.name == "target" else self.path.parent),
            _read(self.path.with_name("run_results.json")).args.target,
            self.relations,
            tuple(self._model(key, node) for key, node in built.items()),
            tuple(map(self._exposure, self.document.exposures.values())),
            (*_artifacts(self.path), *own),
        )

    def _relation(self, key: str, node: _Node) -> DbtRelation:
        found = self.cataloged[key].columns.values() if key in self.cataloged else ()
        columns = sorted(found, key=lambda column: column.index)
        file = self.folder / f"{node.database}.duckdb"
        return DbtRelation(
            node.database,
            node.schema or "",
            node.identifier or node.alias or node.name,
            _uri(file) if file.exists() else None,
            node.description or None,
            tuple(Declared(column.name, (column.type or "string").lower()) for column in columns),
            tuple(f"{c.name}: {c.description}" for c in node.columns.values() if c.description),
            tuple(sorted(self.tests[key])),
        )

    def _inputs(self, node: _Node) -> tuple[str, ...]:
        """The relations that a node reads, itself or through ephemeral models."""
        keys = list(dict.fromkeys(node.depends_on.nodes))
        for key in keys:
            if key not in self.relations and key in self.nodes:
                keys += [k for k in self.nodes[key].depends_on.nodes if k not in keys]
        return tuple(key for key in keys if key in self.relations)

    def _model(self, key: str, node: _Node) -> Model:
        file = self.folder / node.original_file_path
        template = node.raw_code or node.raw_sql or ""
        compiled = node.compiled_code or node.compiled_sql
        path = node.original_file_path.replace("\\", "/")
        if node.resource_type == "seed":
            compiled, path = "SELECT * FROM '{}'".format(path.replace("'", "''")), f"{path}.sql"
        elif node.resource_type == "snapshot" and file.stem != node.name:
            path = f"{path}/{node.name}.sql"  # one file can hold several
        if self.document.metadata.project_name not in (None, node.package_name):
            path = f"dbt_packages/{node.package_name}/{path}"
        inputs, output = self._inputs(node), key if key in self.relations else None
        references = {self.relations[k].dotted: k for k in filter(None, (*inputs, output))}
        if not compiled:  # then `ref` and `source` are all that the text has
            references |= {_reference(self.nodes[k]): k for k in inputs}
        return Model(
            path,
            self._code(compiled or template, node, output),
            bool(compiled),
            text_key(template),
            self._edited(file),
            inputs,
            output,
            references,
            node.description or None,
        )

    def _code(self, text: str, node: _Node, output: str | None) -> Code:
        dialect = DIALECTS.get(self.document.metadata.adapter_type or "")
        if node.language == "python":
            return Code(text, "python", dialect)
        if output:  # on the first line, so that every line keeps its number
            text = f"CREATE TABLE {node.relation_name or self.relations[output].dotted} AS {text}"
        return Code(text, "sql", dialect)

    def _edited(self, file: Path) -> float | None:
        """When a model got the text that the manifest has: no later than the manifest itself."""
        generated = self.document.metadata.generated_at
        times = [generated.timestamp()] if generated else []
        return min([*times, *([file.stat().st_mtime] if file.is_file() else [])], default=None)

    def _exposure(self, node: _Node) -> Exposure:
        owner = node.owner and (node.owner.name or str(node.owner.email or ""))
        inputs = self._inputs(node)
        return Exposure(
            node.name, node.type, inputs, node.description or None, owner or None, node.url
        )


def _is_table(node: _Node) -> bool:
    """An ephemeral model is not, nor is a source that DuckDB reads straight from a file."""
    if node.resource_type == "source":
        return "'" not in (node.relation_name or "")
    return node.resource_type in BUILT and not (
        node.config and node.config.materialized == "ephemeral"
    )


def _reference(node: _Node) -> str:
    return f"{node.source_name}.{node.name}" if node.source_name else node.name
