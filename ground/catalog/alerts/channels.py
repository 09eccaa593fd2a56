"""Sending a digest by e-mail or to a webhook. Only the settings can name a server."""

import hmac
import time
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import Literal

from ground.model.alerts import Digest
from ground.model.codec import encode
from ground.model.errors import Unavailable
from ground.model.settings import Settings, resolve_secret

TIMEOUT_SECONDS = 10
SSL_PORT = 465
MAX_SLACK_TEXT_LENGTH = 30_000
SIGNATURE_HEADER = "Ground-Signature"


@dataclass(frozen=True, slots=True)
class Smtp:
    """[smtp]. Without a `host`, no e-mail is sent. `password` is a reference.

    With `ssl`, which is the default on port 465, TLS starts before the server's greeting.
    """

    host: str | None = None
    port: int = 587
    sender: str = "ground@localhost"
    starttls: bool = True
    user: str | None = None
    password: str = ""
    ssl: bool | None = None


@dataclass(frozen=True, slots=True)
class Webhook:
    """[webhooks.NAME]. `secret` is a reference, and `url` may be one, as Slack's is a secret."""

    url: str
    secret: str
    format: Literal["json", "slack"] = "json"


def webhooks(settings: Settings) -> dict[str, Webhook]:
    return settings.section("webhooks", dict[str, Webhook])


def send_email(smtp: Smtp, address: str, digest: Digest) -> None:
    """Send a digest by e-mail. Raises Unavailable."""
    import smtplib
    import ssl
    from email.message import EmailMessage
    from email.utils import format_datetime

    message = EmailMessage()
    message["From"], message["To"] = smtp.sender, address
    message["Subject"] = "[Ground] " + " ".join(digest.title.split())
    message["Date"], message["Message-ID"] = format_datetime(digest.time), f"<{digest.id}@ground>"
    message.set_content(digest.text)
    tls, is_ssl = (
        ssl.create_default_context(),
        smtp.port == SSL_PORT if smtp.ssl is None else smtp.ssl,
    )
    connect = partial(smtplib.SMTP_SSL, context=tls) if is_ssl else smtplib.SMTP
    try:
        with connect(smtp.host or "", smtp.port, timeout=TIMEOUT_SECONDS) as server:
            if smtp.starttls and not is_ssl:
                server.starttls(context=tls)
            if smtp.user:
                server.login(smtp.user, resolve_secret(smtp.password))
            server.send_message(message)
    except OSError as error:
        raise Unavailable(f"The mail server did not take it: {error}.") from None


def post_to_webhook(webhook: Webhook, digest: Digest) -> None:
    """Post a signed digest. Raises Unavailable.

    Redirects are not followed, since they lead to an address that no admin chose.
    """
    import httpx

    slack = {"text": escape(digest.text[:MAX_SLACK_TEXT_LENGTH], quote=False), "mrkdwn": False}
    body, now = encode(slack if webhook.format == "slack" else digest), int(time.time())
    signature = hmac.digest(
        resolve_secret(webhook.secret).encode(), b"%d.%b" % (now, body), "sha256"
    )
    headers = {
        "Content-Type": "application/json",
        SIGNATURE_HEADER: f"t={now},v1={signature.hex()}",
    }
    url = webhook.url if webhook.url.startswith("http") else resolve_secret(webhook.url)
    try:
        reply = httpx.post(url, content=body, headers=headers, timeout=TIMEOUT_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unavailable(f"It could not be reached: {type(error).__name__}.") from None
    if not reply.is_success:
        raise Unavailable(f"It answered {reply.status_code}.")
