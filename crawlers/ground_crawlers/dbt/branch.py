"""How a dbt project on a branch differs from the one in the catalog."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ground.model.credentials import code_without_secrets
from ground.model.errors import Unreadable
from ground.model.names import segments
from ground.model.observation import Code
from ground.model.preview import Baseline, Branch, ColumnUse, Consequence, Edit
from ground.model.projects import code_key, text_key
from ground_crawlers.dbt.alignment import aligned, on_one_line
from ground_crawlers.dbt.checkout import (
    DbtCheckout,
    Node,
    entries,
    load_yaml,
    references_in,
    variables_in,
)
from ground_crawlers.dbt.definitions import PACKAGE_FILES, PROJECT_FILE
from ground_crawlers.dbt.rendering import MACRO, Renderer

_EPHEMERAL = re.compile(r"""\bmaterialized\s*=\s*['"](\w+)""")
_PLAIN_COLUMN = re.compile(r"""\w+|"[^"]+\"""")


class DbtBranch:
    def __init__(self, folder: Path, home: str, files: Sequence[str], baseline: Baseline) -> None:
        self._project, self._root = DbtCheckout(folder, home, files), baseline.root
        scripts = {p: s for p, s in baseline.scripts.items() if p.startswith(home) and s.manifest}
        manifests = Counter(script.manifest for script in scripts.values())
        manifest = max(manifests, key=manifests.__getitem__, default="")
        self._scripts = {path: one for path, one in scripts.items() if one.manifest == manifest}
        self._tables = baseline.dbt_tables.get(manifest, {})
        self._dialect = baseline.dialects.get(manifest)
        self.is_cataloged = bool(manifest)

    @property
    def own_paths(self) -> list[str]:
        kinds = ("model", "macro", "snapshot", "test", "analysis")
        suffixes = {kind: (".sql", ".py") if kind == "model" else (".sql",) for kind in kinds}
        return [path for kind in kinds for path in self._project.paths(kind, *suffixes[kind])]

    @cached_property
    def _nodes(self) -> dict[str, Node]:
        return {f"ref.{node.name}": node for node in self._project.nodes if node.kind != "test"}

    def branch(self) -> Branch:
        edits, no_effect = list[Edit](), list[str]()
        causes = self._shared_causes()
        for node in self._nodes.values():
            known = self._scripts.get(node.script)
            if node.kind == "seed":
                edits += self._seed(node)
            elif known is None or known.written_as != text_key(node.template):
                is_same = known and known.code_key == code_key(node.template)
                if is_same and node.name not in causes:
                    no_effect.append(node.path)
                else:
                    causes.setdefault(node.name, []).insert(0, node.path)
        self._spread_through_ephemeral(causes)
        edits += [self._edit(n, causes[n.name]) for n in self._nodes.values() if n.name in causes]
        edits += [self._edit(node, []) for node in self._project.nodes if node.kind == "test"]
        edits += self._removed()
        breaking, uses = tuple(self._unknown_references(causes)), tuple(self._column_uses())
        return Branch(self._root, tuple(edits), uses, breaking, tuple(no_effect))

    def _removed(self) -> Iterator[Edit]:
        present = {node.script for node in self._nodes.values()}
        for path, known in self._scripts.items():
            file = path.partition("#")[0]
            is_ours = "dbt_packages/" not in path and not re.search(r"\.ya?ml(/|$)", path)
            if is_ours and known.text is None and path not in present:
                yield Edit(path=file, action="remove", script=known.id)

    def _shared_causes(self) -> dict[str, list[str]]:
        """The files of macros, variables and sources whose edits reach each model."""
        project, words = self._project, dict[str, str]()
        for path, known in self._scripts.items():
            if known.text is None or known.written_as == text_key(text := project.text(path)):
                continue
            if path.endswith(PROJECT_FILE):
                old, new = variables_in(load_yaml(known.text, path)), variables_in(project.settings)
            elif path.endswith(PACKAGE_FILES):
                old, new = {}, dict.fromkeys(re.findall(r"package: *\S+/(\w+)", text), "")
            else:
                old = {found[1]: code_key(found[0]) for found in MACRO.finditer(known.text)}
                new = {name: code_key(project.macros.get(name, "")) for name in old}
            words |= {name: path for name in {*old, *new} if old.get(name) != new.get(name)}
        for name in (pending := list(words)):
            base = name.partition("__")[2] or name  # an adapter's own is called by its bare name
            for other, text in project.macros.items():
                if other not in words and re.search(rf"\b{re.escape(base)}\b", text):
                    words[other] = words[name]
                    pending.append(other)
        moved = {key for key in project.sources if key in self._tables and not self._table_id(key)}
        causes: dict[str, list[str]] = {}
        for node in self._nodes.values() if words or moved else ():
            tags = " ".join(re.findall(r"\{\{.*?\}\}|\{%.*?%\}", node.template, re.S))
            paths = {words[word] for word in re.findall(r"\w+", tags) if word in words}
            if moved.intersection(key for key, _ in references_in(node.template)):
                paths.update(p for p, one in project.properties.items() if entries(one, "sources"))
            if paths:
                causes[node.name] = sorted(paths)
        return causes

    def _is_ephemeral(self, node: Node) -> bool:
        own = _EPHEMERAL.search(node.template)
        return (own[1] if own else self._project.setting(node, "materialized")) == "ephemeral" or (
            not own and node.script in self._scripts and f"ref.{node.name}" not in self._tables
        )

    def _spread_through_ephemeral(self, causes: dict[str, list[str]]) -> None:
        """An ephemeral model is part of the SQL of each model that reads it."""
        for name in (pending := list(causes)):
            if self._is_ephemeral(self._nodes[key := f"ref.{name}"]):
                for node in (one for one in self._nodes.values() if name in one.template):
                    if key in dict(references_in(node.template)):
                        pending += [node.name] * (node.name not in causes)
                        causes[node.name] = [
                            *dict.fromkeys(causes.get(node.name, []) + causes[name])
                        ]

    def _table_id(self, key: str) -> str | None:
        """The dataset that a reference means, unless it is new or now names another table."""
        if (table := self._tables.get(key)) is None:
            return None
        name = self._project.sources.get(key, "").partition(".")[2]
        is_same = "{" in name or segments(table.name)[:1] == segments(name)[:1]
        return table.id if is_same or not name else None

    def _name(self, key: str) -> str:
        """What the rendered SQL calls a table. A column may be qualified by its last part."""
        if key.startswith("ref."):
            return f"{self._project.name}.{key.partition('.')[2]}"
        declared = self._project.sources.get(key, "{")
        return key.partition(".")[2] if "{" in declared else declared

    def _seed(self, node: Node) -> Iterator[Edit]:
        key, known = f"ref.{node.name}", self._scripts.get(node.script)
        header = next(csv.reader(self._project.text(node.path).splitlines()[:1]), [])
        table = self._tables.get(key)
        before = {name.casefold() for name in table.columns} if table else set()
        if known is None or (before and before != {name.strip().casefold() for name in header}):
            columns = ", ".join('NULL AS "{}"'.format(c.strip().replace('"', '""')) for c in header)
            yield Edit(
                path=node.path,
                action="seed",
                script=known.id if known else None,
                code=Code(f"CREATE TABLE {self._name(key)} AS SELECT {columns}", "sql", "duckdb"),
                bindings={self._name(key).lower(): table.id} if table else {},
            )

    def _edit(self, node: Node, causes: list[str]) -> Edit:
        known, own = self._scripts.get(node.script), f"ref.{node.name}"
        names, ctes = {self._name(own): own}, dict[str, str]()
        common: dict[str, Any] = {"path": node.path, "script": known and known.id}
        common["causes"] = tuple(causes)
        try:
            if node.path.endswith(".py"):
                raise Unreadable("A Python model is not followed.")
            sql = aligned(self._render(node, names, ctes, (node.name,)), node.template)
        except Unreadable as error:
            if (compiled := self._project.compiled(node, causes)) is None or node.path[
                -3:
            ] == ".py":
                hint = " Run `dbt compile` first." * node.path.endswith(".sql")
                return Edit(action="unreadable", problem=f"{error}{hint}", **common)
            sql, ctes = aligned(compiled, node.template), {}
            names |= self._compiled_names()
        if ctes:  # on the first line, so that every line keeps its number
            listed = ", ".join(f"{name} AS ({on_one_line(text)})" for name, text in ctes.items())
            sql = f"WITH {listed} SELECT * FROM ({sql}\n) AS model"
        if node.kind != "test" and not self._is_ephemeral(node):
            sql = f"CREATE TABLE {_quoted(self._name(own))} AS {sql}"
        return Edit(
            action="test" if node.kind == "test" else "edit",
            code=Code(code_without_secrets(sql), "sql", self._dialect),
            bindings={n.lower(): id for n, key in names.items() if (id := self._table_id(key))},
            **common,
        )

    def _render(
        self, node: Node, names: dict[str, str], ctes: dict[str, str], within: tuple[str, ...]
    ) -> str:
        def table(key: str) -> str:
            if external := self._project.external_sources.get(key):
                if "{{" in external:
                    raise Unreadable("The location of a source is known only when dbt runs.")
                return external
            other = self._nodes.get(key)
            if other and other.name in within and self._is_ephemeral(other):
                raise Unreadable("ephemeral models read one another")
            if other and self._is_ephemeral(other):
                if (cte := f"__dbt__cte__{other.name}") not in ctes:
                    ctes[cte] = self._render(other, names, ctes, (*within, other.name))
                return cte
            names[self._name(key)] = key
            return _quoted(self._name(key))

        variables, project = variables_in(self._project.settings), self._project
        return Renderer(variables, project.find_macro, self._dialect or "").render(
            node.template,
            _quoted(self._name(f"ref.{node.name}")),
            ref=lambda *parts, **_: table(f"ref.{parts[-1]}"),
            source=lambda source, name: table(f"source.{source}.{name}"),
        )

    def _compiled_names(self) -> dict[str, str]:
        manifest = self._project.manifest
        return {
            re.sub(r'["`]', "", node.relation_name): (
                f"source.{node.source_name}.{node.name}" if node.source_name else f"ref.{node.name}"
            )
            for node in (manifest.nodes | manifest.sources).values()
            if node.relation_name
        }

    def _unknown_references(self, causes: dict[str, list[str]]) -> Iterator[Consequence]:
        """Each `ref` and `source` of something that the branch has removed or never had."""
        project = self._project
        readers = [(n.path, "script", n.template) for n in self._nodes.values()]
        for path, document in project.properties.items():
            for kind in ("exposures", "semantic_models"):
                for one in entries(document, kind):
                    text = str(one.get("depends_on") or one.get("model"))
                    readers.append((path, kind.removesuffix("s"), text))
        documents = project.properties.values()
        declared = {*self._nodes, *project.sources}
        declared |= {f"ref.{s.get('name')}" for d in documents for s in entries(d, "snapshots")}
        versioned = (m for d in documents for m in entries(d, "models") if "versions" in m)
        declared |= {f"ref.{model.get('name')}" for model in versioned}
        own = {f"ref.{Path(p.partition('#')[0]).stem}": p for p in self._scripts}
        own = {key: path for key, path in own.items() if "dbt_packages/" not in path}
        for path, kind, text in readers:
            for key, line in references_in(text):
                is_new = key not in self._tables and Path(path).stem in causes
                was_ours = key in own or (key.startswith("source.") and key in self._tables)
                if key not in declared and (was_ours or is_new):
                    yield Consequence(
                        name=path,
                        reason=f"It reads {key.partition('.')[2]}, which the project lacks.",
                        type=kind,
                        line=line if kind == "script" else None,
                        edits=(own.get(key, path).partition("#")[0],),
                    )

    def _column_uses(self) -> Iterator[ColumnUse]:
        """The columns that have tests, or that an enforced contract lists."""
        for path, document in self._project.properties.items():
            kinds = ("models", "seeds", "snapshots")
            tables = [
                (f"ref.{t.get('name')}", t) for kind in kinds for t in entries(document, kind)
            ]
            for source in entries(document, "sources"):
                own = entries(source, "tables")
                tables += [(f"source.{source.get('name')}.{t.get('name')}", t) for t in own]
            for key, table in tables:
                for by, target, column in _needed_columns(key, table):
                    is_built = target in self._nodes or target in self._project.sources
                    if is_built and _PLAIN_COLUMN.fullmatch(column):
                        id = self._table_id(target) or self._name(target)
                        yield ColumnUse(path, by, id, column.strip('"'))


def _quoted(name: str) -> str:
    """Backticks and double quotes each fail in some dialect, so a plain name is left bare."""
    return ".".join(p if p.isidentifier() else f'"{p}"' for p in name.split("."))


def _needed_columns(key: str, table: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """What needs each column, the key of its table, and its name."""
    config = table.get("config")
    contract = config.get("contract") if isinstance(config, dict) else None
    for described in (table, *entries(table, "columns")):
        column = "" if described is table else str(described.get("name"))
        if column and isinstance(contract, dict) and contract.get("enforced"):
            yield "The model's contract", key, column
        tests = described.get("data_tests") or described.get("tests")
        for test in tests if isinstance(tests, list) else ():
            name, given = (
                next(iter(test.items()), ("", {})) if isinstance(test, dict) else (test, {})
            )
            given = given if isinstance(given, dict) else {}
            given = (
                given | given["arguments"] if isinstance(given.get("arguments"), dict) else given
            )
            by, more = f"The test {name}", given.get("combination_of_columns")
            for each in (
                given.get("column_name", column),
                *(more if isinstance(more, list) else ()),
            ):
                yield by, key, str(each)
            for target, _ in references_in(str(given.get("to", ""))):
                yield by, target, str(given.get("field", ""))
