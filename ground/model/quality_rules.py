"""Quality rules that people set, and the checks for which a crawl reads a table again."""

from dataclasses import dataclass, field
from datetime import datetime

from ground.model.discrepancy import AuditSummary, Kind

# The foreign key is only inferred, and a parent table may be loaded later than its children.
REFERENCE_CONFIDENCE = 0.75
# If many rows have no parent, the parent probably lists only a subset, such as members of a club.
PARTIAL_KEY_CONFIDENCE = 0.3


@dataclass(frozen=True, slots=True, kw_only=True)
class Acceptance:
    """A discrepancy, by its `id`, that a person has accepted as correct.

    It covers one `value` of a group, or the change that began in one `version`, or up to `count`
    cells that have no value to show. With none of these, it mutes the whole group. `hides` is the
    number of discrepancies that it keeps from the newest version's list.
    """

    id: str
    column: str | None
    kind: Kind
    cause: str
    value: str | None = None
    version: str | None = None
    author: str
    time: datetime
    count: int | None = None
    hides: int = 0

    @property
    def is_mute(self) -> bool:
        return self.value is None and self.version is None and self.count is None

    @property
    def scope(self) -> str:
        if self.count is not None:
            return f"up to {self.count:,} unlisted"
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

    def accepted_changes(self) -> set[tuple[str | None, str, str]]:
        """The column, kind and cause of each group that was accepted as one change."""
        return {(one.column, one.kind, one.cause) for one in self.accepted if one.version}

    def muted_checks(self) -> list[str]:
        """A sentence for each check that is muted."""
        muted = (one for one in self.accepted if one.is_mute)
        return [f"The {one.kind} check of {one.column or 'its rows'} is muted." for one in muted]


@dataclass(frozen=True, slots=True)
class TableLocation:
    """Where a dataset's content was read. `stamp` is its fingerprint then, if it was crawled."""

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
    """The `cause` of a foreign key violation. It uses the parent's id, which survives a rename."""
    return f"{dataset}.{key}"


def referenced_dataset(kind: str, cause: str) -> str | None:
    """The id of the dataset with the key, if the discrepancy is a value missing from that key."""
    return cause.partition(".")[0] if kind == "reference" else None


def reference_reason(name: str, key: str) -> str:
    return f"Is missing from the key that it refers to, {key} in {name}."


@dataclass(frozen=True, slots=True)
class RowCheckRequest:
    """Checks that need both a version's rows and facts from the catalog, and so a second read."""

    place: TableLocation
    version: str
    pins: dict[str, Expectation]
    references: tuple[ForeignKeyCheck, ...]


@dataclass(frozen=True, slots=True)
class RowCheckResult:
    """What the checks found. `checked` has the column and cause of each foreign key checked."""

    dataset: str
    version: str
    findings: AuditSummary
    checked: tuple[tuple[str, str], ...] = ()
