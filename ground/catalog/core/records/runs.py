"""The runs of jobs, as OpenLineage events reported them."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from ground.catalog.core.space import EVERYONE, ReadersOf, Space, Viewer
from ground.model.lineage import Link
from ground.model.observation import Code
from ground.model.openlineage import Assertion
from ground.model.run import RunState


@dataclass(frozen=True, slots=True)
class JobOutput:
    """The runs that define a job's lineage for one output, and the edges that they gave.

    `complete` is the last complete run, and `last` the last of any state. Each is written as the
    run's `order`, a space, and the key of its record.
    """

    complete: str = ""
    last: str = ""
    edges: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class LastOutcome:
    """The `order` of a job's last run to end, and what has `failed` since the last to complete."""

    order: str = ""
    failed: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ParentRun:
    """The run that started another."""

    job: str | None = None
    run_id: str | None = None


@dataclass(slots=True)
class RunRecord:
    """All that the events of one run have said, with datasets by id.

    A job event has a record of its own, with no `run_id`. `inputs` and `outputs` give each
    dataset's name within its namespace, and `links` are by output, then by input.
    """

    job: str
    run_id: str | None
    started: datetime
    updated: datetime
    order: str = ""  # of its last event
    node: str | None = None
    state: RunState = "running"
    completed: bool = False  # it may have failed since
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    links: dict[str, dict[str, list[Link]]] = field(default_factory=dict)
    dropped: dict[str, bool] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)
    assertions: dict[str, tuple[Assertion, ...]] = field(default_factory=dict)
    sql: Code | None = None
    job_version: str | None = None
    parent: ParentRun | None = None
    error: str | None = None
    stamps: dict[str, str] = field(default_factory=dict)
    first_heartbeat: str = ""  # the order of its first RUNNING event

    @property
    def is_streaming(self) -> bool:
        """Whether it reports that it is running, as a job that never ends does."""
        return self.state == "running" and bool(self.first_heartbeat)

    @property
    def ended(self) -> datetime | None:
        return None if self.state == "running" else self.updated


def _items_of_run(run: RunRecord) -> list[str | None]:
    sources = [source for by_input in run.links.values() for source in by_input]
    return [run.job, run.node, *run.inputs, *run.outputs, *run.dropped, *sources]


def _without_hidden_parent(run: RunRecord, viewer: Viewer) -> RunRecord:
    if run.parent and run.parent.job and viewer.hides_name(run.parent.job):
        return replace(run, parent=None)
    return run


# The last commit of each crawl, under its own number.
CRAWL_ENDS = Space("crawl_ends", int, visible_to=EVERYONE)
# By job and output.
JOB_OUTPUTS = Space(
    "makings", JobOutput, visible_to=ReadersOf(key=(0, 1), value=lambda output: output.edges)
)
# By job.
LAST_OUTCOMES = Space("last_outcomes", LastOutcome, visible_to=ReadersOf(key=(0,)))
# By job and run.
RUN_RECORDS = Space(
    "accounts", RunRecord, visible_to=ReadersOf(value=_items_of_run, redact=_without_hidden_parent)
)
# By job or dataset, then newest first: the key of a run record.
RUN_TIMELINES = Space("timelines", str, visible_to=ReadersOf(key=(0, 2)))
