"""The ways into the catalog: the home page, search, and the listings."""

from typing import Any, cast

from flask import Blueprint, render_template, request

from ground_api.web.request_context import as_of, asked, asked_number, catalog

HITS = 20
LISTED = 100
ON_HOME = 7

pages = Blueprint("finding", __name__)


@pages.get("/")
def home() -> str:
    return render_template(
        "home.html", updates=catalog().recent(ON_HOME + 3), troubles=catalog().attention(ON_HOME)
    )


@pages.get("/search")
def search() -> str:
    text, start = request.args.get("q", ""), asked_number("start")
    narrowed = asked("kind"), asked("source"), asked("owner"), request.args.getlist("tag")
    found = catalog().faceted_search(text, *narrowed, HITS, str(start))
    return render_template("search.html", text=text, found=found, start=start, size=HITS)


@pages.get("/browse")
def browse() -> str:
    """Datasets, scripts, or the items of one kind of the metamodel."""
    kind = asked("kind") or "dataset"
    where: dict[str, Any] = {"as_of": as_of(), "limit": LISTED, "cursor": asked("cursor")}
    if kind in ("dataset", "script"):
        entries = catalog().datasets(type=cast(Any, kind), **where)
        return render_template("browse.html", kind=kind, listed=entries, named=True)
    type = "job" if kind == "job" else None
    items = catalog().items("node" if type else cast(Any, kind), type=type, **where)
    return render_template("browse.html", kind=kind, listed=items, named=False)
