"""Labelling and masking content before it is stored. Every data value passes through here."""

import json
import re
import secrets
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from ground.catalog.core.entries import content_history
from ground.catalog.core.records.datasets import ANALYSES, SKETCHES
from ground.catalog.core.records.privacy import LABELS, SALTS
from ground.catalog.core.records.quality import RULES
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy.masking import Mask, map_strings, masked_names
from ground.catalog.privacy.pii_detection import (
    detect_labels,
    is_sensitive,
    label_by_name,
    shown_values,
)
from ground.model.codec import decode, encode
from ground.model.credentials import code_without_secrets, without_secrets
from ground.model.dataset import COLUMN_COMMENTS
from ground.model.labels import ORDINARY, Label
from ground.model.observation import Content
from ground.model.tags import Tags
from ground.storage.ports import GraphStore

SALT_BYTES = 32


def mask_content(
    tx: Transaction,
    id: str,
    content: Content,
    *,
    new: bool = False,
    inherited: Mapping[str, str] | None = None,
) -> Content:
    """Mask content for storage, and label each column that is detected as sensitive.

    `inherited` gives the labels that columns are already known to get from upstream.
    """
    if content.code:  # a caller may have read it without our reader
        text = code_without_secrets(content.code.text, content.code.language)
        return replace(content, code=replace(content.code, text=text))
    content = _with_masked_comments(_with_masked_header(content))
    known = {} if new else tx.get(LABELS, id) or {}
    analysis, sketch = content.analysis, content.sketch
    shown = shown_values(analysis) if analysis else {}
    sensitive = {}
    if is_sensitive("\n".join(["\n".join(values) for values in shown.values()])):
        sensitive = {name: some for name, some in shown.items() if is_sensitive("\n".join(some))}
    if analysis:
        found = detect_labels(analysis, sensitive)
    else:
        found = {name: label for name in content.columns if (label := label_by_name(name))}
    labels = {name: Label(label, "inherited") for name, label in (inherited or {}).items()}
    labels |= {name: Label(label, "recognised") for name, label in found.items()} | known
    if labels != known:
        tx.put(LABELS, id, labels)
        if not new:
            mask_history(tx, id, masked_columns(labels))
    if analysis is None or not (labels or sensitive):
        return content
    mask = Mask(masked_columns(labels), _salt(tx))
    numbers = [c.name for c in analysis.profile.columns if c.name in sensitive and c.quantiles]
    return replace(
        content,
        analysis=mask.analysis(analysis, only={*labels, *sensitive}),
        sketch=sketch and sketch.mask({*mask.labels, *numbers}),
    )


def mask_of(tx: Transaction, id: str) -> Mask:
    """A dataset's mask, for discrepancies that are found after its content was stored."""
    return Mask(masked_columns(tx.get(LABELS, id) or {}), _salt(tx))


def has_labels(store: GraphStore) -> bool:
    return next(LABELS.scan(store), None) is not None


def masked_columns(labels: Mapping[str, Label]) -> dict[str, str]:
    """The label of each column that is masked."""
    return {column: label.name for column, label in labels.items() if label.name != ORDINARY}


def mask_history(tx: Transaction, id: str, labels: Mapping[str, str]) -> int:
    """Mask these columns in all that is kept of a dataset. Returns how many records changed."""
    mask, changed = Mask(labels, _salt(tx)), 0
    for version in content_history(tx.store, id):
        if (analysis := tx.get(ANALYSES, version.id)) and analysis != (
            masked := mask.analysis(analysis, only=labels)
        ):
            tx.put(ANALYSES, version.id, masked)
            changed += 1
    if (rules := tx.get(RULES, id)) and rules != mask.rules(rules):
        tx.put(RULES, id, mask.rules(rules))
        changed += 1
    if (sketch := tx.get(SKETCHES, id)) and sketch != sketch.mask(labels):
        tx.put(SKETCHES, id, sketch.mask(labels))
        changed += 1
    tx.touch(id)
    return changed


def _with_masked_header(content: Content) -> Content:
    """Mask sensitive column names, as in a pivoted table or a data row read as the header."""
    if not (renamed := masked_names(content.columns)):
        return content
    names = re.compile("|".join(map(re.escape, sorted(renamed, key=len, reverse=True))))
    plain = map_strings(json.loads(encode(content)), partial(names.sub, lambda n: renamed[n[0]]))
    return decode(encode(plain), Content)


def _with_masked_comments(content: Content) -> Content:
    """Mask secrets in the source's comments, and in notes, which may quote a skipped line."""
    if content.description:
        content = replace(content, description=without_secrets(content.description))
    if content.tags and (comments := content.tags.get(COLUMN_COMMENTS)):
        masked = {COLUMN_COMMENTS: list(map(without_secrets, comments))}
        content = replace(content, tags=Tags({**content.tags, **masked}))
    if content.analysis is None or not (profile := content.analysis.profile).notes:
        return content
    profile = replace(profile, notes=tuple(map(without_secrets, profile.notes)))
    return replace(content, analysis=replace(content.analysis, profile=profile))


def _salt(tx: Transaction) -> bytes:
    if (salt := tx.get(SALTS, "pseudonyms")) is None:
        salt = secrets.token_bytes(SALT_BYTES)
        tx.put(SALTS, "pseudonyms", salt)
    return salt
