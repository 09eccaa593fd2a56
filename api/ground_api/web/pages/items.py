"""The overview page of a dataset, a script or any other item, and edits to its description."""

from dataclasses import dataclass
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, url_for
from werkzeug import Response

from ground.catalog.causes.status import DatasetStatus, dataset_status, open_causes
from ground.catalog.datasets.glossary_terms import TERM
from ground.catalog.datasets.reads import entry_fields
from ground.model.dataset import Dataset, Entry
from ground.model.errors import Invalid
from ground.model.graph import Item
from ground.model.tags import parse_tag
from ground_api.web.filters import matches
from ground_api.web.forms import edited
from ground_api.web.request_context import (
    as_of,
    call,
    catalog,
    int_param,
    page_url,
    param,
    shows_past,
)

COLUMNS = 50
LINKS = 12
NEIGHBOURS = 100
RUNS = 25

pages = Blueprint("items", __name__)


@dataclass(frozen=True, slots=True)
class PageSubject:
    """What a page is about. Its `entry` is a Dataset or a Script, if it is one."""

    item: Item
    entry: Entry

    @property
    def id(self) -> str:
        return self.item.id

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def type(self) -> str:
        return self.item.type or self.item.kind

    @property
    def answers_to_name(self) -> bool:
        """Whether a URL can use its name. Only a node has one, and a removed one's gets reused."""
        is_named = self.type in ("dataset", "script") or self.name == self.item.key
        return self.item.kind == "node" and is_named and not self.entry.removed

    @property
    def consumer(self) -> str | None:
        return self.entry.consumer if isinstance(self.entry, Dataset) else None

    @property
    def status(self) -> DatasetStatus:
        return call(dataset_status, id=self.id, name=self.name)

    @property
    def is_subscribed_to(self) -> bool:
        places = (subscription.place for subscription in catalog().subscriptions())
        return any(place and place.id == self.id and not place.column for place in places)


def subject_of(name: str) -> PageSubject:
    """An item as of the time or the version in the URL."""
    item, version = catalog().item(name), param("version")
    when = None if version else as_of()
    if item.type == "dataset":
        return PageSubject(item, catalog().dataset(item.id, when, version))
    if item.type == "script" and item.heads:
        return PageSubject(item, catalog().script(item.id, when, version))
    states = [catalog().version(version)] if version else catalog().history(item.id, when, 1)
    state = next(iter(states), None)
    if state and state.item != item.id:
        abort(404, f'{item.key} has no version "{version}".')
    return PageSubject(item, Entry(**entry_fields(item.id, item.key, state)))


@pages.get("/item/<path:name>")
@shows_past
def show(name: str) -> str | Response:
    subject = subject_of(name)
    if subject.consumer:
        return _consumer(subject)
    if isinstance(subject.entry, Dataset):
        return _dataset(subject, subject.entry)
    if subject.type == TERM and not subject.entry.removed:
        return redirect(url_for("glossary.terms", term=subject.name))
    if subject.type == "script" and subject.entry.version:
        return render_template("script.html", subject=subject)
    item, cursor = subject.item, param("cursor")
    over: Any = param("over") or "edge"
    return render_template(
        "item.html",
        subject=subject,
        state=subject.entry.version and catalog().version(subject.entry.version),
        ends=[catalog().item(end) for end in (item.source, item.target) if end],
        over=over,
        neighbours=catalog().neighbours(
            item.id, item.kind, over=over, as_of=as_of(), limit=NEIGHBOURS, cursor=cursor
        ),
    )


@pages.get("/runs/<path:name>")
def runs(name: str) -> str:
    subject = subject_of(name)
    found = catalog().runs(subject.id, RUNS, param("cursor"))
    return render_template("runs.html", subject=subject, runs=found)


@pages.post("/item/<path:name>")
def annotate(name: str) -> Response:
    """Each form sends one thing, so that saving it undoes nobody else's edit of another."""
    form = request.form
    tags = dict([parse_tag(form["tag"].strip())]) if "tag" in form else None
    if form.keys().isdisjoint(("description", "owner", "tag", "untag")):
        raise Invalid("The form changes nothing.")
    entry = subject_of(name).entry
    description, owner = edited("description", entry.description), edited("owner", entry.owner)
    version = catalog().annotate(name, description, tags, owner, form.getlist("untag"))
    return redirect(page_url("items.show", subject_of(version.item)), 303)


def _consumer(subject: PageSubject) -> str:
    edges = catalog().lineage(subject.id, as_of=as_of(), limit=NEIGHBOURS).edges
    sources = {edge.source.id: edge.source for edge in edges}
    causes = {} if as_of() or param("version") else call(open_causes, ids=list(sources))
    faulty = {id for id, found in causes.items() if found.incidents}
    return render_template(
        "consumer.html", subject=subject, sources=sources.values(), faulty=faulty
    )


def _dataset(subject: PageSubject, dataset: Dataset) -> str:
    text, start = request.args.get("find", ""), int_param("start")
    columns = [c for c in dataset.columns if not text or matches(c.name, text) or text in c.name]
    when = dataset.time if param("version") else as_of()
    discrepancies = catalog().discrepancies(dataset.id, when) if dataset.flagged else []
    return render_template(
        "dataset.html",
        subject=subject,
        columns=columns[start : start + COLUMNS],
        total=len(columns),
        start=start,
        size=COLUMNS,
        links=[] if when else catalog().links(dataset.id, LINKS),
        flagged={found.column for found in discrepancies},
    )
