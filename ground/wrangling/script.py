"""A recipe as a Python script that needs the library, and no catalog."""

import math

import msgspec

from ground.wrangling.recipe import Recipe
from ground.wrangling.steps import Step

LINE_LENGTH = 100

_SCRIPT = '''\
"""Run a Ground recipe: python SCRIPT SOURCE OUTPUT"""

import sys

from ground import GroundError
from ground.wrangling import Recipe, run_recipe, steps

RECIPE = Recipe.of(
{steps})

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        run = run_recipe(RECIPE, sys.argv[1], sys.argv[2])
    except GroundError as error:
        sys.exit(str(error))
    print(f"Wrote {{run.rows}} rows to {{run.output}}.")
    for note in run.notes:
        print(note)
    if run.misfit_count:
        print(f"{{run.misfit_count}} values did not fit: see {{run.misfit_file}}.")
'''


def compile_recipe(recipe: Recipe) -> str:
    """The recipe as a Python script. Text from the recipe appears in it only as literals."""
    return _SCRIPT.format(steps="".join(map(_constructor, recipe.steps)))


def _constructor(step: Step) -> str:
    keys = (key for key in msgspec.to_builtins(step) if key != "do")
    arguments = [f"{key}={_literal(getattr(step, key))}" for key in keys]
    head = f"    steps.{type(step).__name__}("
    if len(line := f"{head}{', '.join(arguments)}),\n") <= LINE_LENGTH:
        return line
    return head + "".join(f"\n        {argument}," for argument in arguments) + "\n    ),\n"


def _literal(value: object) -> str:
    is_special = isinstance(value, float) and not math.isfinite(value)
    return f"float('{value}')" if is_special else repr(value)
