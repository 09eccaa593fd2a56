"""The pages accept what they showed, and mute only when asked to."""

import re

import pytest

from ground.catalog.catalog import client_of
from ground_api.server import create_app
from tests.causes.shop import deliver, orders


@pytest.fixture
def browse(catalog):
    client = create_app(client_of(catalog).connection).test_client()

    def visit(path, **form):
        page = client.get(path).text
        if form:
            form["form_key"] = re.search(r'name="form_key" value="(\w+)"', page)[1]
            page = client.post(path, data=form, follow_redirects=True).text
        return page

    visit("/sign-in", token=catalog.create_token("ann", "writer").token)
    return visit


def test_accepting_one_level_does_not_hide_the_next(catalog, team, browse):
    for day, scale in enumerate((1, 1, 1, 1, 66)):
        deliver(catalog, team, orders(day, scale=scale))
    drifts = catalog.discrepancies("orders.csv")

    pages = [browse("/discrepancies/orders.csv", accept=drift.id) for drift in drifts]
    assert "Nothing looks wrong" in pages[-1]
    deliver(catalog, team, orders(5, scale=66))
    assert catalog.causes() == []
    deliver(catalog, team, orders(6, scale=66_000))

    [cause] = catalog.causes()
    *_, page = (browse("/discrepancies/orders.csv", mute=one.id) for one in cause.effects)
    assert "muted, which hides 1" in page
    assert "Nothing looks wrong in what was checked" in page


def test_a_failed_read_is_on_every_page_that_could_say_all_is_well(catalog, team, browse):
    deliver(catalog, team, orders(0))
    team.write("orders.csv", "")
    catalog.crawl(team.lake)
    [cause] = catalog.causes()

    for path in ("/", "/discrepancies", "/discrepancies/orders.csv"):
        page = browse(path)
        assert cause.id in page
        assert "Nothing looks wrong" not in page
    assert "This may be out of date" in browse("/item/orders.csv")
    page = browse(f"/causes/{cause.id}", assignee="bob", note="<b>Asked</b>")
    assert "Assigned to bob" in page
    assert "&lt;b&gt;Asked" in page
