"""The ways into the catalog: the home page, search, and the listings."""

from itertools import chain
from typing import Any, cast

from flask import Blueprint, g, render_template, request

from ground.catalog.admin.health import source_health
from ground.catalog.metamodel.items import names
from ground.model.dataset import CONSUMER
from ground.model.errors import Invalid
from ground.model.page import page_of
from ground_api.web.request_context import as_of, call, catalog, int_param, param, shows_past

HITS = 20
LISTED = 100
ON_HOME = 7
MAX_CONSUMERS = 10_000
CONSUMERS = {"dashboard": ("dashboard", "exposure"), "metric": ("metric",)}

pages = Blueprint("search", __name__)


@pages.get("/")
def home() -> str:
    mine = catalog().causes(ON_HOME, assignee=g.caller.name)
    every = catalog().causes(ON_HOME)
    causes = list({cause.id: cause for cause in (*mine, *every)}.values())
    updates = catalog().recent(ON_HOME)
    return render_template(
        "home.html",
        updates=updates,
        is_empty=not (updates or causes or catalog().datasets(limit=1)),
        causes=causes,
        has_more=bool(mine.next or every.next),
        sources=call(source_health),
        skipped=[] if causes else catalog().unchecked(limit=ON_HOME),
    )


@pages.get("/search")
def search() -> str:
    text, start = request.args.get("q", ""), int_param("start")
    filters = param("kind"), param("source"), param("owner"), request.args.getlist("tag")
    found = catalog().faceted_search(text, *filters, HITS, str(start))
    return render_template("search.html", text=text, found=found, start=start, size=HITS)


@pages.get("/browse")
@shows_past
def browse() -> str:
    """Datasets, scripts, or the items of one kind of the metamodel."""
    kind = param("kind") or "dataset"
    where: dict[str, Any] = {"as_of": as_of(), "limit": LISTED, "cursor": param("cursor")}
    if kind in ("dataset", "script"):
        entries = catalog().datasets(type=cast(Any, kind), **where)
        return render_template("browse.html", kind=kind, listed=entries, named=True)
    if kind in CONSUMERS:
        return _consumers(kind)
    type = "job" if kind == "job" else None
    items = catalog().items(
        "node" if type else cast(Any, kind), type=type, internal=kind.endswith("edge"), **where
    )
    ids = [id for item in items for id in (item.id, item.source, item.target) if id]
    return render_template(
        "browse.html", kind=kind, listed=items, named=False, names=call(names, ids=ids)
    )


def _consumers(kind: str) -> str:
    """They are found by search, which knows only the present."""
    if as_of():
        raise Invalid("Dashboards and metrics are listed only as they are now. Browse datasets.")
    found = (catalog().search("", MAX_CONSUMERS, [f"{CONSUMER}={one}"]) for one in CONSUMERS[kind])
    hits = sorted(chain.from_iterable(found), key=lambda hit: hit.name)
    listed = page_of(hits, LISTED, param("cursor"))
    return render_template("browse.html", kind=kind, listed=listed, named=True)
