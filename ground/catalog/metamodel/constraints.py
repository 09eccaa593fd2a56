"""What a version must obey."""

from collections.abc import Iterable, Mapping
from typing import Any

from ground.catalog.core.transaction import Transaction
from ground.model.errors import Invalid
from ground.model.tags import RESERVED, TAG_TYPES, conforms, type_of


def refuse_reserved(keys: Iterable[str]) -> None:
    """Raises Invalid for a tag that only Ground may write."""
    for key in keys:
        if key.startswith(RESERVED):
            raise Invalid(
                f'In tags, "{key}" is Ground\'s own: keys may not start with "{RESERVED}".'
            )


def check_structure(tx: Transaction, tags: Mapping[str, Any], structure: str | None) -> None:
    """Raises Invalid, naming each tag that breaks the structure version."""
    if structure is None:
        return
    rules = tx.version(structure)
    if faults := breaches(tags, rules.tags):
        key = tx.item(rules.item).key
        raise Invalid(f'The tags break the structure "{key}": {"; ".join(faults)}.')


def breaches(tags: Mapping[str, Any], rules: Mapping[str, Any]) -> list[str]:
    """How `tags` fall short of a structure's. They may have others besides."""
    return [
        f'"{key}" must be of type {wanted}, '
        + (f"not {type_of(tags[key])}" if key in tags else "and is missing")
        for key, wanted in rules.items()
        if key not in tags or not conforms(tags[key], wanted)
    ]


def check_rules(tags: Mapping[str, Any]) -> None:
    """A structure's own tags map each key to the name of a type. Raises Invalid."""
    for key, wanted in tags.items():
        if wanted not in TAG_TYPES:
            raise Invalid(
                f'In a structure\'s tags, "{key}" must be one of: {", ".join(TAG_TYPES)}.'
            )
