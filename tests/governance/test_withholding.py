"""A column that is sensitive only by its lineage is never readable, and never in a stored byte."""

import pyarrow as pa
import pytest

import ground
from ground.analysis import analyse
from ground.catalog.catalog import client_of
from ground.catalog.core.records.datasets import SKETCHES
from ground.catalog.core.records.privacy import QUARANTINED
from ground.catalog.ingest import closing_steps
from ground.catalog.ingest.notebooks import record_cell
from ground.catalog.privacy.row_masking import mask_table
from ground.model.lineage import Link
from ground.model.settings import Settings
from ground.model.workflow import CellEdge, CellRun
from ground.tables import open_table
from tests.governance.test_leaks import written_since
from tests.governance.test_masking import write

HANDLES = [f"zqheir{n % 9}" for n in range(200)]
TOWNS = [f"plaintown{n % 7}" for n in range(200)]
COPY = "CREATE TABLE a AS SELECT lower(surname) AS who, town FROM z"


@pytest.fixture
def never_stored(request, catalog, location, lake, monkeypatch):
    """Looks for the handles before each crawl's labels spread, and again after the test."""
    began, link_scripts, found = lake.stat().st_mtime, closing_steps.link_scripts, []
    folder = request.getfixturevalue("servers").folder / "neo4j" if location.suffix else location

    def look_and_link(*arguments):
        found.append(b"zqheir" in b"".join(catalog.export_lines()))
        link_scripts(*arguments)

    monkeypatch.setattr(closing_steps, "link_scripts", look_and_link)
    yield
    stored = b"\0".join(written_since(began, folder))
    assert (set(found), b"zqheir" in stored, b"plaintown" in stored) == ({False}, False, True)


def fill(lake):
    write(lake / "a.csv", who=HANDLES, town=TOWNS)
    (lake / "make.sql").write_text(COPY)
    write(lake / "z.csv", surname=HANDLES, town=TOWNS)


def assert_released(catalog, name="a.csv"):
    who, town = catalog.dataset(name).columns
    assert (who.label, who.min, town.label, town.min) == ("personal", None, None, "plaintown0")
    assert not list(QUARANTINED.scan(client_of(catalog).connection.store))


def test_an_heir_that_comes_with_the_first_label_is_never_stored(catalog, lake, never_stored):
    fill(lake)

    catalog.crawl(lake)

    assert_released(catalog)
    assert "lake/z.csv" in [match.name for match in catalog.related("a.csv", column="town")]


@pytest.mark.parametrize("location", ["embedded"], indirect=True)
def test_nor_is_an_old_column_that_an_edit_makes_an_heir(catalog, lake, never_stored):
    fill(lake)
    write(lake / "a.csv", who=TOWNS, town=TOWNS)
    (lake / "make.sql").write_text(COPY.replace("surname", "town"))
    catalog.crawl(lake)
    fill(lake)

    catalog.crawl(lake)

    assert_released(catalog)


@pytest.mark.parametrize("location", ["embedded"], indirect=True)
def test_nor_is_one_that_is_registered(catalog, lake, tmp_path, never_stored):
    fill(lake)
    heir = (lake / "a.csv").rename(tmp_path / "a.csv")
    catalog.crawl(lake)

    catalog.register(heir, "a")

    assert_released(catalog, "a")


@pytest.mark.parametrize("location", ["embedded"], indirect=True)
def test_nor_is_one_that_a_recipe_makes(catalog, lake, never_stored):
    write(lake / "z.csv", surname=HANDLES, town=TOWNS)
    (lake / "r.recipe").write_text('[[step]]\ndo = "rename"\ncolumn = "surname"\nto = "who"\n')

    catalog.run_recipe(lake / "r.recipe", lake / "z.csv", lake / "a.csv")

    assert_released(catalog)


@pytest.mark.parametrize("location", ["embedded"], indirect=True)
def test_nor_is_one_that_a_notebooks_cell_makes(catalog, lake, never_stored):
    write(lake / "z.csv", surname=HANDLES, town=TOWNS)
    catalog.crawl(lake)
    frame = analyse(open_table(pa.table({"who": HANDLES, "town": TOWNS})), Settings())
    feed = CellEdge("lake/z.csv", "n.ipynb#a", (Link("surname", "who", "copy"),))

    client_of(catalog).call(
        record_cell, CellRun("n.ipynb#cell 1", "a = f(z)", {feed.target: frame}, (feed,))
    )

    assert_released(catalog, feed.target)


def test_a_crawl_against_a_url_releases_what_it_withheld(remote, embedded, lake):
    fill(lake)

    remote.crawl(lake)

    assert_released(embedded)


def kill_a_crawl(catalog, lake):
    def interrupt(done, total):
        if done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        catalog.crawl(lake, progress=interrupt)


def evidence(catalog):
    """All that is known of the towns in a.csv."""
    heir = catalog.dataset("a.csv")
    return heir.columns[1], SKETCHES.get(client_of(catalog).connection.store, heir.id).columns[1]


def test_what_a_killed_crawl_withheld_stays_hidden_until_the_next(embedded, lake, tmp_path):
    fill(lake)

    kill_a_crawl(embedded, lake)

    heir = embedded.dataset("a.csv")
    rows = mask_table(client_of(embedded).connection.store, heir.id, open_table(lake / "a.csv"))
    assert (heir.rows, embedded.verify().faults) == (200, ())
    assert "zqheir" not in f"{heir} {[batch.to_pylist() for batch in rows.batches()]}"
    embedded.crawl(lake)
    assert_released(embedded)
    assert len(embedded.history("a.csv")) == 1
    with ground.connect(tmp_path / "undisturbed") as undisturbed:
        undisturbed.crawl(lake)
        assert evidence(embedded) == evidence(undisturbed)


def test_a_tables_old_columns_are_still_found_while_a_new_one_is_withheld(embedded, lake):
    fill(lake)
    write(lake / "a.csv", town=TOWNS)
    embedded.crawl(lake)
    write(lake / "a.csv", who=HANDLES, town=TOWNS)

    kill_a_crawl(embedded, lake)

    assert [column.min for column in embedded.dataset("a.csv").columns] == [None, "plaintown0"]
    assert "lake/a.csv" in [hit.name for hit in embedded.search("town")]
    assert "lake/a.csv" in [match.name for match in embedded.related("z.csv", column="town")]


def test_nothing_is_withheld_where_there_is_no_lineage(embedded, lake):
    def look(done, total):
        assert done < total or embedded.dataset("a.csv").columns[1].min == "plaintown0"

    fill(lake)
    (lake / "make.sql").unlink()

    assert len(embedded.crawl(lake, progress=look).added) == 2
