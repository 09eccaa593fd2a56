"""Running recipes and queries on the caller's machine, and cataloging what they read and write."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ground.catalog.core.operation import Client
from ground.catalog.datasets.contents import script_content
from ground.catalog.datasets.reads import dataset, datasets, script
from ground.catalog.ingest.crawl import Crawl
from ground.catalog.ingest.registering import register_content
from ground.catalog.quality.discrepancies import discrepancies
from ground.catalog.recipes.runs import inherited_labels, record_recipe_run
from ground.catalog.recipes.saving import parse_saved_recipe
from ground.model.dataset import Dataset, Script
from ground.model.errors import Ambiguous, Conflict, Forbidden, Invalid, NotFound, Unreadable
from ground.model.lineage import Place
from ground.model.names import FILE, PART, canonical_uri
from ground.model.observation import Code
from ground.model.recipe import RecipeRun, RecordedRun
from ground.model.sources import is_in_database

if TYPE_CHECKING:
    import pyarrow as pa

    from ground.wrangling import Recipe

Location = str | os.PathLike[str]

PARTS_AT_ONCE = 20


def recipe(client: Client, name: str, version: str | None = None) -> "Recipe":
    """The steps of a saved recipe. Raises NotFound, or Invalid if it is other code."""
    return parse_saved_recipe(client.call(script, name, version=version))


def locate_table(
    client: Client, source: Location, part: str | None = None
) -> tuple[str, str | None]:
    """The file and part that a path, a URL or a dataset's name stands for."""
    location = os.fspath(source)
    if "://" in location or Path(location).expanduser().exists() or is_in_database(location):
        return location, part
    known = client.call(dataset, location)
    file, _, own_part = (known.uri or "").removeprefix(FILE).partition(PART)
    if not file or ("://" not in file and not Path(file).exists()):
        raise Invalid(
            f"{known.name} is in no one file: it is a database's table, spans several "
            "files, or has moved. Give a file, or wrangle it on its web page."
        )
    return file, part or own_part or None


def query(
    client: Client,
    text: str,
    source: Location | None = None,
    output: Location | None = None,
    *,
    guard: bool = True,
) -> "pa.Table":
    """Answer a SELECT over the dataset or the file that `source`, or else its FROM, names.

    If the dataset has labels, `output` is cataloged at once, so that its columns inherit them.
    """
    from ground.wrangling.querying import run_labelled_query, source_name

    file, part = locate_table(client, source or source_name(text))
    labels = {} if output is None else _labels_of(client, file, part)
    answer, derived = run_labelled_query(text, file, labels, output, part=part, guard=guard)
    if output is not None and derived:
        with suppress(Forbidden):  # a reader cannot catalog it; a crawl then goes by its values
            _catalog_file(Client(client.connection), os.fspath(output), None, dict(derived))
    return answer


def _labels_of(client: Client, file: str, part: str | None) -> dict[str, str]:
    try:
        known = client.call(dataset, canonical_uri(file) + (PART + part if part else ""))
    except (NotFound, Ambiguous):
        return {}
    return _labels_with_arrays(client, known)


def _labels_with_arrays(client: Client, known: Dataset) -> dict[str, str]:
    """A dataset's labels by column. An array is cataloged as a part, and has any label in that."""
    labels = {column.name: column.label for column in known.columns if column.label}
    prefix = cursor = known.name + PART  # datasets are listed in order of name
    while cursor.startswith(prefix):
        page = client.call(datasets, limit=PARTS_AT_ONCE, cursor=cursor)
        for part in (one for one in page if one.name.startswith(prefix)):
            found = (one.label for one in client.call(dataset, part.id).columns if one.label)
            if label := next(found, None):
                labels[part.name.removeprefix(prefix)] = label
        cursor = page.next or ""
    return labels


def run_recipe(
    client: Client,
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
    from ground import wrangling

    idempotent, client = client, Client(client.connection)  # only the run's record is keyed
    saved = _recipe_script(client, recipe)
    steps = parse_saved_recipe(saved)
    file, part = locate_table(client, source, part)
    read = _catalog_file(client, file, part)
    run = wrangling.run_recipe(steps, file, output, part=part, guard=guard)
    labels = inherited_labels(_labels_with_arrays(client, read), run)
    written = _catalog_file(client, run.output, None, labels)
    replays = wrangling.replay(steps, file, client.call(discrepancies, written.id), part=part)
    if _catalog_file(client, file, part).version != read.version:
        read, replays = replace(read, version=None), ()
    via, origin, target = (Place(e.id, e.name, version=e.version) for e in (saved, read, written))
    idempotent.call(
        record_recipe_run,
        RecordedRun(via, origin, target, run.source_columns, run.columns, run.steps, replays),
    )
    return replace(run, dataset=written.name)


def _recipe_script(client: Client, recipe: Location) -> Script:
    """The saved recipe of this name or, given a file, that file registered as a script."""
    from ground.wrangling.recipe import Recipe, read_recipe_file

    path = Path(recipe).expanduser()
    if not path.is_file():
        return client.call(script, os.fspath(recipe))
    text = read_recipe_file(path)
    Recipe.parse(text)
    content, uri = script_content(Code(text, "recipe")), canonical_uri(str(path))
    return client.call(
        script, client.call(register_content, path.name, content, None, uri, path.stat().st_mtime)
    )


def _catalog_file(
    client: Client, file: str, part: str | None, labels: dict[str, str] | None = None
) -> Dataset:
    """Crawl one file, and return its dataset."""
    uri = canonical_uri(file)
    try:
        report = Crawl(client, file, inherited=labels).run()
    except Conflict:  # another source has its file name
        report = Crawl(client, file, uri.partition("://")[2].lstrip("/"), inherited=labels).run()
    if report.failed:
        raise Unreadable(str(report.failed[0]))
    try:
        return client.call(dataset, uri + PART + part if part else uri)
    except NotFound:  # it has parts, and none is its main table
        names = sorted(report.added + report.changed + report.unchanged)
        if len(names) != 1:
            raise Invalid(f"{file} holds several tables. Name one: {', '.join(names)}.") from None
        return client.call(dataset, names[0])
