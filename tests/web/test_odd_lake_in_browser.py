"""Every page in Chromium, on a lake with markup in every name and shapes at the extremes."""

import csv
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from ground.model.glossary import Edit
from ground.model.usage import Use
from tests.support.servers import serving
from tests.web.sites import Site, catalog_of, serious_faults

MARKUP = "\"'><img src=x onerror=alert(1)><b id=planted>"
ODD, MADE = f"lake/{MARKUP}.csv", "lake/made.csv"
SCRIPT = f"lake/{MARKUP}.py"
VIEWS = ("item", "rows", "discrepancies", "lineage", "lineage-table", "history", "runs", "wrangle")


def write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def fill(catalog, lake):
    rows = [[f"K-{number:04}", number] for number in range(60)]
    rows[2][0] = MARKUP
    write(lake.parent / ODD, [[MARKUP, "count"], *rows])
    code = f"import pandas\npandas.read_csv({MARKUP + '.csv'!r}).to_csv('made.csv')\n"
    (lake.parent / SCRIPT).write_text(code)
    write(lake.parent / MADE, [[MARKUP, "count"], *rows])
    write(
        lake / "wide.csv", [[f"c{n}" for n in range(1000)], *[range(n, n + 1000) for n in (1, 2)]]
    )
    catalog.crawl(lake)
    words = f"{MARKUP} [link](javascript:alert(1)) ![picture](/picture.png)"
    catalog.annotate(ODD, description=words, owner=MARKUP, tags={MARKUP: MARKUP})
    catalog.create_item(MARKUP, type=MARKUP)
    catalog.add_version(MARKUP, {"description": MARKUP})
    catalog.define(MARKUP, words)
    catalog.edit([Edit(ODD, MARKUP, words, (MARKUP,))])
    catalog.record_usage([Use(MARKUP, dataset=ODD, script=MARKUP)])
    catalog.set_user(MARKUP, MARKUP, groups=[MARKUP])
    catalog.restrict("tag", MARKUP, allow=[MARKUP])
    outputs = [f"fan/out_{number:04}" for number in range(1000)]
    catalog.register_script("fan.py", "pass", inputs=["wide.csv"], outputs=outputs)


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    (folder / "lake").mkdir()
    with catalog_of(folder) as catalog:
        fill(catalog, folder / "lake")
        token = catalog.create_token(MARKUP, "admin").token
    with serving(folder / "catalog") as url:
        yield Site(url, token)


def test_markup_stays_text_on_every_page_and_axe_finds_no_serious_fault(page):
    page.goto(f"/discrepancies/{MADE}")
    blame = page.get_by_role("link", name="Trace the cause").first.get_attribute("href")
    page.goto("/")
    cause = page.locator("a[href^='/causes/']").first.get_attribute("href")
    column = f"column={quote(MARKUP)}"
    urls = [
        *("/", "/browse", "/browse?kind=node", "/discrepancies", "/sources", "/access", blame),
        *(f"/{view}/{quote(ODD)}" for view in VIEWS),
        *(f"/{view}/{quote(ODD)}?{column}" for view in ("lineage", "related", "history")),
        f"/wrangle/{quote(ODD)}?{column}&do=split-by-example",
        f"/search?q={quote(MARKUP)}",
        f"/item/{quote(SCRIPT)}",
        f"/item/{quote(MARKUP)}",
        f"/users/{quote(ODD)}",
        f"/why/{quote(ODD)}",
        f"/glossary?term={quote(MARKUP)}",
        f"/checks/{quote(ODD)}",
        f"/compare?before={quote(ODD)}&after={MADE}",
        cause,
        "/contracts",
        "/alerts",
        "/reference",
    ]
    faults = []
    for url in urls:
        assert page.goto(url).ok, url
        assert page.locator("#planted, main img, a[href^=javascript]").count() == 0, url
        faults += serious_faults(page)

    assert faults == []
    page.goto(f"/rows/{quote(ODD)}")
    expect(page.locator("td.flagged a")).to_have_text(MARKUP)


def test_a_column_is_found_among_a_thousand(page):
    page.goto("/item/lake/wide.csv")
    expect(page.get_by_text("of 1,000 columns")).to_be_visible()

    page.get_by_label("Find a column").fill("c987")

    expect(page.locator("summary.column strong")).to_have_text(["c987"])


def test_a_thousand_neighbours_are_left_to_the_table_and_its_export(page):
    page.goto("/lineage/lake/wide.csv")
    assert page.locator(".box").count() < 20

    page.get_by_role("link", name="See it all in the table").click()
    expect(page.get_by_text("of 1,000 edges")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()

    assert len(download.value.path().read_text().splitlines()) == 1001


def test_a_page_says_so_when_its_session_ends_under_it(page):
    page.goto("/search")
    page.context.clear_cookies()

    page.get_by_role("searchbox").fill("made")

    expect(page.get_by_role("alert")).to_contain_text("Your session has ended")


def test_a_token_is_made_used_and_revoked(page):
    page.goto("/access")
    page.get_by_label("For whom").fill("nightly")
    page.get_by_role("button", name="Make a token").click()
    bearer = {"Authorization": f"Bearer {page.locator('.snippet pre').inner_text()}"}
    assert page.request.get("/api/v1/sources", headers=bearer).ok

    page.once("dialog", lambda question: question.accept())
    page.locator("li", has_text="nightly").get_by_role("button", name="Revoke").click()

    expect(page.locator("li", has_text="nightly")).to_have_count(0)
    assert page.request.get("/api/v1/sources", headers=bearer).status == 401


def test_the_error_and_sign_in_pages_are_accessible(page):
    assert page.goto("/item/nothing").status == 404
    page.errors.clear()  # the browser logs the status
    faults = serious_faults(page)
    page.locator(".account summary").click()
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("/sign-in")

    assert faults + serious_faults(page) == []
