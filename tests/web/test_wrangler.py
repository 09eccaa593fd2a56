"""The wrangler never loses a value or a recipe in silence, and its pages fit together."""

import re

import pytest
from playwright.sync_api import expect

from ground.wrangling import Recipe, steps
from ground_api.web.recipe_draft import RecipeDraft
from tests.support.servers import serving
from tests.web.sites import Site, catalog_of, serious_faults
from tests.web.test_pages import link

ROWS = 12_000


def write_long_table(lake):
    """Every fifth weight after the first 2,000 rows is a word, and every 40th code is spoilt."""

    def row(n):
        weight = "heavy" if n > 2000 and n % 5 == 0 else f"{n % 9}kg"
        return f"{n},{weight},{f'#{n}?' if n % 40 == 0 else f'K-{n:05}'},{n % 150}"

    (lake / "long.csv").write_text("\n".join(["n,weight,code,bin", *map(row, range(1, ROWS + 1))]))


@pytest.fixture
def long(shop, lake):
    write_long_table(lake)
    shop.crawl(lake)
    return shop


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wrangler")
    (folder / "lake").mkdir()
    write_long_table(folder / "lake")
    with catalog_of(folder) as catalog:
        catalog.crawl(folder / "lake")
        token = catalog.create_token("ann", "writer").token
    with serving(folder / "catalog") as url:
        yield Site(url, token)


def steps_of(*steps):
    return "steps=" + RecipeDraft.of(Recipe.of(*steps)).parameters()["steps"]


SPLIT = steps.Split("weight", ("amount", "unit"), examples={"1kg": ("1", "kg")})


def test_a_run_says_how_many_values_it_would_blank_before_it_downloads(long, visitor):
    reader = visitor("reader")

    page = reader.get(f"/result/long.csv?{steps_of(SPLIT)}")

    assert "2,000 values in 12,000 rows did not fit" in page.text
    misfits = reader.get(link(page, "Download these values")).text.splitlines()
    assert (len(misfits), misfits[1]) == (2001, "1,2005,weight,heavy")
    assert len(reader.get(link(page, "Download the result")).text.splitlines()) == ROWS + 1


def test_every_page_of_a_grouped_query_comes_from_the_same_rows(long):
    recipe = str(Recipe.of(steps.Query("SELECT bin, COUNT(*) AS n GROUP BY bin")))

    first, second = (long.rows("long.csv", recipe, start) for start in (0, 100))
    whole = long.rows("long.csv", recipe, among=10 * ROWS)

    assert sum(int(row.cells[1]) for row in first.rows + second.rows) == first.read == second.read
    assert (first.is_provisional, whole.is_provisional) == (True, False)
    assert {row.cells[1] for row in whole.rows} == {"80"}


def test_going_to_a_row_finds_it_after_a_filter_and_in_a_sort(long, visitor):
    reader, odd = visitor("reader"), steps_of(steps.Select("n % 2 = 1"))

    for view in (odd, f"{odd}&sort=bin&order=descending"):
        page = reader.get(f"/wrangle/long.csv?{view}&row=11001").text
        assert re.search(r'<tr class="chosen">\s*<th>11,001', page)
    assert '<input type="hidden" name="sort" value="bin">' in page
    assert "Row 500 is not in" in reader.get(f"/wrangle/long.csv?{odd}&row=500").text


def test_flagged_and_rejected_cells_are_marked_far_past_the_first_examples(long):
    plain = long.rows("long.csv", start=11_000)
    split = long.rows("long.csv", str(Recipe.of(SPLIT)), start=11_000)

    def marked(grid, column):
        return [r.number for r in grid.rows if column in (mark.column for mark in r.marks)]

    assert marked(plain, "code") == [11_040, 11_080]
    assert marked(split, None) == list(range(11_005, 11_101, 5))


def test_a_saved_recipe_is_opened_from_its_page(shop, visitor):
    shop.save_recipe("tidy.recipe", str(Recipe.of(steps.Rename("id", "key"))))
    reader = visitor("reader")

    assert "Open in the wrangler" in reader.get("/item/tidy.recipe").text
    opened = reader.get("/open-recipe?saved=tidy.recipe&table=stock.csv")
    assert "Sort by key" in reader.get(opened.location).text


def test_saving_replaces_a_colleagues_recipe_only_once_it_has_been_shown(shop, visitor):
    theirs = shop.save_recipe("tidy.recipe", str(Recipe.of(steps.Rename("id", "key"))))
    writer, url = visitor("writer"), f"/save-recipe/stock.csv?{steps_of(SPLIT)}"

    assert writer.post(url, title="mine").status_code == 303
    asked = writer.post(url, title="tidy")
    assert (asked.status_code, shop.script("tidy.recipe").text) == (409, theirs.text)
    assert f'name="replaces" value="{theirs.version}"' in asked.text

    writer.post(url, title="tidy", replaces=theirs.version)
    assert shop.recipe("tidy.recipe") == Recipe.of(SPLIT)


def test_the_page_asks_which_of_two_splits_is_right_and_learns_from_it(shop, lake, visitor):
    (lake / "who.csv").write_text("brand,n\nLi Ito,1\nEve Patel,2\nTom van Dyke,3\nAl de Witt,4\n")
    shop.crawl(lake)
    reader, examples = visitor("reader"), ["{Li} {Ito}", "{Eve} {Patel}"]
    form = {"do": "split-by-example", "column": "brand", "examples": examples, "into": "a,b"}
    url = reader.post("/wrangle/who.csv", **form).location

    assert "Which split is right" in reader.get(url).text
    page = reader.get(reader.post(url, split="1").location).text
    assert "<td>van Dyke</td>" in page
    assert "<td>de Witt</td>" in page


def test_a_grouped_grid_is_refined_to_every_row_even_after_a_failed_request(page):
    counts = steps_of(steps.Query("SELECT bin, COUNT(*) AS n GROUP BY bin"))
    page.route("**/grid/**", lambda route: route.abort(), times=1)

    page.goto(f"/wrangle/long.csv?{counts}")
    expect(page.locator("#grid [role=status]")).to_have_text("150 rows.")
    page.locator("#grid tbody tr").last.scroll_into_view_if_needed()

    expect(page.locator("#grid td:nth-of-type(2)")).to_have_text(["80"] * 150)
    expect(page.get_by_role("alert")).to_have_count(0)
    page.errors.clear()  # the browser logs the failed request


def test_the_warning_before_a_download_is_accessible(page):
    page.goto(f"/wrangle/long.csv?{steps_of(SPLIT)}")

    page.get_by_role("link", name="Run on every row").click()

    expect(page.get_by_role("heading", name="2,000 values")).to_be_visible()
    assert serious_faults(page) == []
