"""A real browser, and catalogs for it to look at."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.sites import Visitor, catalog_of

FIREFOX = os.environ.get("GROUND_TEST_FIREFOX")  # its program, to use in place of Chromium
PATIENCE = 60_000  # for a machine that is busy with other tests

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    """For one module only, since Playwright holds this thread's event loop while it runs."""
    if not (program := FIREFOX or shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH: apt-get install chromium")
    with sync_playwright() as playwright:
        if FIREFOX:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program)
        else:
            yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def page(browser, site):
    """A tab that has signed in to the module's `site`. Any error in its console fails the test."""
    context = browser.new_context(base_url=site.url)
    context.grant_permissions([] if FIREFOX else ["clipboard-read", "clipboard-write"])
    context.set_default_timeout(PATIENCE)
    page, errors = context.new_page(), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto("/")
    page.get_by_label("Token").fill(site.token)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url("/")
    page.errors = errors
    yield page
    context.close()
    assert errors == []


@pytest.fixture
def shop(tmp_path, lake):
    """A catalog whose settings name `lake`, which holds one table."""
    rows = [f"{number},{number % 7}.5kg,{(number * 37) % 250}" for number in range(1, 251)]
    (lake / "stock.csv").write_text("\n".join(["id,weight,shelf", *rows]))
    with catalog_of(tmp_path) as catalog:
        catalog.crawl(lake)
        yield catalog


@pytest.fixture
def visitor(shop):
    """Makes a visitor to the pages of `shop`, signed in with a role or else a stranger."""
    return lambda role=None: Visitor(shop, role)
