"""Tokens, web sessions, access rules and the audit trail."""

from dataclasses import dataclass
from datetime import datetime

from ground.catalog.core.space import ADMINS, Space
from ground.model.access import AccessRule, AuditEntry, Token


@dataclass(frozen=True, slots=True)
class Session:
    """`sealed` is the token, encrypted with a pad derived from the cookie, which is not stored."""

    sealed: bytes
    expires: datetime


# Newest first.
AUDIT_TRAIL = Space("audit_trail", AuditEntry, visible_to=ADMINS)
ALL_RULES = "all"
# One record, under ALL_RULES, since every request reads it.
ACCESS_RULES = Space("access_rules", dict[str, AccessRule], visible_to=ADMINS)
# By the hash of the cookie.
SESSIONS = Space("web_sessions", Session, visible_to=ADMINS)
# By the hash of the secret.
TOKENS = Space("tokens", Token, visible_to=ADMINS)
# By the token's name.
TOKEN_HASHES = Space("token_hashes", str, visible_to=ADMINS)
