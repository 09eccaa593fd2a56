"""Which versions of which scripts and inputs made a version, back to its sources."""

from collections import deque

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.symptoms import symptom_of
from ground.catalog.core.context import Context
from ground.catalog.core.entries import modified
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.lineage import SCRIPT_LINKS, ScriptLinks
from ground.catalog.lineage.linking import version_when_written
from ground.catalog.metamodel.items import version_at
from ground.catalog.quality.discrepancies import find_discrepancy
from ground.model.dataset import DIGEST, NAME, URI, content_version
from ground.model.errors import Forbidden, Invalid, LimitExceeded
from ground.model.graph import Version
from ground.model.lineage import MODULE_VERSIONS
from ground.model.reproduction import (
    BuildPlan,
    BuildStep,
    FaultKind,
    FaultPlans,
    ScriptVersion,
    TableVersion,
)

MAX_TABLES = 10_000

Versions = dict[str, str | None]  # by item


@operation("GET /datasets/{name}/build-plan")
def build_plan(ctx: Context, name: str, version: str | None = None) -> BuildPlan:
    """The scripts and inputs that made a version of a dataset, each as it was then."""
    named = resolve(ctx.store, name, "dataset")
    state = version_at(ctx, named.id, named.name, None, version)
    history = HistoryLoader(ctx.unrestricted().store)
    return _plan(ctx, history, history.versions[content_version(state)])


@operation("GET /discrepancies/{discrepancy_id}/build-plans")
def fault_plans(ctx: Context, discrepancy_id: str) -> FaultPlans:
    """What made the first version that has a discrepancy, and the version before it."""
    version, flagged = find_discrepancy(ctx.store, discrepancy_id)
    history = HistoryLoader(ctx.unrestricted().store)
    bad = history.versions.get(flagged.since) or version
    if (good := history.previous(bad)) is None:
        raise Invalid(f"{flagged.dataset} has always had it, so there is no good run to go by.")
    symptom = symptom_of(history, bad, flagged)
    kinds: dict[str, FaultKind] = {"value": "value", "duplicates": "duplicates", "schema": "type"}
    kind = symptom.change.metric if symptom.change else kinds.get(symptom.kind, "value")
    kind = "rewritten" if flagged.cause == "rewritten" else kind
    plans = (_plan(ctx, history, one) for one in (good, bad))
    return FaultPlans(next(plans), next(plans), kind, symptom.column, symptom.value)


def _plan(ctx: Context, history: HistoryLoader, target: Version) -> BuildPlan:
    """A folder holds one version of each file, so the nearest to the target is the one kept."""
    plan, chosen = BuildPlan(target.item, {}), Versions({target.item: target.id})
    waiting = deque([target.item])
    while waiting:
        id = waiting.popleft()
        made = history.versions.get(chosen[id])
        plan.tables[id] = _table(history, id, made)
        if made is None or not history.is_derived(made):
            continue
        try:
            step, needed = _step(history, made)
            for item, version in needed.items():
                if chosen.get(item, version) != version or item == id:
                    raise Invalid(f"It was made from another version of {history.names[item]}.")
        except Invalid as error:
            plan.not_rebuilt[id] = str(error)
            continue
        plan.steps[id] = step
        waiting += (item for item in step.inputs if item not in chosen)
        chosen |= needed
        if len(chosen) > MAX_TABLES:
            raise LimitExceeded(f"More than {MAX_TABLES:,} tables and scripts went into it.")
    if ctx.unfiltered and chosen.keys() - ctx.store.items(chosen).keys():
        raise Forbidden(f"{history.names[target.item]} is made from something that you can't see.")
    return plan


def _step(history: HistoryLoader, made: Version) -> tuple[BuildStep, Versions]:
    """The run that wrote a version, and all that it needs. Raises Invalid if that is unknown."""
    inputs = history.inputs(made)
    scripts = {one.script_version for one in inputs}
    if len(scripts) > 1:
        raise Invalid("Several scripts write it, and their order is not known.")
    if not (ran := next(iter(scripts), None)) or not history.code.get(ran):
        raise Invalid("The catalog has no code of the run that wrote it.")
    read = Versions((one.dataset, one.version) for one in inputs)
    # The script also reads whatever its other outputs are made from.
    links = SCRIPT_LINKS.get(history.store, ran) or ScriptLinks()
    for id in set(links.inputs).difference(links.outputs, read):
        read[id] = version_when_written(history.store, id, made).version
    codes = [
        history.versions[id] for id in (ran, *inputs[0].edge_version.tags.get(MODULE_VERSIONS, ()))
    ]
    script, *modules = (_script(history, version) for version in codes)
    step = BuildStep(script, tuple(sorted(read)), tuple(modules))
    return step, read | {version.item: version.id for version in codes}


def _table(history: HistoryLoader, id: str, version: Version | None) -> TableVersion:
    if version is None:
        return TableVersion(history.names[id])
    tags, written = version.tags, modified(version)
    time = written.timestamp() if written else None
    return TableVersion(tags[NAME], version.id, tags.get(URI), tags.get(DIGEST, ""), time)


def _script(history: HistoryLoader, version: Version) -> ScriptVersion:
    code = history.code[version.id]
    return ScriptVersion(version.tags[NAME], version.id, code.text, code.language)
