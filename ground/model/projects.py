"""What git and dbt know about the files that a crawl lists."""

from dataclasses import dataclass, field
from datetime import datetime

from xxhash import xxh3_128_hexdigest

from ground.model.dataset import Declared
from ground.model.observation import Code

# Tags of a script's version.
COMMIT = "ground.commit"
AUTHOR = "ground.author"
WRITTEN_AS = "ground.written_as"  # the `text_key` of the template that its text was compiled from
# Parallel lists: a table's name as written in a dbt model, in lower case, and its dataset's id.
BOUND_NAMES = "ground.bound_names"
BOUND_IDS = "ground.bound_ids"
BUILT_BY = "dbt.model"  # on a table: the name of the script that builds it


def text_key(text: str) -> str:
    """A hash that is the same for a file's text and for dbt's stripped copy of it."""
    return xxh3_128_hexdigest(text.replace("\r\n", "\n").strip().encode(errors="replace"))


@dataclass(frozen=True, slots=True)
class Authorship:
    """A git commit's hash, author and time."""

    commit: str
    author: str
    time: datetime


@dataclass(frozen=True, slots=True)
class ScriptChange:
    """A script after a commit, or with no `code`, its deletion. `was` is its URI before a rename.

    `modified` is in seconds since 1970. A `template` is cataloged only as dbt compiles it.
    """

    uri: str
    code: Code | None
    modified: float
    was: str | None = None
    template: bool = False


@dataclass(frozen=True, slots=True)
class GitCommit:
    by: Authorship
    email: str
    message: str
    parents: tuple[str, ...]
    changes: tuple[ScriptChange, ...] = ()


@dataclass(frozen=True, slots=True)
class History:
    """Some commits of a repository, parents first, as seen by a crawl of the URI `scope`.

    A crawl sends several. The last gives the `head` that the next crawl starts from, and the
    scripts that are `absent`: committed, but not in the working tree.
    """

    repository: str
    scope: str
    commits: tuple[GitCommit, ...]
    head: str | None = None
    absent: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class DbtRelation:
    """A table or view in the warehouse. `file` is the URI of its database, if that is a file."""

    database: str | None
    schema: str
    name: str
    file: str | None = None
    description: str | None = None
    columns: tuple[Declared, ...] = ()
    notes: tuple[str, ...] = ()  # "column: description"
    tests: tuple[str, ...] = ()

    @property
    def dotted(self) -> str:
        return ".".join(filter(None, (self.database, self.schema, self.name)))


@dataclass(frozen=True, slots=True)
class Model:
    """A dbt model, snapshot or seed, as a script. `inputs` and `output` are keys of relations.

    `written_as` is the `text_key` of its file. `spellings` maps each name that its text may use to
    a relation. An ephemeral model has no output.
    """

    path: str
    code: Code
    compiled: bool
    written_as: str
    modified: float | None
    inputs: tuple[str, ...]
    output: str | None
    spellings: dict[str, str] = field(default_factory=dict)
    description: str | None = None


@dataclass(frozen=True, slots=True)
class Exposure:
    """A dashboard, report or application that reads some relations."""

    name: str
    type: str
    inputs: tuple[str, ...]
    description: str | None = None
    owner: str | None = None
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Manifest:
    """A dbt project as one target built it. Its paths start from the URI `root`.

    `own` has the URIs of the files and folders that are dbt's, and are not cataloged as they are.
    """

    uri: str
    root: str
    target: str | None
    relations: dict[str, DbtRelation]
    models: tuple[Model, ...]
    exposures: tuple[Exposure, ...]
    own: tuple[str, ...]
