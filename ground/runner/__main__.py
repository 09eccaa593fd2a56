"""`python -m ground.runner SCRIPT`, from the top of a folder that `ground reproduce` wrote."""

import os
from pathlib import Path

import click

from ground.model.errors import GroundError
from ground.model.names import language_of


@click.command()
@click.argument("script", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--in", "start", default=".", help="The folder that its relative paths start from.")
@click.option("--read", nargs=2, multiple=True, metavar="TABLE FILE")
@click.option("--write", nargs=2, multiple=True, metavar="TABLE FILE")
@click.option("--expect", nargs=2, multiple=True, metavar="FILE DIGEST")
@click.option("--engine", type=click.Choice(["duckdb", "sqlite"]), help="[default: either]")
@click.option("--not-from", multiple=True, metavar="FOLDER", help="Data that it must not read.")
def main(
    script: Path,
    start: str,
    read: tuple[tuple[str, str], ...],
    write: tuple[tuple[str, str], ...],
    expect: tuple[tuple[str, str], ...],
    engine: str | None,
    not_from: tuple[str, ...],
) -> None:
    """Run a SQL script, a Python script or a recipe, which may write only in this folder."""
    root = Path.cwd().resolve()
    reads, writes = ({table: root / file for table, file in pairs} for pairs in (read, write))
    os.chdir(start)
    try:
        if (language := language_of(script.name)) == "sql":
            from ground.runner.sql import run_sql

            digests = {root / file: digest for file, digest in expect}
            click.echo(run_sql(script, root, reads, writes, digests, engine))
        elif language == "python":
            from ground.runner.python import run_python

            run_python(script, root, [Path(folder).resolve() for folder in not_from])
        else:
            from ground.wrangling import Recipe, run_recipe

            ((part, source),), (output,) = reads.items(), writes.values()
            recipe = Recipe.parse(script.read_text(encoding="utf-8"))
            run_recipe(recipe, source, output, part=part or None)
    except GroundError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
