"""Tables that join or union with a dataset, or with a file that is dropped on the page."""

from pathlib import Path
from tempfile import TemporaryDirectory

from flask import Blueprint, render_template, request
from werkzeug.utils import secure_filename

from ground.catalog.core.operation import Upload
from ground.model.errors import Invalid
from ground_api.web.pages.items import subject_of
from ground_api.web.request_context import catalog, param

MAX_UPLOAD_BYTES = 1 << 30

TASKS = {
    "join": ("Join", "Tables with a column that shares this one's values."),
    "keys": ("Keys", "The keys that this table's columns refer to."),
    "union": ("Union", "Tables with the same kinds of column."),
    "augment": ("More rows", "Tables like this one that hold other rows."),
    "features": ("More columns", "Tables that say more about the same rows."),
    "cleaning": ("Cleaner copies", "The same rows, with fewer nulls and errors."),
}

pages = Blueprint("related", __name__)


@pages.get("/related/<path:name>")
def to_dataset(name: str) -> str:
    subject, task = subject_of(name), param("task") or "join"
    matches = catalog().related_to_dataset(subject.id, task, param("column"))
    return render_template("related.html", subject=subject, matches=matches, task=task, tasks=TASKS)


@pages.get("/related")
def past_result() -> str:
    """The browser's history has the result for a file, and forms.js puts it in this page."""
    return render_template("related_to_file.html", name=None, found={})


@pages.post("/related")
def to_file() -> str:
    """The file is kept only while it is compared."""
    file = request.files["file"]
    if not file.filename:
        raise Invalid("Choose a file to compare.")
    with TemporaryDirectory() as folder:
        path = Path(folder, secure_filename(file.filename[-100:]) or "upload")
        file.save(path)
        upload = Upload(str(path))
        found = {
            TASKS[task]: catalog().related_to_upload(upload, task) for task in ("join", "union")
        }
    return render_template("related_to_file.html", name=file.filename, found=found)
