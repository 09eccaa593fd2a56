"""One target of a dbt project, as the relations, models and results that the catalog records."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from ground.model.dataset import Declared
from ground.model.names import PART
from ground.model.observation import Code
from ground.model.projects import DbtRelation, Manifest, Model, code_key, text_key
from ground_crawlers.dbt.alignment import aligned, on_one_line
from ground_crawlers.dbt.artifacts import PLACEHOLDER, Artifact, ManifestNode
from ground_crawlers.dbt.consumers import consumers, owner_of, tags_of
from ground_crawlers.dbt.definitions import Definitions
from ground_crawlers.dbt.files import ProjectFiles, parent
from ground_crawlers.dbt.results import name_of_test, results, tested_node

SAME_NAME = "athena bigquery clickhouse databricks duckdb fabric hive mysql oracle postgres"
SAME_NAME += " redshift snowflake spark sqlite starrocks teradata trino"
DIALECTS = {name: name for name in SAME_NAME.split()} | {"sqlserver": "tsql", "synapse": "tsql"}
NO_DATABASES = ("clickhouse", "hive", "mariadb", "mysql", "spark", "starrocks", "teradata")
BUILT = ("model", "snapshot", "seed")

_CALL = re.compile(r"\{\{-?\s*(?!ref\b|source\b|config\b)[\w.]+\s*\(")


@dataclass(frozen=True, slots=True)
class DbtTarget:
    """The manifest at `uri`. `folder` is its project's, if that was found.

    `databases` has the files that each database may be. A `label` ends the name of each script, to
    tell it from the same model as another target compiles it.
    """

    uri: str
    folder: str | None
    name: str | None
    document: Artifact
    results: Artifact
    databases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    label: str = ""


class DbtProject:
    def __init__(self, target: DbtTarget, files: ProjectFiles) -> None:
        self.target, self.files, self.document = target, files, target.document
        self.root = target.folder or parent(target.uri)
        catalog = files.artifact(f"{parent(target.uri)}/catalog.json")
        self.cataloged = catalog.nodes | catalog.sources
        self.nodes = self.document.nodes | self.document.sources
        self.definitions = Definitions(self.document, target.folder, files)
        self.dialect = DIALECTS.get(self.document.metadata.adapter_type or "")
        self.tests = defaultdict(list)
        self.references: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
        for test in (node for node in self.nodes.values() if node.resource_type == "test"):
            self.tests[tested_node(test)].append(name_of_test(test))
            self.references[tested_node(test)] += _references(test)
        self.relations = {k: self._relation(k, n) for k, n in self.nodes.items() if _is_table(n)}

    def manifest(self) -> Manifest:
        built = {k: n for k, n in self.nodes.items() if n.resource_type in BUILT and n.path}
        written = (*self.document.nodes.values(), *self.document.macros.values())
        paths = {node.path for node in written if node.resource_type != "seed"}
        models = tuple(self._model(key, node) for key, node in built.items())
        freshness = self.files.artifact(f"{parent(self.target.uri)}/sources.json")
        return Manifest(
            self.target.uri,
            self.root,
            self.target.name,
            self.relations,
            models,
            tuple(consumers(self.document, self._inputs)),
            tuple(f"{self.root}/{path}" for path in sorted(paths - {""})),
            dialect=self.dialect,
            label=self.target.label,
            generated=self.document.metadata.generated_at,
            definitions=self.definitions.used,
            shared_files=self.definitions.files,
            results=tuple(results(self.target.results, freshness, self.nodes)),
            tests=tuple(key for key, node in self.nodes.items() if node.resource_type == "test"),
        )

    def _relation(self, key: str, node: ManifestNode) -> DbtRelation:
        tags = tags_of(node)
        found = self.cataloged[key].columns.values() if key in self.cataloged else ()
        columns = sorted(found, key=lambda column: column.index)
        if not columns and "dbt.contract" in tags:  # only a contract is sure to list them all
            columns = list(node.columns.values())
        has_database = self.document.metadata.adapter_type not in NO_DATABASES
        files = self.target.databases.get(node.database or "", ())
        return DbtRelation(
            (has_database and node.database) or None,
            node.schema or "",
            node.identifier or node.alias or node.name,
            files[0] if len(files) == 1 else None,
            node.description or None,
            tuple(Declared(c.name, (c.type or c.data_type or "string").lower()) for c in columns),
            tests=tuple(sorted(self.tests[key])),
            column_descriptions={
                c.name.strip('"`'): c.description for c in node.columns.values() if c.description
            },
            owner=owner_of(node, self.document),
            tags=tags,
            is_foreign=node.resource_type in BUILT and not node.path,
            possible_files=files if len(files) > 1 else (),
            references=tuple(sorted(self.references[key])),
        )

    def _reached(self, node: ManifestNode) -> list[str]:
        """The nodes that a node reads, itself or through those that are not tables."""
        keys = list(dict.fromkeys(node.depends_on.nodes))
        for key in keys:
            if key not in self.relations and key in self.nodes:
                keys += [k for k in self.nodes[key].depends_on.nodes if k not in keys]
        return keys

    def _inputs(self, node: ManifestNode) -> tuple[str, ...]:
        known = (self.relations, self.document.semantic_models, self.document.metrics)
        return tuple(key for key in self._reached(node) if any(key in each for each in known))

    def _ephemeral(self, node: ManifestNode) -> list[str]:
        """The ephemeral models in a model's SQL, each after those that it reads."""
        keys = (k for k in self._reached(node) if k in self.nodes and k not in self.relations)
        models = [key for key in keys if self.nodes[key].resource_type == "model"]
        return sorted(models, key=lambda key: len(self._reached(self.nodes[key])))

    def _path(self, node: ManifestNode) -> str:
        package = f"dbt_packages/{node.package_name}/" * self.definitions.is_installed(node)
        return package + node.path

    def _template(self, node: ManifestNode) -> str:
        template = node.raw_code or node.raw_sql or ""
        if template == PLACEHOLDER:
            template = self.files.text(self.target.folder, self._path(node)) or ""
        return template.replace("\r\n", "\n").strip()

    def _compiled(self, node: ManifestNode) -> str | None:
        compiled = node.compiled_code or node.compiled_sql
        if compiled == PLACEHOLDER or (not compiled and node.raw_code == PLACEHOLDER):
            path = f"compiled/{node.package_name}/{node.path}"
            return self.files.text(parent(self.target.uri), path)
        return compiled and compiled.replace("\r\n", "\n")

    def _model(self, key: str, node: ManifestNode) -> Model:
        file = path = self._path(node)
        template, compiled, former_path = self._template(node), self._compiled(node), None
        if node.resource_type == "seed":
            compiled = "SELECT * FROM '{}'".format(node.path.replace("'", "''"))
            path, former_path = f"{path}{PART}dbt-seed", f"{path}.sql"
        elif node.resource_type == "snapshot" and not path.endswith(f"/{node.name}.sql"):
            path = f"{path}/{node.name}.sql"  # one file can hold several
        inputs, output = self._inputs(node), key if key in self.relations else None
        tables = [k for k in (*inputs, output) if k in self.relations]
        references = {self.relations[k].dotted: k for k in tables if k}
        if not compiled:  # then `ref` and `source` are all that the text has
            references |= {_reference(self.nodes[k]): k for k in inputs if k in self.nodes}
        uses = self.definitions.of(key, node, template)
        for other in self._ephemeral(node):
            inlined = self.nodes[other]
            uses += self.definitions.of(other, inlined, self._template(inlined))
        return Model(
            path,
            self._code(node, template, compiled, output),
            bool(compiled),
            text_key(template),
            self._edited(file),
            inputs,
            output,
            references,
            node.description or None,
            key=key,
            # A package's model changes when the package is upgraded, and nobody edits it.
            code_key="" if key in uses else code_key(template),
            uses=tuple(dict.fromkeys([*uses, *self._ephemeral(node)])),
            former_path=former_path,
            macro_lines=tuple(
                n for n, line in enumerate(template.split("\n"), 1) if _CALL.search(line)
            ),
        )

    def _code(
        self, node: ManifestNode, template: str, compiled: str | None, output: str | None
    ) -> Code:
        if node.language == "python":
            return Code(compiled or template, "python", self.dialect)
        text = aligned(compiled, template) if compiled else template or "SELECT NULL"
        text = "\n" * self._lines_before(node, template) + text
        # All that is added goes on the first line, so that every line keeps its number.
        if output:
            text = f"CREATE TABLE {node.relation_name or self.relations[output].dotted} AS {text}"
        for key in reversed([] if compiled else self._ephemeral(node)):
            query = on_one_line(self._template(self.nodes[key]))
            text = f"CREATE TEMP VIEW {self.nodes[key].name} AS {query}; {text}"
        return Code(text, "sql", self.dialect)

    def _lines_before(self, node: ManifestNode, template: str) -> int:
        """dbt strips the blank lines that start a file, and all that is around a snapshot."""
        text = (template and self.files.text(self.target.folder, self._path(node))) or ""
        return text.count("\n", 0, max(0, text.find(template)))

    def _edited(self, path: str) -> float | None:
        """When a file got the text that the manifest has: no later than the manifest itself."""
        generated = self.document.metadata.generated_at
        times = (
            generated.timestamp() if generated else None,
            self.files.modified(f"{self.root}/{path}"),
        )
        return min(filter(None, times), default=None)


def _is_table(node: ManifestNode) -> bool:
    """An ephemeral model is not, nor is a source that DuckDB reads straight from a file."""
    if node.resource_type == "source":
        return "'" not in (node.relation_name or "")
    return node.resource_type in BUILT and not (
        node.config and node.config.materialized == "ephemeral"
    )


def _references(test: ManifestNode) -> list[tuple[str, str, str]]:
    """What a relationships test says that a column refers to."""
    about, tested = test.test_metadata, tested_node(test)
    if not (about and about.name.startswith("relationships") and about.kwargs and test.column_name):
        return []
    target = next((key for key in test.depends_on.nodes if key != tested), tested)
    return [(test.column_name.strip('"`'), target, str(about.kwargs.field).strip('"`'))]


def _reference(node: ManifestNode) -> str:
    return f"{node.source_name}.{node.name}" if node.source_name else node.name
