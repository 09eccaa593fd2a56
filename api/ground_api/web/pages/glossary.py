"""The glossary, and column descriptions."""

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from ground.model.glossary import Edit
from ground_api.web.request_context import catalog, form_list, form_text, page_url, param

pages = Blueprint("glossary", __name__)


@pages.get("/glossary")
def terms() -> str:
    chosen = param("term")
    return render_template(
        "glossary.html", terms=catalog().terms(), chosen=chosen and catalog().term(chosen)
    )


@pages.post("/glossary")
def define() -> Response:
    if "undefine" in request.form:
        catalog().undefine(request.form["undefine"])
        return redirect(url_for("glossary.terms"), 303)
    term = catalog().define(request.form["term"].strip(), form_text("definition") or "")
    return redirect(url_for("glossary.terms", term=term.name), 303)


@pages.post("/column/<path:name>")
def describe_column(name: str) -> Response:
    column = request.form["column"]
    catalog().edit([Edit(name, column, form_text("description"), tuple(form_list("terms")))])
    return redirect(page_url("items.show", name, find=column), 303)
