"""What an audit finds: each column's structure, and the values that look wrong."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, get_args

from xxhash import xxh3_64_hexdigest

from ground.model.errors import Invalid
from ground.model.labels import MaskedValue
from ground.model.moments import Moments

AuditKind = Literal[
    "structure",
    "notation",
    "invalid",
    "outlier",
    "placeholder",
    "misspelling",
    "characters",
    "dependency",
    "duplicate_key",
    "duplicate_row",
    "expectation",
    "reference",
    "drift",
    "late",
]
Kind = Literal[AuditKind, "failed_read", "failed_run", "failed_test", "missed_crawl"]
_ZERO_FRACTION = re.compile(r"(-?[0-9]+)\.0+")


def value_key(text: str) -> str:
    """A hash of one value that never changes. `7` and `7.0` have the same one.

    The key of a masked value is its pseudonym.
    """
    if masked := MaskedValue.parse(text):
        return masked.pseudonym
    whole = _ZERO_FRACTION.fullmatch(text)
    return xxh3_64_hexdigest((whole[1] if whole else text).encode(errors="replace"))


@dataclass(frozen=True, slots=True)
class ValuePattern:
    """One valid pattern of a column's values.

    `pattern` is for people, such as `'N' Integer UpperWord(2)`. `regex` says the same to RE2, and
    is matched against a whole value. `coverage` is the share of non-null rows that fit.
    """

    pattern: str
    regex: str
    coverage: float
    example: str | None = None


@dataclass(frozen=True, slots=True)
class ColumnStructure:
    """A column's patterns (`forms`), commonest first, with their joint `pattern` and `coverage`.

    `domain` names the domain of a whole value, such as "Email", if the commonest pattern has one.
    `rigid` says whether that pattern is one of numbers or codes, and not of words or free text.
    """

    pattern: str
    coverage: float
    forms: tuple[ValuePattern, ...] = ()
    domain: str | None = None
    rigid: bool = False

    def __str__(self) -> str:
        return self.pattern


@dataclass(frozen=True, slots=True, kw_only=True)
class Discrepancy:
    """Something that looks wrong, and where.

    `row` counts from 1, and is None for a whole column; `column` is None for a whole row or table.
    `key`, such as "id=17", or "a.csv, row 5", finds the row in a database or among partitions.
    `cause` tells apart the groups of one kind in one column, and is the same in every version.
    `suggestion` is the likely right value. `reason` may quote the data of `column`, and no other.
    """

    row: int | None
    column: str | None
    value: str | None
    kind: Kind
    reason: str
    confidence: float
    suggestion: str | None = None
    cause: str = ""
    key: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class DiscrepancyGroup:
    """The discrepancies that share a column, a kind and a cause. `count` is their true number."""

    column: str | None
    kind: Kind
    cause: str
    reason: str
    confidence: float
    count: int


@dataclass(frozen=True, slots=True)
class ColumnTrace:
    """What blame and drift need to know of a column after its file has been overwritten.

    `shapes` counts rows by `shape_of` their value. `flagged` maps the `value_key` of each flagged
    value to the first row where it was flagged. Absence from an incomplete one proves nothing.
    `repeats` counts the cells of those flagged more than once. `zeros` counts the cells that are 0.
    `amounts` are the moments of a column of numbers that a few other values keep typed as text.
    A column of `long_free_text` gets only the quickest checks.
    """

    shapes: dict[str, int] = field(default_factory=dict)
    flagged: dict[str, int] = field(default_factory=dict)
    shapes_complete: bool = True
    flagged_complete: bool = True
    repeats: dict[str, int] = field(default_factory=dict)
    zeros: int = 0
    amounts: Moments | None = None
    long_free_text: bool = False


@dataclass(frozen=True, slots=True)
class Standing:
    """A group that an earlier version had too: its `count` there, and `since` which version."""

    since: str
    count: int


@dataclass(frozen=True, slots=True)
class AuditSummary:
    """An audit in bounded form: every group and a few examples of each, worst first.

    `categories` counts the rows of each value, for the text columns that have only a few.
    `standing` has the groups that earlier versions had too. It is None in a first version.
    """

    structures: dict[str, ColumnStructure] = field(default_factory=dict)
    groups: tuple[DiscrepancyGroup, ...] = ()
    examples: tuple[Discrepancy, ...] = ()
    traces: dict[str, ColumnTrace] = field(default_factory=dict)
    categories: dict[str, dict[str, int]] = field(default_factory=dict)
    standing: dict[str, Standing] | None = None
    dependencies_sampled: bool = False

    def skipped_checks(self) -> Iterator[str]:
        """A sentence for each check that the table was too large to get in full."""
        if names := [name for name, trace in self.traces.items() if trace.long_free_text]:
            yield (
                "Only garbled characters and spreadsheet errors were looked for in the free text "
                f"of {', '.join(names)}."
            )
        if self.dependencies_sampled:
            yield "Dependencies between columns were looked for in a sample of the rows."


# What an audit may fail on: a kind of discrepancy, or a least confidence.
Gate = str | float


def parse_gate(given: Gate) -> Gate:
    """A kind as it is, and "any" or a number as a confidence. Raises Invalid for all else."""
    word, kinds = str(given).strip(), get_args(AuditKind)
    if word in kinds:
        return word
    if word == "any":
        return 0.0
    if word.replace(".", "", 1).isdecimal() and float(word) <= 1:
        return float(word)
    raise Invalid(f'Fail on "any", a confidence from 0 to 1, or one of {", ".join(kinds)}.')


@dataclass(frozen=True, slots=True)
class AuditReport:
    """What `ground audit` prints. `failed` counts the discrepancies that its gates name."""

    results: tuple[Discrepancy, ...]
    groups: tuple[DiscrepancyGroup, ...]
    structures: dict[str, ColumnStructure]
    failed: int
    notes: tuple[str, ...] = ()
