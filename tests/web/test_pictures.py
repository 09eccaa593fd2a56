"""The layout of the lineage graph and of the version graph."""

from itertools import combinations
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from ground.model.lineage import LineageEdge, Place
from ground_api.web.charts import VersionRow, version_graph
from ground_api.web.diagram import lay_out

TABLES, SCRIPTS = st.integers(0, 7), st.none() | st.sampled_from("xyz")
EDGES = st.lists(st.tuples(TABLES, TABLES, SCRIPTS), min_size=1, max_size=15)


def diagram_of(edges):
    def place(name):
        return None if name is None else Place(str(name), str(name))

    return lay_out(None, [LineageEdge(*map(place, edge), "declared") for edge in edges])


@given(EDGES)
def test_every_table_is_drawn_once_within_the_picture_and_no_boxes_overlap(edges):
    diagram = diagram_of(edges)

    drawn = sorted(int(box.place.name) for box in diagram.boxes if box.shape == "dataset")
    assert drawn == sorted({table for edge in edges for table in edge[:2]})
    for box in diagram.boxes:
        assert box.width / 2 <= box.x <= diagram.width - box.width / 2
        assert box.height / 2 <= box.y <= diagram.height - box.height / 2
    for a, b in combinations(diagram.boxes, 2):
        assert 2 * abs(a.x - b.x) > a.width + b.width or 2 * abs(a.y - b.y) > a.height + b.height


@given(EDGES)
def test_without_a_cycle_each_table_is_left_of_what_it_feeds(edges):
    edges = [edge for edge in edges if edge[0] < edge[1]]

    across = {box.place.name: box.x for box in diagram_of(edges).boxes}

    assert all(across[str(source)] < across[str(target)] for source, target, _ in edges)


def test_a_fork_takes_a_second_lane_until_it_is_merged():
    history = {"merge": "ab", "b": "r", "a": "r", "r": ""}

    rows = version_graph(
        [SimpleNamespace(id=id, parents=parents) for id, parents in history.items()]
    )

    assert rows == [
        VersionRow(0, children=[], parents=[0, 1], passing=[]),
        VersionRow(1, children=[1], parents=[1], passing=[0]),
        VersionRow(0, children=[0], parents=[0], passing=[1]),
        VersionRow(0, children=[0, 1], parents=[], passing=[]),
    ]
