"""Querying and fixing data: `query`, `split` and `recipe`."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ground.model.errors import NotFound
from ground_api.cli.commands.profiling import is_file_or_url, part_option, table_of
from ground_api.cli.common import catalog, description_option, main, prints, suggest
from ground_api.text import bold, clipped, counted, dim, safe, table

if TYPE_CHECKING:
    import pyarrow as pa

    from ground.model.dataset import Script
    from ground.model.recipe import (
        AmbiguousSplit,
        Preview,
        RecipeRun,
        RecordedRun,
        RejectedValue,
        Suggestion,
    )
    from ground.wrangling import Recipe

SHOWN_ROWS, SHOWN_PROBLEMS = 15, 5

guard_option = click.option(
    "--guard/--no-guard",
    default=True,
    help="Put ' before CSV cells that a spreadsheet would run as formulas. [default: guard]",
)


def _file_of(source: str, part: str | None) -> tuple[str, str | None]:
    return (source, part) if is_file_or_url(source) else catalog().locate_table(source, part)


def _recipe_of(recipe: str) -> "Recipe":
    from ground.wrangling import Recipe

    return Recipe.load(recipe) if is_file_or_url(recipe) else catalog().recipe(recipe)


def _rewrite(path: Path, text: str) -> None:
    from ground.atomic_write import atomic_write

    with atomic_write(path.expanduser().resolve()) as file:
        file.write(text.encode())


@main.command()
@click.argument("text")
@click.argument("source", required=False)
@click.option("--output", "-o", type=Path, help="Write a .csv, .tsv, .jsonl or .parquet file.")
@click.option("--json", "as_json", is_flag=True, help="Print the rows as a JSON array.")
@guard_option
def query(text: str, source: str | None, output: Path | None, as_json: bool, guard: bool) -> None:
    """Answer a SELECT over a file or a dataset, however deeply it is nested.

    FROM stands for SOURCE, which may be given as NAME=PATH. Without one, FROM names the file or
    the dataset itself.

    \b
    ground query "SELECT id, SUM(INFLATE(lines).price) FROM data" orders.jsonl
    """
    from ground.tables.nested.values import JSON, to_text
    from ground.wrangling.querying import as_one_batch, notes_of, source_name

    name = source_name(text)
    answer = _answer(text, (source or name).removeprefix(f"{name}="), output, guard)
    if output:
        click.echo(f"Wrote {counted(len(answer), 'row')} to {safe(output)}.", err=True)
    elif as_json:
        click.echo(JSON.encode(answer.to_pylist(maps_as_pydicts="lossy")))
    else:
        rows = zip(
            *(to_text(column).to_pylist() for column in as_one_batch(answer).columns), strict=True
        )
        click.echo("\n".join(table([*map(safe, answer.column_names)], rows)) or "No rows.")
    for line in _notes(notes_of(answer)):
        click.echo(line, err=True)


def _answer(text: str, source: str, output: Path | None, guard: bool) -> "pa.Table":
    from ground.model.layout import Layout
    from ground.model.sources import is_in_database
    from ground.wrangling.querying import refuse_to_compute_on_masks, run_query

    if is_file_or_url(source):
        # The catalog passes the source's labels on to an output, and is not needed otherwise.
        if output is None or not _has_catalog():
            return run_query(text, source, output, guard=guard)
    elif is_in_database((known := catalog().dataset(source)).uri or ""):
        rows = table_of(source, None, Layout())
        labels = {c.name: c.label for c in known.columns if c.label}
        refuse_to_compute_on_masks(text, rows.schema, labels)
        return run_query(text, rows, output, guard=guard)
    return catalog().query(text, source, output, guard=guard)


def _has_catalog() -> bool:
    try:
        catalog(existing=True)
    except NotFound:
        return False
    return True


def _notes(notes: Sequence[str]) -> Iterator[str]:
    return (f"{dim('note')} {safe(note)}" for note in notes)


def _rejected_values(misfits: Sequence["RejectedValue"], count: int) -> Iterator[str]:
    if count:
        yield bold(f"{counted(count, 'value')} did not fit:")
        rows = ((m.step, m.row, m.column, clipped(m.value)) for m in misfits[:SHOWN_PROBLEMS])
        yield from table(("step", "row", "column", "value"), rows)


def _preview(shown: "Preview") -> Iterator[str]:
    rows = ([clipped(value, 40) for value in row] for row in shown.rows[:SHOWN_ROWS])
    yield from table([*map(safe, shown.columns)], rows)
    yield dim(f"{counted(len(shown.rows), 'row')} previewed.")
    yield from _notes(shown.notes)
    yield from _rejected_values(shown.misfits, len(shown.misfits))
    if flagged := shown.discrepancies:
        yield bold(f"{counted(len(flagged), 'discrepancy', 'discrepancies')} in the result:")
        examples = (
            (d.row, d.column, clipped(d.value, 24), d.reason) for d in flagged[:SHOWN_PROBLEMS]
        )
        yield from table(("row", "column", "value", "reason"), examples)
    if doubt := shown.ambiguous_split:
        yield from _question(doubt)


def _question(doubt: "AmbiguousSplit") -> Iterator[str]:
    from ground.wrangling.splitting.marking import marked

    place = f"row {doubt.row:,}" if doubt.row else "one value"
    yield bold(f"The examples allow two splits of {place}. It got the first. Add the right one:")
    for fields in doubt.splits:
        yield safe(f"  -e {shlex.quote(marked(doubt.value, fields))}")


@main.command()
@click.argument("source")
@click.argument("column")
@click.option(
    "--example",
    "-e",
    "examples",
    multiple=True,
    required=True,
    help="A value with each field in braces: '{12}{kg}'. Give two or three. "
    r"Write a brace of the value's own as \{ or \}.",
)
@click.option("--into", help="The new columns' names, with commas between them.")
@click.option("--save", type=Path, help="Add the step to this recipe file.")
@part_option
@prints(_preview)
def split(
    source: str,
    column: str,
    examples: tuple[str, ...],
    into: str | None,
    save: Path | None,
    part: str | None,
) -> "Preview":
    """Learn to split a column from examples, and preview the result.

    \b
    ground split pay.csv entry -e '{Taylor, Jane}, {$52,072}' -e '{Tony Smith}, {$900}'
    """
    from ground.wrangling import Recipe, preview, steps
    from ground.wrangling.recipe import read_recipe_file
    from ground.wrangling.splitting.marking import marked_examples

    marked = dict(marked_examples([each]).popitem() for each in examples)  # each must be marked
    count = min(map(len, marked.values()))
    names = into.split(",") if into else [f"{column}_{n}" for n in range(1, count + 1)]
    step = steps.Split(column, tuple(map(str.strip, names)), examples=marked)
    earlier = read_recipe_file(save).rstrip() if save and is_file_or_url(str(save)) else ""
    text = f"{earlier}\n\n{Recipe.of(step)}".lstrip()
    file, part = _file_of(source, part)
    shown = preview(Recipe.parse(text), file, part=part)
    if save:
        _rewrite(save, text)
    return shown


@main.group()
def recipe() -> None:
    """Preview, run and keep recipes. A RECIPE is a file, or the name of a saved one."""


@recipe.command("preview")
@click.argument("recipe")
@click.argument("source")
@click.option(
    "--rows", type=click.IntRange(1), default=1000, show_default=True, help="How many to read."
)
@part_option
@prints(_preview)
def preview_(recipe: str, source: str, rows: int, part: str | None) -> "Preview":
    """Show a recipe's result on the first rows of a table, and what looks wrong in it."""
    from ground.wrangling import preview

    file, part = _file_of(source, part)
    return preview(_recipe_of(recipe), file, part=part, rows=rows)


def _run(run: "RecipeRun") -> Iterator[str]:
    yield f"Wrote {counted(run.rows, 'row')} to {safe(run.output)}."
    yield from _notes(run.notes)
    yield from _rejected_values(run.misfits, run.misfit_count)
    if run.misfit_file:
        yield f"All are listed in {safe(run.misfit_file)}."
    if run.guarded:
        yield f"Put ' before {counted(run.guarded, 'cell')} that a spreadsheet would run."
    if run.dataset:
        yield f"\nNext: {suggest('discrepancies', run.dataset)}"


@recipe.command()
@click.argument("recipe")
@click.argument("source")
@click.argument("output")
@click.option("--no-record", is_flag=True, help="Catalog nothing, and record no lineage.")
@part_option
@guard_option
@prints(_run)
def run(
    recipe: str, source: str, output: str, no_record: bool, part: str | None, guard: bool
) -> "RecipeRun":
    """Run a recipe into a .csv, .tsv, .jsonl or .parquet file, and record its lineage."""
    from ground.wrangling import run_recipe

    if not no_record:
        return catalog().run_recipe(recipe, source, output, part=part, guard=guard)
    file, part = _file_of(source, part)
    return run_recipe(_recipe_of(recipe), file, output, part=part, guard=guard)


def _saved(saved: "Script") -> Iterator[str]:
    yield f"{bold(saved.name)} is at version {saved.version}."


@recipe.command()
@click.argument("file", type=Path)
@click.option("--name", help="To save it under. [default: the file's name]")
@description_option
@prints(_saved)
def save(file: Path, name: str | None, description: str | None) -> "Script":
    """Keep a recipe in the catalog, as a new version if it has changed."""
    from ground.wrangling.recipe import read_recipe_file

    return catalog().save_recipe(name or file.name, read_recipe_file(file), description)


def _text(result: dict[str, str]) -> Iterator[str]:
    yield safe(result["text"].rstrip(), lines=True)


@recipe.command()
@click.argument("recipe")
@click.argument("step", type=int, required=False)
@prints(_text)
def undo(recipe: str, step: int | None) -> dict[str, str]:
    """Take a step out of a recipe, by default the last, and print what is left."""
    from ground.wrangling.recipe import read_recipe_file, without_step

    if not is_file_or_url(recipe):
        return {"text": catalog().undo_step(recipe, step).text}
    text = without_step(read_recipe_file(recipe), step)
    _rewrite(Path(recipe), text)
    return {"text": text}


@recipe.command("compile")
@click.argument("recipe")
@prints(_text)
def compile_(recipe: str) -> dict[str, str]:
    """Print a Python script that runs a recipe without a catalog."""
    from ground.wrangling import compile_recipe

    return {"text": compile_recipe(_recipe_of(recipe))}


def _suggestions(suggestions: Sequence["Suggestion"]) -> Iterator[str]:
    """Printed as a recipe file, in which all but the steps that fix this table are comments."""
    for each in suggestions:
        about = each.name or each.column
        yield dim(safe(f"# {about}: {each.reason}" if about else f"# {each.reason}"))
        yield "" if each.name else safe(each.recipe, lines=True)
    if not suggestions:
        yield dim("# There is nothing to suggest.")


@recipe.command("suggest")
@click.argument("source")
@prints(_suggestions)
def suggest_(source: str) -> Any:
    """Print steps that would fix a table, and name the recipes that were run on similar ones."""
    import ground
    from ground.model.page import Page
    from ground.model.sources import source_uri
    from ground.wrangling import suggest as suggest_steps

    if not is_file_or_url(source):
        return catalog().suggestions(source)
    with suppress(NotFound):  # by its URI, since a relative path could match another table's name
        return catalog().suggestions(source_uri(source))
    found = ground.audit(source)
    return Page(suggest_steps(found, found.structures))


def _steps(run: "RecordedRun") -> Iterator[str]:
    yield f"{bold(run.recipe)} made {bold(run.output)} from {bold(run.source)}."
    for step in run.steps:
        yield f"{step.step}. {safe(step.summary)}"
        for target, sources in step.sources.items():
            yield dim(safe(f"   {target} <- {', '.join(sources) or 'no column'}"))
        if flagged := sum(replay.step == step.step for replay in run.replays):
            yield bold(f"   made {counted(flagged, 'flagged value')}")


@recipe.command("trace")
@click.argument("name")
@click.option("--version", help="The id of a past version of the dataset.")
@prints(_steps)
def trace(name: str, version: str | None) -> "RecordedRun":
    """Show how a recipe made a dataset, by step and by column."""
    return catalog().recipe_run(name, version)
