"""Lineage laid out in layers from left to right, with each script just before what it makes."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from os.path import commonprefix
from statistics import fmean
from typing import Literal

from ground.model.lineage import LineageEdge, Place
from ground_api.text import truncated

Shape = Literal["dataset", "script", "waypoint"]

WIDTHS: dict[Shape, int] = {"dataset": 196, "script": 148, "waypoint": 0}
HEIGHTS: dict[Shape, int] = {"dataset": 52, "script": 30, "waypoint": 0}
LAYER_PITCH = 232
ROW_GAP = 20
MARGIN = 36
SWEEPS = 4  # crossings hardly fall after a few


@dataclass(eq=False, slots=True)
class Box:
    """A dataset or a script, or a waypoint that keeps a lane clear for a long arrow."""

    shape: Shape
    place: Place
    layer: int
    y: float = 0
    linked: list["Box"] = field(default_factory=list)

    @property
    def width(self) -> int:
        return WIDTHS[self.shape]

    @property
    def height(self) -> int:
        return HEIGHTS[self.shape]

    @property
    def x(self) -> float:
        return MARGIN + WIDTHS["dataset"] / 2 + self.layer * LAYER_PITCH


@dataclass(frozen=True, slots=True)
class Diagram:
    """Boxes are placed by their centres. Each arrow is an SVG path."""

    boxes: list[Box]
    arrows: list[str]
    width: float
    height: float


def lay_out(start: Place | None, edges: Iterable[LineageEdge]) -> Diagram:
    """No two boxes overlap, and every arrow points rightward unless it closes a cycle."""
    ends = [
        (_without_version(e.source), e.via and _without_version(e.via), _without_version(e.target))
        for e in edges
    ]
    depths = _depths([(source, target) for source, _, target in ends], start)
    boxes: dict[tuple[Shape, Place, int], Box] = {}

    def box(shape: Shape, place: Place, layer: int) -> Box:
        return boxes.setdefault((shape, place, layer), Box(shape, place, layer))

    datasets = {place: box("dataset", place, 2 * depth) for place, depth in depths.items()}
    routes: dict[tuple[Box, ...], None] = {}
    for source, via, target in ends:
        stops = [datasets[source], datasets[target]]
        if via:
            stops.insert(1, box("script", via, max(1, stops[1].layer - 1)))
        for tail, head in pairwise(stops):
            lanes = [box("waypoint", tail.place, n) for n in range(tail.layer + 1, head.layer)]
            routes[tail, *lanes, head] = None
    for tail, head in {pair for route in routes for pair in pairwise(route)}:
        tail.linked.append(head)
        head.linked.append(tail)
    height = _position_boxes(list(boxes.values()))
    width = max((each.x + each.width / 2 for each in boxes.values()), default=0) + MARGIN
    shown = [each for each in boxes.values() if each.shape != "waypoint"]
    return Diagram(
        sorted(shown, key=lambda b: (b.layer, b.y)), [*map(_arrow, routes)], width, height
    )


def labels(names: Iterable[str], width: int) -> dict[str, str]:
    """Each name, cut to a width. Names that would then read alike are cut before they differ.

    >>> [*labels(["sales_of_north", "sales_of_south", "weekly_report"], 9).values()]
    ['…north', '…south', 'weekly_r…']
    """
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[truncated(name, width)].append(name)
    found = {}
    for label, group in alike.items():
        if len(group) == 1:
            found[group[0]] = label
        else:
            shared = len(commonprefix(group))  # noqa: RUF071 (these are no paths)
            rests = labels((name[shared:] for name in group), width - 1) if shared else {}
            found |= {name: f"…{rests[name[shared:]]}" if rests else label for name in group}
    return found


def _without_version(place: Place) -> Place:
    return Place(place.id, place.name, place.column)


def _depths(pairs: list[tuple[Place, Place]], start: Place | None) -> dict[Place, int]:
    """Each place's longest distance from a root. A root then moves next to its first use."""
    sources, targets = defaultdict(list), defaultdict(list)
    for source, target in pairs:
        sources[target].append(source)
        targets[source].append(target)
    depths: dict[Place, int] = {}

    def depth(place: Place) -> int:
        if place not in depths:
            depths[place] = -1  # so that a cycle ends here
            depths[place] = 1 + max(map(depth, sources.get(place, ())), default=-1)
        return depths[place]

    for place in [*([start] if start else []), *sources, *targets]:
        depth(place)
    roots = targets.keys() - sources.keys()
    return depths | {root: min(depths[target] for target in targets[root]) - 1 for root in roots}


def _position_boxes(boxes: list[Box]) -> float:
    """Move each box toward the middle of those that it is linked to. Returns the height."""
    layers = defaultdict(list)
    for box in boxes:
        layers[box.layer].append(box)
    numbers = sorted(layers)
    for number in [*numbers, *numbers[::-1]] * SWEEPS:
        _stack(layers[number])
    top = min((box.y - box.height / 2 for box in boxes), default=0)
    for box in boxes:
        box.y = round(box.y - top + MARGIN)
    return max((box.y + box.height / 2 for box in boxes), default=0) + MARGIN


def _stack(layer: list[Box]) -> None:
    preferred_y = {box: fmean(other.y for other in box.linked or [box]) for box in layer}
    layer.sort(key=lambda box: (round(preferred_y[box]), box.place.name))
    layer[0].y = preferred_y[layer[0]]
    for above, box in pairwise(layer):
        box.y = max(preferred_y[box], above.y + (above.height + box.height) / 2 + ROW_GAP)
    overshoot = fmean(box.y - preferred_y[box] for box in layer)
    for box in layer:
        box.y -= overshoot


def _arrow(route: tuple[Box, ...]) -> str:
    tail, *lanes, head = route
    points = [(tail.x + tail.width / 2, tail.y)]
    for lane in lanes:
        half = WIDTHS["script" if lane.layer % 2 else "dataset"] / 2
        points += [(lane.x - half, lane.y), (lane.x + half, lane.y)]
    points.append((head.x - head.width / 2, head.y))
    path = "M{:g} {:g}".format(*points[0])
    for (x, y), (to_x, to_y) in pairwise(points):
        # An arrow that leads back swings out below the boxes.
        reach, dip = ((to_x - x) / 2, 0) if to_x > x else (2 * MARGIN, 2 * MARGIN)
        path += f"C{x + reach:g} {y + dip:g} {to_x - reach:g} {to_y + dip:g} {to_x:g} {to_y:g}"
    return path
