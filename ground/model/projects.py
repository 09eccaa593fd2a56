"""What git and dbt know about the files that a crawl lists."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from xxhash import xxh3_128_hexdigest

from ground.model.dataset import Declared
from ground.model.observation import Code

# Tags of a script's version.
COMMIT = "ground.commit"
AUTHOR = "ground.author"
WRITTEN_AS = "ground.written_as"  # the `text_key` of the template that its text was compiled from
# The last commit that changed more than comments or layout. Empty if none is to blame.
EDIT_COMMIT = "ground.edit_commit"
EDIT_AUTHOR = "ground.edit_author"
CODE_KEY = "ground.code_key"  # the `code_key` of the template
USES = "ground.uses"  # for each macro, variable and ephemeral model: its digest and its key
# If its SQL changed and its template did not: the version of the script that caused that, and
# perhaps a first and last line there. Empty if the cause is not known.
CHANGED_BY = "ground.changed_by"
# If its own file was edited too: the only lines whose change may be due to CHANGED_BY.
MACRO_LINES = "ground.macro_lines"
IS_UNCOMPILED = "ground.is_uncompiled"  # its text is the model's file, and not the SQL that runs
IS_TEMPLATE = "ground.is_template"  # it holds macros or settings, and has no lineage of its own
MANIFEST = "ground.manifest"  # on a dataset too: the URI of the manifest that describes it
# Parallel lists: a table's name as written in a dbt model, in lower case, and its dataset's id.
BOUND_NAMES = "ground.bound_names"
BOUND_IDS = "ground.bound_ids"
BUILT_BY = "dbt.model"  # on a table: the name of the script that builds it

DbtStatus = Literal["passed", "failed", "error", "skipped"]

_TOKEN = re.compile(
    r"""--.*|#(?:\s.*|$)|\{#(?s:.*?)#\}|/\*(?s:.*?)\*/|('[^'\n]*'|"[^"\n]*"|\w+|\S)"""
)


def code_key(text: str) -> str:
    """A hash of SQL, Python, Jinja or YAML that comments and layout do not change."""
    return text_key(" ".join(filter(None, _TOKEN.findall(text))))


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
class LineEdit:
    """A commit's edit to the text whose `text_key` is `before`.

    `origins` has each line's number in that text, or 0 if the commit changed its code.
    """

    by: Authorship
    before: str
    origins: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class ScriptChange:
    """A script after a commit, or with no `code`, its deletion. `was` is its URI before a rename.

    `modified` is in seconds since 1970. A `template` is cataloged only as dbt compiles it.
    A dbt seed has no code, but the time at which its file was `saved`, if this commit is to blame.
    `edit` compares it with the commit before.
    """

    uri: str
    code: Code | None
    modified: float
    was: str | None = None
    template: bool = False
    saved: float | None = None
    edit: LineEdit | None = None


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
    """A table or view in the warehouse. `file` is the URI of its database, if that is a file.

    Where that is in doubt, it has `possible_files`. It `is_foreign` if another project builds it.
    """

    database: str | None
    schema: str
    name: str
    file: str | None = None
    description: str | None = None
    columns: tuple[Declared, ...] = ()
    tests: tuple[str, ...] = ()
    column_descriptions: dict[str, str] = field(default_factory=dict)
    owner: str | None = None
    tags: dict[str, Any] = field(default_factory=dict)
    is_foreign: bool = False
    possible_files: tuple[str, ...] = ()
    # From its relationships tests: a column, the key of another relation, and a column of that.
    references: tuple[tuple[str, str, str], ...] = ()

    @property
    def dotted(self) -> str:
        return ".".join(filter(None, (self.database, self.schema, self.name)))


@dataclass(frozen=True, slots=True)
class Model:
    """A dbt model, snapshot or seed, as a script. `inputs` and `output` are keys of relations.

    `written_as` is the `text_key` of its file. `spellings` maps each name that its text may use to
    a relation. An ephemeral model has no output. It `uses` definitions and ephemeral models.
    `former_path` is where release 0.1 listed it.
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
    key: str = ""
    code_key: str = ""
    uses: tuple[str, ...] = ()
    former_path: str | None = None
    macro_lines: tuple[int, ...] = ()  # the lines of its file that call a macro or use a variable


@dataclass(frozen=True, slots=True)
class Definition:
    """A macro, a variable or a package's model, and the lines of the shared file that decide it."""

    path: str
    digest: str
    first_line: int
    last_line: int


@dataclass(frozen=True, slots=True)
class SharedFile:
    """A file of macros or settings that many models may use."""

    code: Code
    modified: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class DbtResult:
    """What came of building a model, running a test, or checking a source's freshness.

    `node` is the key of what ran, and `subject` that of its relation. A model that was skipped may
    be `blocked_by` one that failed. A `relationships` test has its `parent`'s key and column.
    """

    invocation: str
    node: str
    subject: str
    kind: Literal["run", "test", "freshness"]
    name: str
    status: DbtStatus
    started: datetime
    ended: datetime
    column: str | None = None
    failures: int = 0
    message: str = ""
    blocked_by: str | None = None
    parent: tuple[str, str] | None = None


@dataclass(frozen=True, slots=True)
class Exposure:
    """A dashboard, an application, a semantic model or a metric, which reads its `inputs`.

    Its `query` calls them input_0, input_1 and so on. `columns` maps names to descriptions.
    """

    name: str
    type: str
    inputs: tuple[str, ...]
    description: str | None = None
    owner: str | None = None
    url: str | None = None
    key: str = ""
    folder: str = "exposures"
    query: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    tags: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Manifest:
    """A dbt project as one target built it. Its paths start from the URI `root`.

    `own` has the URIs of the files and folders that are dbt's, and are not cataloged as they are.
    A `label` ends the names of its scripts, if another target of the project has the plain ones.
    `tests` has the keys of all its tests, whether or not they have `results`.
    """

    uri: str
    root: str
    target: str | None
    relations: dict[str, DbtRelation]
    models: tuple[Model, ...]
    exposures: tuple[Exposure, ...]
    own: tuple[str, ...]
    dialect: str | None = None
    label: str = ""
    generated: datetime | None = None
    definitions: dict[str, Definition] = field(default_factory=dict)
    shared_files: dict[str, SharedFile] = field(default_factory=dict)
    results: tuple[DbtResult, ...] = ()
    tests: tuple[str, ...] = ()
