"""Ways to reach the pages, and checks that hold for every one of them."""

import re
from dataclasses import dataclass

from axe_playwright_python.sync_playwright import Axe

import ground
from ground.catalog.catalog import client_of
from ground_api.server import create_app

WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 360, "height": 740}


@dataclass(frozen=True)
class Site:
    url: str
    token: str
    catalog: object = None


def catalog_of(folder, settings=""):
    """The catalog in `folder`, with the lake beside it as a named source."""
    (folder / "catalog").mkdir(exist_ok=True)
    (folder / "catalog/ground.toml").write_text(f'[sources.lake]\nuri = "../lake"\n{settings}')
    return ground.connect(folder / "catalog")


class Visitor:
    """The real application, without a browser."""

    def __init__(self, catalog, role=None):
        self.client = create_app(client_of(catalog).connection).test_client()
        self.get = self.client.get
        if role:
            self.token = catalog.create_token(role, role).token
            self.post("/sign-in", token=self.token)

    def post(self, url, **form):
        shown = self.get("/sign-in", follow_redirects=True).text
        key = re.search(r'name="form_key" value="(\w+)"', shown)[1]
        return self.client.post(url, data={"form_key": key} | form)


def serious_faults(page):
    """What axe-core finds in light on a wide screen, and in dark on a narrow one."""
    faults = []
    for scheme, size in (("light", WIDE), ("dark", NARROW)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        faults += [
            (page.url, scheme, found["id"], found["nodes"][0]["html"][:200])
            for found in Axe().run(page).response["violations"]
            if found["impact"] in ("serious", "critical")
        ]
        if page.evaluate("document.documentElement.scrollWidth") > size["width"]:
            faults.append((page.url, scheme, "wider than the screen"))
    page.set_viewport_size(WIDE)
    return faults
