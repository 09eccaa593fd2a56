"""Asking every route and every page about some subjects, in every place that takes one."""

import re
from itertools import product
from urllib.parse import quote

from ground.catalog.catalog import client_of
from ground_api.server import create_app
from ground_api.web.app import create_pages

API = "/api/v1"
# Whatever else a route takes by name is given the subject.
GIVEN = {"since": "2000-01-01T00:00:00Z", "value": "E100", "q": "", "source": "lake"}
VARIANTS = {
    "direction": ["downstream"],
    "task": ["keys", "union", "augment", "features", "cleaning"],
    "name": None,
    "upstream_of": None,
    "downstream_of": None,
}


class Asker:
    """The real application, for whoever holds `token`. Each reply comes with its route."""

    def __init__(self, catalog, token=None):
        self._app = create_app(client_of(catalog).connection)
        self._pages = create_pages(client_of(catalog).connection)
        self._client = self._app.test_client()
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        if token:
            key = re.search(r'name="form_key" value="(\w+)"', self._client.get("/sign-in").text)[1]
            self._client.post("/sign-in", data={"form_key": key, "token": token})

    def get(self, page):
        return self._client.get(page)

    def post(self, page, **form):
        key = re.search(r'name="form_key" value="(\w+)"', self.get("/").text)[1]
        return self._client.post(page, data={"form_key": key, **form})

    def routes(self, document, subjects):
        """Each operation in an OpenAPI document."""
        base = document.get("servers", [{"url": ""}])[0]["url"]
        for path, methods in document["paths"].items():
            for method, route in methods.items():
                asked = {
                    (_filled(base + path, subject), query): subject
                    for subject in subjects
                    for query in _queries(route.get("parameters", ()), subject)
                }
                for (url, query), subject in asked.items():
                    body = None if method == "get" else {}
                    options = {"query_string": dict(query), "json": body, "headers": self._headers}
                    reply = self._client.open(url, method=method, buffered=True, **options)
                    yield f"{method} {path}", subject, reply

    def document(self):
        return self._client.get(f"{API}/openapi.json", headers=self._headers).json

    def pages(self, subjects):
        """Each page that can be opened."""
        rules = [rule.rule for rule in self._pages.url_map.iter_rules() if "GET" in rule.methods]
        pages = [rule for rule in rules if not rule.startswith((API, "/static", "/sign-"))]
        asked = {
            _filled(page, subject): (page, subject) for page, subject in product(pages, subjects)
        }
        for url, (page, subject) in asked.items():
            yield page, subject, self._client.get(url, follow_redirects=True, buffered=True)


def _filled(path, subject):
    return re.sub(r"\{\w+\}|<.+?>", quote(subject, safe=""), path)


def _queries(parameters, subject):
    """The required parameters alone, and with each variant of an optional one."""
    named = {p["name"]: p for p in parameters if p["in"] == "query"}
    least = tuple((name, GIVEN.get(name, subject)) for name in named if named[name].get("required"))
    yield least
    for name in sorted(VARIANTS.keys() & named.keys()):
        yield from ((*least, (name, value)) for value in VARIANTS[name] or [subject])
