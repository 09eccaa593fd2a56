"""Signing in and out."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from flask import Blueprint, g, make_response, redirect, render_template, request, url_for
from werkzeug import Response

from ground.catalog.auth import sessions
from ground.catalog.auth.identities import Identity, sign_in_identity
from ground.catalog.auth.kerberos import SCHEME, Kerberos, negotiate_token
from ground.catalog.auth.ldap import Ldap
from ground.catalog.auth.oidc import Oidc
from ground.model.errors import NotFound, Unauthenticated
from ground_api.web.request_context import own_page

COOKIE = "ground_session"
NEXT_COOKIE, NEXT_SECONDS = "ground_next", 600  # where to go after single sign-on

pages = Blueprint("account", __name__)


@dataclass(frozen=True, slots=True)
class WebSettings:
    """The [web] section of the settings."""

    session_hours: float = 12
    secure_cookies: bool = False


@pages.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> Response:
    if request.method == "GET":
        return redirect(_next_page()) if g.caller else _sign_in_form(None)
    form, directory = request.form, Ldap.of(g.connection.settings)
    if "token" in form:
        return _start_session(form["token"].strip)
    return _start_session(lambda: _token_of(directory.identify(form["name"], form["password"])))


@pages.get("/sign-in/provider")
def to_provider() -> Response:
    url = Oidc.of(g.connection.settings).authorization_url(g.cookie, _callback_url())
    response = _with_cookie(redirect(url), g.cookie)
    response.set_cookie(NEXT_COOKIE, _next_page(), NEXT_SECONDS, httponly=True, samesite="Lax")
    return response


@pages.get("/sign-in/back")
def from_provider() -> Response:
    code, state = (request.args.get(name, "") for name in ("code", "state"))
    provider = Oidc.of(g.connection.settings)
    return _start_session(
        lambda: _token_of(provider.identify(g.cookie, _callback_url(), code, state))
    )


@pages.get("/sign-in/kerberos")
def by_kerberos() -> Response:
    """A browser that has a ticket answers the challenge by itself. Any other shows this page."""
    settings = g.connection.settings
    if not (kerberos := Kerberos.of(settings)).keytab:
        raise NotFound("This catalog's settings do not allow Kerberos.")
    if (ticket := negotiate_token(request.headers.get("Authorization", ""))) is not None:
        return _start_session(lambda: _token_of(kerberos.identify(ticket, Ldap.of(settings))))
    challenge = _sign_in_form(
        "Your browser sent no Kerberos ticket. Run kinit, and let it use Kerberos on this site."
    )
    challenge.status_code, challenge.headers["WWW-Authenticate"] = 401, SCHEME
    return challenge


@pages.post("/sign-out")
def sign_out() -> Response:
    sessions.end_session(g.connection, g.cookie)
    return _with_cookie(redirect(url_for("account.sign_in"), 303), sessions.new_cookie())


def _start_session(token: Callable[[], str]) -> Response:
    try:
        cookie = sessions.begin_session(g.connection, token(), _lifetime())
    except Unauthenticated as error:
        return _sign_in_form(str(error))
    return _with_cookie(redirect(_next_page(), 303), cookie)


def _token_of(identity: Identity) -> str:
    return sign_in_identity(g.connection.own_context(), identity).token


def _callback_url() -> str:
    return url_for("account.from_provider", _external=True)


def _sign_in_form(fault: str | None) -> Response:
    """A signed-out visitor gets a cookie too, for the form's CSRF key. It opens no session."""
    settings = g.connection.settings
    ways = {
        "directory": Ldap.of(settings).url,
        "provider": Oidc.of(settings).issuer,
        "kerberos": Kerberos.of(settings).keytab,
    }
    page = render_template("sign_in.html", fault=fault, **ways)
    return _with_cookie(make_response(page), g.cookie)


def _next_page() -> str:
    is_back = request.endpoint == "account.from_provider"
    wanted = request.cookies.get(NEXT_COOKIE) if is_back else request.args.get("next")
    return own_page(wanted) or url_for("search.home")


def _settings() -> WebSettings:
    settings: WebSettings = g.connection.settings.section("web", WebSettings)
    return settings


def _lifetime() -> timedelta:
    return timedelta(hours=_settings().session_hours)


def _with_cookie(response: Response, cookie: str) -> Response:
    secure = request.is_secure or _settings().secure_cookies
    response.set_cookie(COOKIE, cookie, _lifetime(), secure=secure, httponly=True, samesite="Lax")
    return response
