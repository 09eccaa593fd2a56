"""The result of `lineage`, and the tags in which a lineage edge is stored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from ground.model.codec import decode, encode
from ground.model.run import RunState
from ground.model.script_lineage import STAR, ColumnMapping
from ground.model.tags import Tags

Direction = Literal["upstream", "downstream"]
How = Literal["observed", "inferred", "declared"]
Role = Literal["copy", "derive", "aggregate", "indirect"]

FLOW = "ground.flow"  # the type of the lineage edges between datasets that Ground keeps itself

HOW = "ground.how"
VIA = "ground.via"  # the id of the script or job
VIA_VERSION = "ground.via_version"
MODULE_VERSIONS = "ground.module_versions"  # of the scripts that the script imported or ran
RUN_STATE = "ground.run_state"  # of the run that showed the edge
# True if this edge version records the run that wrote its target version.
RECORDS_RUN = "ground.fed"

# Where file times are ambiguous, these name another version that may have been read or run.
OTHER_SOURCE = "ground.other_source"
OTHER_VIA = "ground.other_via"

# The column links, as parallel lists.
_FROM, _TO, _ROLE = "ground.from", "ground.to", "ground.role"
_EXPRESSION, _LINE, _STEPS = "ground.expression", "ground.line", "ground.steps"
_LISTS = (_FROM, _TO, _ROLE, _EXPRESSION, _LINE, _STEPS)


@dataclass(frozen=True, slots=True)
class Link:
    """Column lineage on one edge. "*" to "*" keeps every name; a column to "*" filters rows."""

    source: str
    target: str
    role: Role = "derive"
    expression: str = ""
    line: int = 0
    route: str = ""  # its steps as JSON, if there are several; only blame decodes them

    @classmethod
    def of(cls, mapping: ColumnMapping) -> "Link":
        role: Role = "copy" if mapping.copies else "derive"
        if mapping.indirect or mapping.aggregates:
            role = "indirect" if mapping.indirect else "aggregate"
        ends = mapping.source_column, mapping.target_column
        steps = [(step.expression, step.line) for step in mapping.steps]
        route = encode(steps).decode() if len(steps) > 1 else ""
        return cls(*ends, role, mapping.expression, mapping.line, route)

    def steps(self) -> list[tuple[str, int]]:
        """Each expression on the way, with its line."""
        if self.route:
            return decode(self.route.encode(), list[tuple[str, int]])
        return [(self.expression, self.line)]


def link_tags(links: Iterable[Link]) -> dict[str, list[Any]]:
    """Links as the tags of a lineage edge."""
    rows = [(k.source, k.target, k.role, k.expression, k.line, k.route) for k in links]
    return {key: [row[at] for row in rows] for at, key in enumerate(_LISTS)} if rows else {}


def links_in(tags: Tags) -> list[Link]:
    """The links that `link_tags` stored."""
    lists = (tags.get(key, ()) for key in _LISTS)
    return [Link(*row) for row in zip(*lists, strict=True)]


def links_from(tags: Tags, column: str, direction: Direction) -> Iterator[Link]:
    """The links that lead on from a column, whatever its case, with "*" to "*" expanded."""
    wanted = column.casefold(), STAR
    for at, near in enumerate(tags.get(_TO if direction == "upstream" else _FROM, ())):
        if near.casefold() in wanted:
            link = Link(*(tags[key][at] for key in _LISTS))
            keeps_names = link.source == link.target == STAR and link.role != "indirect"
            yield replace(link, source=column, target=column) if keeps_names else link


@dataclass(frozen=True, slots=True)
class Place:
    """A dataset or a script, perhaps at one version, and perhaps one column of it."""

    id: str
    name: str
    column: str | None = None
    version: str | None = None

    def __str__(self) -> str:
        return f"{self.name}.{self.column}" if self.column else self.name


@dataclass(frozen=True, slots=True)
class LineageEdge:
    """`via` made `target` from `source`. An `indirect` source only filtered the rows.

    `run_state` is that of the run that showed it: "complete", unless no complete run did.
    """

    source: Place
    target: Place
    via: Place | None
    how: How
    expression: str | None = None
    line: int | None = None
    indirect: bool = False
    run_state: RunState | None = None

    @property
    def caveat(self) -> str | None:
        """A warning to show on an edge that no completed run has reported."""
        if self.run_state in (None, "complete"):
            return None
        return "unfinished run" if self.run_state == "running" else f"{self.run_state} run"


@dataclass(frozen=True, slots=True)
class Lineage:
    """The edges that lead from `start`, nearest first. `partial` if a limit cut them short."""

    start: Place
    direction: Direction
    edges: tuple[LineageEdge, ...]
    partial: bool = False
