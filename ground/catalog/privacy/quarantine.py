"""Quarantining the values of columns that may yet inherit a label, until lineage is linked.

Meanwhile the store has a masked analysis, and the real one encrypted under a key that only the
crawl has. So a value that proves sensitive was never readable in any of the store's files.
"""

from base64 import urlsafe_b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING

from more_itertools import chunked

from ground.catalog.core.context import Context
from ground.catalog.core.records.datasets import ANALYSES, SKETCHES
from ground.catalog.core.records.privacy import LABELS, QUARANTINED
from ground.catalog.core.records.quality import FOREIGN_KEY_QUEUE
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy.masking_gate import mask_of
from ground.model.codec import decode, encode
from ground.model.dataset import COLUMNS, DIGEST, content_version
from ground.model.graph import Draft
from ground.model.labels import SECRET, QuarantineKey
from ground.model.lineage import FLOW
from ground.model.observation import Analysis
from ground.model.sketch import TableSketch
from ground.storage.ports import GraphStore

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

DATASETS_PER_COMMIT = 128


@dataclass(frozen=True, slots=True)
class _Unmasked:
    version: str
    analysis: Analysis
    sketch: TableSketch | None


def has_lineage(store: GraphStore) -> bool:
    """Whether a label could propagate: there is lineage, or a script that may add some."""
    return bool(store.scan("node", "script", "", 1) or store.scan("lineage_edge", FLOW, "", 1))


def quarantine(tx: Transaction, key: QuarantineKey, version: Draft, before: Draft | None) -> None:
    """Encrypt and mask the analysis just stored for `version`, if a column may inherit a label."""
    id, content = version.item, content_version(version)
    earlier = tx.get(QUARANTINED, id) or ()
    undecided = set(version.tags.get(COLUMNS, ()))
    if before and DIGEST in before.tags and not earlier:
        is_rewired = key.rewires and content != content_version(before)
        undecided -= set(() if is_rewired else before.tags.get(COLUMNS, ()))
    if not undecided or (analysis := tx.get(ANALYSES, content)) is None:
        return
    sketch = tx.get(SKETCHES, id)
    encrypted = _cipher(key.key).encrypt(encode(_Unmasked(content, analysis, sketch)))
    tx.put(QUARANTINED, id, (*earlier, encrypted.decode()))
    mask = replace(mask_of(tx, id), labels=dict.fromkeys(undecided, SECRET))
    tx.put(ANALYSES, content, mask.analysis(analysis, only=undecided))
    if before and sketch:  # so that its existing joins are still found
        tx.put(SKETCHES, id, sketch.mask(undecided))
    else:
        tx.delete(SKETCHES, id)


def release_quarantined(ctx: Context, key: str | None) -> None:
    """Store what was encrypted under a key, masked only as its labels now require."""
    if key:
        for ids in chunked((id for id, _ in QUARANTINED.scan(ctx.store)), DATASETS_PER_COMMIT):
            ctx.transact(partial(_release_all, ids, _cipher(key)))


def _release_all(ids: list[str], cipher: "Fernet", tx: Transaction) -> None:
    tx.load(ids)
    tx.load_heads()
    for space in (QUARANTINED, LABELS):
        tx.load_records(space, ids)
    for id in ids:
        encrypted = tx.get(QUARANTINED, id) or ()
        for index, unmasked in _decrypted(encrypted, cipher):
            _restore(tx, id, unmasked)
            # Older entries that did not decrypt are from a crawl that was killed or overtaken.
            if later := encrypted[index + 1 :]:
                tx.put(QUARANTINED, id, later)
            else:
                tx.delete(QUARANTINED, id)


def _restore(tx: Transaction, id: str, unmasked: _Unmasked) -> None:
    mask, head = mask_of(tx, id), tx.latest(id)
    analysis, sketch = unmasked.analysis, unmasked.sketch
    if mask.labels:
        analysis = mask.analysis(analysis, only=mask.labels)
        sketch = sketch and sketch.mask(mask.labels)
    tx.put(ANALYSES, unmasked.version, analysis)
    if sketch and head and content_version(head) == unmasked.version:
        tx.put(SKETCHES, id, sketch)
        tx.put(FOREIGN_KEY_QUEUE, id, True)
    tx.touch(id)


def _decrypted(encrypted: tuple[str, ...], cipher: "Fernet") -> Iterator[tuple[int, _Unmasked]]:
    from cryptography.fernet import InvalidToken

    for index, token in enumerate(encrypted):
        with suppress(InvalidToken):  # it is another crawl's
            yield index, decode(cipher.decrypt(token), _Unmasked)


def _cipher(key: str) -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(urlsafe_b64encode(sha256(key.encode()).digest()))
