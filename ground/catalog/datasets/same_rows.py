"""Recognising a database table's rows in another order, or when they are read another way."""

from dataclasses import replace

from ground.catalog.core.records.datasets import ANALYSES, CHECKSUMS
from ground.catalog.core.transaction import Transaction
from ground.model.dataset import DIGEST, content_version
from ground.model.graph import Draft
from ground.model.observation import Content
from ground.model.profile import Profile


def with_stored_digest(tx: Transaction, id: str, head: Draft | None, content: Content) -> Content:
    """The content, with the digest of the dataset's newest version if it has the same rows."""
    if content.checksum is None or content.analysis is None:
        return content
    checksum, known = content.checksum or content.digest, tx.get(CHECKSUMS, id)
    stored = tx.get(ANALYSES, content_version(head)) if head and not head.removed else None
    if head and stored:
        digest = head.tags[DIGEST]
        if known == (digest, checksum) if known else _looks_alike(stored.profile, content):
            content = replace(content, digest=digest)
    if known and content.compared_with == known[1]:
        content = replace(content, compared_with=known[0])
    tx.put(CHECKSUMS, id, (content.digest, checksum))
    return content


def _looks_alike(old: Profile, content: Content) -> bool:
    """Compare with a version that the first release stored, where its digest cannot be matched.

    It sampled large tables, and wrote some types of value differently.
    """
    assert content.analysis
    new = content.analysis.profile
    if old.rows != new.rows or [c.name for c in old.columns] != [c.name for c in new.columns]:
        return False
    if old.rows_seen != new.rows_seen:
        return True
    return bool(content.reformatted) and all(
        was.distinct_count == now.distinct_count
        and was.null_count == now.null_count
        and (was == now or (now.name in content.reformatted and was.avg in (None, now.avg)))
        for was, now in zip(old.columns, new.columns, strict=True)
    )
