"""What every page knows of the current request: who is asking, about what, and as of when."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import urlencode

from flask import abort, current_app, g, request, url_for

from ground.catalog.catalog import Catalog
from ground.catalog.core.local_connection import LocalConnection
from ground.catalog.core.operation import Operation
from ground.model.access import ROLES, Caller, Role
from ground.model.errors import Invalid, NotFound
from ground.model.page import cursor_offset
from ground.model.settings import Settings
from ground.model.times import in_utc
from ground.storage.ports import Queue

R = TypeVar("R")
View = TypeVar("View", bound=Callable[..., Any])

_OWN_PAGE = re.compile(r"/\w[!-~]*")


@dataclass(frozen=True, slots=True)
class Visitor:
    """Implements Connection for whoever is signed in."""

    local: LocalConnection
    caller: Caller

    @property
    def queue(self) -> Queue:
        return self.local.queue

    @property
    def settings(self) -> Settings:
        return self.local.settings

    def call(self, operation: Operation[..., R], arguments: dict[str, Any], key: str | None) -> R:
        try:
            return operation.run(self.local.context(self.caller), arguments, key)
        except NotFound as error:
            # Given NotFound, a Catalog would look for the name on this machine's disk.
            abort(404, str(error))

    def close(self) -> None:
        """The server's connection outlives every visit."""


def catalog() -> Catalog:
    """The catalog, as the visitor may see it."""
    return Catalog(Visitor(g.connection, g.caller))


def call(operation: Operation[..., R], **arguments: Any) -> R:
    """Run an operation that is no method of a Catalog."""
    return Visitor(g.connection, g.caller).call(operation, arguments, None)


def shows_past(view: View) -> View:
    """Marks a page that honours `as_of`. Every other says that it shows the present."""
    vars(view)["shows_past"] = True
    return view


def is_past() -> bool:
    """Whether this page is of the time in its URL."""
    view = current_app.view_functions.get(request.endpoint or "")
    return bool(param("as_of")) and getattr(view, "shows_past", False)


def own_page(url: str | None) -> str | None:
    """The path of a URL on this site. Anything else could lead a browser away."""
    path = (url or "").removeprefix(request.host_url.rstrip("/"))
    return path if _OWN_PAGE.fullmatch(path) else None


def has_role(role: Role) -> bool:
    """Whether to offer what needs a role. The operation decides whether it is done."""
    return g.caller is not None and ROLES.index(g.caller.role) >= ROLES.index(role)


def may_edit() -> bool:
    """Whether to offer editing, which a past version never allows."""
    return has_role("writer") and not (is_past() or param("version"))


def param(key: str) -> str | None:
    """A parameter of the URL. An empty one counts as missing."""
    return request.args.get(key) or None


def int_param(key: str, default: int = 0) -> int:
    try:
        return cursor_offset(param(key) or str(default))
    except Invalid:
        raise Invalid(f"{key} must be a whole number, and not a negative one.") from None


def form_text(key: str) -> str | None:
    """The text of a form's field, without the carriage returns that a browser adds."""
    text = request.form.get(key)
    return text and text.replace("\r\n", "\n")


def form_list(key: str) -> list[str]:
    """The comma-separated names in a form's field."""
    return [name.strip() for name in request.form.get(key, "").split(",") if name.strip()]


def as_of() -> datetime | None:
    """The time that the visitor is looking at the catalog as of. With no zone, it is in UTC.

    Pages show times to the second, so such a time includes the whole of that second.
    """
    if not is_past():
        return None
    text = request.args["as_of"]
    try:
        time = in_utc(datetime.fromisoformat(text.removesuffix(" UTC")))
        return time if time.microsecond else time.replace(microsecond=999_999)
    except (ValueError, OverflowError):
        raise Invalid(f'"{text}" is not a time, such as 2026-03-01T14:30.') from None


def page_url(endpoint: str, thing: Any = None, **parameters: Any) -> str:
    """The URL of a page, as of the same time. `thing` is a name, or has a name and an id."""
    if thing is not None:
        name = getattr(thing, "name", thing)
        # A browser would rewrite such a path before asking for it.
        is_path = {"", ".", ".."}.isdisjoint(name.split("/"))
        by_name = is_path and getattr(thing, "answers_to_name", True)
        parameters["name"] = name if by_name else getattr(thing, "id", name)
    parameters.setdefault("as_of", param("as_of"))
    return url_for(endpoint, **parameters)


def this_url(**changes: Any) -> str:
    """This page's URL, with some parameters changed. None takes one out."""
    parameters = request.args.to_dict(flat=False) | changes
    query = urlencode({k: v for k, v in parameters.items() if v is not None}, doseq=True)
    page = url_for(request.endpoint, **request.view_args or {}) if request.endpoint else ""
    return f"{page}?{query}" if query else page
