"""A sizeable minority that writes the same thing in another way: `5%` among bare numbers."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from ground.profiling import as_text
from ground.quality.detector import DiscrepancyReason, DiscrepantValues, suspect
from ground.structure.columns import NUMBER_TYPES, DistinctValues
from ground.structure.domains.base import contains, fits
from ground.structure.domains.basic import Number
from ground.structure.structures import Structure
from ground.tables.types.numbers import ONLY_COMMA

# With fewer distinct values the forms are more likely labels, such as "3" and "4+".
MIN_VALUES = 10
_UNIT = "[%$£¥₠-₿]|[A-Z]{3}"

_WITH_UNIT = DiscrepancyReason(
    "notation", "unit", "Has a unit, where most values are bare numbers.", 0.8
)
_WITHOUT_UNIT = DiscrepancyReason("notation", "bare", "Lacks the unit that most values have.", 0.7)
_DECIMAL_COMMA = DiscrepancyReason(
    "notation", "comma", "Has a decimal comma, unlike most values.", 0.9
)


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    if column.data_type in NUMBER_TYPES and column.spelled and not column.plain:
        yield from _units(column)
    elif column.data_type == "string":
        if column.holds_amounts:
            yield from _commas(column)
        if len(column.forms) > 1:
            yield from _forms(column)


def _commas(column: DistinctValues) -> Iterator[DiscrepantValues]:
    """Numbers with a decimal comma, which keep a column of others from being read as numbers."""
    chosen = fits(column.text, ONLY_COMMA.pattern) & (column.form_of != 0)
    bare = pc.replace_substring_regex(column.text.filter(chosen), "[^-0-9,]", "")
    yield from suspect(column, chosen, _DECIMAL_COMMA, pc.replace_substring(bare, ",", "."))


def _units(column: DistinctValues) -> Iterator[DiscrepantValues]:
    """Numbers that were read without their unit, though only some of them have it."""
    with_unit = contains(column.text, _UNIT)
    if column.share(with_unit) <= 0.5:
        numbers = as_text(column.distinct.values.filter(with_unit))
        yield from suspect(column, with_unit, _WITH_UNIT, numbers)
    else:
        yield from suspect(column, ~with_unit & (column.numbers != 0), _WITHOUT_UNIT)


def _forms(column: DistinctValues) -> Iterator[DiscrepantValues]:
    shares = [column.share(column.form_of == place) for place in range(len(column.forms))]
    main = int(np.argmax(shares))
    usual = column.forms[main]
    if not usual.is_rigid or (column.form_of == main).sum() < MIN_VALUES:
        return
    for place, form in enumerate(column.forms):
        if place == main or not _is_another_notation(form, usual):
            continue
        chosen = column.form_of == place
        reason = f"Is written as {form}, where most values are {usual}."
        if str(form) == str(usual):
            reason = f"Is a {form} in another layout than most of the column."
        bare = None
        if len(usual.parts) == 1 < len(form.parts):
            bare = form.components(column.text.filter(chosen))[form.parts.index(form.variables[0])]
        yield from suspect(
            column, chosen, DiscrepancyReason("notation", str(form), reason, 0.8), bare
        )


def _is_another_notation(form: Structure, usual: Structure) -> bool:
    """The same components, with other marks between them, or with a unit on one side only."""
    if _meaning(form) != _meaning(usual) or form.regex == usual.regex:
        return False
    if form.is_code and not usual.is_code:
        return False
    if [part.constant for part in form.parts] == [part.constant for part in usual.parts]:
        return any(part.domain.name in ("Date", "Time", "Phone") for part in form.parts)
    words, usual_words = _constant_letters(form), _constant_letters(usual)
    return words.startswith(usual_words) or usual_words.startswith(words)


def _meaning(form: Structure) -> list[str]:
    return [
        "Number" if isinstance(part.domain, Number) else part.domain.name for part in form.variables
    ]


def _constant_letters(form: Structure) -> str:
    constants = "".join(part.constant or "" for part in form.parts)
    return "".join(filter(str.isalpha, constants)).lower()
