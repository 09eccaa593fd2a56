"""The links between scripts and datasets, and the queue of items that have yet to be linked.

A producer is a script, a job, or a dataset with declared inputs.
"""

from dataclasses import dataclass, field

from ground.catalog.core.space import ReadersOf, Space


@dataclass(frozen=True, slots=True)
class ScriptLinks:
    """The datasets that one version of a script reads and writes, by id."""

    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    unresolved: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class LinkState:
    """A producer's current edges, the words it mentions, and each output's last paired version."""

    edges: tuple[str, ...] = ()
    mentions: tuple[str, ...] = ()
    paired: dict[str, str] = field(default_factory=dict)


# By script or job, then edge: every lineage edge that it has ever made.
EDGES_BY_PRODUCER = Space("made", str, visible_to=ReadersOf(key=(0, 1)))
# By source and item: what has arrived and has yet to be linked.
UNLINKED = Space("unlinked", str, visible_to=ReadersOf(key=(-1,)))
# By word, then by the producer whose text mentions it.
MENTIONS = Space("mentions", str, visible_to=ReadersOf(key=(-1,)))
# By the version in which the script's text arrived.
SCRIPT_LINKS = Space(
    "links",
    ScriptLinks,
    visible_to=ReadersOf(key=(0,), value=lambda links: [*links.inputs, *links.outputs]),
)
# By producer.
LINK_STATES = Space(
    "linked",
    LinkState,
    visible_to=ReadersOf(key=(0,), value=lambda state: [*state.edges, *state.paired]),
)
# From the version in which a script's text arrived to the version of its workflow graph.
WORKFLOWS = Space("workflows", str, visible_to=ReadersOf(key=(0,), value=lambda graph: [graph]))
