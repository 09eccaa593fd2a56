"""Signing in to the web app, against a real directory and a real provider on loopback."""

import json
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox
from joserfc.jwk import RSAKey

import ground
from ground.catalog.alerts import channels
from ground.catalog.auth.ldap import Ldap
from ground.catalog.auth.oidc import Oidc
from ground.model.errors import Unauthenticated, Unavailable
from tests.crawling.servers import free_port
from tests.governance.certificates import self_signed
from tests.governance.provider import CLIENT, SECRET, provider
from tests.governance.waiting import until
from tests.support.servers import serving

ANN = {"email": "ann@example.com", "groups": ["finance"]}
SLAPD = shutil.which("slapd", path="/usr/sbin")
CONFIGURATION = """
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
modulepath /usr/lib/ldap
moduleload back_mdb
TLSCertificateFile {folder}/ca.pem
TLSCertificateKeyFile {folder}/key.pem
database mdb
suffix "o=shop"
directory {folder}
"""
ENTRIES = """dn: o=shop
objectClass: organization

dn: uid=ann,o=shop
objectClass: inetOrgPerson
cn: Ann Lee
sn: Lee
mail: ann@example.com
userPassword: open sesame

dn: cn=finance,o=shop
objectClass: groupOfNames
member: uid=ann,o=shop

dn: ou=oslo,o=shop
objectClass: organizationalUnit

dn: cn=Bo Berg,ou=oslo,o=shop
objectClass: inetOrgPerson
uid: bo
sn: Berg
userPassword: fake words

dn: cn=interns,o=shop
objectClass: groupOfNames
member: cn=Bo Berg,ou=oslo,o=shop
member: cn=temporary,o=shop

dn: cn=temporary,o=shop
objectClass: groupOfNames
member: cn=interns,o=shop
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    if not SLAPD:
        pytest.skip("needs slapd: apt-get install slapd")
    folder, port = tmp_path_factory.mktemp("slapd"), free_port()
    (settings := folder / "slapd.conf").write_text(CONFIGURATION.format(folder=folder))
    certificate, _ = self_signed(folder)
    subprocess.run([SLAPD, "-T", "add", "-f", settings], input=ENTRIES, text=True, check=True)
    url = f"ldap://127.0.0.1:{port}"

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([SLAPD, "-d", "0", "-f", settings, "-h", url]) as server:
        try:
            until(listens)
            yield Ldap(url, "o=shop", "o=shop", ca_file=str(certificate))
        finally:
            server.terminate()


@contextmanager
def site(folder, settings):
    """A catalog whose one dataset only the group finance may see, and a visitor to it."""
    folder.mkdir()
    (folder / "ground.toml").write_text(f'sign_in.writers = ["Finance"]\n{settings}')
    with ground.connect(folder) as catalog, serving(folder) as url:
        catalog.register_dataset("ledger", [{"name": "amount"}])
        catalog.restrict("dataset", "ledger", allow=["group:finance"])
        with httpx.Client(base_url=url, follow_redirects=True, timeout=60) as visitor:
            yield catalog, visitor


def sees_the_ledger(visitor):
    return "amount" in visitor.get("/item/ledger").text


def test_a_directorys_groups_give_a_role_and_access(directory, tmp_path):
    lines = (f"ldap.{key} = {json.dumps(value)}" for key, value in asdict(directory).items())
    settings = "\n".join(lines)
    with site(tmp_path / "catalog", settings) as (catalog, visitor):
        key = re.search(r'name="form_key" value="(\w+)"', visitor.get("/sign-in").text)[1]
        visitor.post("/sign-in", data={"form_key": key, "name": "ann", "password": "wrong"})
        assert not sees_the_ledger(visitor)

        visitor.post("/sign-in", data={"form_key": key, "name": "ANN", "password": "open sesame"})

        assert sees_the_ledger(visitor)
        assert [(token.name, token.role) for token in catalog.tokens()] == [("ann", "writer")]
        assert [(u.email, u.groups) for u in catalog.users()] == [("ann@example.com", ("finance",))]


@pytest.mark.parametrize(("name", "password"), [("ann", ""), ("", "x"), ("*", "x"), ("a,b=", "x")])
def test_the_directory_lets_in_no_stranger(directory, name, password):
    with pytest.raises(Unauthenticated):
        directory.identify(name, password)


def test_no_password_is_sent_to_a_directory_whose_certificate_is_unknown(directory):
    with pytest.raises(Unavailable):
        replace(directory, ca_file=None).identify("ann", "open sesame")


def test_a_provider_signs_in_only_the_browser_that_asked(tmp_path, monkeypatch):
    monkeypatch.setenv("CLIENT_SECRET", SECRET)
    with provider(ANN) as issuer:
        settings = f'[oidc]\nissuer = "{issuer}"\nclient_id = "{CLIENT}"\n'
        settings += 'client_secret = "env:CLIENT_SECRET"'
        with site(tmp_path / "catalog", settings) as (catalog, visitor):
            assert "/sign-in/provider" in visitor.get("/sign-in").text
            asking = visitor.get("/sign-in/provider", follow_redirects=False).headers["Location"]
            back = httpx.get(asking, timeout=60).headers["Location"]
            assert "another browser" in httpx.get(back, timeout=60).text
            assert not catalog.tokens()

            visitor.get(back)

            assert sees_the_ledger(visitor)
            assert [(t.name, t.role) for t in catalog.tokens()] == [("ann@example.com", "writer")]


@pytest.mark.parametrize(
    "fault",
    [{"aud": "x"}, {"iss": "x"}, {"nonce": "x"}, {"exp": 1}, {"email_verified": False}, None],
    ids=str,
)
def test_a_token_with_a_wrong_claim_or_signature_is_refused(fault, monkeypatch):
    monkeypatch.setenv("CLIENT_SECRET", SECRET)
    with provider(ANN | (fault or {}), None if fault else RSAKey.generate_key()) as issuer:
        oidc, back = Oidc(issuer, CLIENT, "env:CLIENT_SECRET"), "http://127.0.0.1/back"
        sent = httpx.get(oidc.authorization_url("visit", back), timeout=60).headers["Location"]

        with pytest.raises(Unauthenticated):
            oidc.identify("visit", back, **httpx.URL(sent).params)


@pytest.mark.parametrize("account", ["", "uid=ann,o=shop"])
def test_a_user_in_a_nested_unit_is_found_with_their_nested_groups(directory, account, monkeypatch):
    monkeypatch.setenv("BIND_PASSWORD", "open sesame")
    ldap = replace(directory, bind_dn=account, bind_password="env:BIND_PASSWORD")

    identity = ldap.identify("BO", "fake words")

    assert (identity.name, identity.groups) == ("bo", ("interns", "temporary"))
    with pytest.raises(Unauthenticated):
        ldap.identify("bo", "open sesame")


def test_a_wrong_password_of_the_search_account_is_not_blamed_on_the_user(directory, monkeypatch):
    monkeypatch.setenv("BIND_PASSWORD", "wrong")
    ldap = replace(directory, bind_dn="uid=ann,o=shop", bind_password="env:BIND_PASSWORD")

    with pytest.raises(Unavailable, match="bind_dn"):
        ldap.identify("bo", "fake words")


def identified(monkeypatch, claims, user_info=None):
    monkeypatch.setenv("CLIENT_SECRET", SECRET)
    with provider(claims, user_info=user_info) as issuer:
        oidc, back = Oidc(issuer, CLIENT, "env:CLIENT_SECRET"), "http://127.0.0.1/back"
        sent = httpx.get(oidc.authorization_url("visit", back), timeout=60).headers["Location"]
        return oidc.identify("visit", back, **httpx.URL(sent).params)


def test_an_address_may_come_from_user_info_about_the_same_user(monkeypatch):
    identity = identified(monkeypatch, {"sub": "1"}, {"sub": "1", **ANN})

    assert (identity.name, identity.groups) == ("ann@example.com", ("finance",))
    with pytest.raises(Unauthenticated, match="another user"):
        identified(monkeypatch, {"sub": "1"}, {"sub": "2", **ANN})


@pytest.mark.parametrize("marker", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_too_many_groups_to_list_is_not_taken_for_none(monkeypatch, marker):
    with pytest.raises(Unauthenticated, match="too many groups"):
        identified(monkeypatch, {"email": "ann@example.com", **marker})


def test_mail_goes_to_a_server_that_starts_with_tls(tmp_path, monkeypatch):
    certificate, key = self_signed(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls, port = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), free_port()
    tls.load_cert_chain(certificate, key)
    monkeypatch.setattr(channels, "SSL_PORT", port)  # only root may listen on 465
    server = Controller(Mailbox(tmp_path / "mail"), "127.0.0.1", port, ssl_context=tls)
    digest = SimpleNamespace(id="1", title="News", text="Text", time=datetime.now(UTC))
    server.start()
    try:
        channels.send_email(channels.Smtp("127.0.0.1", port), "ann@example.com", digest)
    finally:
        server.stop()

    assert [message["Subject"] for message in server.handler.mailbox] == ["[Ground] News"]
