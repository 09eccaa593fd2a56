"""A catalog's settings: one TOML file, which the environment can override."""

import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ground.model.errors import Invalid

T = TypeVar("T")

FILE_NAME = "ground.toml"
OVERRIDE = "GROUND__"  # GROUND__NEO4J__ADDRESS overrides `address` under [neo4j]
SECTIONS = (
    *("sources", "analysis", "search", "retention", "tasks", "web", "smtp", "webhooks"),
    *("sign_in", "ldap", "oidc", "kerberos", "neo4j", "kafka", "elasticsearch", "worker"),
)
TYPO_SIMILARITY = 0.75  # a section name this close to one of ours is a typo, not a plugin's

_type_info: Callable[[Any], msgspec.inspect.Type] = cache(msgspec.inspect.type_info)


@dataclass(frozen=True, slots=True)
class Settings:
    """Each part of Ground declares the type of its own section, and asks for it by name.

    `folder` holds the file, and relative paths start from it.
    """

    folder: Path = Path()
    values: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Settings":
        """Read a file, if it is there. Raises Invalid if it is not TOML."""
        try:
            values = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        except (OSError, ValueError) as error:
            raise Invalid(f"Cannot read the settings in {path}: {error}.") from None
        for name, value in os.environ.items():
            if name.startswith(OVERRIDE):
                *tables, key = name.removeprefix(OVERRIDE).lower().split("__")
                table = values
                for part in tables:
                    if not isinstance(table := table.setdefault(part, {}), dict):
                        raise Invalid(f'{name} needs "{part}" to be a table in the settings.')
                table[key] = value
        for name in values.keys() - SECTIONS:
            _refuse_if_misspelt(name)
        return cls(path.parent, values)

    def section(self, name: str, wanted: type[T]) -> T:
        """A section as a dataclass, or as a dict of them. Raises Invalid, naming the setting."""
        given = self.values.get(name, {})
        try:
            given = given and _with_lists(given, _type_info(wanted))
            section = msgspec.convert(given, wanted, strict=False)
        except msgspec.DecodeError as error:
            raise Invalid(f"In the settings, [{name}] is not valid: {error}.") from None
        _refuse_unknown(given, section, name)
        return section


def resolve_secret(reference: str) -> str:
    """The credential that `env:NAME` or `file:PATH` refers to. Raises Invalid."""
    scheme, _, place = reference.partition(":")
    if scheme == "env" and place in os.environ:
        return os.environ[place]
    if scheme == "file" and Path(place).is_file():
        return Path(place).read_text("utf-8").strip()
    if scheme in ("env", "file"):
        raise Invalid(f"The settings refer to the credential {reference}, which is not there.")
    raise Invalid("A credential in the settings must be a reference: env:NAME or file:PATH.")


def _with_lists(given: object, wanted: msgspec.inspect.Type) -> object:
    """The environment holds only text, so a list there is a JSON array, or has commas."""
    match given, wanted:
        case str() as text, msgspec.inspect.CollectionType():
            if text.startswith("["):
                return msgspec.json.decode(text)
            return [item.strip() for item in text.split(",") if item.strip()]
        case dict() as table, msgspec.inspect.DataclassType(fields=known):
            types = {each.name: each.type for each in known}
            return {k: _with_lists(v, types[k]) if k in types else v for k, v in table.items()}
        case dict() as table, msgspec.inspect.DictType(value_type=each_type):
            return {key: _with_lists(value, each_type) for key, value in table.items()}
    return given


def _refuse_if_misspelt(name: str) -> None:
    from difflib import get_close_matches

    if meant := get_close_matches(name.lower(), SECTIONS, 1, TYPO_SIMILARITY):
        raise Invalid(f"The settings have a table [{name}]. Did you mean [{meant[0]}]?")


def _refuse_unknown(given: object, parsed: object, place: str) -> None:
    """A misspelt setting would otherwise be silently ignored."""
    if is_dataclass(parsed):
        parsed = {field.name: getattr(parsed, field.name) for field in fields(parsed)}
    if isinstance(given, dict) and isinstance(parsed, dict):
        for key, value in given.items():
            if key not in parsed:
                raise Invalid(f'[{place}] has no setting "{key}". It has: {", ".join(parsed)}.')
            _refuse_unknown(value, parsed[key], f"{place}.{key}")
