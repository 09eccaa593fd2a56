"""The list of causes, and the page on which one is looked into, assigned and accepted."""

from contextlib import suppress
from typing import Any

from flask import Blueprint, redirect, render_template, request
from werkzeug import Response
from werkzeug.exceptions import NotFound

from ground.catalog.datasets.series import Metric
from ground.model.causes import Cause, is_failed_check
from ground.model.dataset import DatasetDiscrepancy
from ground_api.web import charts
from ground_api.web.forms import edited
from ground_api.web.request_context import catalog, page_url, param

CAUSES, UNCHECKED, AFFECTED, POINTS = 25, 20, 100, 30
METRICS: dict[str, Metric] = {"nulls": "null_share", "scale": "avg", "rewritten": "avg"}

pages = Blueprint("causes", __name__)


@pages.get("/discrepancies")
def causes() -> str:
    state: Any = param("state") or "open"
    found = catalog().causes(CAUSES, param("cursor"), state, param("name"))
    skipped = [] if found else catalog().unchecked(param("name"), UNCHECKED)
    return render_template("causes.html", causes=found, state=state, skipped=skipped)


@pages.get("/causes/<id>")
def cause(id: str) -> str:
    found = catalog().cause(id)
    flagged = [effect for effect in found.effects if not is_failed_check(effect)]
    first = min(flagged, key=lambda effect: effect.kind != "drift", default=None)
    view: dict[str, Any] = {"first": first, "chart": None, "diff": None, "impact": None}
    with suppress(NotFound):  # what it names may have been purged since
        if first:
            item = catalog().version(first.since).item
            view |= {"chart": _chart(item, first), "diff": catalog().diff(item, None, first.since)}
        view["impact"] = _impact(found)
    return render_template("cause.html", cause=found, **view)


@pages.post("/causes/<id>")
def update(id: str) -> Response:
    state: Any = request.form.get("state")
    note = request.form.get("note", "").strip() or None
    assignee = edited("assignee", catalog().cause(id).assignee)
    catalog().update_cause(id, state, assignee and assignee.strip(), note)
    return redirect(page_url("causes.cause", id=id), 303)


def _chart(item: str, effect: DatasetDiscrepancy) -> tuple[str, charts.Line] | None:
    """The metric that shows an effect best, with the range that it had before."""
    metric = METRICS.get(effect.cause, "distinct_count") if effect.column else "rows"
    points, label = list(catalog().series(item, metric, effect.column, limit=POINTS)), str(metric)
    if metric == "rows" and charts.accumulates(points, effect.since):
        points, label = charts.gains(points), "rows gained"
    line = charts.line(points, effect.since)
    return (label, line) if line and line.expected else None


def _impact(found: Cause) -> object:
    origin = found.blame.origin
    if origin is None or not origin.version:
        return None
    column = origin.column if found.blame.verdict == "source" else None
    return catalog().impact(origin.id, column, origin.version, AFFECTED)
