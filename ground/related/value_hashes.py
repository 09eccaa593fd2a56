"""One hash for each value, however it is typed or written: `7`, `7.0` and ` 007` hash alike.

Catalogs store these hashes, so they never change: a test pins them.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ground.model.sketch import Kind
from ground.profiling import as_text, hash_text
from ground.profiling.hashing import mix
from ground.tables import infer_type
from ground.tables.buffers import Floats, Hashes, Integers, is_ascii, text_buffers

# Added before mixing, so that the integer 5, its bits as a float and a moment all differ.
INTEGER, REAL, MOMENT = np.array([0x243F6A8885A308D3, 0x13198A2E03707344, 0x452821E638D01377], "u8")
MICROSECONDS = 1e6
# Text is of another kind when this share of it is: a few words among ids do not make them text.
MOSTLY = 0.9
# No key is longer, and a column of documents would cost far more than the rest of its table.
MAX_CHARACTERS = 256

_PARSERS: dict[str, Callable[[pa.Array], pa.Array]] = {
    r"^-?[0-8]?\d{1,18}$": lambda text: text.cast(pa.int64()),
    r"^-?\d{0,15}\.\d+$": lambda text: text.cast(pa.float64()),
    r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.+Z-]*)?$": lambda text: infer_type(text).values,
}
_TYPED_TEXT = pc.MatchSubstringOptions("|".join(_PARSERS))
_COMMON_NUMBERS = pa.int64(), pa.float64()
_STARTS_A_NUMBER = np.isin(np.arange(256), list(b"0123456789-."))


class Hashed(NamedTuple):
    """`numbers` is aligned with `hashes` unless the kind is text. A "moment" is in seconds."""

    kind: Kind
    hashes: Hashes
    numbers: Floats | None = None
    has_variants: bool = False


def hash_values(values: pa.Array) -> Hashed:
    """Hash an array of any flat type that has no nulls."""
    kind = values.type
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        integers = values.to_numpy(zero_copy_only=False).astype(np.int64, copy=False)
        return Hashed("integer", mix(integers.view(np.uint64) + INTEGER), integers.astype(float))
    if pa.types.is_floating(kind):
        return _hash_floats(values.to_numpy().astype(float, copy=False))
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return _hash_floats(values.cast(pa.float64()).to_numpy())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        moments = values.to_numpy(zero_copy_only=False).astype("datetime64[us]").view(np.int64)
        return Hashed("moment", mix(moments.view(np.uint64) + MOMENT), moments / MICROSECONDS)
    return _hash_strings(values if kind == pa.string() else as_text(values))


def hash_columns(columns: Sequence[pa.Array]) -> list[Hashed]:
    """`hash_values` of each array, none empty. Those of one type of number share a call."""
    hashed, alike = {}, defaultdict(list)
    for at, values in enumerate(columns):
        if values.type in _COMMON_NUMBERS:
            alike[values.type].append(at)
        else:
            hashed[at] = hash_values(values)
    for indices in alike.values():
        kind, hashes, numbers, _ = hash_values(pa.concat_arrays([columns[at] for at in indices]))
        assert numbers is not None
        starts = [0, *accumulate(len(columns[at]) for at in indices)]
        whole = np.logical_and.reduceat(_is_whole(numbers), starts[:-1]).tolist()
        for at, integers, start, end in zip(indices, whole, starts, starts[1:], strict=False):
            own = slice(start, end)
            hashed[at] = Hashed("integer" if integers else kind, hashes[own], numbers[own])
    return [hashed[at] for at in range(len(columns))]


def clipped(text: pa.Array) -> pa.Array:
    """Text cut to MAX_CHARACTERS."""
    offsets, data = text_buffers(text)
    if len(data) <= MAX_CHARACTERS or np.diff(offsets).max() <= MAX_CHARACTERS:
        return text
    return pc.utf8_slice_codeunits(text, 0, MAX_CHARACTERS)


def _is_whole(numbers: Floats) -> NDArray[np.bool_]:
    return np.asarray((np.rint(numbers) == numbers) & (np.abs(numbers) < 2.0**63))


def _hash_floats(numbers: Floats) -> Hashed:
    whole = _is_whole(numbers)
    integers = np.where(whole, numbers, 0).astype(np.int64)
    words = np.where(whole, integers.view(np.uint64) + INTEGER, numbers.view(np.uint64) + REAL)
    return Hashed("integer" if whole.all() else "real", mix(words), numbers)


def _hash_strings(text: pa.Array) -> Hashed:
    text = clipped(text)
    trimmed = pc.utf8_trim_whitespace(text)
    offsets, data = text_buffers(trimmed)
    if not len(data):
        return Hashed("text", hash_text(trimmed))
    folded = pc.ascii_lower(trimmed) if is_ascii(data) else pc.utf8_lower(trimmed)
    hashed = Hashed("text", hash_text(folded), has_variants=not folded.equals(text))
    numeric = np.flatnonzero(_STARTS_A_NUMBER[data.take(offsets[:-1], mode="clip")])
    if not len(numeric):
        return hashed
    fits = pc.match_substring_regex(trimmed.take(numeric), options=_TYPED_TEXT)
    indices = numeric[fits.to_numpy(zero_copy_only=False)]
    return _retype(hashed, trimmed.take(indices), indices) if len(indices) else hashed


def _retype(hashed: Hashed, text: pa.Array, indices: Integers) -> Hashed:
    """Hash the text at `indices` again, as the numbers, dates and times that it holds."""
    kind, numbers = hashed.kind, np.full(len(hashed.hashes), np.nan)
    for pattern, parse in _PARSERS.items():
        fits = pc.match_substring_regex(text, pattern)
        if not fits.true_count or (values := parse(text.filter(fits))).type == pa.string():
            continue
        typed = hash_values(values.drop_null())
        at = indices[fits.to_numpy(zero_copy_only=False)]
        at = at[values.is_valid().to_numpy(zero_copy_only=False)]
        hashed.hashes[at], numbers[at] = typed.hashes, typed.numbers
        if kind == "text" and np.isfinite(numbers).mean() >= MOSTLY:
            kind = typed.kind
    if kind == "text":
        return hashed
    return Hashed(kind, hashed.hashes, numbers, has_variants=True)
