"""A structure: a sequence of domains, each perhaps fixed to one value or one length."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc

from ground.structure.domains import Domain, TokenDomain
from ground.structure.domains.basic import (
    CASED_WORDS,
    DECIMAL,
    GROUPED_NUMBER,
    IDENTIFIER,
    INTEGER,
    PUNCTUATION,
    TEXT,
    WORDS,
    Letters,
)

_NUMBERS = (INTEGER, DECIMAL, GROUPED_NUMBER)
_SPECIAL = re.compile(r"([\\.+*?()|\[\]{}^$])")


@dataclass(frozen=True, slots=True)
class Part:
    """One component of a structure. `token` finds it in a value, and `domain` validates it."""

    token: TokenDomain
    domain: Domain
    constant: str | None = None
    length: int | None = None

    @property
    def regex(self) -> str:
        if self.constant is not None:
            return _SPECIAL.sub(r"\\\1", self.constant)
        if self.length is not None:
            return f"{self.token.unit}{{{self.length}}}"
        return f"(?:{self.domain.pattern or self.token.pattern})"

    @property
    def is_loose(self) -> bool:
        """Whether it takes words or arbitrary text, where variety is normal."""
        if self.constant is not None or self.length is not None:
            return False
        return self.domain.closed is False or self.domain in (TEXT, WORDS, IDENTIFIER)

    def loosened(self, *, any_length: bool) -> "Part":
        """A part that also accepts a decimal for an integer, and several words for one.

        With `any_length`, a part of fixed length loses that instead.
        """
        if self.constant is not None or self.domain is not self.token:
            return self
        if self.length is not None:
            return Part(self.token, self.token) if any_length else self
        if self.token is INTEGER:
            return Part(DECIMAL, DECIMAL)
        return Part(WORDS, WORDS) if isinstance(self.token, Letters) else self

    def __str__(self) -> str:
        named_by_token = self.length is not None and self.domain is self.token
        return f"{self.domain.name}({self.length})" if named_by_token else self.domain.name


@dataclass(frozen=True)
class Structure:
    """Shown as `'N' Integer UpperWord(2)`: constants in quotes, and lengths in brackets."""

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, *tokens: TokenDomain) -> "Structure":
        return cls(tuple(Part(token, token) for token in tokens))

    @cached_property
    def regex(self) -> str:
        return "".join(part.regex for part in self.parts)

    @cached_property
    def variables(self) -> tuple[Part, ...]:
        """The parts that are not constants."""
        return tuple(part for part in self.parts if part.constant is None)

    @cached_property
    def is_rigid(self) -> bool:
        """Whether it describes a number or a code, so that a value that differs is suspicious."""
        if any(part.is_loose for part in self.parts):
            return False
        if self.parts[0].token is PUNCTUATION and self.parts[0].constant:
            return True
        return any(
            part.length is not None
            or not (isinstance(part.domain, Letters) or part.token is PUNCTUATION)
            for part in self.variables
        )

    @property
    def is_word(self) -> bool:
        """Whether it is one word, in one letter case."""
        return len(self.parts) == 1 and self.parts[0].token in CASED_WORDS

    @property
    def is_strict(self) -> bool:
        """Whether it says what kind of character goes in each place."""
        return self.is_rigid or self.is_word

    @property
    def is_number(self) -> bool:
        """Whether it is one bare number, of any length."""
        first, *rest = self.parts
        return not rest and first.domain in _NUMBERS and first.length is None and not first.constant

    @property
    def is_code(self) -> bool:
        """Whether its numbers are labels, as in N725MQ, and not amounts, as in 12 kg."""
        words = [part for part in self.parts if isinstance(part.token, Letters)]
        return bool(words) and (words[0] is self.parts[0] or any(not w.constant for w in words))

    @property
    def is_prose(self) -> bool:
        """Whether it is only words, so that a value with one more word is normal."""
        return not self.is_rigid and all(
            isinstance(part.token, Letters) or part.token is PUNCTUATION for part in self.parts
        )

    def loosened(self, *, any_length: bool) -> "Structure":
        """The structure with each part loosened: see `Part.loosened`."""
        return Structure(tuple(part.loosened(any_length=any_length) for part in self.parts))

    def components(self, text: pa.Array) -> list[pa.Array]:
        """An array for each part, of the values that fit. The others are left out."""
        groups = "".join(f"(?P<p{at}>{part.regex})" for at, part in enumerate(self.parts))
        found = pc.extract_regex(text, f"^{groups}$")
        return list((found.drop_null() if found.null_count else found).flatten())

    def __str__(self) -> str:
        return self._shown

    @cached_property
    def _shown(self) -> str:
        words: list[str] = []
        for variable, parts in groupby(self.parts, lambda part: part.constant is None):
            if variable:
                words.extend(map(str, parts))
            else:
                words.append(repr("".join(part.constant or "" for part in parts)))
        return " ".join(words)


ANY_TEXT = Structure.of(TEXT)
PROSE = Structure.of(WORDS)
