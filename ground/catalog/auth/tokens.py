"""Tokens: random, stored only as hashes, and revocable."""

import secrets
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Annotated

from msgspec import Meta

from ground.catalog.core.audit_trail import add_audit_entry
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records.auth import TOKEN_HASHES, TOKENS
from ground.catalog.core.transaction import Transaction
from ground.model.access import Caller, NewToken, Role, Token
from ground.model.errors import Conflict, NotFound, Unauthenticated
from ground.model.names import checked_name
from ground.model.page import Page
from ground.storage.ports import GraphStore

PREFIX = "ground_"  # lets secret scanners recognise a token, and keeps it from starting with a dash
RANDOM_BYTES = 32  # too many to guess, so a fast hash with no salt is enough

Days = Annotated[float, Meta(gt=0, le=3660)]


@operation("POST /tokens", "admin", status=201)
def create_token(ctx: Context, name: str, role: Role = "reader", days: Days = 90) -> NewToken:
    """Make a token, whose name is the author of all that it writes. It is shown only once."""

    def plan(tx: Transaction) -> NewToken:
        existing = tx.get(TOKENS, tx.get(TOKEN_HASHES, checked_name(name)) or "")
        if existing and _is_unexpired(existing):
            raise Conflict(f'A token is already named "{name}". Revoke it, or use another name.')
        issued = issue_token(tx, name, role, timedelta(days=days))
        tx.put(TOKEN_HASHES, name, _hash(issued.token))
        add_audit_entry(tx, "create token", name, f"{role}, for {days:g} days")
        return issued

    return ctx.transact(plan)  # a repeat cannot be shown the secret again, so it gets the conflict


def issue_token(tx: Transaction, name: str, role: Role, lifetime: timedelta) -> NewToken:
    """Add a token, and forget any that have expired."""
    for hash, token in TOKENS.scan(tx.store):
        if not _is_unexpired(token):
            tx.delete(TOKENS, hash)
    secret, now = PREFIX + secrets.token_urlsafe(RANDOM_BYTES), datetime.now(UTC)
    tx.put(TOKENS, _hash(secret), Token(name, role, now, now + lifetime))
    return NewToken(name, role, secret)


@operation("GET /tokens", "admin")
def tokens(ctx: Context) -> Page[Token]:
    """List the tokens that work."""
    unexpired = (token for _, token in TOKENS.scan(ctx.store) if _is_unexpired(token))
    return Page(sorted(unexpired, key=lambda token: token.name))


@operation("DELETE /tokens/{name}", "admin")
def revoke_token(ctx: Context, name: str) -> str:
    """Stop a token from working, from the next request on. Returns its name."""

    def plan(tx: Transaction) -> str:
        tokens = {h: t for h, t in TOKENS.scan(tx.store) if t.name.casefold() == name.casefold()}
        if not tokens:
            raise NotFound(f'No token is named "{name}".')
        for hash, token in tokens.items():  # each sign-in makes one
            tx.delete(TOKENS, hash)
            tx.delete(TOKEN_HASHES, token.name)
        add_audit_entry(tx, "revoke token", name)
        return name

    return ctx.write(plan)


def authenticate(store: GraphStore, secret: str | None) -> Caller:
    """Raises Unauthenticated unless the secret is that of a token that works."""
    if not secret:
        raise Unauthenticated("Send a token. `ground token create NAME` makes one.")
    if (token := TOKENS.get(store, _hash(secret))) is None:
        raise Unauthenticated("That token is unknown, or has been revoked.")
    if not _is_unexpired(token):
        raise Unauthenticated(f"That token expired on {token.expires:%Y-%m-%d}. Get a new one.")
    return Caller(token.name, token.role)


def _is_unexpired(token: Token) -> bool:
    return datetime.now(UTC) < token.expires


def _hash(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
