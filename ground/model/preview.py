"""What merging a working tree would do, and what passes between its reader and the catalog."""

from dataclasses import dataclass, field
from typing import Literal

from ground.model.data_diff import DataDiff
from ground.model.observation import Code


@dataclass(frozen=True, slots=True, kw_only=True)
class Consequence:
    """What happens to the script or dataset `name`, and to one `column` or else all of it.

    `edits` are the paths in the tree that cause it. `type` is "script", "table", "test",
    "contract", or the kind of a consumer, such as "exposure" or "metric".
    """

    name: str
    column: str | None = None
    reason: str
    type: str = "table"
    line: int | None = None
    edits: tuple[str, ...] = ()
    owner: str | None = None


@dataclass(frozen=True, slots=True)
class TableDiff:
    """How a table differs where the branch was built, and the `edits` that reach it."""

    name: str
    edits: tuple[str, ...]
    diff: DataDiff


@dataclass(frozen=True, slots=True)
class Preview:
    """`personal` has the columns that would newly hold labelled data.

    `edited` has every path that differs from the catalog, and `no_effect` those that change
    nothing. `unchecked` has what could not be followed.
    """

    edited: tuple[str, ...] = ()
    breaking: tuple[Consequence, ...] = ()
    changed: tuple[Consequence, ...] = ()
    personal: tuple[Consequence, ...] = ()
    no_effect: tuple[str, ...] = ()
    unchecked: tuple[Consequence, ...] = ()
    diffs: tuple[TableDiff, ...] = ()


@dataclass(frozen=True, slots=True)
class CatalogedScript:
    """A script as the catalog has it. The last three are set only for a dbt project's files.

    `written_as` and `code_key` are of its template. A file of macros or settings has its `text`.
    """

    id: str
    digest: str
    manifest: str = ""
    written_as: str = ""
    code_key: str = ""
    text: str | None = None


@dataclass(frozen=True, slots=True)
class DbtTable:
    id: str
    name: str
    columns: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Baseline:
    """What the catalog has of the folder at `root`: scripts by path, and each manifest's tables.

    Those are under "ref.NAME" or "source.SOURCE.NAME". Only a seed has its `columns`.
    """

    root: str
    scripts: dict[str, CatalogedScript]
    dbt_tables: dict[str, dict[str, DbtTable]] = field(default_factory=dict)
    dialects: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Edit:
    """The code that is at `path` on the branch, in place of the cataloged `script`.

    `bindings` maps names in it to datasets' ids. `causes` are the paths that were edited, if it
    differs only because they do. dbt tests are not cataloged, so each is sent, edited or not.
    A "seed" is a statement that gives only the columns.
    """

    path: str
    action: Literal["edit", "remove", "test", "seed", "unreadable"] = "edit"
    script: str | None = None
    code: Code | None = None
    bindings: dict[str, str] = field(default_factory=dict)
    causes: tuple[str, ...] = ()
    problem: str = ""


@dataclass(frozen=True, slots=True)
class ColumnUse:
    """A column that the YAML at `path` needs. `table` is a dataset's id, or else a name."""

    path: str
    by: str
    table: str
    column: str


@dataclass(frozen=True, slots=True)
class Branch:
    """How a working tree differs from its baseline. `breaking` was plain from the tree alone."""

    root: str
    edits: tuple[Edit, ...] = ()
    uses: tuple[ColumnUse, ...] = ()
    breaking: tuple[Consequence, ...] = ()
    no_effect: tuple[str, ...] = ()
