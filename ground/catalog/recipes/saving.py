"""A recipe is stored as a script, and so has a script's history, diffs and place in lineage."""

from typing import TYPE_CHECKING

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.datasets.reads import script
from ground.catalog.ingest.registering import register_script
from ground.model.credentials import NO_ADDRESS, NO_CARD, code_without_secrets
from ground.model.dataset import Script
from ground.model.errors import Invalid

if TYPE_CHECKING:
    from ground.wrangling import Recipe


@operation("POST /recipes", "writer", status=201)
def save_recipe(ctx: Context, name: str, text: str, description: str | None = None) -> Script:
    """Save a recipe's file under a name, as a new version if it has changed."""
    from ground.wrangling import Recipe

    Recipe.parse(text)
    if code_without_secrets(text, "recipe") != text:
        raise Invalid(
            "This recipe contains an e-mail address, a card number or a secret, which the "
            "catalog does not keep. Run it from a file."
        )
    return register_script(ctx, name, text, "recipe", description=description)


@operation("POST /recipes/{name}/undo", "writer", status=201)
def undo_step(ctx: Context, name: str, step: int | None = None) -> Script:
    """Add a version of a recipe that lacks one step, by default the last."""
    from ground.wrangling.recipe import without_step

    saved = script(ctx, name)
    parse_saved_recipe(saved)
    return register_script(ctx, saved.name, without_step(saved.text, step), "recipe")


def parse_saved_recipe(saved: Script) -> "Recipe":
    """Raises Invalid if the script is not a recipe."""
    from ground.wrangling import Recipe

    if saved.language != "recipe":
        raise Invalid(f"{saved.name} is {saved.language} code, and not a recipe.")
    if NO_ADDRESS in saved.text or NO_CARD in saved.text:
        raise Invalid(f"A value in {saved.name} was masked. Run the recipe from its file.")
    return Recipe.parse(saved.text)
