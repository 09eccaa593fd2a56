"""Removing what a caller may not see from versions and records."""

from dataclasses import replace
from typing import Any

from ground.catalog.core.records.registry import SPACES
from ground.catalog.core.space import EVERYONE, ReadersOf, Viewer
from ground.model.codec import decode, encode
from ground.model.dataset import FOREIGN_KEYS, INPUTS, OUTPUTS
from ground.model.graph import Version
from ground.model.tags import Tags

Records = list[tuple[str, bytes]]


def visible_version(viewer: Viewer, version: Version) -> Version:
    """Without hidden members, and without hidden names among its inputs and foreign keys."""
    if hidden := viewer.hidden(version.members):
        version = replace(version, members=tuple(m for m in version.members if m not in hidden))
    for key in {INPUTS, OUTPUTS, FOREIGN_KEYS}.intersection(version.tags):
        given = version.tags[key]
        listed = given if isinstance(given, list) else [given]
        shown = [one for one in listed if not viewer.hides_name(_named_in(key, str(one)))]
        if shown != listed:
            version = replace(version, tags=Tags({**version.tags, key: shown}))
    return version


def visible_records(viewer: Viewer, name: str, records: Records) -> Records:
    """Apply the rule that a space declares. A space that declares none shows nothing."""
    space = SPACES.get(name)
    if space is None or not isinstance(rule := space.visible_to, ReadersOf):
        return records if space and space.visible_to is EVERYONE else []
    values = [decode(raw, space.type) if rule.value or rule.redact else None for _, raw in records]
    ids = [_ids(rule, key, value) for (key, _), value in zip(records, values, strict=True)]
    hidden = viewer.hidden(set().union(*ids))
    shown = []
    for (key, raw), value, about in zip(records, values, ids, strict=True):
        if hidden.isdisjoint(about):
            redacted = rule.redact(value, viewer) if rule.redact else value
            shown.append((key, raw if redacted == value else encode(redacted)))
    return shown


def _ids(rule: ReadersOf[Any], key: str, value: Any) -> set[str]:
    lines = key.split("\n")
    in_value = rule.value(value) if rule.value else ()
    return {*(lines[position] for position in rule.key), *filter(None, in_value)}


def _named_in(key: str, text: str) -> str:
    """A foreign key reads "(buyer) -> shop/public/customers(id)"."""
    return text.rpartition(" -> ")[2].rpartition("(")[0] if key == FOREIGN_KEYS else text
