"""Subscribers hear once of what changes upstream, at real servers on loopback."""

import email
import email.policy
import hmac
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise

import feedparser
import httpx
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

import ground
from ground.catalog.alerts import digests
from ground.catalog.core import change_log
from ground.model.errors import NotFound
from tests.crawling.servers import free_port
from tests.governance.certificates import self_signed
from tests.governance.waiting import PATIENCE_SECONDS, until
from tests.support.servers import serving

STEPS = ["raw", "clean", "totals", "report"]


@contextmanager
def mail_server(port, certificate, key):
    """It takes mail only over TLS, and from whoever gives the password "k"."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    received = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    server = Controller(
        Inbox(),
        "127.0.0.1",
        port,
        ready_timeout=PATIENCE_SECONDS,
        tls_context=tls,
        auth_required=True,
        authenticator=lambda *given: AuthResult(success=given[-1].password == b"k"),
    )
    server.start()
    try:
        yield received
    finally:
        server.stop()


@contextmanager
def receiver(port):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(204)
            self.end_headers()
            received.append((self.path, self.headers["Ground-Signature"], body))

    with HTTPServer(("127.0.0.1", port), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield received
        finally:
            server.shutdown()


@pytest.fixture
def pipeline(lake):
    for name in STEPS:
        (lake / f"{name}.csv").write_text("a,b\n1,2\n")
    for source, target in pairwise(STEPS):
        (lake / f"{target}.sql").write_text(f"CREATE TABLE {target} AS SELECT a, b FROM {source}")
    return lake


def edit_first_script(lake):
    (lake / "clean.sql").write_text("CREATE TABLE clean AS SELECT a, b FROM raw WHERE a < 9")


def heard(catalog):
    return [[(a.kind, a.path[0].name) for a in digest.alerts] for digest in catalog.alerts()]


def test_an_edit_three_steps_up_is_told_once_though_the_receivers_were_down(
    pipeline, tmp_path, monkeypatch
):
    folder, smtp, http = tmp_path / "catalog", free_port(), free_port()
    folder.mkdir()
    certificate, key = self_signed(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("HOOK_KEY", "k")
    (folder / "ground.toml").write_text(
        f'smtp = {{ host = "127.0.0.1", port = {smtp}, user = "g", password = "env:HOOK_KEY" }}\n'
        f'webhooks.ops = {{ url = "http://127.0.0.1:{http}/ops", secret = "env:HOOK_KEY" }}\n'
        f'[webhooks.chat]\nurl = "http://127.0.0.1:{http}/chat"\n'
        'secret = "env:HOOK_KEY"\nformat = "slack"'
    )
    with ground.connect(folder) as catalog:
        catalog.crawl(pipeline)
        catalog.set_user("sara", email="sara@example.com")
        catalog.subscribe("report.csv", user="sara", webhook="ops")
        catalog.subscribe("totals.csv", user="team", webhook="chat")
        token = catalog.create_token("sara").token
        edit_first_script(pipeline)
        catalog.crawl(pipeline)
        assert len(catalog.send_alerts().failed) == 3

    with (
        mail_server(smtp, certificate, key) as mails,
        receiver(http) as posts,
        serving(folder, workers=2) as url,
    ):
        until(lambda: mails and len(posts) == 2)
        reply = httpx.get(
            f"{url}/api/v1/alerts.atom", auth=("sara", token), timeout=PATIENCE_SECONDS
        )

    [mail], [(_, _, slack), (_, signature, body)] = mails, sorted(posts)
    feed = feedparser.parse(reply.content)
    [entry], [alert] = feed.entries, json.loads(body)["alerts"]
    path = [f"lake/{name}.{end}" for name in STEPS[1:] for end in ("sql", "csv")]
    assert (feed.bozo, feed.version, mail["To"]) == (False, "atom10", "sara@example.com")
    assert [place["name"] for place in alert["path"]] == path
    for text in (mail.get_content(), entry.content[0].value):
        assert " -> ".join(path) in text
        assert "+CREATE TABLE clean AS SELECT a, b FROM raw WHERE a < 9" in text
    assert "a &lt; 9" in json.loads(slack)["text"]
    moment, digest = (part.partition("=")[2] for part in signature.split(","))
    assert digest == hmac.digest(b"k", f"{moment}.".encode() + body, "sha256").hex()


def test_one_crawl_makes_one_digest_for_an_owner(catalog, pipeline):
    catalog.crawl(pipeline)
    catalog.annotate("report.csv", owner=catalog.history("report.csv")[0].author)
    assert heard(catalog) == []
    (pipeline / "raw.csv").unlink()
    (pipeline / "clean.csv").write_text("a\n" + "".join(f"{n}\n" for n in range(99)) + "oops\n")

    catalog.crawl(pipeline)
    catalog.crawl(pipeline)

    clean = [("discrepancies", "lake/clean.csv"), ("schema", "lake/clean.csv")]
    assert heard(catalog) == [[*clean, ("removal", "lake/raw.csv")]]
    worst = catalog.discrepancies("clean.csv")[0]
    text = catalog.alerts()[0].text
    assert f"a ({worst.kind}: 1)" in text
    assert f"ground blame {worst.id}\n" in text
    assert "ground why lake/clean.csv --column a\n" in text
    assert catalog.why("lake/clean.csv", "a")


def test_changes_are_gathered_a_few_at_a_time_and_told_once(embedded, lake, monkeypatch):
    monkeypatch.setattr(change_log, "IDS_PER_BATCH", 2)
    monkeypatch.setattr(digests, "MAX_ALERTS", 3)
    for name in "edcba":
        (lake / f"{name}.csv").write_text("id\n1\n")
    for name in embedded.crawl(lake).added:
        embedded.subscribe(name)
    for file in lake.iterdir():
        file.write_text("id,more\n1,2\n")

    embedded.crawl(lake)

    [digest] = heard(embedded)
    assert [name for _, name in digest] == ["lake/a.csv", "lake/b.csv", "lake/c.csv"]


@pytest.mark.parametrize(("column", "told"), [("a", False), ("b", True)])
def test_a_columns_subscriber_hears_only_of_what_feeds_it(embedded, pipeline, cli, column, told):
    embedded.crawl(pipeline)
    cli("subscribe", "report.csv", "--column", column)
    (pipeline / "raw.csv").write_text("a,b\n1,text\n")

    embedded.crawl(pipeline)

    assert ("changed b from integer to string" in cli("alerts")) == told


def test_a_tag_is_followed_until_its_subscriber_stops(embedded, pipeline, cli):
    embedded.crawl(pipeline)
    embedded.annotate("report.csv", tags=["gold"])
    cli("subscribe", "--tag", "gold")
    edit_first_script(pipeline)
    embedded.crawl(pipeline)
    assert heard(embedded) == [[("script", "lake/clean.sql")]]

    cli("unsubscribe", "--tag", "gold")
    (pipeline / "raw.csv").unlink()
    embedded.crawl(pipeline)

    assert len(heard(embedded)) == 1


def test_nothing_is_told_of_what_a_subscriber_may_not_see(embedded, pipeline):
    embedded.crawl(pipeline)
    embedded.subscribe("report.csv")
    embedded.restrict("dataset", "raw.csv", allow=[])
    edit_first_script(pipeline)

    embedded.crawl(pipeline)

    assert heard(embedded) == []


@pytest.mark.parametrize("tables", [200, 201])
def test_a_digest_has_at_most_200_alerts(embedded, tables):
    names = [f"t{n}" for n in range(tables)]
    embedded.subscribe(tag="gold")
    for column in "ab":
        embedded.alerts()
        for name in names:
            embedded.register_dataset(name, [{"name": column}], tags=["gold"])

    assert len(embedded.alerts()[0].alerts) == 200


def test_a_subscriber_cannot_choose_where_a_webhook_goes(embedded):
    with pytest.raises(NotFound, match="An admin adds one"):
        embedded.subscribe(tag="gold", webhook="http://127.0.0.1:1/")


def test_a_subscription_to_a_dropped_column_can_be_ended(embedded, lake):
    (lake / "stock.csv").write_text("id,Shelf\n1,a\n")
    embedded.crawl(lake)
    embedded.subscribe("stock.csv", "shelf")
    (lake / "stock.csv").write_text("id\n1\n")
    embedded.crawl(lake)

    assert embedded.unsubscribe("stock.csv", "shelf").place.column == "Shelf"
    assert not embedded.subscriptions()
