"""Validating a version's tags: reserved keys, and the types that its structure requires."""

from collections.abc import Iterable, Mapping
from typing import Any

from ground.catalog.core.transaction import Transaction
from ground.model.credentials import without_pasted_secrets
from ground.model.errors import Invalid
from ground.model.tags import RESERVED, TAG_TYPES, conforms, type_of


def check_not_reserved(keys: Iterable[str]) -> None:
    """Raises Invalid for a tag that only Ground may write."""
    for key in keys:
        if key.startswith(RESERVED):
            raise Invalid(
                f'In tags, "{key}" is Ground\'s own: keys may not start with "{RESERVED}".'
            )


def check_structure(tx: Transaction, tags: Mapping[str, Any], structure: str | None) -> None:
    """Raises Invalid, naming each tag that violates the structure version."""
    if structure is None:
        return
    rules = tx.version(structure)
    if violations := structure_violations(tags, rules.tags):
        key = tx.item(rules.item).key
        raise Invalid(f'The tags break the structure "{key}": {"; ".join(violations)}.')


def structure_violations(tags: Mapping[str, Any], rules: Mapping[str, Any]) -> list[str]:
    """A clause for each tag that is missing or of the wrong type. Extra tags are allowed."""
    return [
        f'"{key}" must be of type {wanted}, '
        + (f"not {type_of(tags[key])}" if key in tags else "and is missing")
        for key, wanted in rules.items()
        if key not in tags or not conforms(tags[key], wanted)
    ]


def check_definition(tags: Mapping[str, Any]) -> None:
    """A structure's own tags map each key to the name of a type. Raises Invalid."""
    for key, wanted in tags.items():
        if wanted not in TAG_TYPES:
            raise Invalid(
                f'In a structure\'s tags, "{key}" must be one of: {", ".join(TAG_TYPES)}.'
            )


def masked_tags(tags: Mapping[str, Any]) -> dict[str, Any]:
    """A person's tags and descriptions, without any password or key that they pasted in."""

    def masked(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(masked, value))
        return without_pasted_secrets(value) if isinstance(value, str) else value

    return {key: masked(value) for key, value in tags.items()}
