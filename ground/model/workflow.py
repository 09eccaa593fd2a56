"""A script's workflow, and what a notebook reports as each of its cells runs."""

from dataclasses import dataclass

from ground.model.lineage import Link
from ground.model.observation import Content
from ground.model.script_lineage import WorkflowStep


@dataclass(frozen=True, slots=True)
class Workflow:
    """The operations of one version of a script. `id` is that of the graph that holds them."""

    id: str
    script: str
    version: str
    operations: tuple[WorkflowStep, ...]


@dataclass(frozen=True, slots=True)
class CellEdge:
    """A lineage edge that a cell created. A dataframe is named `NOTEBOOK#VARIABLE`."""

    source: str
    target: str
    links: tuple[Link, ...] = ()


@dataclass(frozen=True, slots=True)
class CellRun:
    """One run of a cell: the dataframes that it wrote, by name, and in `feeds` their lineage."""

    name: str
    text: str
    frames: dict[str, Content]
    feeds: tuple[CellEdge, ...]
