"""Reading a working tree for `preview`: how its scripts differ from those in the catalog."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from ground.catalog.datasets.contents import script_content
from ground.model.errors import GroundError, NotFound
from ground.model.names import PART, language_of
from ground.model.preview import Baseline, Branch, Edit
from ground_crawlers.databases import SUFFIXES
from ground_crawlers.dbt.branch import DbtBranch
from ground_crawlers.dbt.definitions import PROJECT_FILE
from ground_crawlers.dbt.discovery import PACKAGE_FOLDERS
from ground_crawlers.files.listing import CONDA_ENVIRONMENT, TOOL_FOLDERS, VIRTUAL_ENVIRONMENT


class WorkingTree:
    """Implements the TreeReader of `preview`."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise NotFound(f"There is no folder {folder}.")
        self._folder = folder

    @cached_property
    def _files(self) -> list[str]:
        found = []
        for place, folders, files in os.walk(self._folder):
            is_dbt_output = "manifest.json" in files and {"compiled", "run"} & set(folders)
            if VIRTUAL_ENVIRONMENT in files or CONDA_ENVIRONMENT in folders or is_dbt_output:
                folders.clear()
                continue
            skipped = TOOL_FOLDERS | PACKAGE_FOLDERS
            folders[:] = [name for name in folders if name[0] != "." and name not in skipped]
            inside = Path(place).relative_to(self._folder)
            found += [(inside / name).as_posix() for name in files if name[0] != "."]
        return sorted(found)

    def scripts(self) -> list[str]:
        return [path for path in self._files if language_of(path)]

    def branch(self, baseline: Baseline) -> Branch:
        homes = (p.removesuffix(PROJECT_FILE) for p in self._files if Path(p).name == PROJECT_FILE)
        projects = [DbtBranch(self._folder, home, self._files, baseline) for home in homes]
        projects = [project for project in projects if project.is_cataloged]
        owned = {path for project in projects for path in project.own_paths}
        plain = [path for path in self.scripts() if path not in owned]
        parts = [project.branch() for project in projects]
        return Branch(
            baseline.root,
            (*self._edits(plain, baseline), *(edit for part in parts for edit in part.edits)),
            tuple(use for part in parts for use in part.uses),
            tuple(one for part in parts for one in part.breaking),
            tuple(path for part in parts for path in part.no_effect),
        )

    def _edits(self, paths: list[str], baseline: Baseline) -> Iterator[Edit]:
        for path in paths:
            known = baseline.scripts.get(path)
            if known and known.manifest:  # the folder is only a part of its project
                problem = "It is a dbt model. Preview the folder that has dbt_project.yml."
                yield Edit(path=path, action="unreadable", problem=problem)
                continue
            from ground.tables.files import locate
            from ground_crawlers.files.opening import script_code

            try:
                code = script_code(locate(self._folder / path), language_of(path) or "sql")
                content = script_content(code)
            except GroundError as error:
                yield Edit(path=path, action="unreadable", problem=str(error))
                continue
            if known is None or known.digest != content.digest:
                yield Edit(path=path, script=known.id if known else None, code=content.code)
        present = set(self._files)
        for path, known in baseline.scripts.items():
            is_file = PART not in path and not any(f"{end}/" in path for end in SUFFIXES)
            if is_file and path not in present and not known.manifest:
                yield Edit(path=path, action="remove", script=known.id)
