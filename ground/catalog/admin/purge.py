"""Purging a dataset's values, or a pasted secret, from everything that the catalog stores."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

from ground.catalog.core.audit_trail import add_audit_entry
from ground.catalog.core.change_log import follow_log
from ground.catalog.core.context import Context
from ground.catalog.core.entries import columns_ever_seen
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import ROW_INDEXES, SKETCHES
from ground.catalog.core.space import ADMINS, Space, scan_raw
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy.masking import map_strings
from ground.catalog.privacy.masking_gate import mask_history
from ground.catalog.search.indexing import reindex
from ground.model.codec import encode
from ground.model.credentials import MASK
from ground.model.errors import Invalid
from ground.model.graph import Version
from ground.model.labels import SECRET, PurgeResult
from ground.model.tags import Tags
from ground.storage.ports import GraphStore

# Text that could also be one of Ground's own keywords, or part of an id or a time.
_TOO_PLAIN = re.compile(r".{0,5}|[a-z_.]{0,20}|[0-9:T-]{0,10}", re.DOTALL)


@operation("POST /purges", "admin", status=201)
def purge(ctx: Context, name: str | None = None, text: str | None = None) -> PurgeResult:
    """Remove all of a dataset's evidence, or redact a text wherever it is. There is no undoing it.

    Raises Invalid for a text that is too plain to be a secret, or that is part of a name or key.
    """
    if name is not None and text is None:
        purged = _purge_dataset(ctx, name)
    elif text is not None and name is None:
        purged = _redact(ctx, text)
    else:
        raise Invalid("Give either a dataset's name or a text to redact.")
    reindex(ctx)
    ctx.store.compact()
    return purged


def _purge_dataset(ctx: Context, name: str) -> PurgeResult:
    named = resolve(ctx.store, name, "dataset")

    def plan(tx: Transaction) -> int:
        changed = mask_history(
            tx, named.id, dict.fromkeys(columns_ever_seen(tx.store, named.id), SECRET)
        )
        tx.delete(SKETCHES, named.id)
        tx.delete(ROW_INDEXES, named.id)
        add_audit_entry(tx, "purge", named.name, f"{changed} records")
        return changed

    return PurgeResult(0, ctx.write(plan))


def _redact(ctx: Context, text: str) -> PurgeResult:
    if _TOO_PLAIN.fullmatch(text):
        raise Invalid("That text is too short or plain to redact. Add some of what stands by it.")
    records = list(_records_with(ctx.store, text))
    versions = [
        replace(version, tags=Tags(_redacted(dict(version.tags), text)))
        for version in _versions_with(ctx.store, text)
    ]
    ctx.store.rewrite(versions)
    ctx.transact(partial(_redact_records, records, text, len(versions)))
    return PurgeResult(len(versions), len(records))


def _records_with(store: GraphStore, text: str) -> Iterator[tuple[str, str]]:
    encoded = encode(text)[1:-1]
    for space in set(store.spaces()) - {SKETCHES.name, ROW_INDEXES.name}:  # hashes, in base 64
        for key, value in scan_raw(store, space):
            if text in key:
                raise _part_of_name_error()
            if encoded in value:
                yield space, key


def _versions_with(store: GraphStore, text: str) -> Iterator[Version]:
    encoded = encode(text)[1:-1]
    for batch in follow_log(store):
        if any(text in item.key for item in batch.items.values()):
            raise _part_of_name_error()
        yield from (v for v in batch.versions.values() if encoded in encode(v.tags))


def _redact_records(
    records: list[tuple[str, str]], text: str, versions: int, tx: Transaction
) -> None:
    for name, key in records:
        space = Space(name, cast(type[Any], Any), visible_to=ADMINS)
        if (value := tx.get(space, key)) is not None:
            tx.put(space, key, _redacted(value, text))
    add_audit_entry(
        tx,
        "redact",
        f"a text of {len(text)} characters",
        f"{versions} versions, {len(records)} records",
    )


def _redacted(value: Any, text: str) -> Any:
    return map_strings(value, lambda each: each.replace(text, MASK))


def _part_of_name_error() -> Invalid:
    return Invalid("That text is part of a name or a key, which cannot be redacted.")
