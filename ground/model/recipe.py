"""The results of running, previewing and tracing a recipe."""

from dataclasses import dataclass

from ground.model.discrepancy import Discrepancy
from ground.model.lineage import Place


@dataclass(frozen=True, slots=True)
class RejectedValue:
    """A value that a step rejected, because it could not convert or use it.

    `step` counts from 1. `row` is the source's, from 1, and None once rows have been combined.
    """

    step: int
    row: int | None
    column: str
    value: str


@dataclass(frozen=True, slots=True)
class AmbiguousSplit:
    """A value that a split's examples leave open. It gets the first of `splits`.

    Adding it as an example settles the choice. `row` is the source's, from 1.
    """

    row: int | None
    value: str
    splits: tuple[tuple[str, ...], ...]


@dataclass(frozen=True, slots=True)
class StepLineage:
    """What one step did, as observed on real columns.

    `sources` maps each column that it wrote to the columns that it read for it; other columns
    passed through. `deciding` are the columns that filtered or grouped the rows. `copies` means
    that values were only moved, and `aggregates` that some were computed from many rows.
    """

    step: int
    summary: str
    sources: dict[str, tuple[str, ...]]
    deciding: tuple[str, ...] = ()
    copies: bool = False
    aggregates: bool = False


@dataclass(frozen=True, slots=True)
class RecipeRun:
    """A finished run. `misfits` are its first rejected values; `misfit_file` has them all.

    `guarded` counts the cells that were escaped so that a spreadsheet won't run them as formulas.
    `dataset` is the output's name in the catalog, if the run was recorded in one.
    `notes` say what was skipped in reading the source.
    """

    output: str
    rows: int
    source_columns: tuple[str, ...]
    columns: tuple[str, ...]
    steps: tuple[StepLineage, ...]
    misfit_count: int = 0
    misfits: tuple[RejectedValue, ...] = ()
    misfit_file: str | None = None
    guarded: int = 0
    dataset: str | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Preview:
    """A recipe's result on the first rows of its source, as text, and what looks wrong in it.

    `source_rows` gives the row of the source that each row came from, if it came from one.
    """

    columns: tuple[str, ...]
    rows: tuple[tuple[str | None, ...], ...]
    source_rows: tuple[int | None, ...]
    misfits: tuple[RejectedValue, ...]
    discrepancies: tuple[Discrepancy, ...]
    notes: tuple[str, ...] = ()
    ambiguous_split: AmbiguousSplit | None = None
    """Set only if the last step is a split by example."""


@dataclass(frozen=True, slots=True)
class Suggestion:
    """The text of a recipe that would fix a column or, with a `name`, that others have run."""

    reason: str
    recipe: str
    column: str | None = None
    name: str | None = None


@dataclass(frozen=True, slots=True)
class Replay:
    """Where the flagged cell at `column` and `row` of a recipe's output went wrong.

    `step` made the value, and wrote it to `origin_column`. If `step` is None, the value was already
    wrong in that column of the source. `origin_row` is the source's, unless rows were combined.
    """

    column: str
    row: int
    step: int | None
    origin_column: str
    origin_row: int | None


@dataclass(frozen=True, slots=True)
class RecordedRun:
    """What the catalog stores of a run. Its only data values are those in the recipe."""

    recipe: Place
    source: Place
    output: Place
    source_columns: tuple[str, ...]
    columns: tuple[str, ...]
    steps: tuple[StepLineage, ...]
    replays: tuple[Replay, ...] = ()
