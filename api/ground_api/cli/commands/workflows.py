"""What a script does."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from ground_api.cli.common import catalog, main, prints
from ground_api.cli.text import bold, clipped, dim, safe, table

if TYPE_CHECKING:
    from ground.model.script_lineage import ScriptLineage
    from ground.model.workflow import Workflow


def _operations(workflow: "Workflow") -> Iterator[str]:
    yield bold(workflow.script)
    rows = [(op.cell, op.line, op.name, op.uses, op.makes) for op in workflow.operations]
    yield from table(["cell", "line", "operation", "uses", "makes"], rows)
    if not rows:
        yield dim("It reads and writes nothing that could be followed.")


@main.command()
@click.argument("name")
@click.option("--version", help="The id of a past version of the script.")
@prints(_operations)
def workflow(**arguments: Any) -> "Workflow":
    """Show a cataloged script's operations, with what each uses and makes."""
    return catalog().workflow(**arguments)


def _flow(flow: "ScriptLineage") -> Iterator[str]:
    yield from (f"reads   {safe(name)}" for name in flow.inputs)
    yield from (f"writes  {safe(name)}" for name in flow.outputs)
    if not (flow.inputs or flow.outputs):
        yield dim("It reads and writes nothing that could be followed.")
    rows = [
        (
            f"{m.target_table}.{m.target_column}",
            f"{m.source_table}.{m.source_column}",
            m.line,
            clipped("" if m.copies else m.expression),
        )
        for m in flow.mappings
    ]
    if rows:
        yield ""
    yield from table(["column", "from", "line", "through"], rows)
    yield from (dim(f"unresolved  {safe(problem)}") for problem in flow.unresolved)


@main.command()
@click.argument("script")
@click.option("--dialect", help="Of its SQL, by sqlglot's name. [default: found by trying]")
@prints(_flow)
def flow(script: str, dialect: str | None) -> "ScriptLineage":
    """Show what a .sql, .py or .ipynb file reads and writes, with no catalog."""
    from ground.lineage import script_lineage

    return script_lineage(script, dialect)
