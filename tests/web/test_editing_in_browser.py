"""Two people edit in a browser, make mistakes and lose their sessions. Nothing typed is lost."""

import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

import ground
from ground.model.glossary import Edit
from tests.support.cluster import SET_UPS, amend, working
from tests.support.servers import serving
from tests.web.sites import Site, catalog_of


@pytest.fixture(scope="module", params=SET_UPS)
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "lake").mkdir()
    for number in range(30):
        (folder / f"lake/stock{number}.csv").write_text("id,shelf\n1,A 1\n2,B 2\n")
    with ExitStack() as stack:
        location = folder / "catalog"
        if request.param == "cluster":
            location = stack.enter_context(request.getfixturevalue("servers").catalog(folder))
            amend(location, **{"sources.lake": {"uri": str(folder / "lake")}})
            stack.enter_context(working(location))
        opened = ground.connect(location) if request.param == "cluster" else catalog_of(folder)
        catalog, url = stack.enter_context(opened), stack.enter_context(serving(location))
        catalog.crawl("lake")
        catalog.define("ARR", "Annual recurring revenue.")
        catalog.define("C++", "A language.")
        yield Site(url, catalog.create_token("ann", "admin").token, catalog)


@pytest.fixture(autouse=True)
def refusals_are_expected(page):
    yield
    page.errors[:] = [error for error in page.errors if "Failed to load resource" not in str(error)]


def edit_description(page, name, text):
    page.goto(f"/item/{name}")
    page.get_by_label("Edit description").click()
    page.get_by_role("textbox", name="Description").fill(text)


def test_saving_terms_keeps_a_description_that_was_saved_meanwhile(page, site):
    page.goto("/item/stock1.csv?find=shelf")
    site.catalog.edit([Edit("stock1.csv", "shelf", "Where it lies.")])

    page.get_by_label("Glossary terms").fill("ARR")
    page.get_by_role("button", name="Save", exact=True).click()

    expect(page.get_by_role("link", name="ARR")).to_be_visible()
    assert site.catalog.dataset("stock1.csv").columns[1].description == "Where it lies."


def test_replacing_somebody_elses_words_takes_a_second_save(page, site):
    edit_description(page, "stock2.csv", "Mine.")
    site.catalog.annotate("stock2.csv", "Theirs.")

    page.get_by_label("Save description").click()
    expect(page.get_by_role("alert")).to_contain_text("Theirs.")
    assert site.catalog.dataset("stock2.csv").description == "Theirs."
    page.get_by_label("Save description").click()

    expect(page.locator(".shown.prose")).to_have_text("Mine.")


@pytest.mark.parametrize(("typed", "known"), [("arr", "ARR"), ("C#", "C++"), ("ARR", "Annual")])
def test_a_new_term_replaces_no_other(page, site, typed, known):
    before = site.catalog.terms()
    page.goto("/glossary")
    page.get_by_label("Term", exact=True).fill(typed)
    page.get_by_label("Definition").fill("Something else.")

    page.get_by_role("button", name="Save").click()

    expect(page.get_by_role("alert")).to_contain_text(known)
    expect(page.get_by_label("Definition")).to_have_value("Something else.")
    assert site.catalog.terms() == before


def test_a_mistake_is_shown_at_its_field_and_a_double_click_keeps_the_token(page):
    page.goto("/access")
    page.get_by_label("For whom").fill("loader")
    page.get_by_label("Days").fill("9999")
    page.get_by_role("button", name="Make a token").click()

    expect(page.get_by_label("Days")).to_have_accessible_description(re.compile("at most 3660"))
    page.get_by_label("Days").fill("9")
    page.get_by_role("button", name="Make a token").dblclick()

    expect(page.get_by_role("status")).to_contain_text("ground_")


def test_a_step_that_lacks_a_field_says_so_in_plain_words(page):
    page.goto("/wrangle/stock3.csv?column=shelf&do=split-at-a-separator")
    page.get_by_label("Separator").fill(" ")
    page.locator("[name=into]").fill(",")

    page.get_by_role("button", name="Add the step").click()

    expect(page.get_by_role("alert")).to_have_text('Fill in "into".')


def test_text_outlasts_an_ended_session(page, site):
    edit_description(page, "stock4.csv", "A long thought.")
    page.context.clear_cookies()

    page.get_by_label("Save description").click()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in").click()
    opened.value.get_by_label("Token").fill(site.token)
    opened.value.get_by_role("button", name="Sign in").click()
    opened.value.wait_for_url("/")
    page.get_by_label("Save description").click()

    expect(page.locator(".shown.prose")).to_have_text("A long thought.")


def test_back_returns_to_a_dropped_files_matches_and_to_the_place_in_a_search(page):
    page.goto("/search")
    file = {"name": "mine.csv", "mimeType": "text/csv", "buffer": b"id,shelf\n1,A 1\n3,C 3\n"}
    page.locator("[type=file]").set_input_files(file)
    page.get_by_role("link", name="Open stock").first.click()
    page.wait_for_url("**/item/**")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Tables related to mine.csv")

    page.goto("/search?q=shelf")
    page.locator(".hits .grow > a").last.click()
    page.wait_for_url("**/item/**")
    page.go_back()
    expect(page.locator(".hits .grow > a").last).to_be_in_viewport()


def test_a_crawls_progress_goes_on_after_a_failed_poll(page):
    page.goto("/sources")
    page.evaluate("document.getElementById('sources').dataset.poll = ''")
    page.route("**/sources", lambda route: route.abort(), times=1)

    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.get_by_role("alert")).to_have_count(0)
