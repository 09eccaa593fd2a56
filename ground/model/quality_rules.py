"""What people have said of a dataset's quality, and the second look that a crawl takes at it."""

from dataclasses import dataclass, field
from datetime import datetime

from ground.model.discrepancy import AuditSummary, Kind

# The link is inferred, and a key may lag behind the tables that refer to it.
REFERENCE_CONFIDENCE = 0.75
# A key that many rows miss is more likely a list of only some, such as members among customers.
PARTIAL_KEY_CONFIDENCE = 0.3


@dataclass(frozen=True, slots=True, kw_only=True)
class Acceptance:
    """A discrepancy, by its `id`, that a person has called fine.

    It silences one `value` of a group, or a group in one `version`, or else the group for good.
    """

    id: str
    column: str | None
    kind: Kind
    cause: str
    value: str | None = None
    version: str | None = None
    author: str
    time: datetime

    @property
    def scope(self) -> str:
        return "this change" if self.version else "any value" if self.value is None else self.value


@dataclass(frozen=True, slots=True)
class Expectation:
    """A structure that a column must keep: `pattern` for people, and `regex` for RE2."""

    pattern: str
    regex: str


@dataclass(frozen=True, slots=True)
class Rules:
    """A dataset's pinned structures, by column, and its accepted discrepancies."""

    pins: dict[str, Expectation] = field(default_factory=dict)
    accepted: tuple[Acceptance, ...] = ()


@dataclass(frozen=True, slots=True)
class TableLocation:
    """Where a dataset's content was read, and the stamp that it had then, if it was crawled."""

    dataset: str
    name: str
    uri: str = ""
    part: str = ""
    stamp: str = ""


@dataclass(frozen=True, slots=True)
class ForeignKeyCheck:
    """A column whose values should all be in the column `key` of another dataset."""

    column: str
    target: TableLocation
    key: str
    confidence: float = REFERENCE_CONFIDENCE


def reference_cause(dataset: str, key: str) -> str:
    """By the id of the key's dataset, so that it outlasts a change of name."""
    return f"{dataset}.{key}"


def referenced_dataset(kind: str, cause: str) -> str | None:
    """The id of the dataset with the key, if the discrepancy is a value missing from that key."""
    return cause.partition(".")[0] if kind == "reference" else None


def reference_reason(name: str, key: str) -> str:
    return f"Is missing from the key that it refers to, {key} in {name}."


@dataclass(frozen=True, slots=True)
class RowCheckRequest:
    """Checks that need a version's rows and the catalog's knowledge, and so a second read."""

    place: TableLocation
    version: str
    pins: dict[str, Expectation]
    references: tuple[ForeignKeyCheck, ...]


@dataclass(frozen=True, slots=True)
class RowCheckResult:
    """What an inspection found. `checked` has the column and cause of each reference checked."""

    dataset: str
    version: str
    findings: AuditSummary
    checked: tuple[tuple[str, str], ...] = ()
