"""Labelling and masking content before it is stored. Every data value passes through here."""

import json
import re
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ground.catalog.core.entries import content_history
from ground.catalog.core.records.datasets import ANALYSES, SKETCHES
from ground.catalog.core.records.privacy import LABELS, SALTS
from ground.catalog.core.records.quality import RULES
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy.column_identity import carried_labels, header_change
from ground.catalog.privacy.displaced_columns import displaced_labels
from ground.catalog.privacy.masking import (
    Mask,
    data_in_header,
    map_strings,
    masked_names,
    with_columns_renamed,
)
from ground.catalog.privacy.misplaced_values import misplaced_values
from ground.catalog.privacy.pii_detection import (
    detect_labels,
    is_sensitive,
    label_by_name,
    shown_values,
)
from ground.model.codec import decode, encode
from ground.model.credentials import code_without_secrets, without_secrets
from ground.model.dataset import COLUMN_COMMENTS, COLUMNS
from ground.model.discrepancy import value_key
from ground.model.labels import ORDINARY, SECRET, Label, MaskedValue
from ground.model.names import paths_overlap
from ground.model.observation import Analysis, Content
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
    known = {} if new else tx.get(LABELS, id) or {}
    head = tx.latest(id) if known else None
    content = _with_masked_comments(_with_masked_header(content))
    if head:
        content = _without_data_in_header(
            content, head.tags.get(COLUMNS, ()), masked_columns(known)
        )
        carried = displaced_labels(tx, head, content, masked_columns(known))
        carried |= carried_labels(header_change(tx, head, content), known, content)
    else:
        carried = {}
    analysis, sketch = content.analysis, content.sketch
    shown = shown_values(analysis) if analysis else {}
    sensitive = {}
    if is_sensitive("\n".join(["\n".join(values) for values in shown.values()])):
        sensitive = {name: some for name, some in shown.items() if is_sensitive("\n".join(some))}
    if analysis:
        found = detect_labels(content, shown, sensitive)
    else:
        found = {name: label for name in content.columns if (label := label_by_name(name))}
    labels = _inherited_labels(content.columns, inherited or {})
    labels |= {name: Label(label, "recognised") for name, label in found.items()} | carried | known
    if labels != known:
        tx.put(LABELS, id, labels)
        if not new:
            mask_history(tx, id, masked_columns(labels))
    if analysis is None or not (labels or sensitive):
        return content
    misplaced = misplaced_values(analysis, shown, {n: label.name for n, label in labels.items()})
    mask = Mask(masked_columns(labels), _salt(tx), misplaced)
    in_part = {*sensitive, *misplaced}
    numbers = [c.name for c in analysis.profile.columns if c.name in in_part and c.quantiles]
    return replace(
        content,
        analysis=mask.analysis(analysis, only={*labels, *in_part}),
        sketch=sketch and sketch.mask({*mask.labels, *numbers}),
    )


def _inherited_labels(columns: Sequence[str], inherited: Mapping[str, str]) -> dict[str, Label]:
    """A label on a nested value covers the columns that it is flattened into, and the reverse."""
    labels = {}
    for name, label in inherited.items():
        for column in columns:
            if paths_overlap(name, column):
                labels[column] = Label(label, "inherited")
    return labels


def add_labels(tx: Transaction, id: str, inherited: Mapping[str, str]) -> int:
    """Label and mask any of these that has no label. Returns how many records changed."""
    known = (tx.get(LABELS, id) or {}) if inherited else {}
    labels = {column: Label(label, "inherited") for column, label in inherited.items()} | known
    if labels == known:
        return 0
    tx.put(LABELS, id, labels)
    return mask_history(tx, id, masked_columns(labels))


def mask_of(tx: Transaction, id: str) -> Mask:
    """A dataset's mask, for discrepancies that are found after its content was stored."""
    return Mask(masked_columns(tx.get(LABELS, id) or {}), _salt(tx))


def masked_value_finder(store: GraphStore, analysis: Analysis) -> dict[str, Callable[[str], bool]]:
    """For each column in which the analysis masks some values, a test for those values."""
    salt = SALTS.get(store, "pseudonyms") or b""

    def finder(column: str, pseudonyms: set[str]) -> Callable[[str], bool]:
        mask = Mask({column: SECRET}, salt)
        return lambda text: value_key(mask.value(column, text)) in pseudonyms

    return {
        column: finder(column, pseudonyms)
        for column, values in shown_values(analysis).items()
        if (pseudonyms := {value_key(value) for value in values if MaskedValue.parse(value)})
    }


def has_labels(store: GraphStore) -> bool:
    return next(LABELS.scan(store), None) is not None


def masked_columns(labels: Mapping[str, Label]) -> dict[str, str]:
    """The label of each column that is masked."""
    return {column: label.name for column, label in labels.items() if label.name != ORDINARY}


def mask_history(tx: Transaction, id: str, labels: Mapping[str, str]) -> int:
    """Mask these columns in all that is kept of a dataset. Returns how many records changed."""
    mask, changed = Mask(labels, _salt(tx)), 0
    for version in content_history(tx.store, id):
        if (analysis := tx.get(ANALYSES, version.id)) is None:
            continue
        misplaced = misplaced_values(analysis, shown_values(analysis), labels)
        masked = replace(mask, misplaced=misplaced).analysis(analysis, {*labels, *misplaced})
        if masked != analysis:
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


def _without_data_in_header(
    content: Content, before: Sequence[str], masked: Collection[str]
) -> Content:
    """A table of text that has lost its header row is read with its first row as the header."""
    is_text = set(content.data_types) == {"string"}
    renamed = data_in_header(content.columns, before, masked) if is_text else {}
    return with_columns_renamed(content, renamed) if renamed else content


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
