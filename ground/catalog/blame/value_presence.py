"""Whether a version's column held a value, from what is kept after its file is overwritten."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, get_args

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.catalog.blame.metrics import column_of
from ground.catalog.blame.symptoms import DUPLICATES, Symptom
from ground.model.discrepancy import value_key
from ground.model.graph import Version
from ground.model.labels import StandIn
from ground.model.lineage import Link
from ground.model.observation import Analysis
from ground.model.profile import ColumnProfile
from ground.model.shapes import shape_of

State = Literal["seen", "possible", "absent"]

RARE_SHAPE = 0.05  # of a column's rows. A commoner shape is the column's own, and tells nothing.
_LETTERS = re.compile("[Aa]+")


@dataclass(frozen=True, slots=True)
class ValuePresence:
    """A value is "seen" by a trace of it, and only "possible" for lack of proof against it."""

    state: State
    value: str = ""  # as this column spells it
    row: int | None = None


@dataclass(frozen=True, slots=True)
class Look:
    """What one version of an input shows of a value, in the column at the start of a link."""

    feed: RunInput
    link: Link
    read: Version
    sighting: ValuePresence


def look_upstream(evidence: HistoryLoader, symptom: Symptom) -> Iterator[Look]:
    """A look into each column that feeds the symptom's. No other is evidence."""

    def look(feed: RunInput, link: Link, id: str) -> Look:
        read, value = evidence.version(id), symptom.value or ""
        seen = sight(evidence.analysis(read), link.source, value, recast=link.role != "copy")
        return Look(feed, link, read, seen)

    for feed in evidence.feeds(symptom.version):
        for link in feed.links(symptom.column):
            if link.role != "indirect" and feed.read:
                looks = [look(feed, link, id) for id in (feed.read, feed.maybe_read) if id]
                yield min(looks, key=lambda one: get_args(State).index(one.sighting.state))


def sight(
    analysis: Analysis | None, name: str | None, value: str, *, recast: bool = False
) -> ValuePresence:
    """Look for a value in a column. With `recast`, it may have been spelled another way there."""
    column = column_of(analysis, name)
    trace = analysis.findings.traces.get(column.name) if analysis and column else None
    if analysis is None or column is None or trace is None:
        return ValuePresence("possible" if analysis is None else "absent", value)
    if (row := trace.flagged.get(value_key(value))) is not None:
        return ValuePresence("seen", value, row)
    for found in analysis.findings.examples if recast else ():
        flags_a_value = found.column == column.name and found.kind not in (*DUPLICATES, "drift")
        if flags_a_value and found.value and _alike(found.value, value):
            return ValuePresence("seen", found.value, found.row)
    categories = analysis.findings.categories.get(column.name)
    known = {*(categories or ()), *(frequent.value for frequent in column.frequent)}
    if value in known or as_number(value) in {column.min, column.max} - {None}:
        return ValuePresence("seen", value)

    stand_in = StandIn.parse(value)
    if categories and bool(stand_in) not in {bool(StandIn.parse(one)) for one in categories}:
        categories = None  # only one side is masked, so they cannot be compared
    shape = stand_in.shape if stand_in else shape_of(value)
    shape_rows = trace.shapes.get(shape or "", 0)
    if 0 < shape_rows <= RARE_SHAPE * column.total and not trace.flagged:
        return ValuePresence("seen", value)
    ruled_out = (
        (trace.shapes_complete and shape is not None and not shape_rows)
        or bool(categories)
        or _outside(column, value)
    )
    whole = analysis.profile.rows_seen == analysis.profile.rows
    return ValuePresence("absent" if ruled_out and whole else "possible", value)


def _alike(upstream: str, downstream: str) -> bool:
    """The same but for case, spaces, marks or a cast, or the one set within the other.

    Of masked values only the shapes can be compared.
    """
    if any(stand_ins := [StandIn.parse(upstream), StandIn.parse(downstream)]):
        shapes = {one and one.shape and _LETTERS.sub("a", one.shape.strip()) for one in stand_ins}
        return len(shapes) == 1 and None not in shapes
    if (number := as_number(upstream)) is not None and as_number(downstream) is not None:
        return number == as_number(downstream)
    first, second = ("".join(filter(str.isalnum, v.casefold())) for v in (upstream, downstream))
    short, long = sorted((first, second), key=len)
    return short == long != "" or (len(short) >= 3 and short in long)


def _outside(column: ColumnProfile, value: str) -> bool:
    number, low, high = as_number(value), column.min, column.max
    if number is None or not (isinstance(low, int | float) and isinstance(high, int | float)):
        return False
    return not low <= number <= high


def as_number(text: str | None) -> float | None:
    with suppress(ValueError):
        return float(text or "")
    return None
