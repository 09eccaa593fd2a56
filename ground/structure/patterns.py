"""The legitimate structures of a column, found one after another until only strays are left."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ground.structure.domains import Domain
from ground.structure.domains.base import fits
from ground.structure.inference import Sample, infer
from ground.structure.structures import ANY_TEXT, PROSE, Structure
from ground.tables.buffers import Integers

MAX_FORMS = 4
# A further structure is legitimate if it takes this share of the rows, and this many.
MIN_SHARE = 0.05
MIN_ROWS = 3
# A code with an optional ending, such as N29129 beside N725MQ, needs less.
KIN_SHARE = 0.005
# With more than this share of rows left over, the column also holds free text.
MAX_STRAYS = 0.3
# Beside free text, structures are worth showing only if one takes this share of the rows.
MIN_MAIN = 0.4
SAMPLE_SIZE = 48
STRAY = -1


def find_forms(text: pa.Array, counts: Integers, domains: Sequence[Domain]) -> list[Structure]:
    """The structures of these distinct values, in the order in which a value is tried."""
    rows = left = int(counts.sum())
    forms: list[Structure] = []
    main = 0
    while (
        left and len(forms) < MAX_FORMS and (not forms or left >= max(MIN_ROWS, KIN_SHARE * rows))
    ):
        form = infer(_sample(text, counts), domains)
        if form is ANY_TEXT:
            break
        misfits = np.flatnonzero(~fits(text, form.regex))
        if len(misfits) and form.is_prose:
            others = np.flatnonzero(~fits(text, PROSE.regex))
            if len(others) <= len(misfits):
                form, misfits = PROSE, others
        taken = left - int(counts[misfits].sum())
        if forms and taken < max(MIN_ROWS, _share_needed(form, forms[0]) * rows):
            break
        forms.append(form)
        main = max(main, taken)
        left -= taken
        if not forms[0].is_rigid:
            break
        if left:
            text, counts = text.take(misfits), counts[misfits]
    if forms and left <= MAX_STRAYS * rows:
        return forms
    return [*forms, ANY_TEXT] if forms and main >= MIN_MAIN * rows else [ANY_TEXT]


def _share_needed(form: Structure, first: Structure) -> float:
    """A loose form would take in the faults of a rigid one, so it must have more to show."""
    if form.is_rigid and _differ_by_an_ending(form, first):
        return KIN_SHARE
    return MIN_SHARE if form.is_rigid else 2 * MIN_SHARE if form.is_prose else MAX_STRAYS


def assign_forms(text: pa.Array, forms: Sequence[Structure]) -> Integers:
    """For each value, the place in `forms` of the first that it fits, or STRAY."""
    places = np.full(len(text), STRAY)
    for place in reversed(range(len(forms))):
        form = forms[place]
        places[slice(None) if form is ANY_TEXT else fits(text, form.regex)] = place
    return places


def _differ_by_an_ending(one: Structure, other: Structure) -> bool:
    """Whether two codes are alike, but that one goes on with more letters or digits."""
    short, long = sorted((one, other), key=lambda form: len(form.parts))
    outlines = [
        [part.constant or type(part.token) for part in form.parts] for form in (short, long)
    ]
    goes_on = len(long.parts) > len(short.parts) and long.parts[-1].constant is None
    return goes_on and short.is_code and outlines[1][: len(short.parts)] == outlines[0]


def _sample(text: pa.Array, counts: Integers) -> Sample:
    """Values from across the column, each weighed by the logarithm of its count.

    By count, one common value would dictate the structure. Unweighted, rare faults would.
    """
    weights = (1 + np.log2(counts)).cumsum()
    size = min(SAMPLE_SIZE, int(weights[-1]))
    places = weights.searchsorted((np.arange(size) + 0.5) * (weights[-1] / size))
    return Counter(text.take(places).to_pylist())
