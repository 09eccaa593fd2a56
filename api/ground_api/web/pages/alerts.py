"""A dataset's users, and the visitor's subscriptions and alerts."""

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from ground_api.web.pages.items import subject_of
from ground_api.web.request_context import catalog, page_url

ALERTS = 30

pages = Blueprint("alerts", __name__)


@pages.get("/users/<path:name>")
def users(name: str) -> str:
    subject = subject_of(name)
    return render_template("users.html", subject=subject, usage=catalog().usage(subject.id))


@pages.post("/subscription/<path:name>")
def subscribe(name: str) -> Response:
    (catalog().unsubscribe if "stop" in request.form else catalog().subscribe)(name)
    return redirect(page_url("items.show", subject_of(name)), 303)


@pages.get("/alerts")
def alerts() -> str:
    return render_template(
        "alerts.html",
        digests=catalog().alerts(limit=ALERTS),
        subscriptions=catalog().subscriptions(),
    )


@pages.post("/alerts")
def unsubscribe() -> Response:
    name, column, tag = (request.form.get(key) or None for key in ("name", "column", "tag"))
    catalog().unsubscribe(name=name, column=column, tag=tag)
    return redirect(url_for("alerts.alerts"), 303)
