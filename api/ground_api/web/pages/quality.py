"""Discrepancies, and the blame for each."""

from collections import defaultdict

from flask import Blueprint, redirect, render_template, request
from werkzeug import Response

from ground.model.causes import failed_checks, is_failed_check
from ground.model.discrepancy_groups import group_key
from ground.model.errors import NotFound
from ground.model.lineage import Place
from ground.model.times import parse_time
from ground_api.web.pages.items import subject_of
from ground_api.web.request_context import as_of, catalog, page_url, param, shows_past

GROUPS = 100
AFFECTED = 100
AGES = {"1d": "a day ago", "3d": "three days ago", "7d": "a week ago", "30d": "a month ago"}

pages = Blueprint("quality", __name__)


@pages.get("/discrepancies/<path:name>")
@shows_past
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
        failures=[] if as_of() else failed_checks(catalog().causes(name=subject.id), subject.name),
        skipped=[] if as_of() else catalog().unchecked(subject.id),
        accepted=[] if as_of() else catalog().rules(subject.id).accepted,
    )


@pages.post("/discrepancies/<path:name>")
def review(name: str) -> Response:
    if "reopen" in request.form:
        catalog().reopen(request.form["reopen"])
    elif "mute" in request.form:
        catalog().mute(request.form["mute"])
    else:
        catalog().accept(request.form["accept"], shown=True)
    return redirect(page_url("quality.discrepancies", name), 303)


@pages.get("/why/<path:name>")
def why(name: str) -> str:
    subject, since = subject_of(name), param("since") or "7d"
    changes = catalog().why(subject.id, param("column"), parse_time(since))
    return render_template("why.html", subject=subject, changes=changes, since=since, ages=AGES)


@pages.get("/blame/<id>")
def blame(id: str) -> str:
    discrepancy, found = catalog().discrepancy(id), catalog().blame(id)
    if is_failed_check(discrepancy):
        raise NotFound("A failed check has no page of its own. Find it under its cause.")
    origin, impact = found.origin, None
    if origin:
        column = origin.column if found.verdict == "source" else None
        impact = catalog().impact(origin.id, column, origin.version, AFFECTED, discrepancy.value)
    place = Place(
        catalog().version(discrepancy.version).item,
        discrepancy.dataset,
        discrepancy.column,
        discrepancy.version,
    )
    return render_template(
        "blame.html", discrepancy=discrepancy, place=place, blame=found, impact=impact
    )
