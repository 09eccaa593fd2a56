"""A recipe: a list of steps, and the TOML file that holds it."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import msgspec
import pyarrow as pa

from ground.model.errors import Invalid, LimitExceeded
from ground.tables.files import reading
from ground.wrangling.algebra.did_you_mean import no_such
from ground.wrangling.steps import STEPS, Step

MAX_STEPS = 500
MAX_LENGTH = 1_000_000

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_HEADER = re.compile(r"\s*\[\[\s*step\s*\]\]")


class StepFailed(Invalid):
    """A step cannot be read or does not suit the data. The message gives its number."""


@contextmanager
def at_step(number: int, verb: str) -> Iterator[None]:
    """Add the step's number to any error that the block raises."""
    try:
        yield
    except StepFailed:
        raise
    except (Invalid, LimitExceeded, msgspec.ValidationError, pa.ArrowException) as error:
        raise StepFailed(f"Step {number} ({verb}): {error}") from error


@dataclass(frozen=True, slots=True)
class Recipe:
    """Steps that turn one table into another. It works on any table with the same columns."""

    steps: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        if len(self.steps) > MAX_STEPS:
            raise LimitExceeded(f"A recipe may have up to {MAX_STEPS} steps.")
        for number, step in enumerate(self.steps, 1):
            with at_step(number, step.verb):
                step.expressions()

    @classmethod
    def of(cls, *steps: Step) -> Self:
        return cls(steps)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a recipe's file. Raises Invalid, with the step's number where there is one."""
        if len(text) > MAX_LENGTH:
            raise LimitExceeded(f"A recipe may have up to {MAX_LENGTH:,} characters.")
        try:
            document = tomllib.loads(text.encode().decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise Invalid(f"The recipe is not TOML: {error}.") from error
        steps = document.pop("step", [])
        if document or not isinstance(steps, list) or not all(isinstance(s, dict) for s in steps):
            raise Invalid("A recipe holds nothing but steps, each headed [[step]].")
        return cls(tuple(read_step(keys, number) for number, keys in enumerate(steps, 1)))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Raises Unreadable or Invalid."""
        return cls.parse(read_recipe_file(path))

    def then(self, *steps: Step) -> "Recipe":
        return Recipe((*self.steps, *steps))

    def undo(self, number: int | None = None) -> "Recipe":
        """The recipe without one step, by default the last."""
        number = len(self.steps) if number is None else number
        if not 1 <= number <= len(self.steps):
            raise Invalid(f"There is no step {number}: the recipe has {len(self.steps)}.")
        return Recipe(self.steps[: number - 1] + self.steps[number:])

    def __str__(self) -> str:
        """The recipe's file."""
        return "\n".join("\n".join(["[[step]]", *_settings(step), ""]) for step in self.steps)


def read_recipe_file(path: str | os.PathLike[str]) -> str:
    """Raises Unreadable."""
    with reading(os.fspath(path)):
        return Path(path).expanduser().read_text("utf-8-sig")


def read_step(keys: Mapping[str, Any], number: int = 1) -> Step:
    """A step from its keys, as a file or a form gives them. Raises Invalid."""
    verb = str(keys.get("do", ""))
    with at_step(number, verb):
        if verb not in STEPS:
            raise no_such("transform", verb, list(STEPS))
        if "column" in keys and "columns" in STEPS[verb].__struct_fields__:
            keys = {"columns": [keys["column"]]} | {k: v for k, v in keys.items() if k != "column"}
        return msgspec.convert(keys, STEPS[verb])


def step_summary(step: Step) -> str:
    """A step on one line."""
    return f"{step.verb} {', '.join(_settings(step)[1:])}"


def step_lines(text: str) -> list[int]:
    """The line of a recipe's file on which each step starts."""
    return [number for number, line in enumerate(text.split("\n"), 1) if _HEADER.match(line)]


def without_step(text: str, number: int | None = None) -> str:
    """A recipe's file with one step undone, keeping its layout and comments where it can."""
    recipe = Recipe.parse(text)
    undone, lines, starts = recipe.undo(number), text.split("\n"), step_lines(text)
    if len(starts) != len(recipe.steps):
        return str(undone)
    edges = [start - 1 for start in starts]
    for index in range(1, len(edges)):  # a comment above a step belongs to it
        while lines[edges[index] - 1].lstrip().startswith("#"):
            edges[index] -= 1
    start, end = list(pairwise([*edges, len(lines)]))[(number or len(edges)) - 1]
    return "\n".join(lines[:start] + lines[end:])


def _settings(step: Step) -> list[str]:
    """A step's TOML assignments, of which the first is `do`."""
    return [f"{key} = {_toml(value)}" for key, value in msgspec.to_builtins(step).items()]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (
            f"{key if _BARE_KEY.fullmatch(key) else _toml(key)} = {_toml(item)}"
            for key, item in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"  # a pattern reads better without doubled backslashes
    if isinstance(value, float):
        return repr(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
