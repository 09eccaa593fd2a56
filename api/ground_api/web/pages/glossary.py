"""The glossary, and column descriptions."""

from contextlib import suppress

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response
from werkzeug.exceptions import NotFound

from ground.model.errors import Conflict
from ground.model.glossary import Edit
from ground_api.web.forms import edited
from ground_api.web.request_context import catalog, form_list, page_url, param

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
    name, known = request.form["term"].strip(), None
    with suppress(NotFound):
        known = catalog().term(name)
    if known and known.name != name:
        raise Conflict(f'Term "{known.name}" is already in the glossary. Open it to change it.')
    if (definition := edited("definition", known.definition if known else "")) is not None:
        catalog().define(name, definition)
    return redirect(url_for("glossary.terms", term=name), 303)


@pages.post("/column/<path:name>")
def describe_column(name: str) -> Response:
    column = request.form["column"]
    stored = next((one for one in catalog().dataset(name).columns if one.name == column), None)
    description = edited("description", stored.description if stored else "")
    terms = edited("terms", ", ".join(term.name for term in stored.terms) if stored else "")
    linked = None if terms is None else tuple(form_list("terms"))
    catalog().edit([Edit(name, column, description, linked)])
    return redirect(page_url("items.show", name, find=column), 303)
