"""Recording a recipe's runs: observed lineage, and the step that caused each discrepancy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.records.recipes import RECIPE_EDGES, RECIPE_RUNS, RECIPE_USES, RecipeUse
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.contents import recipe_step_lines
from ground.catalog.lineage.edges import VersionRef, drop_edge, put_edge
from ground.catalog.lineage.label_propagation import carries_values
from ground.catalog.metamodel.items import version_at
from ground.model.credentials import code_without_secrets
from ground.model.dataset import content_version
from ground.model.errors import NotFound
from ground.model.lineage import Link, Place, Role
from ground.model.names import paths_overlap
from ground.model.recipe import RecipeRun, RecordedRun, StepLineage
from ground.model.script_lineage import STAR

MAX_EXPRESSION_LENGTH = 500


@operation("POST /recipe-runs", "writer", status=201, body="run")
def record_recipe_run(ctx: Context, run: RecordedRun) -> RecordedRun:
    """Record which versions a run read and wrote, and what each step did to the columns.

    A source with no version is one that changed during the run.
    """
    run = replace(
        run,
        recipe=_resolve_place(ctx, run.recipe, "script"),
        source=_resolve_place(ctx, run.source, "dataset"),
        output=_resolve_place(ctx, run.output, "dataset"),
        steps=tuple(
            replace(step, summary=code_without_secrets(step.summary, "recipe"))
            for step in run.steps
        ),
    )
    code = CODE.get(ctx.store, run.recipe.version or "")
    if code is None or run.output.version is None:
        raise NotFound("A run needs the versions of its recipe and its output.")
    links = list(_links(run, recipe_step_lines(code.text)))

    def plan(tx: Transaction) -> None:
        source, output, via = (
            VersionRef(p.id, p.version) for p in (run.source, run.output, run.recipe)
        )
        edge = put_edge(tx, source, output, via, "observed", links, fed=True)
        if (earlier := tx.get(RECIPE_EDGES, output.id)) and earlier != edge:
            drop_edge(tx, earlier)
        tx.put(RECIPE_EDGES, output.id, edge)
        tx.put(RECIPE_RUNS, output.version or "", run)
        use = RecipeUse(via.id, source.id, run.source_columns, ctx.caller.name)
        tx.put(RECIPE_USES, f"{via.id}\n{source.id}", use)

    ctx.write(plan)
    return run


@operation("GET /datasets/{name}/recipe-run")
def recipe_run(ctx: Context, name: str, version: str | None = None) -> RecordedRun:
    """The run of a recipe that made a dataset, step by step."""
    named = resolve(ctx.store, name, "dataset")
    content_id = content_version(version_at(ctx, named.id, named.name, None, version))
    if (run := RECIPE_RUNS.get(ctx.store, content_id)) is None:
        raise NotFound(f"No recipe is known to have made this version of {named.name}.")
    return run


def inherited_labels(labels: Mapping[str, str], run: RecipeRun) -> dict[str, str]:
    """The labels that a run's output inherits. It is cataloged before its lineage exists."""
    return {
        link.target: label
        for link in filter(carries_values, _links(run, {}))
        for column, label in labels.items()
        if paths_overlap(link.source, column)
    }


def _resolve_place(ctx: Context, place: Place, type: str) -> Place:
    """The place as the catalog knows it, at the version in which its content arrived."""
    named = resolve(ctx.store, place.id, type)
    state = place.version and version_at(ctx, named.id, named.name, None, place.version)
    return Place(named.id, named.name, version=content_version(state) if state else None)


def _links(run: RecordedRun | RecipeRun, lines: dict[int, int]) -> Iterator[Link]:
    """Join the steps' lineage into links from the source's columns to the output's."""
    # For each column so far: the source's columns behind it, and the steps that changed them.
    origins: dict[str, dict[str, tuple[int, ...]]] = {
        name: {name: ()} for name in run.source_columns
    }
    for index, step in enumerate(run.steps):
        for source in {s: None for name in step.deciding for s in origins.get(name, ())}:
            yield Link(source, STAR, "indirect", _summarise([step]), lines.get(step.step, 0))
        origins |= {
            target: {
                s: (*path, index) for name in names for s, path in origins.get(name, {}).items()
            }
            for target, names in step.sources.items()
        }
    for target in run.columns:
        for source, path in origins.get(target, {}).items():
            steps = [run.steps[index] for index in path]
            changing = [step for step in steps if not step.copies]
            role: Role = "derive" if changing else "copy"
            if any(step.aggregates for step in steps):
                role = "aggregate"
            line = lines.get((changing or steps)[-1].step, 0) if steps else 0
            yield Link(source, target, role, _summarise(steps), line)


def _summarise(steps: Sequence[StepLineage]) -> str:
    return "; ".join(f"step {step.step}: {step.summary}" for step in steps)[:MAX_EXPRESSION_LENGTH]
