"""Each cell as one 64-bit word, from which the hashes of rows are made.

Catalogs store those hashes, so this never changes: a test pins its values. It uses only the bytes
of a cell, and no library's hash.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from ground.profiling.cells import countable, is_dictionary_encoded
from ground.profiling.hashing import STEP, first_bytes, hash_text, mix
from ground.tables.buffers import WORD, Hashes, text_buffers, words_at

NULL = np.uint64(0xA5C3_96E1_7D2B_F048)
SHORT = 2 * WORD  # text up to this long is read directly, several times faster than `hash_text`


def cell_words(cells: pa.Array) -> Hashes:
    """Equal for equal cells, however a batch encodes them. A number is the same in any type."""
    if is_dictionary_encoded(cells) and len(cells.dictionary) <= len(cells):
        known: Hashes = np.append(_text_words(cells.dictionary), NULL)
        codes = cells.indices
        if codes.null_count:
            codes = codes.cast(pa.int32()).fill_null(len(known) - 1)
        return known.take(np.asarray(codes, np.intp))
    cells = countable(cells)
    words = _text_words(cells) if cells.type in (pa.string(), pa.binary()) else _fixed_words(cells)
    if cells.null_count:
        return np.where(cells.is_null().to_numpy(zero_copy_only=False), NULL, words)
    return words


def row_hashes(columns: Iterable[Hashes], rows: int) -> Hashes:
    """One hash for each row, from the words of its cells. It is for comparing, and not stored."""
    hashes = np.zeros(rows, np.uint64)
    for words in columns:
        hashes += STEP
        hashes = mix(np.add(hashes, words, out=hashes))
    return hashes


def _text_words(text: pa.Array) -> Hashes:
    offsets, data = text_buffers(text)
    starts, lengths = offsets[:-1].astype(np.intp), np.diff(offsets).astype(np.intp)
    longest = lengths.max(initial=0)
    if longest > SHORT and lengths.min() > SHORT:
        return hash_text(text)
    at = words_at(data)
    words: Hashes = at[starts] & first_bytes(np.minimum(lengths, WORD))
    if longest > WORD:
        rest = first_bytes(np.clip(lengths - WORD, 0, WORD))
        words += mix(at[np.minimum(starts + WORD, len(data))] & rest)
    if longest > SHORT:
        long = np.flatnonzero(lengths > SHORT)
        words[long] = hash_text(text.take(long))
    return words


def _fixed_words(cells: pa.Array) -> Hashes:
    kind = cells.type
    if pa.types.is_floating(kind):
        numbers = np.asarray(cells.to_numpy(zero_copy_only=False), np.float64)
        with np.errstate(invalid="ignore"):
            whole = numbers.astype(np.int64)
        is_whole = (whole == numbers) & (np.abs(numbers) < 2.0**63)
        return np.where(is_whole, whole, numbers.view(np.int64)).view(np.uint64)
    if pa.types.is_boolean(kind):
        cells, kind = cells.cast(pa.uint8()), pa.uint8()
    width = kind.byte_width
    raw = np.frombuffer(cells.buffers()[1], np.uint8, len(cells) * width, cells.offset * width)
    if width in (1, 2, 4, WORD):
        signed = "u" if pa.types.is_unsigned_integer(kind) else "i"
        return raw.view(f"<{signed}{width}").astype(np.int64, copy=False).view(np.uint64)
    cut = raw.reshape(len(cells), width)
    words = np.zeros(len(cells), np.uint64)
    for part in (np.pad(cut, [(0, 0), (0, -width % WORD)]) if width % WORD else cut).view("<u8").T:
        words = mix(words * STEP) + part
    return words
