"""Encrypting all that a crawl puts in the queue, since its rows are not masked yet.

The key is a record in the graph store, so it needs no setting, and Kafka alone reveals nothing.
"""

import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV

from ground.catalog.core.context import Context
from ground.catalog.core.records.ingest import QUEUE_KEYS
from ground.catalog.core.transaction import Transaction
from ground.model.errors import Invalid

# Raise it when an older worker would misread a message. Such a worker then leaves it in the queue.
MESSAGE_FORMAT = 2
MAGIC = b"GRND"
KEY_NAME = "messages"
KEY_BYTES, NONCE_BYTES = 32, 12
MAX_TEXT_BYTES = 2900  # once encrypted, it fits in a dead letter


class QueueCipher:
    """Encrypts with one catalog's key."""

    def __init__(self, ctx: Context) -> None:
        key = QUEUE_KEYS.get(ctx.store, KEY_NAME) or ctx.transact(_create_key)
        self._messages, self._texts = AESGCM(key[:KEY_BYTES]), AESSIV(key[KEY_BYTES:])

    def encrypt(self, message: bytes) -> bytes:
        header, nonce = MAGIC + bytes([MESSAGE_FORMAT]), secrets.token_bytes(NONCE_BYTES)
        return header + nonce + self._messages.encrypt(nonce, message, header)

    def decrypt(self, message: bytes) -> bytes:
        """Raises Invalid unless this catalog encrypted it."""
        header, rest = message[: len(MAGIC) + 1], memoryview(message)[len(MAGIC) + 1 :]
        try:
            return self._messages.decrypt(rest[:NONCE_BYTES], rest[NONCE_BYTES:], header)
        except (InvalidTag, ValueError):
            raise Invalid(
                "The message is not valid: it is from another catalog or an older release. "
                "Crawl again."
            ) from None

    def encrypt_text(self, text: str) -> str:
        """Equal texts stay equal, so that the tasks for one URI still share a partition."""
        data = text.encode(errors="replace")[:MAX_TEXT_BYTES] or b" "
        return urlsafe_b64encode(self._texts.encrypt(data, None)).decode()

    def decrypt_text(self, text: str) -> str:
        """Text that this catalog did not encrypt is returned as it is."""
        try:
            return self._texts.decrypt(urlsafe_b64decode(text), None).decode(errors="ignore")
        except (InvalidTag, ValueError):
            return text


def is_too_new(message: bytes) -> bool:
    return message.startswith(MAGIC) and message[len(MAGIC) :][:1] > bytes([MESSAGE_FORMAT])


def _create_key(tx: Transaction) -> bytes:
    if (key := tx.get(QUEUE_KEYS, KEY_NAME)) is None:
        key = secrets.token_bytes(2 * KEY_BYTES)
        tx.put(QUEUE_KEYS, KEY_NAME, key)
    return key
