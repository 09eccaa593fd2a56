"""A common value written again in another letter case or with other spacing."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values
from ground.structure.columns import DistinctValues
from ground.structure.domains.basic import LETTER

# The usual way to write a value is at least this many times as common as a variant.
DOMINANCE = 2
_SPACING = re.compile(rf"(?<=[{LETTER}])[-_.' ]+(?=[{LETTER}])|(?<=[{LETTER}])\.$| +")

_VARIANT = DiscrepancyReason(
    "misspelling", "variant", "Differs from a commoner value only in case or spacing.", 0.85
)


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    if column.data_type != "string" or column.counts.max() < DOMINANCE:
        return
    if column.has_many_codes or (column.is_uniform and column.patterns[0].is_word):
        return
    bare = pc.replace_substring_regex(pc.utf8_lower(column.text), "[-_.' ]+", "")
    encoded = bare.dictionary_encode()
    if len(encoded.dictionary) == len(bare):
        return
    codes = encoded.indices.to_numpy()
    alike = np.flatnonzero(np.bincount(codes)[codes] > 1)
    raw_texts: defaultdict[str, list[tuple[int, int, str]]] = defaultdict(list)
    for index, text in zip(alike.tolist(), column.text.take(alike).to_pylist(), strict=True):
        raw_texts[_SPACING.sub("", text.lower())].append((int(column.counts[index]), index, text))
    variants = {}
    for *rarer, (most, _, usual) in map(sorted, raw_texts.values()):
        for count, index, text in rarer:
            if count * _dominance(text) <= most:
                variants[index] = usual
    indices = np.array(list(variants), np.int64)
    yield from flag_values(column, indices, _VARIANT, [*variants.values()])


def _dominance(text: str) -> int:
    """In a code of a letter or two, such as a genotype, case often carries meaning."""
    return DOMINANCE if len(text) > 2 else 5 * DOMINANCE
