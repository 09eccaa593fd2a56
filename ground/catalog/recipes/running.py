"""The catalog's methods for recipes and queries, which run on the caller's machine."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ground.catalog.core.operation import Operations
from ground.catalog.ingest.reading import script_content
from ground.catalog.ingest.registering import Registering
from ground.catalog.quality.discrepancies import discrepancies
from ground.catalog.recipes.runs import inherited_labels, recipe_run, record_recipe_run
from ground.catalog.recipes.saving import save_recipe, steps_of, undo_step
from ground.catalog.recipes.suggestions import suggestions
from ground.model.dataset import Dataset, Script
from ground.model.errors import Conflict, Invalid, NotFound, Unreadable
from ground.model.lineage import Place
from ground.model.names import FILE, PART, canonical_uri
from ground.model.observation import Code
from ground.model.recipe import RecipeRun, RecordedRun

if TYPE_CHECKING:
    import pyarrow as pa

    from ground.wrangling import Recipe

Location = str | os.PathLike[str]


class Recipes(Operations):
    save_recipe = save_recipe
    undo_step = undo_step
    suggestions = suggestions
    recipe_run = recipe_run
    record_recipe_run = record_recipe_run
    discrepancies = discrepancies

    @property
    def _entries(self) -> Registering:
        """Without any idempotency key, which is for the record of the run itself."""
        return Registering(self.connection)

    def recipe(self, name: str, version: str | None = None) -> "Recipe":
        """The steps of a saved recipe. Raises NotFound, or Invalid if it is other code."""
        return steps_of(self._entries.script(name, version=version))

    def locate_table(self, source: Location, part: str | None = None) -> tuple[str, str | None]:
        """The file and part that a path, a URL or a dataset's name stands for."""
        location = os.fspath(source)
        if "://" in location or Path(location).expanduser().exists():
            return location, part
        known = self._entries.dataset(location)
        file, _, own_part = (known.uri or "").removeprefix(FILE).partition(PART)
        if not file or ("://" not in file and not Path(file).exists()):
            raise Invalid(
                f"{known.name} is in no one file: it is a database's table, is folded from several "
                "files, or has moved. Give a file, or wrangle it on its web page."
            )
        return file, part or own_part or None

    def query(
        self,
        text: str,
        source: Location | None = None,
        output: Location | None = None,
        *,
        guard: bool = True,
    ) -> "pa.Table":
        """Answer a SELECT over the dataset or the file that `source`, or else its FROM, names."""
        from ground.wrangling.querying import run_query, source_name

        file, part = self.locate_table(source or source_name(text))
        return run_query(text, file, output, part=part, guard=guard)

    def run_recipe(
        self,
        recipe: Location,
        source: Location,
        output: Location,
        *,
        part: str | None = None,
        guard: bool = True,
    ) -> RecipeRun:
        """Run a recipe, given as a file or by name, and record what it read, wrote and did.

        The recipe, the source and the output are all cataloged. The steps are replayed for each
        value that is flagged in the output, so that `blame` can name the one that made it.
        """
        from ground.wrangling import replay, run_recipe

        saved = self._saved(recipe)
        steps = steps_of(saved)
        file, part = self.locate_table(source, part)
        read = self._cataloged(file, part)
        run = run_recipe(steps, file, output, part=part, guard=guard)
        made = self._cataloged(run.output, None, inherited_labels(read, run))
        replays = replay(steps, file, self.discrepancies(made.id), part=part)
        if self._cataloged(file, part).version != read.version:
            read, replays = replace(read, version=None), ()
        via, origin, target = (Place(e.id, e.name, version=e.version) for e in (saved, read, made))
        self.record_recipe_run(
            RecordedRun(via, origin, target, run.source_columns, run.columns, run.steps, replays)
        )
        return replace(run, dataset=made.name)

    def _saved(self, recipe: Location) -> Script:
        from ground.wrangling.recipe import Recipe, read_recipe_file

        path = Path(recipe).expanduser()
        if not path.is_file():
            return self._entries.script(os.fspath(recipe))
        text = read_recipe_file(path)
        Recipe.parse(text)
        content, uri = script_content(Code(text, "recipe")), canonical_uri(str(path))
        return self._entries.script(
            self._entries.register_content(path.name, content, None, uri, path.stat().st_mtime)
        )

    def _cataloged(
        self, file: str, part: str | None, labels: dict[str, str] | None = None
    ) -> Dataset:
        uri, crawl = canonical_uri(file), partial(self._entries._crawl, file, inherited=labels)
        try:
            report = crawl(None)
        except Conflict:  # another source has its file name
            report = crawl(uri.partition("://")[2].lstrip("/"))
        if report.failed:
            raise Unreadable(str(report.failed[0]))
        try:
            return self._entries.dataset(uri + PART + part if part else uri)
        except NotFound:  # it has parts, and none is its main table
            names = sorted(report.added + report.changed + report.unchanged)
            if len(names) != 1:
                raise Invalid(
                    f"{file} holds several tables. Name one: {', '.join(names)}."
                ) from None
            return self._entries.dataset(names[0])
