"""Masking the data values in an analysis. Masking is idempotent."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from hashlib import blake2b
from typing import Any, TypeVar

from ground.catalog.privacy.pii_detection import is_sensitive
from ground.catalog.privacy.resemblance import column_key, column_keys
from ground.model.credentials import MASK
from ground.model.discrepancy import (
    AuditReport,
    AuditSummary,
    ColumnStructure,
    ColumnTrace,
    Discrepancy,
    DiscrepancyGroup,
    value_key,
)
from ground.model.labels import PSEUDONYM_BYTES, SECRET, MaskedValue
from ground.model.observation import Analysis
from ground.model.profile import ColumnProfile, FrequentValue, Profile, Value
from ground.model.quality_rules import Rules
from ground.model.row_changes import NewRows, NewValues
from ground.model.shapes import shape_of
from ground.model.words import header_words

T = TypeVar("T")
Explained = TypeVar("Explained", Discrepancy, DiscrepancyGroup)

MAX_SHAPE_LENGTH = 40  # a longer shape is of prose, and would reveal the lengths of its words
_QUOTED = re.compile(r"""(?<![\w\]])(["'])(?!\[masked ).+?\1(?!\w)""", re.DOTALL)
_MASKED_NAME = re.compile(r"masked_\d+")
_NAMING = ("name", "column", "columns", "key", "keys")  # the fields that hold names of columns
_STATISTICS = ("avg", "variance", "std_dev", "kurtosis", "quantiles", "histogram")


@dataclass(frozen=True, slots=True)
class Mask:
    """Hides every value of the columns in `labels`, and each sensitive value of any other.

    `salt` is the catalog's own, so that nobody can test a guess against a pseudonym. With none,
    a value is given as `***`.
    `misplaced` has more values to hide, by column.
    """

    labels: Mapping[str, str]
    salt: bytes = b""
    misplaced: Mapping[str, Collection[str]] = field(default_factory=dict)

    def analysis(self, analysis: Analysis, only: Collection[str]) -> Analysis:
        """Profiles, structures and categories are masked only for the columns in `only`."""
        columns = tuple(self._column(c) if c.name in only else c for c in analysis.profile.columns)
        profile = replace(analysis.profile, columns=columns)
        summary = self.summary(analysis.findings, only)
        # A lone card number could be recovered from its column's sums or mean.
        without_sums = {
            column.name: replace(summary.traces[column.name], amounts=None)
            for column, given in zip(columns, analysis.profile.columns, strict=True)
            if column != given and column.name in summary.traces
        }
        summary = replace(summary, traces=summary.traces | without_sums)
        hidden = {*self.labels, *without_sums}
        delivery, edited = (
            self._new_rows(n, hidden, only) for n in (analysis.delivery, analysis.edited)
        )
        return replace(
            analysis, profile=profile, findings=summary, delivery=delivery, edited=edited
        )

    def profile(self, profile: Profile) -> Profile:
        """The profile with its counts, types and keys, and without the values to hide."""
        columns = tuple(map(self._column, profile.columns))
        return replace(profile, columns=columns, notes=self._notes(profile.notes))

    def report(self, report: AuditReport) -> AuditReport:
        """The report with every discrepancy, and without the values to hide."""
        return replace(
            report,
            results=tuple(map(self._example, report.results)),
            groups=tuple(map(self._explanation, report.groups)),
            structures={n: self._structure(n, one) for n, one in report.structures.items()},
            notes=self._notes(report.notes),
        )

    def _notes(self, notes: Sequence[str]) -> tuple[str, ...]:
        """A note on one column starts with its name."""
        return tuple(self._prose(note.partition(": ")[0], note) for note in notes)

    def _new_rows(
        self, rows: NewRows | None, hidden: set[str], only: Collection[str]
    ) -> NewRows | None:
        def masked(name: str, new: NewValues) -> NewValues:
            if name in hidden:
                new = replace(new, amounts=None, quartiles=None, days=None)
            if new.categories and name in only:
                new = replace(new, categories=self._category_counts(name, new.categories))
            return new

        return rows and replace(rows, columns={n: masked(n, v) for n, v in rows.columns.items()})

    def summary(self, summary: AuditSummary, only: Collection[str] = ()) -> AuditSummary:
        def each(parts: dict[str, T], masked: Callable[[str, T], T]) -> dict[str, T]:
            return parts | {name: masked(name, parts[name]) for name in only if name in parts}

        sensitive_keys = {
            value_key(found.value)
            for found in summary.examples
            if found.value
            and (is_sensitive(found.value) or self._is_misplaced(found.column, found.value))
        }
        return replace(
            summary,
            structures=each(summary.structures, self._structure),
            groups=tuple(map(self._explanation, summary.groups)),
            examples=tuple(map(self._example, summary.examples)),
            traces={
                name: self._trace(name, one, sensitive_keys) if one.flagged or one.amounts else one
                for name, one in summary.traces.items()
            },
            categories=each(summary.categories, self._category_counts),
        )

    def rules(self, rules: Rules) -> Rules:
        """Mask accepted values, and drop any pin whose pattern quotes part of a masked value."""
        accepted = tuple(
            replace(one, value=one.value and self.value(one.column, one.value))
            for one in rules.accepted
        )
        pins = {
            name: pin
            for name, pin in rules.pins.items()
            if self._prose(name, pin.pattern) == pin.pattern
        }
        return replace(rules, pins=pins, accepted=accepted)

    def value(self, column: str | None, text: str) -> str:
        """`text`, or its pseudonym if it must be hidden."""
        if not self._hides(column, text):
            return text
        if not self.salt:
            return MASK
        is_secret = self.labels.get(column or "") == SECRET or self._is_misplaced(column, text)
        shape = "" if is_secret else shape_of(text)
        shown = shape if len(shape) <= MAX_SHAPE_LENGTH else None
        return str(MaskedValue(self._pseudonym(value_key(text)), shown))

    def _hides(self, column: str | None, text: str) -> bool:
        hides = column in self.labels or self._is_misplaced(column, text) or is_sensitive(text)
        return hides and not MaskedValue.parse(text)

    def _is_misplaced(self, column: str | None, text: str) -> bool:
        return text in self.misplaced.get(column or "", ())

    def _pseudonym(self, key: str) -> str:
        if len(key) == 2 * PSEUDONYM_BYTES:
            return key
        return blake2b(key.encode(), key=self.salt, digest_size=PSEUDONYM_BYTES).hexdigest()

    def _column(self, column: ColumnProfile) -> ColumnProfile:
        name = column.name

        def extreme(value: Value | None) -> Value | None:
            return None if self._hides(name, str(value)) else value

        frequent = tuple(FrequentValue(self.value(name, f.value), f.count) for f in column.frequent)
        masked = replace(
            column, min=extreme(column.min), max=extreme(column.max), frequent=frequent
        )
        if masked == column and name not in self.labels:
            return column
        return replace(masked, **dict.fromkeys(_STATISTICS))  # type: ignore[arg-type]

    def _structure(self, column: str, structure: ColumnStructure) -> ColumnStructure:
        """The constants in a pattern are pieces of values, so such patterns are masked too."""
        hidden = [form for form in structure.forms if self._hides(column, form.example or "")]
        if any(_QUOTED.search(form.pattern) for form in hidden):
            return replace(structure, pattern=structure.domain or MASK, forms=())
        forms = (replace(f, example=None) if f in hidden else f for f in structure.forms)
        return replace(structure, forms=tuple(forms))

    def _example(self, found: Discrepancy) -> Discrepancy:
        value = found.value and self.value(found.column, found.value)
        suggestion, key = found.suggestion, found.key
        if suggestion and (value != found.value or self._hides(found.column, suggestion)):
            suggestion = None
        if key and (is_sensitive(key) or any(f"{name}=" in key for name in self.labels)):
            key = None
        return replace(self._explanation(found), value=value, suggestion=suggestion, key=key)

    def _explanation(self, found: Explained) -> Explained:
        if found.column in self.labels and found.cause == "scale":  # the reason quotes the mean
            return replace(found, reason="Its values have moved.")
        reason, cause = (self._prose(found.column, text) for text in (found.reason, found.cause))
        return replace(found, reason=reason, cause=cause)

    def _prose(self, column: str | None, text: str) -> str:
        quotes_misplaced = any(value in text for value in self.misplaced.get(column or "", ()))
        hides = column in self.labels or quotes_misplaced or is_sensitive(text)
        return _unquoted(text) if hides else text

    def _trace(self, column: str, trace: ColumnTrace, sensitive_keys: set[str]) -> ColumnTrace:
        def renamed(counts: dict[str, int]) -> dict[str, int]:
            return {
                self._pseudonym(key)
                if column in self.labels or key in sensitive_keys
                else key: count
                for key, count in counts.items()
            }

        return replace(
            trace,
            flagged=renamed(trace.flagged),
            repeats=renamed(trace.repeats),
            amounts=None if column in self.labels or column in self.misplaced else trace.amounts,
        )

    def _category_counts(self, column: str, rows: dict[str, int]) -> dict[str, int]:
        masked: Counter[str] = Counter()
        for value, count in rows.items():
            masked[self.value(column, value)] += count
        return dict(masked)


def masked_names(columns: Sequence[str]) -> dict[str, str]:
    """A replacement for each column name that is itself a sensitive value.

    >>> masked_names(["day", "votes.ann@example.com"])
    {'votes.ann@example.com': 'masked_2'}
    """
    if not is_sensitive("\n".join(columns)):
        return {}
    return {name: f"masked_{n}" for n, name in enumerate(columns, 1) if is_sensitive(name)}


def data_in_header(
    columns: Sequence[str], before: Sequence[str], masked: Collection[str]
) -> dict[str, str]:
    """Replacements for the names at masked positions, if a header may be the first row of data."""
    kept = column_keys(before) & column_keys(columns)
    if len(before) != len(columns) or (kept and not any(map(_MASKED_NAME.fullmatch, before))):
        return {}
    return {
        new: f"masked_{position}"
        for position, (old, new) in enumerate(zip(before, columns, strict=True), 1)
        if old in masked and header_words(new) and column_key(new) not in column_keys(masked)
    }


def with_columns_renamed(value: T, renamed: Mapping[str, str]) -> T:
    """A copy of a result, such as an analysis, with new names for some columns."""

    def visit(part: Any, is_name: bool) -> Any:
        if is_dataclass(part) and not isinstance(part, type):
            parts = {f.name: visit(getattr(part, f.name), f.name in _NAMING) for f in fields(part)}
            return replace(part, **parts)
        if isinstance(part, dict):
            return {renamed.get(key, key): visit(inner, False) for key, inner in part.items()}
        if type(part) in (tuple, list):
            return type(part)(visit(inner, is_name) for inner in part)
        return renamed.get(part, part) if is_name and isinstance(part, str) else part

    result: T = visit(value, False)
    return result


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to every string in a JSON value, including the keys."""
    if isinstance(value, dict):
        return {change(key): map_strings(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [map_strings(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def _unquoted(text: str) -> str:
    return _QUOTED.sub(rf"\1{MASK}\1", text)
