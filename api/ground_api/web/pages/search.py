"""The ways into the catalog: the home page, search, and the listings."""

from typing import Any, cast

from flask import Blueprint, render_template, request

from ground.model.causes import is_failed_check
from ground_api.web.request_context import as_of, catalog, int_param, param

HITS = 20
LISTED = 100
ON_HOME = 7

pages = Blueprint("search", __name__)


@pages.get("/")
def home() -> str:
    causes = catalog().causes(ON_HOME)
    return render_template(
        "home.html",
        updates=catalog().recent(ON_HOME + 3),
        flagged_tables=catalog().attention(ON_HOME),
        failures=[cause for cause in causes if is_failed_check(cause.effects[0])],
        skipped=[] if causes else catalog().unchecked(limit=ON_HOME),
    )


@pages.get("/search")
def search() -> str:
    text, start = request.args.get("q", ""), int_param("start")
    filters = param("kind"), param("source"), param("owner"), request.args.getlist("tag")
    found = catalog().faceted_search(text, *filters, HITS, str(start))
    return render_template("search.html", text=text, found=found, start=start, size=HITS)


@pages.get("/browse")
def browse() -> str:
    """Datasets, scripts, or the items of one kind of the metamodel."""
    kind = param("kind") or "dataset"
    where: dict[str, Any] = {"as_of": as_of(), "limit": LISTED, "cursor": param("cursor")}
    if kind in ("dataset", "script"):
        entries = catalog().datasets(type=cast(Any, kind), **where)
        return render_template("browse.html", kind=kind, listed=entries, named=True)
    type = "job" if kind == "job" else None
    items = catalog().items("node" if type else cast(Any, kind), type=type, **where)
    return render_template("browse.html", kind=kind, listed=items, named=False)
