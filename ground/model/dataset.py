"""Datasets and scripts as users see them, and the tags that they are stored as."""

from dataclasses import dataclass
from datetime import datetime

from ground.model.discrepancy import ColumnStructure, Discrepancy
from ground.model.glossary import Term
from ground.model.graph import Draft
from ground.model.profile import ColumnProfile
from ground.model.script_lineage import Language
from ground.model.tags import Tags

# Written by crawlers.
NAME = "ground.name"
URI = "ground.uri"
DIGEST = "ground.digest"
COLUMNS = "ground.columns"
DATA_TYPES = "ground.data_types"
MODIFIED = "ground.modified"  # by the source's own clock
COMMENT = "ground.comment"  # the source's own description
DOCUMENTED = "ground.documented"  # the description in a dbt project
COLUMN_COMMENTS = "ground.column_comments"  # the source's own, one for each of COLUMNS
PRIMARY_KEY = "ground.primary_key"
FOREIGN_KEYS = "ground.foreign_keys"  # each such as "(buyer) -> public.customers(id)"
SNAPSHOT = "ground.snapshot"  # the source's own id of this version
ROW_CHANGE = "ground.row_change"  # such as "412 rows added; 3 removed"
CONTENT = "ground.content"  # in a version that changed only metadata: the one with the content
SOURCE_OWNER = "ground.owner"  # the owner that dbt or a BI tool gives; OWNER follows it
# On an item that reads data and holds none: its kind, such as "chart", "dashboard" or "metric".
CONSUMER = "ground.consumer"
QUERY = "ground.query"  # the SELECT that gives its columns
QUERY_DIALECT = "ground.query_dialect"
# Where the query's tables are: the URI of their database, and the schema of those that name none.
QUERY_DATABASE = "ground.query_database"
QUERY_SCHEMA = "ground.query_schema"

# Written by people.
DESCRIPTION = "description"
OWNER = "owner"
STATUS = "status"  # "certified" or "deprecated"
STATUS_NOTE = "status.note"
ON_COLUMNS = "ground.column."  # each of these is followed by the column's name
COLUMN_DESCRIPTION = ON_COLUMNS + "description."
COLUMN_DOCUMENTED = ON_COLUMNS + "documented."  # by dbt, with the name in lower case
COLUMN_TERMS = ON_COLUMNS + "terms."
INPUTS = "declared.inputs"
OUTPUTS = "declared.outputs"
DIALECT = "declared.dialect"


def content_version(version: Draft) -> str:
    """The id of the version in which this one's data or text arrived."""
    return str(version.tags.get(CONTENT, version.id))


def description_of(version: Draft) -> str | None:
    """A person's description, or else dbt's, or else the source's."""
    text = next(filter(None, map(version.tags.get, (DESCRIPTION, DOCUMENTED, COMMENT))), None)
    return None if text is None else str(text)


@dataclass(frozen=True, slots=True)
class Declared:
    """A column of a dataset that is registered without its data."""

    name: str
    data_type: str = "string"


@dataclass(frozen=True, slots=True, kw_only=True)
class Column(ColumnProfile):
    """A column's profile and structure. Where no row was seen, `total` is zero.

    A column with a `label`, such as "personal", is masked. `comment` comes from its source, and
    `description` from a person or else from dbt.
    """

    structure: ColumnStructure | None = None
    comment: str | None = None
    label: str | None = None
    description: str | None = None
    terms: tuple[Term, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One version of a dataset or a script: what a crawler saw, plus what people wrote."""

    id: str
    name: str
    version: str | None  # None for what code mentions and no crawler has seen
    time: datetime | None = None
    uri: str | None = None
    description: str | None = None
    owner: str | None = None
    tags: Tags
    removed: bool = False
    warnings: tuple[str, ...] = ()  # that it is deprecated, or that a policy forbids this use


@dataclass(frozen=True, slots=True, kw_only=True)
class Dataset(Entry):
    """A table. Its statistics come from `rows_seen` of its `rows`; both are None if never read.

    `notes` say what was skipped in its file. `flagged` is its number of discrepancies.
    `keys` are found in its rows; `primary_key` and `foreign_keys` are what its source declares.
    """

    rows: int | None = None
    rows_seen: int | None = None
    columns: tuple[Column, ...] = ()
    keys: tuple[tuple[str, ...], ...] = ()
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    flagged: int = 0
    consumer: str | None = None  # such as "dashboard" or "metric", which have no rows


@dataclass(frozen=True, slots=True, kw_only=True)
class Script(Entry):
    """Code, with the datasets that it reads and writes. `unresolved` has gaps in its lineage."""

    text: str
    language: Language
    dialect: str | None = None
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    unresolved: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class DatasetDiscrepancy(Discrepancy):
    """A discrepancy in one version of a cataloged dataset.

    `count` is the full size of its group: the discrepancies with the same column, kind and cause.
    The group first appeared in version `since`. It is `new` if that is this version, unless this is
    the dataset's first. If `sampled`, only some rows were examined, so `count` may be too low.
    """

    id: str
    dataset: str
    version: str
    count: int = 1
    since: str = ""
    new: bool = False
    sampled: bool = False
