"""Each cell as one 64-bit word, by which text is counted and from which rows' hashes are made.

Catalogs store the rows' hashes, so this never changes: a test pins its values. It rests only on
published formats, Arrow's string views and XXH3, and so on no library's version.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import repeat

import numpy as np
import pyarrow as pa
from more_itertools import sliced
from xxhash import xxh3_64_intdigest

from ground.profiling.cells import countable, is_dictionary_encoded
from ground.profiling.hashing import STEP, hash_apart, in_even_blocks, mix, padded
from ground.tables.buffers import WORD, Hashes, text_lengths

NULL = np.uint64(0xA5C3_96E1_7D2B_F048)
# A string view is two words: a length and the PREFIX, and the rest of a value that is INLINE.
PREFIX, INLINE = 4, 12
LONG = 256  # past this many bytes, a call of XXH3 for each value is quickest
GROUP_CELLS = 1 << 15  # short columns are hashed together, up to this many cells at once
_MULTIPLIERS = (mix(np.arange(1, LONG // WORD + 2, dtype=np.uint64) * STEP) | 1)[:, None]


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


def batch_words(batch: pa.RecordBatch) -> dict[str, Hashes]:
    """The `cell_words` of each column."""
    at_once, words, by_type = columns_at_once(len(batch)), {}, defaultdict(list)
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        if at_once == 1 or isinstance(cells, pa.DictionaryArray):
            words[name] = cell_words(cells)
        else:
            by_type[cells.type].append((name, cells))
    for columns in by_type.values():
        for group in sliced(columns, at_once):
            names, arrays = zip(*group, strict=True)
            together = cell_words(pa.concat_arrays(arrays)).reshape(len(names), len(batch))
            words.update(zip(names, together, strict=True))
    return words


def columns_at_once(rows: int) -> int:
    """How many columns to hash together. On few rows, numpy's calls cost more than their work."""
    return max(1, GROUP_CELLS // max(1, rows))


def row_hashes(columns: Iterable[Hashes], rows: int) -> Hashes:
    """One hash for each row, from the words of its cells. It is for comparing, and not stored."""
    hashes = np.zeros(rows, np.uint64)
    for words in columns:
        hashes += STEP
        hashes = mix(np.add(hashes, words, out=hashes))
    return hashes


def xxh3_of_each(text: pa.Array, seed: int = 0) -> Hashes:
    """The XXH3 hash of each value of a string or binary array that has no nulls."""
    values = text.view(pa.binary()).to_numpy(zero_copy_only=False)
    return np.fromiter(map(xxh3_64_intdigest, values, repeat(seed)), np.uint64, len(text))


def _text_words(text: pa.Array) -> Hashes:
    lengths, of_short = text_lengths(text), partial(in_even_blocks, _hash_block)
    if (longest := lengths.max(initial=0)) > LONG:
        text = text.fill_null("") if text.null_count else text
        return hash_apart(text, text_lengths(text) > LONG, of_short, xxh3_of_each)
    return _hash_block(text, INLINE) if longest <= INLINE and len(text) else of_short(text)


def _hash_block(text: pa.Array, longest: int) -> Hashes:
    """Scramble each word by its place, and add them up. A word of padding adds nothing."""
    if longest <= INLINE:
        views = text.view(pa.binary()).cast(pa.binary_view())
        rows = np.frombuffer(views.buffers()[1], "<u8", 2 * len(text), 2 * WORD * views.offset)
        words = np.multiply(rows.reshape(-1, 2).T, STEP, order="C")
    else:
        width = -(-(longest - PREFIX) // WORD)
        rows = padded(text, PREFIX + WORD * width)
        words = np.empty((1 + width, len(text)), np.uint64)
        head = words[0].view(np.uint32)
        head[::2], head[1::2] = text_lengths(text), rows[:, :PREFIX].view("<u4")[:, 0]
        words[0] *= STEP
        np.multiply(rows[:, PREFIX:].view("<u8").T, STEP, out=words[1:])
    words ^= words >> 32
    words *= _MULTIPLIERS[: len(words)]
    words ^= words >> 29
    hashes: Hashes = words.sum(axis=0)
    return hashes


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
