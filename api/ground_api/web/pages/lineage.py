"""Lineage as a graph that opens a hop at a time, and as a table."""

import io
from dataclasses import dataclass, field
from functools import partial

from flask import Blueprint, Response, render_template, request, send_file

from ground.catalog.causes.status import open_causes
from ground.model.errors import LimitExceeded
from ground.model.lineage import Direction, Lineage, LineageEdge, Place
from ground.model.page import MAX_LIMIT
from ground_api.web.diagram import labels, lay_out
from ground_api.web.pages.items import PageSubject, subject_of
from ground_api.web.request_context import as_of, call, catalog, int_param, param, shows_past

DIRECTIONS: tuple[Direction, ...] = ("upstream", "downstream")
MAX_NEIGHBOURS = 10  # on one side of a box; the table has the rest
MAX_OPENED = 40  # besides the first hop each way
COLUMN_EDGES = 60
TABLE_ROWS = 200
HEADER = (
    "direction", "source", "source_column", "via", "target", "target_column", "how", "expression"
)  # fmt: skip

pages = Blueprint("lineage", __name__)


@dataclass(slots=True)
class VisibleGraph:
    """The edges to draw. `closed` has each id and direction in which there is more to open."""

    edges: list[LineageEdge] = field(default_factory=list)
    closed: set[tuple[str, Direction]] = field(default_factory=set)
    crowded: list[tuple[Place, Direction]] = field(default_factory=list)

    def add(self, found: Lineage) -> None:
        self.edges += found.edges
        if found.partial:
            self.crowded.append((found.start, found.direction))


@pages.get("/lineage/<path:name>")
@shows_past
def graph(name: str) -> str:
    subject, column = subject_of(name), param("column")
    visible = _of_column(subject.id, column) if column else _of_tables(subject.id)
    start = Place(subject.id, subject.name, column) if subject.type == "dataset" else None
    diagram = lay_out(start, visible.edges)
    places = [box.place for box in diagram.boxes]
    causes = {} if as_of() else call(open_causes, ids=[place.id for place in places])
    return render_template(
        "lineage.html",
        subject=subject,
        graph=visible,
        diagram=diagram,
        faulty={id for id, found in causes.items() if found.incidents},
        labels=partial(labels, [text for place in places for text in _texts(place)]),
    )


def _texts(place: Place) -> tuple[str, ...]:
    folder, _, last = place.name.rpartition("/")
    return folder, last, place.column or ""


@pages.get("/lineage-table/<path:name>")
@shows_past
def table(name: str) -> str:
    subject, start = subject_of(name), int_param("start")
    edges, is_partial = _all_edges(subject)
    return render_template(
        "lineage_table.html",
        subject=subject,
        edges=edges[start : start + TABLE_ROWS],
        total=len(edges),
        partial=is_partial,
        start=start,
        size=TABLE_ROWS,
    )


@pages.get("/lineage-csv/<path:name>")
@shows_past
def export(name: str) -> Response:
    import pyarrow as pa

    from ground.wrangling.export import write_delimited

    edges, is_partial = _all_edges(subject_of(name))
    if is_partial:
        raise LimitExceeded(f"An export has up to {MAX_LIMIT:,} edges each way. Follow one column.")
    rows = [dict(zip(HEADER, (way, *_cells(edge)), strict=True)) for way, edge in edges]
    file, schema = io.BytesIO(), pa.schema(dict.fromkeys(HEADER, pa.string()))
    write_delimited([pa.RecordBatch.from_pylist(rows, schema)], file)
    file.seek(0)
    return send_file(file, "text/csv", as_attachment=True, download_name="lineage.csv")


def _cells(edge: LineageEdge) -> tuple[str | None, ...]:
    source, target, via = edge.source, edge.target, edge.via.name if edge.via else None
    return source.name, source.column, via, target.name, target.column, edge.how, edge.expression


def _all_edges(subject: PageSubject) -> tuple[list[tuple[Direction, LineageEdge]], bool]:
    found = [
        catalog().lineage(subject.id, param("column"), way, as_of=as_of(), limit=MAX_LIMIT)
        for way in DIRECTIONS
    ]
    edges = {edge: each.direction for each in found for edge in each.edges}
    return [(way, edge) for edge, way in edges.items()], any(each.partial for each in found)


def _of_column(id: str, column: str) -> VisibleGraph:
    visible = VisibleGraph()
    for way in DIRECTIONS:
        visible.add(catalog().lineage(id, column, way, as_of=as_of(), limit=COLUMN_EDGES))
    return visible


def _of_tables(id: str) -> VisibleGraph:
    visible = VisibleGraph()
    opened = [(one, way) for way in DIRECTIONS for one in request.args.getlist(way)]
    if len(opened) > MAX_OPENED:
        raise LimitExceeded(f"A graph opens in up to {MAX_OPENED} places. Use the table for more.")
    reached = [(id, way) for way in DIRECTIONS]
    for one, way in reached:  # which grows, so that what lies beyond a closed box stays hidden
        if one == id or (one, way) in opened:
            visible.add(found := _hop(one, way, MAX_NEIGHBOURS))
            ends = (((e.source if way == "upstream" else e.target).id, way) for e in found.edges)
            reached += [end for end in dict.fromkeys(ends) if end not in reached]
        elif _hop(one, way, 1).edges:
            visible.closed.add((one, way))
    return visible


def _hop(id: str, way: Direction, limit: int) -> Lineage:
    return catalog().lineage(id, direction=way, depth=1, as_of=as_of(), limit=limit)
