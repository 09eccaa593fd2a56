"""A sizeable minority that writes the same thing in another way: `5%` among bare numbers."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from ground.profiling import as_text
from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values, such_as
from ground.structure.columns import NUMBER_TYPES, DistinctValues
from ground.structure.domains.base import contains, fits
from ground.structure.domains.basic import Number
from ground.structure.structures import Structure
from ground.tables.types.numbers import ONLY_COMMA

# With fewer distinct values, they are more likely labels, such as "3" and "4+".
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
    if column.data_type in NUMBER_TYPES and column.has_raw_text and not column.plain:
        yield from _units(column)
    elif column.data_type == "string":
        if column.holds_amounts:
            yield from _commas(column)
        if len(column.patterns) > 1:
            yield from _other_patterns(column)


def _commas(column: DistinctValues) -> Iterator[DiscrepantValues]:
    """Numbers with a decimal comma, which keep the column from being read as numbers."""
    chosen = fits(column.text, ONLY_COMMA.pattern) & (column.pattern_of != 0)
    bare = pc.replace_substring_regex(column.text.filter(chosen), "[^-0-9,]", "")
    yield from flag_values(column, chosen, _DECIMAL_COMMA, pc.replace_substring(bare, ",", "."))


def _units(column: DistinctValues) -> Iterator[DiscrepantValues]:
    """Numbers that were read without their unit, though only some of them have it."""
    with_unit = contains(column.text, _UNIT)
    if column.share(with_unit) <= 0.5:
        numbers = as_text(column.distinct.values.filter(with_unit))
        yield from flag_values(column, with_unit, _WITH_UNIT, numbers)
    else:
        yield from flag_values(column, ~with_unit & (column.numbers != 0), _WITHOUT_UNIT)


def _other_patterns(column: DistinctValues) -> Iterator[DiscrepantValues]:
    shares = [column.share(column.pattern_of == index) for index in range(len(column.patterns))]
    main = int(np.argmax(shares))
    usual, usual_values = column.patterns[main], column.pattern_of == main
    if not usual.is_rigid or usual_values.sum() < MIN_VALUES:
        return
    for index, pattern in enumerate(column.patterns):
        if index == main or not _is_another_notation(pattern, usual):
            continue
        chosen = column.pattern_of == index
        reason = f"Is in another format than most values{such_as(column, usual_values)}."
        bare = None
        if len(usual.parts) == 1 < len(pattern.parts):
            number = pattern.parts.index(pattern.variables[0])
            bare = pattern.components(column.text.filter(chosen))[number]
        cause = DiscrepancyReason("notation", str(pattern), reason, 0.8)
        yield from flag_values(column, chosen, cause, bare)


def _is_another_notation(pattern: Structure, usual: Structure) -> bool:
    """Whether both have the same components, with other punctuation or a unit on one only."""
    if _meaning(pattern) != _meaning(usual) or pattern.regex == usual.regex:
        return False
    if pattern.is_code and not usual.is_code:
        return False
    if [part.constant for part in pattern.parts] == [part.constant for part in usual.parts]:
        return any(part.domain.name in ("Date", "Time", "Phone") for part in pattern.parts)
    words, usual_words = _constant_letters(pattern), _constant_letters(usual)
    return words.startswith(usual_words) or usual_words.startswith(words)


def _meaning(pattern: Structure) -> list[str]:
    return [
        "Number" if isinstance(part.domain, Number) else part.domain.name
        for part in pattern.variables
    ]


def _constant_letters(pattern: Structure) -> str:
    constants = "".join(part.constant or "" for part in pattern.parts)
    return "".join(filter(str.isalpha, constants)).lower()
