"""What flows from a crawler, through the queue and a worker, to the catalog."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from ground.model.discrepancy import AuditSummary
from ground.model.labels import QuarantineKey
from ground.model.names import PART
from ground.model.profile import Profile
from ground.model.row_changes import NewRows, OpenDrift, RowChange, RowIndex
from ground.model.script_lineage import Language
from ground.model.sketch import TableSketch
from ground.model.tags import Tags

# A digest with this prefix is of only the rows that were added after `Observation.since`.
APPENDED_PREFIX = "+"
MAX_CRAWL_SECONDS = 365 * 86400


def sum_of_digests(digests: Iterable[str]) -> str:
    """Combine the hex digests of files into one. The order and grouping do not matter."""
    return f"{sum(int(digest, 16) for digest in digests) % (1 << 128):032x}"


@dataclass(frozen=True, slots=True)
class Source:
    """A place that is crawled. Its name starts the name of everything in it."""

    name: str
    uri: str

    def name_of(self, uri: str, part: str | None = None) -> str:
        """The name of what is at `uri` in this source, or of one part of it."""
        return self.name + uri.removeprefix(self.uri.rstrip("/")) + (PART + part if part else "")


@dataclass(frozen=True, slots=True)
class Observation:
    """Something that a crawler listed, and has not read.

    `uri` is its identity: canonical, under its source's URI, and free of credentials. `stamp` is a
    fingerprint that changes whenever the content may have, or is empty if the source has none.
    `modified` is in seconds since 1970. `locator` is whatever else the crawler needs to open it;
    any URI there is one of its files. The catalog sets `since` to the fingerprint at the last
    read, and `cursor` to the cursor which that read returned.
    """

    uri: str
    stamp: str
    size: int = 0
    modified: float | None = None
    locator: tuple[str, ...] = ()
    since: str = ""
    cursor: str = ""
    first_rows: int = 0  # if set, a database need read no more than these
    snapshot: str | None = None  # if set, only this one is read, or with "" the newest


@dataclass(frozen=True, slots=True)
class Failure:
    """Something that could not be cataloged, and why."""

    name: str
    cause: str

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"


@dataclass(frozen=True, slots=True)
class LastSeen:
    """What the last crawl found at a URI. `stamp` is its fingerprint; `parts` has item ids."""

    source: str
    crawl: int
    stamp: str = ""
    revision: str = ""
    size: int = 0
    modified: float | None = None
    parts: dict[str, str] = field(default_factory=dict)
    cursor: str = ""


@dataclass(frozen=True, slots=True)
class CrawlState:
    """A crawl that has begun: its number, what it should find, and how to analyse tables.

    `has_lineage` and `has_labels` describe the whole catalog.
    """

    source: Source
    number: int
    known: dict[str, LastSeen]
    analysis: dict[str, Any]
    has_lineage: bool
    has_labels: bool


@dataclass(frozen=True, slots=True)
class ReadTask:
    """An observation that crawl number `crawl` wants read.

    `vanished` has the URIs of the missing files that it is most likely to be, renamed.
    `written` has any tags that a person gave with it. `follows` is the last crawl that had recorded
    it when this one began. `seal` is its quarantine key, or None if no label can propagate to it.
    `inherited` has the labels that the program which wrote it passed on to its columns.
    `row_indexes` has each part's last index, and is filled in only while the task is being read.
    `others_changed` says that the crawl found known things changed or missing too.
    """

    source: Source
    crawl: int
    observation: Observation
    revision: str
    vanished: tuple[str, ...] = ()
    written: Tags | None = None
    follows: int = 0
    seal: QuarantineKey | None = None
    inherited: dict[str, str] | None = None
    row_indexes: dict[str, RowIndex] = field(default_factory=dict)
    others_changed: bool = False


@dataclass(frozen=True, slots=True)
class CrawlJob:
    """The work left after listing a source: tasks to read, and `missing` URIs to mark removed.

    Without `wait`, a crawl on a cluster ends as soon as the workers have been given the job.
    """

    source: Source
    crawl: int
    tasks: list[ReadTask]
    missing: dict[str, int]  # with the last crawl to have recorded each
    key: str | None = field(repr=False)  # the tasks' quarantine key
    wait: bool = True
    left_out: frozenset[str] = frozenset()  # the URIs that are over the source's budget


@dataclass(frozen=True, slots=True)
class Analysis:
    """What was learnt from a table's rows. It is stored with a version, and can be redone.

    `change` is None in a first version. `delivery` profiles the rows that the version added, and
    `edited` those that it changed, if they are known. `revision` is that of the analyser.
    """

    profile: Profile
    findings: AuditSummary = field(default_factory=AuditSummary)
    change: RowChange | None = None
    delivery: NewRows | None = None
    edited: NewRows | None = None
    open_drift: tuple[OpenDrift, ...] = ()
    revision: int = 0


@dataclass(frozen=True, slots=True)
class PushedDown:
    """What a database computed over all the rows of a table, of which it sent only some.

    `change` and `delivery` are since the digest `compared_with`. The next read gets `cursor`.
    """

    profile: Profile
    digest: str
    cursor: str
    compared_with: str | None = None
    change: RowChange | None = None
    delivery: NewRows | None = None


@dataclass(frozen=True, slots=True)
class Code:
    """The text of a script."""

    text: str
    language: Language = "sql"
    dialect: str | None = None  # as its source gives it; one that a person sets is a tag


@dataclass(frozen=True, slots=True)
class Content:
    """One dataset or script, as read. `part` is its sheet or member, where a file has several.

    `digest` covers its schema and its data, so equal digests mean the same version. `tags` are
    what its source says of it, and `modified` overrides the time of its observation. Its analysis
    has the rows that changed since the digest `compared_with`. `value_samples` has a few values of
    each column, which serve to recognise personal data and are never stored.
    """

    type: Literal["dataset", "script"]
    digest: str
    part: str | None = None
    description: str | None = None
    columns: tuple[str, ...] = ()
    data_types: tuple[str, ...] = ()
    analysis: Analysis | None = None
    sketch: TableSketch | None = None
    code: Code | None = None
    tags: Tags | None = None
    modified: float | None = None
    checksum: str | None = None  # `Found` describes this and `reformatted`
    reformatted: tuple[str, ...] = ()
    cursor: str = ""
    row_index: RowIndex | None = None
    compared_with: str | None = None
    value_samples: tuple[tuple[str, ...], ...] = field(default=(), repr=False)


@dataclass(frozen=True, slots=True)
class ReadResult:
    """A worker's result for a task: everything that it read, or the cause of its failure.

    Several contents of one part are its versions, oldest first.
    """

    task: ReadTask
    contents: tuple[Content, ...] = ()
    failure: str | None = None
    failed_parts: tuple[Failure, ...] = ()


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of one dataset or script. `flagged` counts the discrepancies just found.

    A table is `sampled` if only some rows were examined, and `unchecked` if others may differ.
    """

    name: str
    state: Literal["added", "changed", "unchanged", "removed", "failed", "queued"]
    cause: str | None = None
    flagged: int = 0
    sampled: bool = False
    skipped_rows: tuple[str, ...] = ()
    unchecked: bool = False


@dataclass(frozen=True, slots=True)
class CrawlEnd:
    """How a crawl of `uri` ended after `seconds`. It has an `error` if it failed as a whole."""

    uri: str
    seconds: Annotated[float, Meta(ge=0, le=MAX_CRAWL_SECONDS)]
    failed: tuple[Failure, ...] = ()
    queued: tuple[str, ...] = ()
    error: str | None = None


@dataclass(frozen=True, slots=True)
class CrawlReport:
    """What a crawl did, by name. `flagged` counts the discrepancies in each table that it read.

    `queued` are those left to the workers, if the crawl did not wait for them.
    `sampled` are those of which only some rows were examined.
    `unchecked` are those of `unchanged` whose other rows may differ.
    `skipped_rows` has the notes on titles, totals and the like, for each added or changed table.
    """

    source: str
    added: list[str]
    changed: list[str]
    unchanged: list[str]
    removed: list[str]
    failed: list[Failure]
    flagged: dict[str, int]
    queued: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    skipped_rows: dict[str, tuple[str, ...]] = field(default_factory=dict)
    sampled: list[str] = field(default_factory=list)
