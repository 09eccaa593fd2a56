"""Whether a past version of a column held a value, judged from its stored analysis."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, get_args

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.catalog.blame.metrics import column_profile
from ground.catalog.blame.symptoms import DUPLICATES, Symptom
from ground.model.discrepancy import value_key
from ground.model.graph import Version
from ground.model.labels import MaskedValue
from ground.model.lineage import Link
from ground.model.observation import Analysis
from ground.model.profile import ColumnProfile
from ground.model.shapes import shape_of

State = Literal["seen", "possible", "absent"]

RARE_SHAPE = 0.05  # of a column's rows. A more common shape is normal there, and proves nothing.
_LETTERS = re.compile("[Aa]+")


@dataclass(frozen=True, slots=True)
class ValuePresence:
    """A value is "seen" if there is evidence of it, and "possible" if nothing rules it out.

    If the evidence is only `by_shape`, a value of its rare shape was seen, and it may be another.
    """

    state: State
    value: str = ""  # as written in this column
    row: int | None = None  # where it was flagged, if it was
    by_shape: bool = False


@dataclass(frozen=True, slots=True)
class InputLookup:
    """The result of looking for a value in the source column of `link`, in one input version."""

    input: RunInput
    link: Link
    version: Version
    presence: ValuePresence


def find_in_inputs(history: HistoryLoader, symptom: Symptom) -> Iterator[InputLookup]:
    """Look for a symptom's value in each column that its own is computed from, and no other."""

    def look_up(input: RunInput, link: Link, id: str) -> InputLookup:
        version, value = history.versions[id], symptom.value or ""
        found = find_value(history.analysis(version), link.source, value, fuzzy=link.role != "copy")
        return InputLookup(input, link, version, found)

    for input in history.inputs(symptom.version):
        for link in input.links(symptom.column):
            if link.role != "indirect" and input.version:
                found = [look_up(input, link, v) for v in (input.version, input.other_version) if v]
                yield min(found, key=lambda one: get_args(State).index(one.presence.state))


def could_go_unflagged(history: HistoryLoader, lookup: InputLookup) -> bool:
    """Whether an input may have held a value, though it was not flagged there.

    A number may be ordinary among other rows. Bad text is flagged wherever it is examined.
    """
    analysis = history.analysis(lookup.version)
    column = column_profile(analysis, lookup.link.source)
    if analysis is None or column is None or as_number(lookup.presence.value) is not None:
        return True
    is_sample = analysis.profile.rows_seen < analysis.profile.rows
    if is_sample or not analysis.findings.traces[column.name].flagged_complete:
        return True
    # The rows that it brought had a value of that shape, which its other rows hid.
    brought = analysis.delivery.columns.get(column.name) if analysis.delivery else None
    return brought is not None and shape_of(lookup.presence.value) in brought.shapes


def find_value(
    analysis: Analysis | None, name: str | None, value: str, *, fuzzy: bool = False
) -> ValuePresence:
    """Look for a value in a column. With `fuzzy`, it may have been in another format there."""
    column = column_profile(analysis, name)
    trace = analysis.findings.traces.get(column.name) if analysis and column else None
    if analysis is None or column is None or trace is None:
        return ValuePresence("possible" if analysis is None else "absent", value)
    if (row := trace.flagged.get(value_key(value))) is not None:
        return ValuePresence("seen", value, row)
    for example in analysis.findings.examples if fuzzy else ():
        is_bad_value = example.column == column.name and example.kind not in (*DUPLICATES, "drift")
        if is_bad_value and example.value and _alike(example.value, value):
            return ValuePresence("seen", example.value, example.row)
    categories = analysis.findings.categories.get(column.name)
    known = {*(categories or ()), *(frequent.value for frequent in column.frequent)}
    if value in known or as_number(value) in {column.min, column.max} - {None}:
        return ValuePresence("seen", value)

    masked = MaskedValue.parse(value)
    if categories and bool(masked) not in {bool(MaskedValue.parse(one)) for one in categories}:
        categories = None  # only one side is masked, so they cannot be compared
    shape = masked.shape if masked else shape_of(value)
    shape_rows = trace.shapes.get(shape or "", 0)
    if 0 < shape_rows <= RARE_SHAPE * column.total and not trace.flagged:
        return ValuePresence("seen", value, by_shape=True)
    lacks_shape = trace.shapes_complete and shape is not None and not shape_rows
    ruled_out = lacks_shape or bool(categories) or _out_of_range(column, value)
    read_in_full = analysis.profile.rows_seen == analysis.profile.rows
    return ValuePresence("absent" if ruled_out and read_in_full else "possible", value)


def _alike(upstream: str, downstream: str) -> bool:
    """Whether they differ only by case, punctuation or a cast, or one contains the other."""
    if any(
        masked := [MaskedValue.parse(upstream), MaskedValue.parse(downstream)]
    ):  # only shapes are left
        shapes = {one and one.shape and _LETTERS.sub("a", one.shape.strip()) for one in masked}
        return len(shapes) == 1 and None not in shapes
    if (number := as_number(upstream)) is not None and as_number(downstream) is not None:
        return number == as_number(downstream)
    first, second = ("".join(filter(str.isalnum, v.casefold())) for v in (upstream, downstream))
    short, long = sorted((first, second), key=len)
    return short == long != "" or (len(short) >= 3 and short in long)


def _out_of_range(column: ColumnProfile, value: str) -> bool:
    number, low, high = as_number(value), column.min, column.max
    if number is None or not (isinstance(low, int | float) and isinstance(high, int | float)):
        return False
    return not low <= number <= high


def as_number(text: str | None) -> float | None:
    with suppress(ValueError):
        return float(text or "")
    return None
