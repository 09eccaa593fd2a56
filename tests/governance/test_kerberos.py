"""Signing in by SPNEGO to a real server, with tickets from a real KDC."""

import json
import subprocess
import time
from base64 import b64encode

import httpx
import pytest

import ground
from ground.model.errors import Forbidden, Unauthenticated
from ground.remote.negotiate import negotiate_header
from tests.crawling.servers import program
from tests.governance.test_signing_in import directory  # noqa: F401
from tests.support import kdc as kerberos
from tests.support.kdc import HOST, PARTNER
from tests.support.servers import serving


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    kerberos.require_kerberos()
    with kerberos.kdc(tmp_path_factory.mktemp("kdc")) as running:
        running.add("server", f"HTTP/{HOST}", f"host/{HOST}")
        running.add("other", "HTTP/other.test")
        running.add("users", "ann", "bo", "cy", "ann/admin")
        running.add("users", "ann", realm=PARTNER)
        yield running


def settings(folder, kdc, more=""):
    keytab = json.dumps(str(kdc.folder / "server.keytab"))
    text = f'sign_in.writers = ["finance"]\nkerberos.keytab = {keytab}\n{more}'
    (folder / "ground.toml").write_text(text)
    with ground.connect(folder) as catalog:
        for name in ("ledger", "towns"):
            catalog.register_dataset(name, [{"name": "a"}])
        catalog.restrict("dataset", "ledger", allow=["group:finance"])
    return folder


@pytest.fixture(scope="module")
def site(kdc, tmp_path_factory):
    """The URL of a server with no directory, where an admin has put ann in finance."""
    folder = settings(tmp_path_factory.mktemp("site"), kdc)
    with ground.connect(folder) as catalog, serving(folder, workers=2) as url:
        catalog.set_user("Ann", groups=["finance"])
        yield url


def seen(url):
    with ground.connect(url) as catalog:
        return [one.name for one in catalog.datasets()]


def ask(url, header, **headers):
    return httpx.get(f"{url}/api/v1/datasets", headers={"Authorization": header, **headers})


def test_the_client_acts_as_the_user_whose_ticket_it_has(kdc, site):
    kdc.kinit("ann")
    with ground.connect(site) as catalog:
        catalog.annotate("towns", description="Where we sell")
        assert catalog.history("towns")[0].author == "Ann"
    assert seen(site) == ["ledger", "towns"]

    for other in ("bo", "ann/admin"):
        kdc.kinit(other)
        assert seen(site) == ["towns"]
    with ground.connect(site) as catalog, pytest.raises(Forbidden):
        catalog.annotate("towns", description="Mine")


def test_curl_signs_in_to_the_api_and_the_pages(kdc, site, tmp_path):
    def curl(page, *options):
        command = [program("curl", "curl"), "-sSfL", "-b", tmp_path / "jar", "-c", tmp_path / "jar"]
        return subprocess.check_output([*command, *options, site + page], text=True)

    kdc.kinit("ann")
    negotiate = "--negotiate", "--user", ":"

    assert "ledger" in curl("/api/v1/datasets", *negotiate)
    assert "/sign-in/kerberos?next=/item/ledger" in curl("/item/ledger")
    curl("/sign-in/kerberos", *negotiate)
    assert "Sign out" in curl("/item/ledger")


def test_a_browser_with_no_ticket_is_told_why(site):
    page = httpx.get(f"{site}/sign-in/kerberos")

    assert (page.status_code, page.headers["WWW-Authenticate"]) == (401, "Negotiate")
    assert "sent no Kerberos ticket" in page.text


def test_another_sites_page_cannot_use_a_browsers_ticket(kdc, site):
    kdc.kinit("ann")

    assert ask(site, negotiate_header(HOST), Origin="https://example.com").status_code == 401


def test_a_replayed_ticket_is_refused_by_every_worker(kdc, site):
    kdc.kinit("ann")
    header = negotiate_header(HOST)

    first, *again = (ask(site, header) for _ in range(6))

    assert first.status_code == 200
    assert {(reply.status_code, "replay" in reply.text) for reply in again} == {(401, True)}
    page = httpx.get(f"{site}/sign-in/kerberos", headers={"Authorization": header})
    assert "replay" in page.text


def test_an_expired_ticket_is_refused(kdc, tmp_path, monkeypatch):
    kdc.kinit("ann", "-l", "4s")
    header, refused_at = negotiate_header(HOST), time.monotonic() + 4 + 2
    (strict := tmp_path / "krb5.conf").write_text("[libdefaults]\nclockskew = 1\n")
    monkeypatch.setenv("KRB5_CONFIG", str(strict), prepend=":")

    with serving(settings(tmp_path, kdc)) as url:
        time.sleep(max(0, refused_at - time.monotonic()))
        reply = ask(url, header)

        assert (reply.status_code, "Ticket expired" in reply.text) == (401, True), reply.text
        with pytest.raises(Unauthenticated, match=r"expired.*kinit"):
            seen(url)


def test_a_wrong_ticket_is_refused(kdc, site):
    import gssapi

    kdc.kinit("ann")
    for_ssh = gssapi.SecurityContext(name=gssapi.Name(f"host/{HOST}")).step()
    tokens = [for_ssh, b"NTLMSSP\0\1\0\0\0", b""]
    headers = [f"Negotiate {b64encode(token).decode()}" for token in tokens]

    for header in (negotiate_header("other.test"), *headers, "Negotiate ?!"):
        reply = ask(site, header.strip())
        assert (reply.status_code, "Kerberos ticket" in reply.text) == (401, True), reply.text

    kdc.kinit(f"ann@{PARTNER}")
    with pytest.raises(Unauthenticated, match=f"{PARTNER} is not among"):
        seen(site)
    kdc.kdestroy()
    with pytest.raises(Unauthenticated, match="Run kinit"):
        seen(site)


def test_a_trusted_realms_user_is_not_the_local_one_of_that_name(kdc, tmp_path):
    folder = settings(tmp_path, kdc, f'kerberos.trusted_realms = ["{PARTNER}"]')
    with ground.connect(folder) as catalog, serving(folder) as url:
        catalog.set_user("ann", groups=["finance"])
        kdc.kinit(f"ann@{PARTNER}")

        assert seen(url) == ["towns"]
        assert [user.name for user in catalog.users()] == ["ann", f"ann@{PARTNER}"]


def test_groups_and_roles_come_from_the_directory(kdc, directory, tmp_path):  # noqa: F811
    given = {name: getattr(directory, name) for name in ("url", "users", "groups", "ca_file")}
    more = "".join(f"ldap.{name} = {json.dumps(value)}\n" for name, value in given.items())
    with ground.connect(settings(tmp_path, kdc, more)) as catalog, serving(tmp_path) as url:
        kdc.kinit("ann")
        assert seen(url) == seen(url) == ["ledger", "towns"]
        with ground.connect(url) as ann:
            ann.annotate("ledger", description="Hers to change")
        kdc.kinit("bo")
        assert seen(url) == ["towns"]
        kdc.kinit("cy")
        with pytest.raises(Unauthenticated, match="directory has no user cy"):
            seen(url)

        assert [(user.name, user.groups) for user in catalog.users()] == [
            ("ann", ("finance",)),
            ("bo", ("interns", "temporary")),
        ]
        assert [entry.action for entry in catalog.audit_trail()].count("sign in") == 2
