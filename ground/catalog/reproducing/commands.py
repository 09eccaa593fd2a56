"""Where each file of a plan goes in its folder, and the command that runs each script there."""

import posixpath
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from more_itertools import ilen, longest_common_prefix

from ground.lineage import code_lineage
from ground.model.errors import Invalid
from ground.model.names import FILE, PART, language_of, segments, stem
from ground.model.reproduction import BuildPlan, BuildStep, ScriptVersion, TableVersion
from ground.model.script_lineage import STAR, ScriptLineage
from ground.model.sources import is_in_database

OTHER_SOURCES = "other-sources"
RUNNER = ("-m", "ground.runner")


@dataclass(frozen=True, slots=True)
class Command:
    """The runner's `arguments` for a step, and the `folders` that it writes in.

    A `refusal` says why it must not be run.
    """

    step: BuildStep
    outputs: tuple[str, ...]
    arguments: tuple[str, ...]
    folders: tuple[str, ...]
    refusal: str | None = None

    def __str__(self) -> str:
        return shlex.join(("python", *RUNNER, *self.arguments))


def place(plan: BuildPlan, name: str) -> tuple[str, str]:
    """The folder that stands for a name's source, and the path in it. The target's is the top."""
    source, _, path = name.partition(PART)[0].partition("/")
    if ".." in (source, *path.split("/")) or path.startswith("/") or not source:
        raise Invalid(f'"{name}" cannot be a path in a folder.')
    is_own = not path or plan.tables[plan.target].name.startswith(f"{source}/")
    return "" if is_own else f"{OTHER_SOURCES}/{source}", path or source


def path_of(plan: BuildPlan, item: TableVersion | ScriptVersion) -> str:
    path = posixpath.join(*place(plan, item.name))
    if isinstance(item, ScriptVersion) and item.language != "recipe":
        is_named_so = language_of(path) == item.language
        return path if is_named_so else f"{path}.{'sql' if item.language == 'sql' else 'py'}"
    return path


def commands_of(plan: BuildPlan) -> list[Command]:
    """One for each script, in the order in which to run them."""
    outputs: dict[BuildStep, list[str]] = {}
    for id in plan.in_order():
        if step := plan.steps.get(id):
            outputs.setdefault(step, []).append(id)
    return [_command(plan, step, tuple(ids)) for step, ids in outputs.items()]


def _command(plan: BuildPlan, step: BuildStep, outputs: tuple[str, ...]) -> Command:
    script = path_of(plan, step.script)
    read, written = ([plan.tables[id] for id in ids] for ids in (step.inputs, outputs))
    modules = {path_of(plan, module): module.text for module in step.modules}

    def beside(paths: Sequence[str]) -> dict[str, str]:
        found = ((path, _joined(posixpath.dirname(script), path)) for path in paths)
        return {path: modules[at] for path, at in found if at in modules}

    flow = code_lineage(step.script.text, step.script.language, beside=beside)
    files = [name for name in (*flow.inputs, *flow.outputs) if _is_path(name)]
    start = _start(plan, script, files)
    arguments = [f"./{script}" if script.startswith("-") else script]
    arguments += ["--in", start] if start and files else []
    for option, tables, names in (
        ("--read", read, flow.inputs),
        ("--write", written, flow.outputs),
    ):
        if step.script.language == "recipe":
            arguments += [option, tables[0].name.partition(PART)[2], path_of(plan, tables[0])]
        elif step.script.language == "sql":
            own = flow.outputs if option == "--read" else ()
            for name, table in _named([n for n in names if n not in own], tables):
                arguments += [option, name, path_of(plan, table)]
                if option == "--write":
                    arguments += ["--expect", path_of(plan, table), table.digest]
    if step.script.language == "python":
        arguments += (word for root in _local_roots(plan) for word in ("--not-from", root))
    targets = [_joined(start, name) for name in flow.outputs if _is_path(name)]
    folders = {posixpath.dirname(p) for p in (*targets, *(path_of(plan, t) for t in written))}
    made = sorted(folder for folder in folders if folder and STAR not in folder)
    refusal = next(_refusals(step, flow, start if files else "", written), None)
    return Command(step, outputs, tuple(arguments), () if refusal else tuple(made), refusal)


def _refusals(
    step: BuildStep, flow: ScriptLineage, start: str, written: Sequence[TableVersion]
) -> Iterator[str]:
    for table in written:
        if is_in_database(table.uri or ""):
            yield f"it writes to a database, in {table.name}"
    for verb, names in (("writes", flow.outputs), ("reads", flow.inputs)):
        for name in names:
            if not _is_path(name):
                if step.script.language == "python" and verb == "writes":
                    yield f"it writes to a database, in {name}"
            elif name.startswith(STAR) and name in flow.undetermined:
                yield f"it {verb} {name}, in a folder that only a run would tell"
            elif re.match(r"[/~\\]|\w+:", name) or _joined(start, name).startswith("../"):
                yield f"it {verb} {name}, outside the folder"
    if step.script.language == "python":
        yield from (gap for gap in flow.unresolved if "write" in gap)


def _start(plan: BuildPlan, script: str, files: Sequence[str]) -> str:
    """The folder to run a script in: its own or its source's, whichever its paths fit."""
    paths = [path_of(plan, table) for table in plan.tables.values()]
    own = posixpath.dirname(script)
    top = "/".join(own.split("/")[:2]) if own.startswith(f"{OTHER_SOURCES}/") else ""

    def fitting(start: str) -> int:
        patterns = [_joined(start, name) for name in files]
        return sum(
            any(fnmatchcase(path, pattern) or pattern.startswith(f"{path}/") for path in paths)
            for pattern in patterns
        )

    return max((own, top), key=fitting)


def _named(
    names: Sequence[str], tables: Sequence[TableVersion]
) -> Iterator[tuple[str, TableVersion]]:
    """Each table's name in SQL, with the dataset whose name ends most like it."""
    for name in names:
        shared = [ilen(longest_common_prefix(map(segments, (name, one.name)))) for one in tables]
        if not _is_path(name) and max(shared, default=0):
            yield name, tables[shared.index(max(shared))]


def _local_roots(plan: BuildPlan) -> list[str]:
    tables = [table for table in plan.tables.values() if (table.uri or "").startswith(FILE)]
    uris = {(t.uri or "").removesuffix("/" + t.name.partition("/")[2]) for t in tables}
    return sorted(uri.removeprefix(FILE) for uri in uris)


def _is_path(name: str) -> bool:
    return "/" in name or stem(name) != name


def _joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def makefile(title: str, commands: Sequence[Command], problems: Mapping[str, str]) -> str:
    """A rule for each script. It stops at one that is not run, or whose input has a problem."""
    targets = {id: f"step-{n}" for n, command in enumerate(commands, 1) for id in command.outputs}
    every = " ".join(dict.fromkeys(targets.values()))
    python = f"PYTHON ?= {_escaped([sys.executable])}"
    lines = [f"# {title}", python, f".PHONY: all {every}", f"all: {every}"]
    for number, command in enumerate(commands, 1):
        inputs = command.step.inputs
        needs = dict.fromkeys(targets[id] for id in inputs if id in targets)
        stops = [problems[id] for id in (*inputs, *command.outputs) if id in problems]
        recipe = [f"$(PYTHON) {_escaped([*RUNNER, *command.arguments])}"]
        if stops:
            recipe = [f"@echo {_escaped(stops[:1])}; false"]
        elif command.folders:
            recipe.insert(0, f"@mkdir -p -- {_escaped(command.folders)}")
        lines += ["", " ".join([f"step-{number}:", *needs]), *(f"\t{line}" for line in recipe)]
    return "\n".join(lines) + "\n"


def _escaped(words: Sequence[str]) -> str:
    return shlex.join(word.replace("\n", " ") for word in words).replace("$", "$$")
