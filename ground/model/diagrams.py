"""Lineage as Graphviz or Mermaid text. Names are escaped, so they can never act as markup."""

import re
from collections.abc import Iterator

from ground.model.lineage import Lineage, LineageEdge, Place

CUT_SHORT = "A limit cut this lineage short."

_NOT_PLAIN = re.compile(r"[^\w ./:,()=+-]")  # any of these may mean something to Mermaid, or HTML


def to_dot(lineage: Lineage) -> str:
    """Lineage as Graphviz text. A dashed edge only filters rows, or has no completed run."""
    nodes, arrows = _graph(lineage)
    lines = ["rankdir=LR", "node [shape=box]"]
    lines += [f"label={_quoted(CUT_SHORT)}"] * lineage.partial
    lines += [f"n{n} [label={_quoted(label)}]" for n, label in enumerate(nodes)]
    lines += [
        f"n{source} -> n{target} [label={_quoted(label)}{', style=dashed' * dashed}]"
        for source, target, label, dashed in arrows
    ]
    return "\n".join(["digraph lineage {", *(f"  {line}" for line in lines), "}"])


def to_mermaid(lineage: Lineage) -> str:
    """Lineage as a Mermaid flowchart."""
    nodes, arrows = _graph(lineage)
    lines = [f'n{n}["{_entities(label)}"]' for n, label in enumerate(nodes)]
    for source, target, label, dashed in arrows:
        text = f'|"{_entities(label)}"|' if label else ""
        lines.append(f"n{source} {'-.->' if dashed else '-->'}{text} n{target}")
    lines += [f'partial>"{CUT_SHORT}"]'] * lineage.partial
    return "\n".join(["flowchart LR", *(f"  {line}" for line in lines)])


def _graph(lineage: Lineage) -> tuple[list[str], list[tuple[int, int, str, bool]]]:
    """The nodes' labels, and each arrow between two of them by number."""
    places = [end for edge in lineage.edges for end in (edge.source, edge.target)]
    labels = {_key(place): str(place) for place in places or [lineage.start]}
    number = {key: n for n, key in enumerate(labels)}
    arrows = dict.fromkeys(
        (
            number[_key(edge.source)],
            number[_key(edge.target)],
            " ".join(_notes(edge)),
            edge.indirect or edge.caveat is not None,
        )
        for edge in lineage.edges
    )
    return list(labels.values()), list(arrows)


def _key(place: Place) -> tuple[str, str]:
    return place.id, (place.column or "").casefold()


def _notes(edge: LineageEdge) -> Iterator[str]:
    if edge.via:
        yield edge.via.name
    if edge.caveat:
        yield f"({edge.caveat})"


def _quoted(text: str) -> str:
    """Graphviz reads both backslashes and HTML entities in a label."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return '"' + printable.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def _entities(text: str) -> str:
    return _NOT_PLAIN.sub(lambda match: f"#{ord(match[0])};", text)
