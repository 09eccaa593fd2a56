"""Glossary terms, and edits to the documentation of datasets and columns."""

from dataclasses import dataclass
from typing import Literal

from ground.model.lineage import Place
from ground.model.tags import Tags


@dataclass(frozen=True, slots=True)
class Term:
    """An entry of the glossary."""

    name: str
    definition: str


@dataclass(frozen=True, slots=True)
class TermUses(Term):
    """A term, with the columns that it explains."""

    columns: tuple[Place, ...]


@dataclass(frozen=True, slots=True)
class Edit:
    """An edit to a dataset, a script or one `column`. None changes nothing, and "" erases.

    A column takes a `description` and `terms`. `note` goes with a `status`, to say why.
    """

    name: str
    column: str | None = None
    description: str | None = None
    terms: tuple[str, ...] | None = None
    owner: str | None = None
    tags: Tags | None = None
    status: Literal["certified", "deprecated", "none"] | None = None
    note: str | None = None
