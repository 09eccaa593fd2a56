"""For admins: tokens, users and their groups, access rules, and the trail of changes to them."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ground.model.access import NewToken
from ground_api.web.request_context import catalog, form_list, param

AUDIT_ENTRIES = 30

pages = Blueprint("access", __name__)


@pages.get("/access")
def show(made: NewToken | None = None) -> str:
    return render_template(
        "access.html",
        made=made,
        tokens=catalog().tokens(),
        users=catalog().users(),
        rules=catalog().access_rules(),
        audit_trail=catalog().audit_trail(AUDIT_ENTRIES, param("cursor")),
    )


@pages.post("/access/tokens")
def tokens() -> ResponseReturnValue:
    """A new token is shown in the answer to its form, and so is never in a URL."""
    if "remove" in request.form:
        catalog().revoke_token(request.form["remove"])
        return _back()
    role: Any = request.form["role"]
    days = request.form.get("days", 0, type=int)
    return show(catalog().create_token(request.form["name"].strip(), role, days))


@pages.post("/access/users")
def users() -> ResponseReturnValue:
    form = request.form
    if "remove" in form:
        catalog().remove_user(form["remove"])
    elif "leave" in form:
        user = next((one for one in catalog().users() if one.name == form["name"]), None)
        left = (form["leave"], *(user.directory_groups if user else ()))
        catalog().set_user(
            form["name"], groups=[g for g in user.groups if g not in left] if user else []
        )
    else:
        groups = form_list("groups") or None
        catalog().set_user(form["name"].strip(), email=form["email"] or None, groups=groups)
    return _back()


@pages.post("/access/rules")
def rules() -> ResponseReturnValue:
    scope: Any = request.form["scope"]
    if "remove" in request.form:
        catalog().unrestrict(scope, request.form["remove"])
    else:
        target = request.form["target"].strip()
        allow, deny = form_list("allow") or None, form_list("deny")
        catalog().restrict(scope, target, allow, deny, replace="replace" in request.form)
    return _back()


def _back() -> ResponseReturnValue:
    return redirect(url_for("access.show"), 303)
