"""A dbt project as its files declare it, with or without a manifest."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import yaml

from ground.model.errors import Invalid
from ground_crawlers.dbt.artifacts import Artifact
from ground_crawlers.dbt.definitions import PROJECT_FILE
from ground_crawlers.dbt.rendering import MACRO

REFERENCE = re.compile(
    r"""\b(ref|source)\(\s*['"]([^'"]+)['"]\s*(?:,\s*['"]([^'"]+)['"]\s*)?[,)]"""
)
SNAPSHOT = re.compile(r"\{%-?\s*snapshot\s+(\w+).*?endsnapshot\s*-?%\}", re.S)
_COMMENT = re.compile(r"\{#.*?#\}", re.S)
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True, slots=True)
class Node:
    """A model, snapshot, seed or singular test. `script` is the path that the catalog gives it."""

    kind: str
    name: str
    path: str
    script: str
    template: str


def references_in(text: str) -> Iterator[tuple[str, int]]:
    """The key of each table that a template names plainly, and its line."""
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    for found in REFERENCE.finditer(text):
        call, first, second = found.groups()
        if text.rfind("{", 0, found.start()) > text.rfind("}", 0, found.start()) or "{" not in text:
            key = f"ref.{second or first}" if call == "ref" else f"source.{first}.{second}"
            yield key, text.count("\n", 0, found.start()) + 1


def entries(document: Any, key: str) -> list[dict[str, Any]]:
    """The mappings that are listed under a key. People write any YAML."""
    listed = document.get(key) if isinstance(document, dict) else None
    return [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []


def variables_in(settings: Any) -> dict[str, Any]:
    given = settings.get("vars") if isinstance(settings, dict) else None
    if not isinstance(given, dict):
        return {}
    own = given.get(settings.get("name"))
    return given | own if isinstance(own, dict) else given


def load_yaml(text: str, path: str) -> Any:
    try:
        return yaml.load(text, _LOADER)
    except (yaml.YAMLError, ValueError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise Invalid(f"{path}:{line}: This is not valid YAML.") from None


class DbtCheckout:
    """The project in `home`, which is "" or ends with a slash. Paths start from `folder`."""

    def __init__(self, folder: Path, home: str, files: Sequence[str]) -> None:
        self._folder, self.home, self._files = folder, home, files
        settings = load_yaml(self.text(home + PROJECT_FILE), home + PROJECT_FILE)
        self.settings: dict[str, Any] = settings if isinstance(settings, dict) else {}
        self.name = str(self.settings.get("name", "dbt"))

    def text(self, path: str) -> str:
        with suppress(OSError):
            return (self._folder / path).read_text("utf-8-sig", "replace")
        return ""

    def paths(self, kind: str, *suffixes: str) -> list[str]:
        default = "analyses" if kind == "analysis" else f"{kind}s"
        folders = self.settings.get(f"{kind}-paths") or [default]
        starts = tuple(f"{Path(self.home, str(one)).as_posix()}/" for one in folders)
        return [p for p in self._files if p.startswith(starts) and p.endswith(suffixes)]

    @cached_property
    def nodes(self) -> list[Node]:
        found = []
        for kind in ("model", "test"):
            paths = self.paths(kind, ".sql", *[".py"] * (kind == "model"))
            paths = [path for path in paths if kind == "model" or "/generic/" not in path]
            found += [Node(kind, Path(path).stem, path, path, self.text(path)) for path in paths]
        seeds = self.paths("seed", ".csv")
        found += [Node("seed", Path(path).stem, path, f"{path}#dbt-seed", "") for path in seeds]
        for path in self.paths("snapshot", ".sql"):
            for block in SNAPSHOT.finditer(text := self.text(path)):
                script = path if Path(path).stem == block[1] else f"{path}/{block[1]}.sql"
                body = block[0].partition("%}")[2].rpartition("{%")[0]
                above = "\n" * text.count("\n", 0, block.start())
                found.append(Node("snapshot", block[1], path, script, above + body))
        return [node for node in found if self._is_enabled(node)]

    def _is_enabled(self, node: Node) -> bool:
        if found := re.search(
            r"\bconfig\s*\([^{}]*\benabled\s*=\s*(true|false)", node.template, re.I
        ):
            return found[1].lower() == "true"
        return self.setting(node, "enabled") is not False

    def setting(self, node: Node, key: str) -> Any:
        """What dbt_project.yml sets for a node, at the deepest folder that sets it."""
        level, value = self.settings.get(f"{node.kind}s"), None
        folders = node.path.removeprefix(self.home).split("/")[1:-1]
        for part in (self.name, *folders, node.name, ""):
            if isinstance(level, dict):
                value, level = level.get(f"+{key}", level.get(key, value)), level.get(part)
        return value

    @cached_property
    def properties(self) -> dict[str, Any]:
        """The YAML files that describe its nodes, by path."""
        kinds = ("model", "seed", "snapshot")
        paths = (path for kind in kinds for path in self.paths(kind, ".yml", ".yaml"))
        return {path: load_yaml(self.text(path), path) for path in paths}

    @cached_property
    def sources(self) -> dict[str, str]:
        """The schema and name of each source's table, by key."""
        return {
            f"source.{source.get('name')}.{table.get('name')}": (
                f"{source.get('schema', source.get('name'))}."
                f"{table.get('identifier', table.get('name'))}"
            )
            for document in self.properties.values()
            for source in entries(document, "sources")
            for table in entries(source, "tables")
        }

    @cached_property
    def external_sources(self) -> dict[str, str]:
        """The SQL that reads each source which dbt-duckdb takes straight from files, by key."""
        return {
            f"source.{source.get('name')}.{table.get('name')}": sql
            for document in self.properties.values()
            for source in entries(document, "sources")
            for table in entries(source, "tables")
            if (sql := _external_location(source, table))
        }

    @cached_property
    def macros(self) -> dict[str, str]:
        texts = map(self.text, self.paths("macro", ".sql"))
        return {found[1]: found[0] for text in texts for found in MACRO.finditer(text)}

    def find_macro(self, package: str, name: str) -> str | None:
        """One of its own, or else a package's or dbt's, as the last manifest has it."""
        if package in ("", self.name) and name in self.macros:
            return self.macros[name]
        adapter = f"dbt_{self.manifest.metadata.adapter_type}"
        owners = (adapter, "dbt") if package in ("", "dbt") else (package,)
        found = (self.manifest.macros.get(f"macro.{owner}.{name}") for owner in owners)
        return next((macro.macro_sql for macro in found if macro), None) or (
            self._installed.get((package, name))
        )

    @cached_property
    def _installed(self) -> dict[tuple[str, str], str]:
        packages = self._folder / self.home / "dbt_packages"
        return {
            (file.relative_to(packages).parts[0], found[1]): found[0]
            for file in packages.glob("*/macros/**/*.sql")
            for found in MACRO.finditer(file.read_text("utf-8-sig", "replace"))
        }

    @property
    def _manifest_file(self) -> Path:
        return (
            self._folder
            / self.home
            / str(self.settings.get("target-path", "target"))
            / "manifest.json"
        )

    @cached_property
    def manifest(self) -> Artifact:
        with suppress(OSError, msgspec.MsgspecError):
            return msgspec.json.decode(self._manifest_file.read_bytes(), type=Artifact)
        return Artifact()

    def compiled(self, node: Node, after: Sequence[str]) -> str | None:
        """The node's SQL, if dbt has compiled this very text since the paths `after` changed."""
        own = self.manifest.nodes.get(f"{node.kind}.{self.name}.{node.name}")
        if own is None or (own.raw_code or "").strip() != node.template.strip():
            return None
        files = [self._folder / path for path in after if path != node.path]
        made = self._manifest_file.stat().st_mtime
        is_fresh = all(file.exists() and file.stat().st_mtime <= made for file in files)
        return own.compiled_code if is_fresh else None


def _external_location(source: dict[str, Any], table: dict[str, Any]) -> str | None:
    """A table's setting wins over its source's. It is a path, or a call such as `read_csv(…)`."""
    settings: dict[str, Any] = {}
    for entry in (source, table):
        config = entry["config"] if isinstance(entry.get("config"), dict) else {}
        for some in (entry.get("meta"), config.get("meta"), config):
            settings |= some if isinstance(some, dict) else {}
    if not (location := str(settings.get("external_location") or "")):
        return None
    settings |= {
        "name": table.get("name"),
        "identifier": table.get("identifier", table.get("name")),
        "schema": source.get("schema", source.get("name")),
    }
    location = re.sub(r"\{(\w+)\}", lambda m: str(settings.get(m[1], m[0])), location)
    return location if "(" in location or location.startswith("'") else f"'{location}'"
