from contextlib import suppress
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

import ground
from ground.model.errors import NotFound
from tests.support.events import arrows, column_lineage, dataset, event, field, schema, symlink

TABLES = "abcde"

tables, columns = st.sampled_from(TABLES), st.sampled_from("xy")
datasets = st.builds(
    dataset,
    tables,
    schema=st.none() | st.builds(schema, columns),
    symlinks=st.sampled_from([None] * 12 + [symlink(table) for table in "de"]),
    columnLineage=st.none()
    | st.builds(column_lineage, x=st.lists(st.builds(field, tables, columns), max_size=2)),
)
events = st.builds(
    event,
    st.sampled_from(["START", "RUNNING", "COMPLETE", "COMPLETE", "FAIL"]),
    st.lists(datasets, max_size=2),
    st.lists(datasets, max_size=2),
    job=st.sampled_from("jk"),
    run=st.sampled_from(["1", "2", "3", None]),
    at=st.integers(0, 4),
    sql=st.sampled_from([None, None, "INSERT INTO a SELECT y AS x FROM b"]),
)


def present(some):
    """All that a catalog says of its lineage and runs, once it has these events."""
    with TemporaryDirectory() as folder, ground.connect(folder) as catalog:
        assert catalog.record_events(some).status == "success"
        names = [found.name for found in catalog.datasets()]
        edges = [
            (str(edge.source), str(edge.target), edge.via.name, edge.how, edge.run_state)
            for name in names
            for edge in catalog.lineage(name).edges
        ]
        by_column = []
        for name in names:
            with suppress(NotFound):
                by_column += arrows(catalog, name, column="x")
        runs = [
            sorted((run.job, run.run_id, run.state, run.started, run.ended) for run in runs)
            for runs in map(catalog.runs, names)
        ]
        return names, edges, by_column, runs


@settings(max_examples=40)
@given(st.lists(events, min_size=2, max_size=8), st.randoms(use_true_random=False))
def test_events_in_any_order_and_twice_over_give_the_same_present(some, random):
    assert present(random.sample(some * 2, 2 * len(some))) == present(some)
