"""`reproduce`: a folder that makes a past version again, perhaps with one thing replaced."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ground.catalog.core.operation import Client
from ground.catalog.datasets.reads import dataset, lookup
from ground.catalog.reproducing.plans import build_plan
from ground.model.data_diff import DataDiff
from ground.model.errors import Conflict, Invalid, NotFound
from ground.model.reproduction import BuildPlan, Reproduction

if TYPE_CHECKING:
    from ground.catalog.reproducing.building import Build, Progress

Location = str | os.PathLike[str]


def reproduce(
    client: Client,
    name: str,
    folder: Location,
    version: str | None = None,
    run: bool = False,
    *,
    replacing: Mapping[str, Location] | None = None,
    progress: "Progress" = lambda _: None,
) -> Reproduction:
    """Write a folder with the scripts and inputs that made a version, and a Makefile.

    With `run`, the scripts are run on this machine, and `progress` is told each command.
    `replacing` maps a script to a file, or an input to a file or a version's id, and always runs.
    Raises Conflict unless the folder is empty, or holds this same reproduction.
    """
    from ground.catalog.reproducing.building import Build, Builder
    from ground.catalog.reproducing.commands import makefile

    plan, path = client.call(build_plan, name, version), Path(folder).expanduser().resolve()
    target = plan.tables[plan.target]
    title = f"Makes {target.name} as it was in version {target.version}."
    changed, files = _replaced(client, plan, replacing or {})
    _require_free(path, None if replacing else f"# {title}\n")
    builder = Builder(client.connection.settings, progress)
    with TemporaryDirectory() as scratch:
        build = Build(builder, plan, Path(scratch) if replacing else path)
        equal = _run(build) if run or replacing else None
        problems, diff = [*build.problems.values(), *build.differences.values()], None
        if replacing:
            original, build = build, Build(builder, changed, path, files)
            title += f" It replaces {', '.join(replacing)}."
            list(build.run())
            problems += build.problems.values()
            if not (original.problems or build.problems):
                diff = _diff(client, original, build)
            equal = equal and diff is not None and not diff
    (path / "Makefile").write_text(makefile(title, build.commands, build.problems), "utf-8")
    return Reproduction(
        name=target.name,
        version=target.version or "",
        folder=str(path),
        path=build.path(plan.target).relative_to(path).as_posix(),
        inputs=tuple(build.inputs),
        commands=tuple(map(str, build.commands)),
        equal=equal,
        problems=tuple(dict.fromkeys(problems)),
        notes=tuple(build.notes),
        diff=diff,
    )


def _run(build: "Build") -> bool:
    from ground.catalog.reproducing.verifying import verify_output

    for command in build.run():
        for id in command.outputs:
            verify_output(build, command, id)
    return not build.problems and build.plan.target not in build.differences


def _diff(client: Client, original: "Build", changed: "Build") -> DataDiff:
    from ground.catalog.data_diff.comparing import compare_locations
    from ground.catalog.data_diff.locations import locate

    id = original.plan.target
    labelled = {c.name.casefold() for c in client.call(dataset, id).columns if c.label}
    sides = locate(original.path(id)), locate(changed.path(id))
    return compare_locations(sides, client.connection.settings, labelled, None)


def _require_free(folder: Path, first_line: str | None) -> None:
    own = folder / "Makefile"
    is_same = first_line and own.is_file() and own.read_text("utf-8").startswith(first_line)
    if folder.exists() and not is_same and (not folder.is_dir() or any(folder.iterdir())):
        raise Conflict(f"{folder} is not empty. Give a new folder.")


def _replaced(
    client: Client, plan: BuildPlan, replacing: Mapping[str, Location]
) -> tuple[BuildPlan, dict[str, Path]]:
    """The plan with its replacements, and the files that stand in for inputs."""
    files, scripts = {}, {script.name: script for script in plan.scripts()}
    for name, given in replacing.items():
        named, file = client.call(lookup, name), Path(given).expanduser()
        if named.name in scripts:
            if not file.is_file():
                raise NotFound(f"There is no file {file} to replace {named.name} with.")
            text = file.read_text(encoding="utf-8-sig")
            plan = plan.with_script(replace(scripts[named.name], text=text))
        elif named.id in plan.tables and named.id != plan.target:
            plan = replace(plan, steps={id: s for id, s in plan.steps.items() if id != named.id})
            if file.exists():
                files[named.id] = file
            else:
                other = client.call(build_plan, named.id, os.fspath(given))
                plan = replace(plan, tables=plan.tables | {named.id: other.tables[named.id]})
        else:
            raise Invalid(f"{named.name} did not go into {plan.tables[plan.target].name}.")
    return plan, files
