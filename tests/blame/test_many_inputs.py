"""A script that reads a growing folder adds few edge versions, and loses nothing by that."""

import pytest

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.catalog import client_of
from ground.catalog.lineage.open_edges import MAX_CLOSED_INPUTS

SCRIPT = "COPY (SELECT id, code AS reference FROM 'shop_*.csv') TO 'all.csv'"
SHOPS = "abcdefghijklmnop"
FIRST = MAX_CLOSED_INPUTS + 1


@pytest.fixture
def deliver(catalog, team):
    """Writes the files of some shops, runs the script, and crawls."""

    def write(shops, odd=None):
        for shop in shops:
            ids = range(start := 30 * SHOPS.index(shop), start + 30)
            codes = (odd if odd and n == start else f"AB-{1000 + n}" for n in ids)
            rows = (f"{n},{code}\n" for n, code in zip(ids, codes, strict=True))
            team.write(f"shop_{shop}.csv", "id,code\n" + "".join(rows))
        team.run("all.sql", "all.csv")
        catalog.crawl(team.lake)

    team.write("all.sql", SCRIPT)
    write(SHOPS[:FIRST])
    return write


def test_a_run_adds_edge_versions_only_for_what_changed(catalog, deliver):
    for shop in SHOPS[FIRST : FIRST + 3]:
        deliver(shop)

    store, output = client_of(catalog).connection.store, catalog.dataset("all.csv")
    edges = catalog.lineage("all.csv").edges

    # The new file's edge, and the one that marks the run, which may be the same.
    added = store.edge_versions("target", [output.version])
    assert sorted(bool(edge.parents) for edge in added) in ([False], [False, True])
    assert len(edges) == FIRST + 3
    assert {edge.target.version for edge in edges} == {output.version}


def test_a_bad_file_is_blamed_and_taints_each_run_until_it_is_deleted(catalog, lake, deliver):
    deliver("e", odd="#REF!")
    deliver(SHOPS[FIRST])
    bad = catalog.dataset("shop_e.csv")
    [found] = [one for one in catalog.discrepancies("all.csv") if one.value == "#REF!"]

    def is_tainted(name, version=None):
        [output] = catalog.impact(name, version=version).dependents
        return output.tainted

    assert str(catalog.blame(found.id).origin) == "lake/shop_e.csv.code"
    assert all(map(is_tainted, ("shop_e.csv", "shop_c.csv", "all.sql")))
    deliver("e")
    assert not is_tainted("shop_e.csv", bad.version)
    (lake / "shop_c.csv").unlink()
    deliver("")
    history = HistoryLoader(client_of(catalog).connection.store)
    newest = history.newest(catalog.dataset("all.csv").id)
    runs = [history.inputs(version) for version in (newest, history.previous(newest))]
    assert [len(inputs) for inputs in runs] == [FIRST, FIRST + 1]


def test_an_edit_is_blamed_only_once_it_has_run(catalog, team, deliver):
    deliver(SHOPS[FIRST])
    team.write("all.sql", SCRIPT.replace("code AS", "replace(code, 'AB-1007', '#REF!') AS"))
    catalog.crawl(team.lake)
    assert "edit" not in {change.kind for change in catalog.why("all.csv")}

    deliver(SHOPS[FIRST + 1])

    [cause] = catalog.causes()
    assert (cause.blame.verdict, cause.blame.origin.name) == ("transform", "lake/all.sql")
    assert catalog.why("all.csv")[0].kind == "edit"
