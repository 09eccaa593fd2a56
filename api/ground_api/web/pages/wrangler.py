"""A dataset's rows, and the spreadsheet in which a recipe is built on them."""

import io
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from flask import Blueprint, Response, redirect, render_template, request, send_file
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import NotFound
from werkzeug.utils import secure_filename

from ground.catalog.recipes.rows import rows_as_csv
from ground.model.browsing import Grid
from ground.model.dataset import Dataset, Script
from ground.model.errors import Ambiguous, GroundError, Invalid
from ground.model.names import stem
from ground_api.web.forms import in_plain_words, is_background
from ground_api.web.pages.items import PageSubject, subject_of
from ground_api.web.recipe_draft import RecipeDraft
from ground_api.web.request_context import (
    call,
    catalog,
    int_param,
    page_url,
    param,
    this_url,
)
from ground_api.web.transforms import TRANSFORMS, examples_for, step_in_form

CELLS = 6000  # in one page of the grid: a browser lays out this many at once
FEWEST_ROWS, MOST_ROWS = 20, 100
FIRST_SAMPLE = 10_000
PAST_THE_END = 1 << 40  # asking for this row makes the steps run on every row
SHEETS = ("wrangler.wrangle", "wrangler.add_step")
KEPT_PARAMS = ("steps", "done", "saved", "sort", "order", "column")  # between the grid's pages

pages = Blueprint("wrangler", __name__)


@pages.get("/rows/<path:name>")
def rows(name: str) -> str:
    subject = subject_of(name)
    return render_template("rows.html", subject=subject, **_view(subject, ""))


@pages.get("/grid/<path:name>")
def grid_page(name: str) -> str:
    """The grid alone, for a page that scrolls or refines its sort."""
    subject = subject_of(name)
    return render_template("grid.html", subject=subject, **_view(subject, str(_draft().recipe)))


@pages.get("/open-recipe")
def open_recipe() -> ResponseReturnValue:
    table = subject_of(param("table") or "")
    return redirect(page_url("wrangler.wrangle", table, saved=param("saved")), 303)


@pages.get("/wrangle/<path:name>")
def wrangle(name: str) -> str:
    return _sheet(subject_of(name), _draft(), None)


@pages.post("/wrangle/<path:name>")
def add_step(name: str) -> ResponseReturnValue:
    """Add the step in the form, a suggested recipe, or an example. What fails is refused."""
    from ground.wrangling import Recipe

    subject, draft, form = subject_of(name), _draft(), request.form
    try:
        if "split" in form:
            longer = _with_answer(subject, draft, form["split"] == "1")
        else:
            steps = Recipe.parse(form["steps"]).steps if "steps" in form else [step_in_form()]
            longer = draft.then(*steps)
        catalog().rows(subject.id, str(longer.recipe), limit=1)
        return redirect(this_url(**longer.parameters(), do=None, sort=None, saved=None), 303)
    except Invalid as error:
        if is_background():
            raise
        return _sheet(subject, draft, in_plain_words(str(error)))


def _with_answer(subject: PageSubject, draft: RecipeDraft, is_second: bool) -> RecipeDraft:
    """The draft with the chosen split of the value that its examples left open."""
    doubt = catalog().rows(subject.id, str(draft.recipe), limit=1).ambiguous_split
    return draft.with_example(doubt.value, doubt.splits[is_second]) if doubt else draft


@pages.post("/save-recipe/<path:name>")
def save(name: str) -> ResponseReturnValue:
    draft, title = _draft(), request.form["title"].strip().removesuffix(".recipe")
    if not title:
        raise Invalid("Give the recipe a name.")
    text, other = str(draft.recipe), _saved_as(f"{title}.recipe")
    if other and other.text != text and other.version != request.form.get("replaces"):
        page = render_template(
            "replace_recipe.html", subject=subject_of(name), draft=draft, other=other, title=title
        )
        return page, 409
    saved = catalog().save_recipe(f"{title}.recipe", text)
    return redirect(page_url("wrangler.wrangle", name, **draft.parameters(), saved=saved.name), 303)


def _saved_as(name: str) -> Script | None:
    with suppress(NotFound, Ambiguous):
        if (found := catalog().script(name)).name == name:  # not one that only ends in the name
            return found
    return None


@pages.get("/result/<path:name>")
def run(name: str) -> Response | str:
    """Run the recipe over the whole table, into a download. First say if values would be lost."""
    subject, draft, wanted = subject_of(name), _draft(), param("download")
    if draft.done and not wanted:
        whole = catalog().rows(subject.id, str(draft.recipe), PAST_THE_END, 1, among=PAST_THE_END)
        if whole.misfit_count or whole.is_sample:
            return render_template("misfits.html", subject=subject, grid=whole)
    misfits = wanted == "misfits"
    arguments = {"name": subject.id, "recipe": str(draft.recipe), "misfits": misfits}
    pieces = call(rows_as_csv, **arguments)
    header = next(pieces)  # a step's error is raised here, in time for an error page
    response = Response(chain([header], pieces), mimetype="text/csv")
    response.call_on_close(pieces.close)  # so that a cancelled download frees its slot
    filename = f"{_title(subject)}{'_misfits' * misfits}.csv"
    response.headers.set("Content-Disposition", "attachment", filename=filename)
    return response


@pages.get("/recipe-file/<any(recipe, py):suffix>")
def export(suffix: str) -> Response:
    from ground.wrangling import compile_recipe

    recipe = _draft().recipe
    file = io.BytesIO((compile_recipe(recipe) if suffix == "py" else str(recipe)).encode())
    return send_file(file, "text/plain", as_attachment=True, download_name=f"steps.{suffix}")


def _draft() -> RecipeDraft:
    if (saved := param("saved")) and not param("steps"):
        return RecipeDraft.of(catalog().recipe(saved))
    draft = RecipeDraft.unpacked(param("steps"))
    return replace(draft, done=min(int_param("done", draft.done), draft.done))


def _title(subject: PageSubject) -> str:
    return secure_filename(f"{stem(subject.name).rpartition('/')[2]} wrangled")


def _sheet(subject: PageSubject, draft: RecipeDraft, refusal: str | None) -> str:
    view = _view(subject, str(draft.recipe))
    grid: Grid | None = view["grid"]
    column = param("column") if grid and param("column") in grid.columns else None
    suggest = grid and not draft.done and not param("do")
    return render_template(
        "wrangler.html",
        subject=subject,
        draft=draft,
        refusal=refusal,
        column=column,
        transforms=TRANSFORMS,
        chosen=TRANSFORMS.get(request.args.get("do", "")) if grid else None,
        examples=examples_for(grid, column) if grid and column else [],
        suggestions=catalog().suggestions(subject.id) if suggest else [],
        title=_title(subject),
        **view,
    )


def _view(subject: PageSubject, recipe: str) -> dict[str, Any]:
    """An error is shown in the grid's place, so that the step that caused it can be undone."""
    width = len(subject.entry.columns) if isinstance(subject.entry, Dataset) else 0
    size = max(FEWEST_ROWS, min(CELLS // max(width, 1), MOST_ROWS))
    start, row = int_param("start"), int_param("row") or None
    among = int_param("among", max(FIRST_SAMPLE, row or 0))
    grid, fault = None, None
    try:
        order = param("sort"), param("order") == "descending", among
        grid = catalog().rows(subject.id, recipe, start, size, *order, row)
    except GroundError as error:
        fault = str(error)
    except NotFound as error:
        fault = error.description
    return {
        "grid": grid,
        "marked_rows": grid and [(row, {m.column: m for m in row.marks}) for row in grid.rows],
        "fault": fault,
        "row": row,
        "size": size,
        "among": among,
        "wrangling": request.endpoint in SHEETS or param("wrangling"),
        "kept_params": {key: param(key) for key in KEPT_PARAMS},
    }
