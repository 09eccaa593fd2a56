"""The geometry of the small charts: histograms, lines over time, and the graph of versions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, pairwise

from ground.catalog.datasets.series import Point
from ground.model.graph import Version

THINNEST_BAR = 0.04  # a bin with one row in it must still show


@dataclass(frozen=True, slots=True)
class Band:
    """The range of a metric before the version `until`, and its heights in the chart."""

    until: str
    low: float
    high: float
    bottom: float
    top: float


@dataclass(frozen=True, slots=True)
class Line:
    """A metric over time. Each dot is a point with its x and y, from 0 to 1."""

    dots: list[tuple[Point, float, float]]
    low: float
    high: float
    expected: Band | None = None


@dataclass(frozen=True, slots=True)
class VersionRow:
    """One row of the version graph: the version's lane, and the lanes that meet or pass it."""

    lane: int
    children: list[int]
    parents: list[int]
    passing: list[int]


def bars(counts: Sequence[int]) -> list[float]:
    """Each bin's height, from 0 to 1."""
    tallest = max(counts, default=0)
    return [max(count / tallest, THINNEST_BAR) if count else 0 for count in counts]


def line(points: Sequence[Point], flagged: str | None = None) -> Line | None:
    """None if the metric was never a number. The versions before `flagged` give its band."""
    numbers = [(p, p.value) for p in reversed(points) if isinstance(p.value, int | float)]
    if not numbers:
        return None
    values = [value for _, value in numbers]
    across = _normalize([point.time.timestamp() for point, _ in numbers])
    up = _normalize([0, *values])[1:]  # from zero, or the least change would fill the chart
    dots = zip((point for point, _ in numbers), across, up, strict=True)
    at = next((n for n, (point, _) in enumerate(numbers) if point.version == flagged), 0)
    good, heights = values[:at], up[:at]
    band = Band(flagged or "", min(good), max(good), min(heights), max(heights)) if at else None
    return Line(list(dots), min(values), max(values), band)


def accumulates(points: Sequence[Point], flagged: str) -> bool:
    """Whether a table grew with every version before `flagged`. Points come newest first."""
    earlier = list(dropwhile(lambda point: point.version != flagged, points))[1:]
    return len(earlier) > 2 and all(new.rows > old.rows for new, old in pairwise(earlier))


def gains(points: Sequence[Point]) -> list[Point]:
    return [replace(new, value=new.rows - old.rows) for new, old in pairwise(points)]


def version_graph(versions: Sequence[Version]) -> list[VersionRow]:
    """Lanes for a history, newest first. Each lane waits for the version that it leads down to."""
    lanes: list[str | None] = []

    def free_lane() -> int:
        if None not in lanes:
            lanes.append(None)
        return lanes.index(None)

    rows = []
    for version in versions:
        children = [at for at, awaited in enumerate(lanes) if awaited == version.id]
        lanes[:] = [None if awaited == version.id else awaited for awaited in lanes]
        passing = [at for at, awaited in enumerate(lanes) if awaited]
        lane, parents = children[0] if children else free_lane(), list[int]()
        for parent in version.parents:
            parents.append(free_lane() if parents else lane)
            lanes[parents[-1]] = parent
        rows.append(VersionRow(lane, children, parents, passing))
    return rows


def lane_count(rows: Sequence[VersionRow]) -> int:
    return 1 + max((lane for row in rows for lane in (row.lane, *row.parents)), default=0)


def _normalize(values: Sequence[float]) -> list[float]:
    low, high = min(values), max(values)
    return [(value - low) / (high - low) if high > low else 0.5 for value in values]
