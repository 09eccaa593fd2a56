"""Who uses a dataset, and how."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Facet = Literal["user", "script", "query", "join"]


@dataclass(frozen=True, slots=True)
class Use:
    """A line of a query log, or an access event: a `query`, or the name of a `dataset`.

    `script` is what ran it. Without a `time` it is now, and a time with no zone is in UTC.
    A temporary table lasts for one `session`. The line stands for `count` runs.
    """

    user: str
    time: datetime | None = None
    dataset: str | None = None
    query: str | None = None
    script: str | None = None
    session: str | None = None
    count: int = 1


@dataclass(frozen=True, slots=True)
class QueryHistory:
    """The queries that the database at `uri` logged between the cursors `since` and `cursor`."""

    uri: str
    uses: list[Use]
    dialect: str | None
    since: str
    cursor: str


@dataclass(frozen=True, slots=True)
class UsageCount:
    """The uses by one user, by one script, or of one query with its literals removed."""

    name: str
    count: int
    last: datetime


@dataclass(frozen=True, slots=True)
class Usage:
    """A dataset's uses, most frequent first. `ask` has its owner, then those who know it best."""

    count: int
    users: tuple[UsageCount, ...]
    scripts: tuple[UsageCount, ...]
    queries: tuple[UsageCount, ...]
    ask: tuple[str, ...]
    joins: tuple[UsageCount, ...] = ()


@dataclass(frozen=True, slots=True)
class RecordedUses:
    """How many uses were `counted`. The `unmatched` named no dataset that the catalog knows."""

    counted: int
    unmatched: int
