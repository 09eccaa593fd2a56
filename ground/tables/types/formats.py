"""TextFormat, and the array operations from which each format's conversion is built."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.null_markers import NULL_MARKERS

# From this many values, measuring them all is cheaper than hashing each to look it up.
MANY_VALUES = 1000

_MARKERS = pa.array(sorted(NULL_MARKERS))
_LONGEST_MARKER = max(len(word.encode()) for word in NULL_MARKERS)
_NO_TEXT = pa.scalar(None, pa.string())

Convert = Callable[[pa.Array], pa.Array]
Chunks = Callable[[], Iterable[pa.Array]]  # each call starts a new pass over a column


@dataclass(frozen=True, slots=True)
class TextFormat:
    """One way to write the values of a type."""

    data_type: str
    convert: Convert
    """Converts text to values, and null markers to null. Raises ValueError if any does not fit."""
    note: str | None = None
    alternative: "AlternativeFormat | None" = None


@dataclass(frozen=True, slots=True)
class AlternativeFormat:
    """Another reading of the same text. If it fits too and differs, the column is ambiguous."""

    convert: Convert
    note: str
    keep_as_text: bool = True
    """Whether an ambiguous column stays text, rather than taking the usual reading."""


def null_out(text: pa.Array, markers: pa.Array) -> pa.Array:
    """`text`, with null for each of `markers`, which are among NULL_MARKERS."""
    if len(text) > MANY_VALUES and (pc.min(pc.binary_length(text)).as_py() or 0) > _LONGEST_MARKER:
        return text
    listed = pc.is_in(text, markers)
    return pc.if_else(listed, _NO_TEXT, text) if listed.true_count else text


def normalise(text: pa.Array) -> pa.Array:
    """`text` without outer spaces, and with null for each null marker."""
    return null_out(pc.utf8_trim_whitespace(text), _MARKERS)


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
