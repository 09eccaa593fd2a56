"""Fix data: recipes of transforms, split by example, and queries over nested rows."""

from ground.wrangling import steps
from ground.wrangling.algebra.functions import register_function
from ground.wrangling.querying import query, run_query
from ground.wrangling.recipe import Recipe
from ground.wrangling.replaying import replay
from ground.wrangling.running import apply_recipe, preview, run_recipe
from ground.wrangling.script import compile_recipe
from ground.wrangling.splitting import learn_split
from ground.wrangling.suggesting import suggest

__all__ = [
    "Recipe",
    "apply_recipe",
    "compile_recipe",
    "learn_split",
    "preview",
    "query",
    "register_function",
    "replay",
    "run_query",
    "run_recipe",
    "steps",
    "suggest",
]
