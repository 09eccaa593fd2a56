"""The Flask application."""

import logging
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache, partial
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Response, g, request
from werkzeug.exceptions import HTTPException

from ground.catalog.alerts.subscriptions import alerts
from ground.catalog.auth.identities import caller_for_request
from ground.catalog.auth.kerberos import SCHEME, Kerberos, negotiate_token
from ground.catalog.auth.ldap import Ldap
from ground.catalog.auth.tokens import authenticate
from ground.catalog.core.local_connection import LocalConnection
from ground.model.access import Caller
from ground.model.codec import encode
from ground.model.errors import GroundError, Unauthenticated
from ground.remote import wire
from ground_api.rest import atom
from ground_api.rest.endpoint import Endpoint, endpoints, idempotency_key
from ground_api.rest.monitoring import monitor

FEED = f"{wire.PREFIX}/alerts.atom"
OPEN_PATHS = {f"{wire.PREFIX}/health"}

log = logging.getLogger(__name__)


def create_api(connection: LocalConnection) -> Flask:
    """Every route but health refuses a caller without a token or a Kerberos ticket."""
    app = Flask(__name__, static_folder=None)
    app.url_map.merge_slashes = False
    monitor(app, connection)
    app.wsgi_app = partial(_route_by_raw_path, app.wsgi_app)  # type: ignore[method-assign]
    every = list(endpoints())
    for endpoint in every:
        rule = wire.PREFIX + endpoint.path.replace("{", "<").replace("}", ">")
        view = partial(_call_operation, connection, endpoint)
        app.add_url_rule(rule, endpoint.name, view, methods=[endpoint.operation.route.method])

    @app.before_request
    def identify_caller() -> None:
        if request.path not in OPEN_PATHS:
            g.caller = _caller(connection)

    @app.get(f"{wire.PREFIX}/health")
    def health() -> Response:
        return _json(b'{"status":"ok"}')

    @app.get(FEED)
    def alerts_feed() -> Response:
        digests = alerts.run(connection.context(g.caller), {})
        document = atom.render_feed(request.base_url, g.caller.name, digests)
        return _json(document, content_type=atom.CONTENT_TYPE)

    @cache
    def openapi_json() -> bytes:
        from ground_api.rest.openapi import document

        return encode(document(every))

    @app.get(f"{wire.PREFIX}/openapi.json")
    def openapi() -> Response:
        return _json(openapi_json())

    @app.after_request
    def offer_kerberos(response: Response) -> Response:
        if response.status_code == 401 and Kerberos.of(connection.settings).keytab:
            response.headers.add("WWW-Authenticate", SCHEME)
        return response

    app.register_error_handler(Exception, _problem)
    return app


def _caller(connection: LocalConnection) -> Caller:
    if (ticket := negotiate_token(request.headers.get("Authorization", ""))) is None:
        return authenticate(connection.store, _token())
    if "Origin" in request.headers:  # a browser would send its ticket for any site's request
        raise Unauthenticated("A web page cannot call the API with a Kerberos ticket. Use a token.")
    identity = Kerberos.of(connection.settings).identify(ticket, Ldap.of(connection.settings))
    return caller_for_request(connection.own_context(), identity)


def _token() -> str | None:
    """The bearer token, or for the feed a Basic password, which is all that feed readers can send.

    No other route takes a password, since a browser would resend it for any site's request.
    """
    if request.path == FEED and request.authorization and request.authorization.password:
        return str(request.authorization.password)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _call_operation(connection: LocalConnection, endpoint: Endpoint, /, **_: str) -> Response:
    operation = endpoint.operation
    g.caller.require(operation.route.role)  # before any body is read
    key = idempotency_key(request)
    with ExitStack() as cleanup:
        arguments = endpoint.arguments(request, cleanup)
        result = operation.run(connection.context(g.caller), arguments, key)
    if wire.reply_type(operation) is None:
        return Response(result, content_type=wire.LINES_TYPE)
    return _json(wire.to_json(result), operation.route.status)


def _json(body: bytes, status: int = 200, content_type: str = "application/json") -> Response:
    return Response(body, status, {"X-Content-Type-Options": "nosniff"}, content_type=content_type)


def _problem(error: Exception) -> Response:
    headers: list[tuple[str, Any]] = []
    if isinstance(error, GroundError):
        problem = wire.Problem.of(error)
    elif isinstance(error, HTTPException):
        problem = wire.Problem(
            "about:blank", error.name, error.code or 400, error.description or ""
        )
        headers = [header for header in error.get_headers() if header[0] == "Allow"]
    else:
        log.error("%s %s failed", request.method, request.path, exc_info=error)
        problem = wire.Problem("about:blank", "Internal Server Error", 500, "See the server's log.")
    if problem.status == 401:
        challenge = 'Basic realm="Ground"' if request.path == FEED else "Bearer"
        headers = [("WWW-Authenticate", challenge)]
    response = _json(encode(problem), problem.status, wire.PROBLEM_TYPE)
    response.headers.extend(headers)
    return response


def _route_by_raw_path(
    app: WSGIApplication, environ: WSGIEnvironment, start: StartResponse
) -> Iterable[bytes]:
    """WSGI decodes %2F before routing, which would cut a name such as lake%2Forders.csv in two."""
    raw = environ.get("RAW_URI", "").partition("?")[0].removeprefix(environ.get("SCRIPT_NAME", ""))
    if raw.startswith("/"):
        environ["PATH_INFO"] = raw
    return app(environ, start)
