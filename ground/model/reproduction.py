"""The scripts and inputs that made a version of a table, and what came of running them again."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from typing import Literal

from ground.model.data_diff import DataDiff
from ground.model.script_lineage import Language


@dataclass(frozen=True, slots=True)
class TableVersion:
    """One version of a dataset. It has no `version` if code names it and no crawl has seen it."""

    name: str
    version: str | None = None
    uri: str | None = None
    digest: str = ""
    modified: float | None = None


@dataclass(frozen=True, slots=True)
class ScriptVersion:
    name: str
    version: str
    text: str
    language: Language


@dataclass(frozen=True, slots=True)
class BuildStep:
    """A run of a script, which imported `modules` and read the datasets with the ids `inputs`."""

    script: ScriptVersion
    inputs: tuple[str, ...]
    modules: tuple[ScriptVersion, ...] = ()


@dataclass(frozen=True, slots=True)
class BuildPlan:
    """All that went into the dataset `target`. Each mapping is by dataset id.

    A table with no step is an input. `not_rebuilt` says why, if a script did make it.
    """

    target: str
    tables: dict[str, TableVersion]
    steps: dict[str, BuildStep] = field(default_factory=dict)
    not_rebuilt: dict[str, str] = field(default_factory=dict)

    def in_order(self) -> Iterator[str]:
        """The datasets that the target needs, each after its inputs, and then the target."""
        needed: dict[str, tuple[str, ...]] = {}
        waiting = [self.target]
        while waiting:
            if (id := waiting.pop()) not in needed:
                needed[id] = self.steps[id].inputs if id in self.steps else ()
                waiting += needed[id]
        return iter(TopologicalSorter(needed).static_order())

    def scripts(self) -> list[ScriptVersion]:
        """Every script and module, once."""
        steps = self.steps.values()
        return list(dict.fromkeys(one for step in steps for one in (step.script, *step.modules)))

    def with_script(self, script: ScriptVersion) -> "BuildPlan":
        """The plan with another version of one of its scripts or modules."""

        def changed(step: BuildStep) -> BuildStep:
            own, *modules = (
                script if one.name == script.name else one for one in (step.script, *step.modules)
            )
            return BuildStep(own, step.inputs, tuple(modules))

        return replace(self, steps={id: changed(step) for id, step in self.steps.items()})


FaultKind = Literal[
    "value", "duplicates", "rows", "nulls", "distinct", "mean", "total", "type", "rewritten"
]


@dataclass(frozen=True, slots=True)
class FaultPlans:
    """What made the last good version of a table and the first bad one, and what is wrong."""

    good: BuildPlan
    bad: BuildPlan
    kind: FaultKind
    column: str | None = None
    value: str | None = None


@dataclass(frozen=True, slots=True)
class RestoredInput:
    """An input at `path` in the folder. `origin` says where it was found, or is None if nowhere."""

    name: str
    version: str | None
    path: str
    origin: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Reproduction:
    """A folder that makes a past version again. The result is at `path` in it.

    `equal` is None unless the `commands` were run. `problems` has a sentence for each input that
    is missing, and each script that is not run, fails or gives another result. After a
    replacement, `diff` has how the result differs from the recorded version.
    """

    name: str
    version: str
    folder: str
    path: str
    inputs: tuple[RestoredInput, ...] = ()
    commands: tuple[str, ...] = ()
    equal: bool | None = None
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    diff: DataDiff | None = None
