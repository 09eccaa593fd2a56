"""Scripts, declared schemas and annotations, in the form in which they are recorded."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from xxhash import xxh3_128_hexdigest

from ground.catalog.metamodel.constraints import check_not_reserved, masked_tags
from ground.model import dataset as tag
from ground.model.codec import encode
from ground.model.credentials import code_without_secrets
from ground.model.dataset import Declared
from ground.model.errors import Invalid, LimitExceeded
from ground.model.names import checked_name
from ground.model.observation import Code, Content
from ground.model.tags import Tags

MAX_SCRIPT_CHARACTERS = 20_000_000


def declared_content(columns: Sequence[Declared]) -> Content:
    """A dataset that is known by its schema alone."""
    names = tuple(checked_name(column.name, "A name in columns") for column in columns)
    if len(set(names)) < len(names):
        raise Invalid("Two of the columns have the same name.")
    types = tuple(column.data_type for column in columns)
    return Content("dataset", xxh3_128_hexdigest(encode(columns)), columns=names, data_types=types)


def script_content(code: Code) -> Content:
    """A script as it is stored. Its lineage waits until the tables that it names are known."""
    if len(code.text) > MAX_SCRIPT_CHARACTERS:
        raise LimitExceeded(f"A script may have at most {MAX_SCRIPT_CHARACTERS:,} characters.")
    code = replace(code, text=code_without_secrets(code.text, code.language))
    return Content("script", xxh3_128_hexdigest(encode(code)), code=code)


def recipe_step_lines(text: str) -> dict[int, int]:
    """The line of a recipe's text on which each step starts, by the step's number."""
    from ground.wrangling.recipe import step_lines

    return dict(enumerate(step_lines(text), 1))


def annotation_tags(
    description: str | None = None,
    owner: str | None = None,
    tags: Mapping[str, Any] | list[str] | None = None,
) -> dict[str, Any]:
    """A user's annotations as tags. Raises Invalid for a reserved key."""
    parsed = dict(Tags.parse(tags or {}))
    check_not_reserved(parsed)
    given = {tag.DESCRIPTION: description, tag.OWNER: owner and owner.strip()}
    return masked_tags(parsed | {key: value for key, value in given.items() if value is not None})
