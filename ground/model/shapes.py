"""Shapes: what a catalog remembers of values without keeping them."""

import re
from functools import lru_cache

# Every plain number has one of two shapes, so that a cast between number types changes none.
_NUMBER_SHAPE = re.compile(r"(?:\+|(-))?(?:9\.?9?|\.9)(?:[aA][-+]?9)?")
DROPPED = 0
# Values up to this long have few patterns of letters and digits, whose shapes are worth keeping.
SHORT = 40


def _byte_classes() -> bytes:
    """The class of each byte of UTF-8. A character beyond ASCII is classed by its first byte."""
    classes = bytearray(range(256))
    classes[ord("0") : ord("9") + 1] = b"9" * 10
    classes[ord("A") : ord("Z") + 1] = b"A" * 26
    classes[ord("a") : ord("z") + 1] = b"a" * 26
    classes[0x80:0xC0] = bytes([DROPPED]) * 0x40
    classes[0xC0:] = b"a" * 0x40
    for symbol in (0x00, 0xC2, 0xE2, 0xEF, 0xF0):
        classes[symbol] = ord("?")
    return bytes(classes)


CLASSES = _byte_classes()
_REPEAT = re.compile(r"(?<=(.))\1+", re.DOTALL)


def shape_of(text: str) -> str:
    """Each run of digits as 9, of capitals as A, of other letters as a, and of a mark as itself.

    >>> shape_of("Gate 12-B"), shape_of("-0.25")
    ('Aa 9-A', '-9')
    """
    classes = text.encode(errors="replace").translate(CLASSES)
    return _shape(classes) if len(classes) > SHORT else _short_shape(classes)


def _shape(classes: bytes) -> str:
    return plain_shape(_REPEAT.sub("", classes.replace(bytes([DROPPED]), b"").decode()))


_short_shape = lru_cache(maxsize=4096)(_shape)


def plain_shape(shape: str) -> str:
    number = _NUMBER_SHAPE.fullmatch(shape)
    return f"{number[1] or ''}9" if number else shape
