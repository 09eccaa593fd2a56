"""Character classes and shapes, which say how a value is written without keeping it."""

import re
from functools import lru_cache

DIGIT, UPPER, LOWER = "9", "A", "a"
DROPPED = 0  # the class of the later bytes of a UTF-8 character
SHORT = 40  # values up to this long have few different shapes, so they are worth caching

# Every plain number has one of two shapes, so that a cast between number types changes none.
_NUMBER_SHAPE = re.compile(r"(?:\+|(-))?(?:9\.?9?|\.9)(?:[aA][-+]?9)?")
_REPEAT = re.compile(r"(?<=(.))\1+", re.DOTALL)
_TOKEN = re.compile(r"([9Aa ])\1+")


class _CharacterClasses(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        if character.isdigit():
            character = DIGIT
        elif character.isalpha():
            character = UPPER if character.isupper() else LOWER
        self[code] = character
        return character


_CHARACTER_CLASSES = _CharacterClasses()


def character_classes(text: str) -> str:
    """The class of each character: `Ab-12` gives `Aa-99`. Punctuation stands for itself."""
    return text.translate(_CHARACTER_CLASSES)


def tokens(shape: str) -> str:
    """Classes with each run of digits, letters or spaces cut to one: `Aaa--99` gives `Aa--9`."""
    return _TOKEN.sub(r"\1", shape)


def _byte_classes() -> bytes:
    """`character_classes` as a table of UTF-8 bytes, to translate a whole column in one call.

    Beyond ASCII, the first byte decides between a letter and a symbol, "?". Catalogs store the
    shapes that this gives, so it must not change.
    """
    ascii_classes = character_classes(bytes(range(0x80)).decode()).encode()
    table = bytearray(ascii_classes + bytes([DROPPED]) * 0x40 + LOWER.encode() * 0x40)
    for symbol in (0x00, 0xC2, 0xE2, 0xEF, 0xF0):
        table[symbol] = ord("?")
    return bytes(table)


BYTE_CLASSES = _byte_classes()


def shape_of(text: str) -> str:
    """Each run of digits as 9, of capitals as A, of other letters as a, and of a mark as itself.

    >>> shape_of("Gate 12-B"), shape_of("-0.25")
    ('Aa 9-A', '-9')
    """
    classed = text.encode(errors="replace").translate(BYTE_CLASSES)
    return _shape(classed) if len(classed) > SHORT else _short_shape(classed)


def _shape(classed: bytes) -> str:
    return plain_shape(_REPEAT.sub("", classed.replace(bytes([DROPPED]), b"").decode()))


_short_shape = lru_cache(maxsize=4096)(_shape)


def plain_shape(shape: str) -> str:
    """`9` or `-9` for the shape of any plain number. Other shapes are unchanged."""
    number = _NUMBER_SHAPE.fullmatch(shape)
    return f"{number[1] or ''}9" if number else shape
