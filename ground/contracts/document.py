"""A YAML document whose every value knows its line, so that an error can name it."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from difflib import get_close_matches

import yaml

from ground.model.errors import Invalid, LimitExceeded

MAX_CHARACTERS = 5_000_000
MAX_DEPTH = 100
TYPO_SIMILARITY = 0.85
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """A node of the document, found under `key`. Each accessor raises Invalid if it is not so.

    Scalars stay as they are written, since YAML would read the country NO as false.
    """

    node: yaml.Node
    file: str
    key: str = "The contract"
    depth: int = 0
    # The fields of the nodes read so far, since a YAML alias repeats a node.
    _known: "dict[yaml.Node, dict[str, Value]]" = field(default_factory=dict)

    @property
    def line(self) -> int:
        return int(self.node.start_mark.line) + 1

    @property
    def is_null(self) -> bool:
        return self.node.tag == _NULL

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    def error(self, problem: str) -> Invalid:
        return Invalid(f"{self.file}:{self.line}: {problem}")

    @property
    def fields(self) -> "dict[str, Value]":
        """A mapping's fields that have a value."""
        if self.node not in self._known:
            self._known[self.node] = self._read_fields()
        return self._known[self.node]

    def _read_fields(self) -> "dict[str, Value]":
        if not self.is_mapping:
            raise self.error(f"{self.key} must be a mapping of keys to values.")
        own: dict[str, Value] = {}
        merged: dict[str, Value] = {}
        for key, node in self.node.value:
            name = self._child(key, "A key").text()
            if key.tag == _MERGE:
                for each in self._child(node, name).one_or_more():
                    merged = each.fields | merged
            elif name in own:
                raise self._child(key, name).error(f'"{name}" is given twice.')
            else:
                own[name] = self._child(node, name)
        return {name: value for name, value in (merged | own).items() if not value.is_null}

    def _child(self, node: yaml.Node, key: str) -> "Value":
        if self.depth >= MAX_DEPTH:
            raise self.error("This is nested in itself.")
        return Value(node, self.file, key, self.depth + 1, self._known)

    def get(self, key: str) -> "Value | None":
        return self.fields.get(key)

    def required(self, key: str) -> "Value":
        if found := self.get(key):
            return found
        raise self.error(f'{self.key} needs "{key}".')

    def text_of(self, key: str, default: str = "") -> str:
        return found.text() if (found := self.get(key)) else default

    def items_of(self, key: str) -> "list[Value]":
        return found.items() if (found := self.get(key)) else []

    def is_set(self, key: str) -> bool:
        if (word := self.text_of(key, "false").lower()) not in ("true", "false", "yes", "no"):
            raise self.fields[key].error(f"{key} must be true or false.")
        return word in ("true", "yes")

    def items(self) -> "list[Value]":
        if not isinstance(self.node, yaml.SequenceNode):
            raise self.error(f"{self.key} must be a list.")
        return [self._child(node, f"An item of {self.key}") for node in self.node.value]

    def one_or_more(self) -> "list[Value]":
        return self.items() if isinstance(self.node, yaml.SequenceNode) else [self]

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error(f"{self.key} must be a single value.")
        return str(self.node.value)

    def number(self) -> float:
        try:
            number = float({"true": "1", "false": "0"}.get(self.text(), self.text()))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.error(f"{self.key} must be a number.")
        return number

    def refuse_typos(self, known: Collection[str]) -> None:
        """A misspelt key would otherwise turn its rule off in silence."""
        for key in self.fields.keys() - set(known):
            if close := get_close_matches(key, known, 1, TYPO_SIMILARITY):
                raise self.fields[key].error(f'"{key}" is not a key here. Is it "{close[0]}"?')


def load_document(text: str, file: str) -> Value:
    """Raises Invalid with the line at which the text stops being YAML, and LimitExceeded."""
    if len(text) > MAX_CHARACTERS:
        raise LimitExceeded(f"{file}: a contract may have at most {MAX_CHARACTERS:,} characters.")
    try:
        depth = 0
        for event in yaml.parse(text, _LOADER):  # composing recurses in C, with no limit
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise LimitExceeded(f"{file}: a contract may nest {MAX_DEPTH} levels deep.")
        node = yaml.compose(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Invalid(f"{file}:{line}: This is not valid YAML: {error.problem}.") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Invalid(f"{file}:{line}: This is not valid YAML: {error.reason}.") from None
    if node is None:
        raise Invalid(f"{file}:1: The contract is empty.")
    return Value(node, file)
