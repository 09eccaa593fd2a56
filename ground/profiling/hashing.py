"""A 64-bit hash of text, for whole arrays at a time.

Catalogs store these hashes, so the function never changes: a test pins its values. It is not
cryptographic. A text's UTF-8 bytes are cut into little-endian words, the last of which holds
0 to 7 bytes, and its hash is `mix(length + sum(mix(word + place * STEP)))`.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ground.tables.buffers import WORD, Hashes, text_lengths

STEP = np.uint64(0x9E3779B97F4A7C15)
BLOCK_BYTES = 1 << 19  # hashed at once, so that the working arrays stay in the processor's cache

HashFunction = Callable[[pa.Array], Hashes]


def hash_text(text: pa.Array) -> Hashes:
    """The hash of each value of a string or binary array that has no nulls."""
    return in_even_blocks(_hash_block, text)


def mix(words: Hashes) -> Hashes:
    """Scramble each word in place, one to one (the finaliser of SplitMix64)."""
    words ^= words >> 30
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> 27
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> 31
    return words


def in_even_blocks(hash_block: Callable[[pa.Array, int], Hashes], text: pa.Array) -> Hashes:
    """Hash values of similar length together. `hash_block` is told the greatest length."""
    if not len(text):
        return np.zeros(0, np.uint64)
    lengths = text_lengths(text)
    longest = int(lengths.max())
    rows = BLOCK_BYTES // (longest + 1) + 1
    if len(text) <= rows:
        return hash_block(text, longest)
    if longest > (widest := 2 * (int(lengths.sum()) // len(text) + WORD)):
        return hash_apart(text, lengths > widest, *[lambda t: in_even_blocks(hash_block, t)] * 2)
    blocks = (text.slice(start, rows) for start in range(0, len(text), rows))
    return np.concatenate([hash_block(block, longest) for block in blocks])


def hash_apart(
    text: pa.Array, is_long: NDArray[np.bool_], of_short: HashFunction, of_long: HashFunction
) -> Hashes:
    """Hash the long values with one function, and the others with another."""
    hashes = np.empty(len(text), np.uint64)
    for chosen, function in ((~is_long, of_short), (is_long, of_long)):
        places = np.flatnonzero(chosen)
        hashes[places] = function(text if len(places) == len(text) else text.take(places))
    return hashes


def padded(text: pa.Array, size: int) -> NDArray[np.uint8]:
    """A row for each value, with zeros after its bytes. None may be longer than `size`."""
    _, *buffers = text.buffers()
    kind = pa.large_string() if text.type in (pa.large_string(), pa.large_binary()) else pa.string()
    text = pa.Array.from_buffers(kind, len(text), [None, *buffers], 0, text.offset)
    data = pc.call_function("ascii_rpad", [text], pc.PadOptions(size, "\0")).buffers()[2]
    return np.frombuffer(data, np.uint8, len(text) * size).reshape(-1, size)


def _hash_block(text: pa.Array, longest: int) -> Hashes:
    width, lengths = -(-longest // WORD) or 1, text_lengths(text).astype(np.int64)
    places = np.arange(1, width + 2, dtype=np.uint64) * STEP
    rows = padded(text, WORD * width).view("<u8")
    sums = mix(np.add(rows.T, places[:width, None], order="C")).sum(axis=0)
    of_zeros = mix(places).cumsum()  # which takes the words of padding out of the sums again
    sums += (of_zeros - of_zeros[width - 1]).take(lengths >> 3)
    return mix(sums + lengths.view(np.uint64))
