"""A way to write the values of a type, and the words that stand for no value."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.null_markers import NULL_MARKERS

# From this many values, measuring them all is cheaper than hashing each to look it up.
MANY_VALUES = 1000

_NULLS = pa.array(sorted(NULL_MARKERS))
_LONGEST_NULL = max(len(word.encode()) for word in NULL_MARKERS)
_NO_TEXT = pa.scalar(None, pa.string())

Convert = Callable[[pa.Array], pa.Array]


@dataclass(frozen=True, slots=True)
class Spelling:
    """One way to write the values of a type."""

    data_type: str
    convert: Convert
    """From text to aligned values, with null for null words. Raises ValueError on a misfit."""
    note: str | None = None
    rival: "Rival | None" = None


@dataclass(frozen=True, slots=True)
class Rival:
    """Another reading of the same text. If it fits too and differs, the column is ambiguous."""

    convert: Convert
    note: str
    refuse: bool = True
    """Whether an ambiguous column stays text, rather than taking the usual reading."""


def without(text: pa.Array, words: pa.Array) -> pa.Array:
    """`text`, with null for each of `words`, which are among NULL_MARKERS."""
    if len(text) > MANY_VALUES and (pc.min(pc.binary_length(text)).as_py() or 0) > _LONGEST_NULL:
        return text
    listed = pc.is_in(text, words)
    return pc.if_else(listed, _NO_TEXT, text) if listed.true_count else text


def present(text: pa.Array) -> pa.Array:
    """`text` without outer spaces, and with null for each null word."""
    return without(pc.utf8_trim_whitespace(text), _NULLS)


def require(fits: pa.Array) -> None:
    """Raise ValueError unless each value that is not null is true."""
    if fits.false_count:
        raise ValueError("a value does not fit")


def extract(text: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Each named group of `pattern`. Raises ValueError unless it matches every value whole."""
    groups = pc.extract_regex(text, f"^(?:{pattern})$")
    if groups.null_count != text.null_count:
        raise ValueError("a value does not fit")
    return dict(zip(groups.type.names, groups.flatten(), strict=True))
