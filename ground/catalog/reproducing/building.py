"""Writing a plan's scripts and inputs into a folder, and running the scripts there."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ground.catalog.reproducing.commands import RUNNER, Command, commands_of, path_of, place
from ground.catalog.reproducing.restoring import Restorer
from ground.model.errors import Conflict
from ground.model.reproduction import BuildPlan, RestoredInput, TableVersion
from ground.model.settings import Settings
from ground.model.sources import is_in_database

# A script gets none of the caller's other variables, which may hold credentials and live paths.
ENVIRONMENT = ("PATH", "LANG", "LC_ALL", "TZ", "TMPDIR", "PYTHONPATH", "SYSTEMROOT")
MAX_ERROR = 300

Progress = Callable[[str], None]


@dataclass(slots=True)
class Builder:
    """What the folders of one request share, so that no input is sought or script run twice."""

    settings: Settings
    progress: Progress
    made: dict[Hashable, Path] = field(default_factory=dict)
    engines: dict[str, str] = field(default_factory=dict)  # that ran each SQL script


class Build:
    """A folder with a plan's scripts and inputs. `files` stand in for some inputs, by id.

    `problems` has a sentence for each dataset that cannot be had or made, and `differences` for
    each that came out otherwise than recorded.
    Raises Conflict rather than overwrite a file.
    """

    def __init__(
        self, builder: Builder, plan: BuildPlan, folder: Path, files: Mapping[str, Path] = {}
    ) -> None:
        self._builder, self.plan, self.folder, self._files = builder, plan, folder, files
        self.inputs: list[RestoredInput] = []
        self.problems: dict[str, str] = {}
        self.differences: dict[str, str] = {}
        self.notes: list[str] = []
        folder.mkdir(parents=True, exist_ok=True)
        self._restore_inputs()
        self.commands = commands_of(self.plan)
        for command in self.commands:
            for script in (command.step.script, *command.step.modules):
                self._write(folder / path_of(plan, script), script.text)
            if command.refusal:
                sentence = f"{command.step.script.name} is not run: {command.refusal}."
                self.problems |= dict.fromkeys(command.outputs, sentence)

    def path(self, id: str) -> Path:
        return self.folder / path_of(self.plan, self.plan.tables[id])

    def restorer(self, id: str, folder: Path | None = None) -> Restorer:
        table = self.plan.tables[id]
        root, path = place(self.plan, table.name)
        return Restorer(table, (folder or self.folder) / root, path, self._builder.settings)

    def run(self) -> Iterator[Command]:
        """Run each script and yield its command, until one fails."""
        for command in self.commands if not self.problems else ():
            keys = {id: self._key(id) for id in command.outputs}
            if all(key in self._builder.made for key in keys.values()):
                for id, key in keys.items():
                    copy_table(self._builder.made[key], self.path(id))
            elif error := self.execute(command):
                self.problems[command.outputs[0]] = f"{command.step.script.name} failed. {error}"
                return
            self._builder.made |= {key: self.path(id) for id, key in keys.items()}
            yield command

    def execute(self, command: Command) -> str | None:
        """Returns its error, if it fails."""
        script, engines = command.step.script, self._builder.engines
        for folder in command.folders:
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for id in command.outputs:  # a script may append to what an earlier run left
            _remove(self.path(id))
        self._builder.progress(str(command))
        engine = ("--engine", engines[script.name]) if script.name in engines else ()
        done = subprocess.run(
            [sys.executable, "-P", *RUNNER, *command.arguments, *engine],
            cwd=self.folder,
            env={name: os.environ[name] for name in ENVIRONMENT if name in os.environ},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            last = done.stderr.strip().rpartition("\n")[2]
            return last[:MAX_ERROR] or f"It exited with {done.returncode}."
        if script.language == "sql":
            engines[script.name] = done.stdout.split()[-1]
        lacking = (
            self.plan.tables[id].name for id in command.outputs if not self.path(id).exists()
        )
        return next((f"It did not write {name}." for name in lacking), None)

    def _restore_inputs(self) -> None:
        """Where an input is gone, a table that was made from it may itself survive."""
        origins: dict[str, str | None] = {}
        lacking: set[str] = set()
        for id in self.plan.in_order():
            step = self.plan.steps.get(id)
            if step is None or lacking.intersection(step.inputs):
                is_result = id == self.plan.target and (step or id in self.plan.not_rebuilt)
                origins[id] = None if is_result else self._restore(id)
                if origins[id] is None:
                    lacking.add(id)
                elif step:
                    steps = {key: other for key, other in self.plan.steps.items() if key != id}
                    reasons = self.plan.not_rebuilt | {id: "An input of it does not survive."}
                    self.plan = replace(self.plan, steps=steps, not_rebuilt=reasons)
        for id in (id for id in self.plan.in_order() if id not in self.plan.steps):
            table, reason = self.plan.tables[id], self.plan.not_rebuilt.get(id)
            if reason:
                self.notes.append(f"{table.name} is not rebuilt. {reason}")
            if id == self.plan.target and reason:
                self.problems[id] = self.notes.pop()
                continue
            path = path_of(self.plan, table)
            self.inputs.append(RestoredInput(table.name, table.version, path, origins[id]))
            if origins[id] is None:
                self.problems[id] = _why_missing(table)

    def _restore(self, id: str) -> str | None:
        table, path = self.plan.tables[id], self.path(id)
        if id in self._files:
            copy_table(self._files[id], path)
            return str(self._files[id])
        if table.version is None:
            return None
        if earlier := self._builder.made.get(self._key(id)):
            copy_table(earlier, path)
            return "where the recorded version's was"
        origin = self.restorer(id).restore()
        if origin and path.exists():
            self._builder.made[self._key(id)] = path
        return origin

    def _key(self, id: str) -> Hashable:
        """Equal for two tables that are made by the same code from the same inputs."""
        if step := self.plan.steps.get(id):
            return hash((id, step, *map(self._key, step.inputs)))
        return self._files.get(id) or self.plan.tables[id].version

    @staticmethod
    def _write(path: Path, text: str) -> None:
        if path.exists() and path.read_text(encoding="utf-8") != text:
            raise Conflict(f"{path} has been edited. Give an empty folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def _why_missing(table: TableVersion) -> str:
    if table.version is None:
        return f"{table.name} is missing. No crawl has seen it."
    if is_in_database(table.uri or ""):
        return f"{table.name} is missing. A database's tables are not restored."
    return (
        f"{table.name} is missing. Its version {table.version} is no longer at its source, and is "
        "in no git commit, snapshot or object version."
    )


def copy_table(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, target)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
