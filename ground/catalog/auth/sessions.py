"""Sessions: a cookie that stands in for a token, until either expires or is revoked."""

import secrets
from datetime import UTC, datetime, timedelta
from hashlib import sha256, shake_256

from ground.catalog.auth.tokens import authenticate
from ground.catalog.core.local_connection import LocalConnection
from ground.catalog.core.records.auth import SESSIONS, Session
from ground.catalog.core.transaction import Transaction
from ground.model.access import Caller
from ground.model.errors import Unauthenticated


def new_cookie() -> str:
    return secrets.token_urlsafe(32)


def csrf_token(cookie: str) -> str:
    """The CSRF token for forms. Another site cannot read the cookie, so cannot derive it."""
    return sha256(f"form {cookie}".encode()).hexdigest()


def begin_session(connection: LocalConnection, token: str, lifetime: timedelta) -> str:
    """Swap a token for the cookie of a new session. Raises Unauthenticated."""
    authenticate(connection.store, token)
    cookie, now = new_cookie(), datetime.now(UTC)

    def plan(tx: Transaction) -> None:
        for key, session in SESSIONS.scan(tx.store):
            if session.expires <= now:
                tx.delete(SESSIONS, key)
        tx.put(SESSIONS, _key(cookie), Session(_xor_cipher(token.encode(), cookie), now + lifetime))

    connection.own_context().transact(plan)
    return cookie


def caller_of(connection: LocalConnection, cookie: str) -> Caller | None:
    """Who is signed in. The token is checked afresh, so revoking it ends its sessions at once."""
    session = SESSIONS.get(connection.store, _key(cookie))
    if session is None or session.expires <= datetime.now(UTC):
        return None
    try:
        return authenticate(connection.store, _xor_cipher(session.sealed, cookie).decode())
    except Unauthenticated:
        return None


def end_session(connection: LocalConnection, cookie: str) -> None:
    connection.own_context().transact(lambda tx: tx.delete(SESSIONS, _key(cookie)))


def _key(cookie: str) -> str:
    return sha256(f"session {cookie}".encode()).hexdigest()


def _xor_cipher(text: bytes, cookie: str) -> bytes:
    """Encrypt or decrypt a token with a pad from the cookie, which the store never holds."""
    pad = shake_256(f"pad {cookie}".encode()).digest(len(text))
    return bytes(a ^ b for a, b in zip(text, pad, strict=True))
