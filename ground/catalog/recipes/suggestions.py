"""Suggested recipes: steps that fix a dataset, and recipes that ran on similar tables."""

from collections.abc import Iterator

from ground.catalog.core.context import Context
from ground.catalog.core.names import names_of
from ground.catalog.core.operation import operation
from ground.catalog.core.records.recipes import RECIPE_USES, RecipeUse
from ground.catalog.datasets.reads import dataset, script
from ground.catalog.quality.discrepancies import discrepancies
from ground.catalog.recipes.saving import parse_saved_recipe
from ground.model.dataset import Dataset, Script
from ground.model.errors import Invalid
from ground.model.page import Page
from ground.model.recipe import Suggestion

MIN_SIMILARITY = 0.5  # the Jaccard similarity of two tables' column names
MAX_RECIPES = 10


@operation("GET /datasets/{name}/suggestions")
def suggestions(ctx: Context, name: str) -> Page[Suggestion]:
    """Steps that would fix a dataset, worst problem first; then recipes run on similar tables."""
    from ground.wrangling import suggest

    table = dataset(ctx, name)
    structures = {column.name: column.structure for column in table.columns if column.structure}
    return Page([*suggest(discrepancies(ctx, table.id), structures), *_run_by_others(ctx, table)])


def _run_by_others(ctx: Context, table: Dataset) -> Iterator[Suggestion]:
    columns = {column.name for column in table.columns}

    def similarity(use: RecipeUse) -> float:
        return len(columns.intersection(use.columns)) / max(len(columns.union(use.columns)), 1)

    similar = [use for _, use in RECIPE_USES.scan(ctx.store) if similarity(use) >= MIN_SIMILARITY]
    names = names_of(ctx.store, {id for use in similar for id in (use.recipe, use.source)})
    closest: dict[str, RecipeUse] = {}
    for use in sorted(similar, key=lambda u: (-similarity(u), names[u.recipe], names[u.source])):
        closest.setdefault(use.recipe, use)
    for use in list(closest.values())[:MAX_RECIPES]:
        saved = script(ctx, use.recipe)
        if not saved.removed and _applies_to(saved, table):
            shared = f"{len(columns.intersection(use.columns))} of these {len(columns)} columns"
            reason = f"{use.author} ran it on {names[use.source]}, which has {shared}."
            yield Suggestion(reason, saved.text, name=saved.name)


def _applies_to(saved: Script, table: Dataset) -> bool:
    """Whether a recipe runs on an empty table with these columns."""
    import pyarrow as pa

    from ground.wrangling import apply_recipe

    empty = pa.table({column.name: pa.array([], pa.string()) for column in table.columns})
    try:
        apply_recipe(parse_saved_recipe(saved), empty)
    except Invalid:
        return False
    return True
