"""The runs of recipes."""

from dataclasses import dataclass

from ground.catalog.core.space import ReadersOf, Space
from ground.model.recipe import RecordedRun


@dataclass(frozen=True, slots=True)
class RecipeUse:
    """A record that somebody ran a recipe on a table with these columns."""

    recipe: str
    source: str
    columns: tuple[str, ...]
    author: str


# By the version in which the output's data arrived.
RECIPE_RUNS = Space(
    "recipe_runs",
    RecordedRun,
    visible_to=ReadersOf(key=(0,), value=lambda run: [run.recipe.id, run.source.id, run.output.id]),
)
# By recipe and source.
RECIPE_USES = Space("recipe_uses", RecipeUse, visible_to=ReadersOf(key=(0, 1)))
# By output: the lineage edge of its last run.
RECIPE_EDGES = Space("recipe_edges", str, visible_to=ReadersOf(key=(0,), value=lambda edge: [edge]))
