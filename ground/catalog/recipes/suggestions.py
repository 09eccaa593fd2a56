"""What to run on a dataset: steps that mend its discrepancies, and what others ran on its like."""

from collections.abc import Iterator

from ground.catalog.core.context import Context
from ground.catalog.core.names import names_of
from ground.catalog.core.operation import operation
from ground.catalog.core.records.recipes import RECIPE_USES, RecipeUse
from ground.catalog.datasets.reads import dataset, script
from ground.catalog.quality.discrepancies import discrepancies
from ground.catalog.recipes.saving import steps_of
from ground.model.dataset import Dataset, Script
from ground.model.errors import Invalid
from ground.model.page import Page
from ground.model.recipe import Suggestion

# Two tables are alike if this share of the columns in either are in both.
ALIKE = 0.5
MOST_RECIPES = 10


@operation("GET /datasets/{name}/suggestions")
def suggestions(ctx: Context, name: str) -> Page[Suggestion]:
    """Steps that would mend a dataset, worst fault first; then recipes run on tables like it."""
    from ground.wrangling import suggest

    table = dataset(ctx, name)
    structures = {column.name: column.structure for column in table.columns if column.structure}
    return Page([*suggest(discrepancies(ctx, table.id), structures), *_run_by_others(ctx, table)])


def _run_by_others(ctx: Context, table: Dataset) -> Iterator[Suggestion]:
    columns = {column.name for column in table.columns}

    def likeness(use: RecipeUse) -> float:
        return len(columns.intersection(use.columns)) / max(len(columns.union(use.columns)), 1)

    alike = [use for _, use in RECIPE_USES.scan(ctx.store) if likeness(use) >= ALIKE]
    names = names_of(ctx.store, {id for use in alike for id in (use.recipe, use.source)})
    closest: dict[str, RecipeUse] = {}
    for use in sorted(alike, key=lambda u: (-likeness(u), names[u.recipe], names[u.source])):
        closest.setdefault(use.recipe, use)
    for use in list(closest.values())[:MOST_RECIPES]:
        saved = script(ctx, use.recipe)
        if not saved.removed and _suits(saved, table):
            shared = f"{len(columns.intersection(use.columns))} of these {len(columns)} columns"
            reason = f"{use.author} ran it on {names[use.source]}, which has {shared}."
            yield Suggestion(reason, saved.text, name=saved.name)


def _suits(saved: Script, table: Dataset) -> bool:
    import pyarrow as pa

    from ground.wrangling import apply_recipe

    empty = pa.table({column.name: pa.array([], pa.string()) for column in table.columns})
    try:
        apply_recipe(steps_of(saved), empty)
    except Invalid:
        return False
    return True
