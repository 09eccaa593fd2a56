"""What people do with the app that `ground demo` serves, in Chromium."""

import csv
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.servers import GROUND
from tests.web.sites import Site, serious_faults

FLIGHTS, ROUTES = "lake/raw/flights.csv", "lake/derived/routes.csv"


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    command = [*GROUND, "demo", "--folder", str(tmp_path_factory.mktemp("demo")), "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(line for line in demo.stdout if line.startswith("Serving on"))
            token = next(filter(None, map(str.strip, demo.stdout)))
            yield Site(re.search(r"http://[\d.]+:\d+", url)[0], token)
        finally:
            demo.terminate()


def click(page, name, role="link"):
    page.get_by_role(role, name=name, exact=True).first.click()


def header(page):
    return page.locator(".sheet thead th")


def test_four_clicks_lead_from_a_search_to_a_flagged_cell_and_its_blame(page):
    page.get_by_role("searchbox").press_sequentially("aircraft")
    page.wait_for_url("/search?q=aircraft")
    hit = page.locator(".hits li", has_text="jfk_fleet.csv")
    expect(hit.locator("mark")).to_have_text("aircraft")

    hit.get_by_role("link", name="jfk_fleet.csv").click()
    click(page, "Discrepancies")
    page.locator(".examples li", has_text="#REF!").get_by_role("link", name="Row").click()
    page.locator("td.flagged").get_by_role("link", name="#REF!").click()

    expect(page.locator(".stop.origin")).to_contain_text("flights.csv")
    expect(page.locator(".stop.origin")).to_contain_text("tailnum")
    expect(page.locator(".stop.flagged")).to_contain_text("jfk_fleet.csv")
    expect(page.locator(".card", has_text="What else")).to_contain_text("departures_jfk.csv")


def test_blame_shows_the_edit_that_made_a_fault(page):
    page.goto(f"/discrepancies/{ROUTES}")
    click(page, "Trace the cause")

    expect(page.locator(".stop.origin")).to_contain_text("routes.sql")
    expect(page.locator(".diff .added")).to_contain_text("THEN '*'")
    assert serious_faults(page) == []


def test_a_join_is_found_and_its_sql_copied(page):
    page.goto(f"/item/{FLIGHTS}")
    click(page, "Related")
    page.get_by_role("combobox").select_option("tailnum")
    click(page, "Show", "button")
    page.wait_for_url(re.compile("column=tailnum"))

    join = page.locator(".match[open]", has_text="planes.csv")
    join.get_by_role("button", name="Copy SQL").click()

    expect(join.get_by_role("button", name="Copy SQL")).to_have_text("Copied")
    assert re.search(
        r"JOIN .*planes.* ON .*tailnum", page.evaluate("navigator.clipboard.readText()")
    )


def test_a_column_is_split_by_example_undone_redone_saved_and_run(page):
    before = ["Row", "route", "destination", "flights", "mean_delay"]
    after = ["Row", "origin", "dest", *before[2:]]
    page.goto(f"/wrangle/{ROUTES}")
    click(page, "route")
    page.wait_for_url(re.compile("column=route"))
    page.locator("summary", has_text="Split").click()
    click(page, "Split by example")
    page.wait_for_url(re.compile("do="))
    for number in (1, 3):
        for span in ([4, 7], [0, 3]):
            example = page.get_by_role("textbox", name=f"Example {number}")
            example.evaluate("(input, span) => input.setSelectionRange(...span)", span)
            click(page, f"Mark the selection in example {number}", "button")
    expect(page.locator(".example").first.locator("mark")).to_have_text(["EWR", "ALB"])
    page.get_by_label("New columns").fill("origin, dest")

    click(page, "Add the step", "button")
    expect(header(page)).to_have_text(after)
    click(page, "Undo")
    expect(header(page)).to_have_text(before)
    click(page, "Redo")
    expect(header(page)).to_have_text(after)
    page.get_by_label("Name of the recipe").fill("airports of routes")
    click(page, "Save", "button")
    expect(page.get_by_text("Saved as")).to_be_visible()
    with page.expect_download() as download:
        click(page, "Run on every row")
    click(page, "airports of routes.recipe")

    expect(page.locator(".code")).to_contain_text('EWR-ALB = ["EWR", "ALB"]')
    names, first, *rest = csv.reader(download.value.path().read_text().splitlines())
    assert (names, first[:2]) == (after[1:], ["EWR", "ALB"])
    assert len(rest) > 200


def test_an_edited_description_is_in_the_history(page):
    page.goto("/item/lake/raw/airlines.csv")
    page.get_by_label("Edit description").click()
    page.get_by_role("textbox", name="Description").fill("Carriers, by **IATA** code.")
    click(page, "Save description", "button")
    expect(page.locator(".prose strong")).to_have_text("IATA")

    click(page, "History")

    expect(page.locator(".versions li").first).to_contain_text("Description edited")
    expect(page.locator(".changes ins")).to_have_text("Carriers, by **IATA** code.")


def test_the_catalog_is_shown_as_of_a_date(page):
    page.goto(f"/history/{FLIGHTS}")
    first = page.locator(".versions time").last.get_attribute("datetime")
    page.goto(f"/history/{FLIGHTS}?as_of={first.removesuffix('+00:00')}")
    click(page, "Overview")
    expect(page.locator(".facts")).to_contain_text("308,641 rows")

    click(page, "Return to the present")

    expect(page.locator(".facts")).to_contain_text("336,776 rows")


def test_lineage_opens_at_one_hop_expands_pans_zooms_and_follows_a_column(page):
    page.goto("/lineage/lake/derived/jfk_fleet.csv")
    graph = page.locator(".graph")
    expect(graph).not_to_contain_text("flights.csv")

    click(page, "Show what is upstream of lake/derived/departures_jfk.csv")
    expect(graph).to_contain_text("flights.csv")
    views = [graph.get_attribute("viewBox")]
    for key in ("+", "ArrowLeft"):
        graph.press(key)
        views.append(graph.get_attribute("viewBox"))
    graph.drag_to(graph, source_position={"x": 9, "y": 9}, target_position={"x": 9, "y": 90})
    assert len({*views, graph.get_attribute("viewBox")}) == 4

    page.get_by_role("combobox").select_option("aircraft")
    click(page, "Show", "button")
    expect(graph.get_by_role("link", name=f"{FLIGHTS}.tailnum")).to_be_visible()


def test_the_grid_scrolls_and_its_sort_refines_until_every_row_is_read(page):
    page.goto(f"/rows/{FLIGHTS}")
    page.locator(".sheet tbody tr").last.scroll_into_view_if_needed()
    expect(page.locator(".sheet tbody tr").nth(100).locator("th")).to_have_text("101")

    click(page, "Sort by dep_delay")

    expect(page.get_by_role("status")).to_contain_text("Sorted all 336,776 rows")
    expect(page.locator(".sheet tbody td").nth(5)).to_have_text("-43")


def test_a_file_dropped_on_the_search_page_finds_related_tables(page):
    carriers = ["9E", "AA", "AS", "B6", "DL", "EV", "F9", "FL", "HA", "MQ", "UA", "US", "VX", "WN"]
    text = "carrier,rating\n" + "".join(f"{code},{n}.5\n" for n, code in enumerate(carriers))
    page.goto("/search")
    dropped = page.evaluate_handle(
        """text => {
            const dragged = new DataTransfer();
            dragged.items.add(new File([text], "ratings.csv"));
            return dragged;
        }""",
        text,
    )

    page.dispatch_event("main", "drop", {"dataTransfer": dropped})

    expect(page.locator(".match", has_text="airlines.csv").first).to_contain_text("carrier")


def test_search_works_by_keyboard_alone(page):
    page.goto("/browse")
    page.keyboard.type("/weather\n")
    page.wait_for_url(re.compile("q=weather"))
    page.get_by_role("searchbox").press("ArrowDown")
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", level=1)).to_have_text("lake/raw/weather.csv")


def test_a_source_is_crawled_from_its_page(page):
    page.goto("/sources")

    click(page, "Crawl now", "button")

    expect(page.get_by_role("status")).to_contain_text("14 unchanged")
