"""Sources and their crawls, and the reference of the API."""

from collections import defaultdict
from functools import cache

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from ground.catalog.admin.health import source_health
from ground.model.codec import encode
from ground.remote import wire
from ground_api.rest.endpoint import endpoints
from ground_api.web.request_context import call, catalog

pages = Blueprint("sources", __name__)


@pages.get("/sources")
def sources() -> str:
    runs = {run.source: run for run in catalog().last_crawl_runs()}
    return render_template("sources.html", sources=call(source_health), runs=runs)


@pages.post("/sources")
def crawl() -> ResponseReturnValue:
    catalog().start_crawl(request.form["source"])
    return redirect(url_for("sources.sources"), 303)


@pages.get("/reference")
def reference() -> str:
    return render_template("reference.html", routes=_routes(), prefix=wire.PREFIX)


@cache
def _routes() -> Markup:
    groups = defaultdict(list)
    for endpoint in sorted(endpoints(), key=lambda each: each.path):
        if endpoint.kind in (None, "node"):  # the other five kinds have the same routes
            groups[endpoint.path.split("/")[1]].append(endpoint)
    kinds = list(wire.COLLECTIONS.values())
    return Markup(render_template("reference_routes.html", groups=groups, kinds=kinds))


@pages.get("/reference/openapi.json")
def openapi() -> Response:
    from ground_api.rest.openapi import document

    return Response(encode(document(list(endpoints()))), content_type="application/json")
