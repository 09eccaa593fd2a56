"""The Flask application of the pages, and what guards every one of them."""

import hmac
import logging
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Response, g, jsonify, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge
from werkzeug.http import HTTP_STATUS_CODES

from ground.catalog.auth import sessions
from ground.catalog.core.local_connection import LocalConnection
from ground.model.causes import is_failed_check
from ground.model.errors import Forbidden, GroundError
from ground_api.web import charts, filters, forms
from ground_api.web.pages import (
    access,
    account,
    alerts,
    causes,
    checks,
    glossary,
    history,
    items,
    lineage,
    quality,
    related,
    search,
    sources,
    wrangler,
)
from ground_api.web.request_context import (
    has_role,
    is_past,
    may_edit,
    own_page,
    page_url,
    param,
    this_url,
)

PAGES = (
    *(search, items, quality, causes, checks, lineage, related, history, wrangler),
    *(glossary, alerts, account, access, sources),
)
OPEN_ENDPOINTS = {
    *("static", "account.sign_in", "account.by_kerberos"),
    *("account.to_provider", "account.from_provider"),
}
API = "/api/"
MAX_FORM_BYTES = 4 << 20
TYPED = ("description", "definition", "note")  # long texts, which an error page gives back

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

log = logging.getLogger(__name__)


def with_pages(api: WSGIApplication, connection: LocalConnection) -> WSGIApplication:
    """Serve the pages beside the API. They authenticate apart: a cookie opens no API route."""
    pages = create_pages(connection)

    def dispatch(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        return (api if environ.get("PATH_INFO", "").startswith(API) else pages)(environ, start)

    return dispatch


def create_pages(connection: LocalConnection) -> Flask:
    """Every page except sign-in needs a session, and every form needs its CSRF key."""
    app = Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=MAX_FORM_BYTES, MAX_FORM_MEMORY_SIZE=MAX_FORM_BYTES)
    app.url_map.merge_slashes = False
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters.update(filters.FILTERS)
    app.jinja_env.tests.update(failed_check=is_failed_check, web_address=filters.is_web_address)
    for function in (page_url, this_url, has_role, is_past, may_edit, param):
        app.add_template_global(function)
    app.jinja_env.globals["charts"] = charts
    for module in PAGES:
        app.register_blueprint(module.pages)

    @app.before_request
    def identify_visitor() -> None:
        g.connection, g.caller = connection, None
        g.cookie = request.cookies.get(account.COOKIE) or sessions.new_cookie()
        g.form_key = sessions.csrf_token(g.cookie)
        if request.endpoint != "static":
            g.caller = sessions.caller_of(connection, g.cookie)

    app.before_request(_require_session_and_form_key)
    app.after_request(_add_security_headers)
    app.after_request(_leave_redirect_to_script)
    app.register_error_handler(Exception, _error_page)
    return app


def _require_session_and_form_key() -> ResponseReturnValue | None:
    if g.caller is None and request.endpoint not in OPEN_ENDPOINTS:
        if forms.is_background():
            return _signed_out("Your session has ended."), 401
        wanted = request.endpoint and request.method == "GET" and request.path != "/"
        page = this_url() if wanted else own_page(request.referrer)
        return redirect(url_for("account.sign_in", next=page), 303)
    if request.method == "POST":
        if request.endpoint == "related.to_file":
            request.max_content_length = related.MAX_UPLOAD_BYTES
        if not hmac.compare_digest(request.form.get("form_key", "").encode(), g.form_key.encode()):
            if forms.is_background():
                return _signed_out("This page is from an earlier session."), 403
            raise Forbidden("That form is out of date, or came from another site. Reload it.")
    return None


def _signed_out(why: str) -> Response:
    message = f"{why} Sign in in another tab if you must, and then save again here."
    return jsonify(message=message, signIn=url_for("account.sign_in"))


def _leave_redirect_to_script(response: Response) -> Response:
    if response.status_code == 303 and forms.is_background():
        response.status_code = 204
    return response


def _add_security_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    if request.endpoint != "static":
        response.cache_control.no_store = True
    return response


def _error_page(error: Exception) -> ResponseReturnValue:
    if isinstance(error, GroundError):
        status, message = error.status, str(error)
    elif isinstance(error, RequestEntityTooLarge):
        mebibytes = (request.max_content_length or 0) >> 20
        status, message = 413, f"This form takes up to {mebibytes:,} MiB."
    elif isinstance(error, HTTPException):
        status, message = error.code or 400, error.description or ""
    else:
        log.error("%s %s failed", request.method, request.path, exc_info=error)
        status, message = 500, "Ground hit an internal error. The server's log has the details."
    title = filters.ERROR_TITLES.get(status, HTTP_STATUS_CODES[status])
    if forms.is_background():
        return forms.refusal(error, message), status
    is_mistake = status in (400, 409, 422) and request.method == "POST"
    typed = {key: request.form[key] for key in TYPED if is_mistake and request.form.get(key)}
    words = {"message": forms.in_plain_words(message), "back": own_page(request.referrer)}
    return render_template("error.html", title=title, typed=typed, **words), status
