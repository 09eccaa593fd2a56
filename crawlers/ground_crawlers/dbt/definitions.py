"""What a model's SQL depends on besides its own file: macros, variables and package versions."""

import re
from collections.abc import Iterator

from ground.model.observation import Code
from ground.model.projects import Definition, SharedFile, code_key
from ground_crawlers.dbt.artifacts import Artifact, ManifestNode
from ground_crawlers.dbt.files import ProjectFiles

PROJECT_FILE = "dbt_project.yml"
PACKAGE_FILES = ("package-lock.yml", "packages.yml", "dependencies.yml")
VARIABLE = re.compile(r"""\bvar\(\s*['"]([^'"]+)['"]""")
LAST_LINE = 1_000_000


class Definitions:
    """`used` and `files` gather what the models that were asked about depend on."""

    def __init__(self, document: Artifact, folder: str | None, files: ProjectFiles) -> None:
        self._document, self._folder, self._files = document, folder, files
        self._texts: dict[str, str | None] = {}
        self.used: dict[str, Definition] = {}
        self.files: dict[str, SharedFile] = {}

    def of(self, key: str, node: ManifestNode, template: str) -> list[str]:
        """The keys of the definitions that a model uses, itself or through its macros."""
        macros, variables = list(node.depends_on.macros), VARIABLE.findall(template)
        for macro in filter(None, map(self._document.macros.get, macros)):
            macros += [inner for inner in macro.depends_on.macros if inner not in macros]
            variables += VARIABLE.findall(macro.macro_sql)
        if self.is_installed(node):
            self._add(key, self._package_file(), template)
        for macro_key in macros:
            self._add_macro(macro_key)
        for name in variables:
            self._add_variable(name)
        return [k for k in (key, *macros, *(f"var.{v}" for v in variables)) if k in self.used]

    def is_installed(self, node: ManifestNode) -> bool:
        return self._document.metadata.project_name not in (None, node.package_name)

    def _text(self, path: str) -> str | None:
        if path not in self._texts:
            self._texts[path] = self._files.text(self._folder, path)
        return self._texts[path]

    def _package_file(self) -> str | None:
        return next(filter(self._text, PACKAGE_FILES), None)

    def _add(self, key: str, path: str | None, code: str, lines: range | None = None) -> None:
        if path is None or (text := self._text(path)) is None:
            return
        lines = lines or range(1, LAST_LINE)
        self.used[key] = Definition(path, code_key(code), lines.start, lines.stop - 1)
        if path not in self.files:
            modified = self._files.modified(f"{self._folder}/{path}")
            self.files[path] = SharedFile(Code(text, "sql"), modified)

    def _add_macro(self, key: str) -> None:
        macro, adapter = self._document.macros.get(key), self._document.metadata.adapter_type
        if key in self.used or macro is None or macro.package_name in ("dbt", f"dbt_{adapter}"):
            return
        if self.is_installed(macro):
            self._add(key, self._package_file(), macro.macro_sql)
            return
        code = macro.macro_sql.replace("\r\n", "\n")
        if code not in (self._text(macro.path) or ""):  # it is not here, or was edited since
            self._texts[macro.path] = "\n\n".join(self._in_manifest(macro))
        text = self._text(macro.path) or ""
        first = text.count("\n", 0, text.find(code)) + 1
        self._add(key, macro.path, code, range(first, first + code.count("\n") + 1))

    def _in_manifest(self, macro: ManifestNode) -> Iterator[str]:
        for other in self._document.macros.values():
            if (other.package_name, other.path) == (macro.package_name, macro.path):
                yield other.macro_sql.replace("\r\n", "\n")

    def _add_variable(self, name: str) -> None:
        """A variable that the project's file does not set takes the whole file, since it may."""
        if f"var.{name}" in self.used or (text := self._text(PROJECT_FILE)) is None:
            return
        setting = rf"""^([ \t]+)['"]?{re.escape(name)}['"]?\s*:.*(?:\n\1(?:[ \t]+|- ).*)*"""
        found = list(re.finditer(setting, text, re.M))
        lines = None
        if found:
            ends = (text.count("\n", 0, at) + 1 for at in (found[0].start(), found[-1].end()))
            lines = range(next(ends), next(ends) + 1)
        self._add(f"var.{name}", PROJECT_FILE, "\n".join(each[0] for each in found), lines)
