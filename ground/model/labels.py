"""Labels on columns that hold personal data or secrets, and the masked form of their values."""

import os
import re
from dataclasses import dataclass, field
from typing import Literal

PERSONAL, SECRET = "personal", "secret"
ORDINARY = "ordinary"  # set by a person, to say that a column must not be masked

PSEUDONYM_BYTES = 6
_MASKED_VALUE = re.compile(r"\[masked (?:(.+) )?#([0-9a-f]{12})\]", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Label:
    """Why a column is masked. Only a label that a person set can replace another."""

    name: str
    how: Literal["recognised", "inherited", "marked"]


@dataclass(frozen=True, slots=True)
class QuarantineKey:
    """The key that hides new columns' values until a crawl knows which labels they inherit.

    It is never stored. If the crawl `rewires` lineage, existing columns are quarantined too.
    """

    key: str = field(repr=False)
    rewires: bool = False

    @classmethod
    def new(cls, *, rewires: bool = False) -> "QuarantineKey":
        return cls(os.urandom(32).hex(), rewires)


@dataclass(frozen=True, slots=True)
class Policy:
    """Columns with this label are not to be used for this purpose."""

    label: str
    purpose: str
    reason: str


@dataclass(frozen=True, slots=True)
class PurgeResult:
    """How many versions and records a purge rewrote."""

    versions: int
    records: int


@dataclass(frozen=True, slots=True)
class MaskedValue:
    """What is kept of a masked value. Equal values have equal pseudonyms, in one catalog.

    >>> str(MaskedValue("3f9c1a2b7d4e", "9-9"))
    '[masked 9-9 #3f9c1a2b7d4e]'
    """

    pseudonym: str
    shape: str | None = None

    @classmethod
    def parse(cls, text: str) -> "MaskedValue | None":
        """The masked value that `text` represents, or None if it is ordinary text."""
        found = _MASKED_VALUE.fullmatch(text)
        return cls(found[2], found[1]) if found else None

    def __str__(self) -> str:
        shape = f"{self.shape} " if self.shape else ""
        return f"[masked {shape}#{self.pseudonym}]"
