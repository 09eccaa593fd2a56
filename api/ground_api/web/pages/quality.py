"""Discrepancies, and the blame for each."""

from collections import defaultdict

from flask import Blueprint, redirect, render_template, request
from werkzeug import Response

from ground.model.discrepancy_groups import group_key
from ground.model.lineage import Place
from ground.model.times import parse_time
from ground_api.web.pages.items import subject_of
from ground_api.web.request_context import as_of, catalog, page_url, param

CAUSES = 25
GROUPS = 100
AFFECTED = 100
AGES = {"1d": "a day ago", "3d": "three days ago", "7d": "a week ago", "30d": "a month ago"}

pages = Blueprint("quality", __name__)


@pages.get("/discrepancies")
def causes() -> str:
    return render_template("causes.html", causes=catalog().causes(CAUSES, param("cursor")))


@pages.get("/discrepancies/<path:name>")
def discrepancies(name: str) -> str:
    subject, groups = subject_of(name), defaultdict(list)
    for discrepancy in catalog().discrepancies(subject.id, as_of()):
        if param("column") in (None, discrepancy.column):
            groups[group_key(discrepancy)].append(discrepancy)
    return render_template(
        "discrepancies.html",
        subject=subject,
        groups=list(groups.values())[:GROUPS],
        total=len(groups),
        accepted=catalog().rules(subject.id).accepted,
    )


@pages.post("/discrepancies/<path:name>")
def review(name: str) -> Response:
    if "reopen" in request.form:
        catalog().reopen(request.form["reopen"])
    else:
        catalog().accept(request.form["accept"], group=True)
    return redirect(page_url("quality.discrepancies", name), 303)


@pages.get("/why/<path:name>")
def why(name: str) -> str:
    subject, since = subject_of(name), param("since") or "7d"
    changes = catalog().why(subject.id, param("column"), parse_time(since))
    return render_template("why.html", subject=subject, changes=changes, since=since, ages=AGES)


@pages.get("/blame/<id>")
def blame(id: str) -> str:
    discrepancy, found = catalog().discrepancy(id), catalog().blame(id)
    origin, impact = found.origin, None
    if origin:
        column = origin.column if found.verdict == "source" else None
        impact = catalog().impact(origin.id, column, origin.version, AFFECTED)
    place = Place(
        catalog().version(discrepancy.version).item,
        discrepancy.dataset,
        discrepancy.column,
        discrepancy.version,
    )
    return render_template(
        "blame.html", discrepancy=discrepancy, place=place, blame=found, impact=impact
    )
