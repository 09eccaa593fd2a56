"""A 64-bit hash of text, for whole arrays at a time.

Catalogs store these hashes, so the function never changes: a test pins its values. It is not
cryptographic. A text's UTF-8 bytes are cut into little-endian words, the last of which holds
0 to 7 bytes, and its hash is `mix(length + sum(mix(word + place * STEP)))`.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from more_itertools import sliced
from numpy.typing import NDArray

from ground.tables.buffers import WORD, Hashes, text_buffers, words_at

STEP = np.uint64(0x9E3779B97F4A7C15)
# Values hashed at once: their working arrays stay in the processor's cache.
BLOCK = 16_384
_KEEP_BYTES = np.array([(1 << 8 * kept) - 1 for kept in range(WORD + 1)], np.uint64)


def hash_text(text: pa.Array) -> Hashes:
    """The hash of each value of a string or binary array that has no nulls."""
    if len(text) <= BLOCK:
        return _hash_block(text)
    return np.concatenate([_hash_block(block) for block in sliced(text, BLOCK)])


def mix(words: Hashes) -> Hashes:
    """Scramble each word in place, one to one (the finaliser of SplitMix64)."""
    words ^= words >> 30
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> 27
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> 31
    return words


def first_bytes(counts: NDArray[np.signedinteger[Any]]) -> Hashes:
    """For each count from 0 to 8, the mask that keeps so many of a word's first bytes."""
    return _KEEP_BYTES.take(counts)


def _hash_block(text: pa.Array) -> Hashes:
    if not len(text):
        return np.zeros(0, np.uint64)
    offsets, data = text_buffers(text)
    starts = offsets[:-1].astype(np.int64)
    lengths = offsets[1:] - starts

    sizes = (lengths >> 3) + 1
    ends = np.cumsum(sizes)
    places = np.arange(ends[-1]) - np.repeat(ends - sizes, sizes)
    words = words_at(data)[np.repeat(starts, sizes) + places * WORD]
    words[ends - 1] &= first_bytes(lengths & 7)
    words += (places.view(np.uint64) + 1) * STEP

    sums = np.add.reduceat(mix(words), ends - sizes)
    return mix(sums + lengths.view(np.uint64))
