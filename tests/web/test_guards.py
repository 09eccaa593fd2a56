"""Who may see the pages, and what a browser is told to allow."""

import re
from datetime import timedelta
from pathlib import Path

import pytest

from ground.catalog.auth import sessions
from ground.catalog.catalog import client_of
from ground_api.web.app import OPEN_ENDPOINTS, create_pages
from tests.web.sites import Visitor, catalog_of


def routes(shop, method):
    rules = create_pages(client_of(shop).connection).url_map.iter_rules()
    return [
        re.sub("<.*>", "stock.csv", rule.rule.replace("<any(recipe, py):suffix>", "py"))
        for rule in rules
        if method in rule.methods and rule.endpoint not in OPEN_ENDPOINTS
    ]


def is_signed_in(visitor):
    return visitor.get("/browse").status_code == 200


def test_a_stranger_is_sent_to_sign_in_from_every_page_and_form(shop, visitor):
    stranger = visitor()

    replies = [*map(stranger.get, routes(shop, "GET")), *map(stranger.post, routes(shop, "POST"))]

    assert len(replies) > 20
    assert {reply.location.partition("?")[0] for reply in replies} == {"/sign-in"}


def test_every_form_is_refused_without_its_key(shop, visitor):
    admin = visitor("admin")

    statuses = {
        admin.client.post(url, data=form).status_code
        for url in [*routes(shop, "POST"), "/sign-in"]
        for form in ({"description": "forged"}, {"form_key": "é", "description": "forged"})
    }

    assert statuses == {403}
    assert shop.dataset("stock.csv").description is None


def test_a_session_opens_no_route_of_the_api_and_a_token_no_page(visitor):
    admin = visitor("admin")
    bearer = {"Authorization": f"Bearer {admin.token}"}

    assert admin.get("/api/v1/sources").status_code == 401
    assert visitor().get("/browse", headers=bearer).status_code == 303


def test_a_reader_is_offered_no_edit_and_refused_one(shop, visitor):
    reader = visitor("reader")

    assert "Edit description" not in reader.get("/item/stock.csv").text
    assert reader.post("/item/stock.csv", description="mine").status_code == 403
    assert reader.post("/sources", source="lake").status_code == 403
    assert reader.get("/access").status_code == 403


def test_what_an_admin_hides_from_a_group_is_on_no_page_of_its_members(shop, visitor):
    admin, reader = visitor("admin"), visitor("reader")
    id = shop.dataset("stock.csv").id
    admin.post("/access/users", name="reader", email="", groups="temps")
    admin.post("/access/rules", scope="dataset", target="stock.csv", allow="", deny="group:temps")

    pages = [reader.get(url.replace("stock.csv", id)).text for url in routes(shop, "GET")]

    assert [page for page in pages if "stock" in page or "shelf" in page] == []
    admin.post("/access/rules", scope="dataset", remove=id)
    assert "shelf" in reader.get("/rows/stock.csv").text


def test_a_wrong_token_is_told_so_and_not_sent_back(visitor):
    stranger = visitor()

    reply = stranger.post("/sign-in", token="ground_wrong")

    assert "unknown" in reply.text
    assert "ground_wrong" not in reply.text
    assert not is_signed_in(stranger)


def test_the_cookie_is_new_expires_and_is_hidden_from_scripts(shop, visitor):
    stranger, token = visitor(), shop.create_token("ann").token
    before = stranger.get("/sign-in").headers["Set-Cookie"]

    cookie = stranger.post("/sign-in", token=token).headers["Set-Cookie"]

    assert {"HttpOnly", "SameSite=Lax", "Max-Age=43200"} <= set(cookie.split("; "))
    assert cookie.split(";")[0] != before.split(";")[0]
    assert token not in cookie


def test_neither_the_token_nor_the_cookie_is_stored(visitor, tmp_path):
    reader = visitor("reader")

    files = filter(Path.is_file, (tmp_path / "catalog").rglob("*"))
    stored = b"".join(file.read_bytes() for file in files)

    assert reader.token.encode() not in stored
    assert reader.client.get_cookie("ground_session").value.encode() not in stored


@pytest.mark.parametrize(("hours", "works"), [(1, True), (0, False)])
def test_the_server_ends_a_session_that_the_browser_keeps_too_long(shop, visitor, hours, works):
    keeper, token = visitor(), shop.create_token("ann").token

    cookie = sessions.begin_session(client_of(shop).connection, token, timedelta(hours=hours))
    keeper.client.set_cookie("ground_session", cookie)

    assert is_signed_in(keeper) == works


def test_the_settings_shape_the_cookie(tmp_path):
    with catalog_of(tmp_path, "[web]\nsession_hours = 1\nsecure_cookies = true") as catalog:
        cookie = Visitor(catalog).get("/sign-in").headers["Set-Cookie"]

    assert {"Secure", "Max-Age=3600"} <= set(cookie.split("; "))


def test_revoking_a_token_ends_its_sessions(shop, visitor):
    reader = visitor("reader")
    assert is_signed_in(reader)

    shop.revoke_token("reader")

    assert not is_signed_in(reader)


def test_a_cookie_is_worthless_after_signing_out(visitor):
    reader = visitor("reader")
    cookie = reader.client.get_cookie("ground_session").value

    reader.post("/sign-out")
    reader.client.set_cookie("ground_session", cookie)

    assert not is_signed_in(reader)


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/browse?kind=script", "/browse?kind=script")]
    + [(away, "/") for away in ("//other.invalid", "/\\other.invalid", "https://other.invalid")],
)
def test_signing_in_leads_only_to_a_page_of_this_site(visitor, wanted, reached):
    assert visitor("reader").get("/sign-in", query_string={"next": wanted}).location == reached


def test_every_reply_has_a_strict_content_security_policy(visitor):
    reader = visitor("reader")

    for url in ("/", "/nothing", "/static/page.js"):
        with reader.get(url) as reply:
            policy = reply.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy


def test_a_name_is_never_looked_for_on_the_servers_disk(visitor, lake, monkeypatch):
    (lake.parent / "link").symlink_to(lake / "stock.csv")
    monkeypatch.chdir(lake.parent)

    assert visitor("writer").post("/item/link", description="found").status_code == 404


def test_no_bad_parameter_or_form_is_a_fault_of_the_server(shop, visitor):
    admin = visitor("admin")
    keys = "q kind tag start cursor as_of version column before after task upstream steps sort row"
    keys = [*keys.split(), "done", "among", "saved", "do", "over", "find", "order", "name"]

    statuses = {
        (url, key, admin.get(url, query_string={key: "-\0é{"}).status_code)
        for url in routes(shop, "GET")
        for key in keys
        if not url.startswith("/reference")
    }
    forms = [url for url in routes(shop, "POST") if url != "/sign-out"]
    statuses |= {(url, "", admin.post(url).status_code) for url in forms}

    assert [each for each in statuses if each[2] >= 500] == []
