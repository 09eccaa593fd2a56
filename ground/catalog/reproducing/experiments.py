"""Proving what caused a fault, by making each change alone to the last good run."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ground.catalog.blame.blame import blame
from ground.catalog.core.operation import Client
from ground.catalog.datasets.reads import lookup
from ground.catalog.metamodel.diff import diff
from ground.catalog.metamodel.items import version
from ground.catalog.reproducing.plans import fault_plans
from ground.model.blame import Blame
from ground.model.errors import GroundError, Invalid
from ground.model.lineage import Place
from ground.model.projects import AUTHOR, COMMIT
from ground.model.reproduction import BuildPlan, FaultPlans, ScriptVersion, TableVersion

if TYPE_CHECKING:
    from ground.catalog.reproducing.building import Builder, Progress

# A change brings a fault if it alone goes this share of the way from the good run to the bad one.
MOST_OF_IT = 0.6
Change = tuple[ScriptVersion, ScriptVersion] | tuple[TableVersion, TableVersion]


def blame_by_running(
    client: Client, discrepancy_id: str, *, progress: "Progress" = lambda _: None
) -> Blame:
    """As `blame`, but where that is "unknown", try old code on new data and new code on old.

    The scripts run on this machine, in a temporary folder, as for `reproduce`.
    """
    from ground.catalog.reproducing.building import Builder

    found = client.call(blame, discrepancy_id)
    if found.verdict != "unknown":
        return found
    try:
        plans = client.call(fault_plans, discrepancy_id)
        with TemporaryDirectory() as folder:
            builder = Builder(client.connection.settings, progress)
            guilty, cleared = _try_each_change(builder, plans, Path(folder))
    except GroundError as error:
        return replace(found, reason=f"{found.reason} Running it could not tell. {error}")
    return _verdict(client, found, plans, guilty, cleared)


def _try_each_change(
    builder: "Builder", plans: FaultPlans, folder: Path
) -> tuple[list[Change], list[Change]]:
    """The changes that bring the fault alone, and the others. Raises Invalid if a run fails."""
    from ground.catalog.reproducing.building import Build
    from ground.catalog.reproducing.fault_metrics import fault_metric

    def result(plan: BuildPlan, name: object) -> Path:
        build = Build(builder, plan, folder / str(name))
        list(build.run())
        if build.problems:
            raise Invalid(next(iter(build.problems.values())))
        return build.path(plan.target)

    old, new = result(plans.good, "good"), result(plans.bad, "bad")
    measure = fault_metric(plans, old)
    good, bad = measure(old), measure(new)
    if not math.isfinite(bad - good) or math.isclose(good, bad):
        raise Invalid("When both runs are repeated, the fault does not show between them.")
    guilty, cleared = list[Change](), list[Change]()
    for number, (change, plan) in enumerate(_single_changes(plans.good, plans.bad)):
        try:
            share = (measure(result(plan, number)) - good) / (bad - good)
        except Invalid as error:
            raise Invalid(f"{change[1].name} cannot be changed alone: {error}") from None
        (guilty if share >= MOST_OF_IT else cleared).append(change)
    return guilty, cleared


def _single_changes(good: BuildPlan, bad: BuildPlan) -> Iterator[tuple[Change, BuildPlan]]:
    """The good plan with each script or source as it is in the bad one."""
    base = BuildPlan(good.target, bad.tables | good.tables, good.steps, good.not_rebuilt)
    base = replace(
        base, steps={id: s for id, s in bad.steps.items() if id not in good.tables} | good.steps
    )
    before = {script.name: script for script in good.scripts()}
    for script in bad.scripts():
        if (old := before.get(script.name, script)).text != script.text:
            # An edited script may read other tables.
            steps = {
                id: replace(step, inputs=bad.steps[id].inputs)
                for id, step in base.steps.items()
                if id in bad.steps and step.script == old
            }
            yield (old, script), replace(base, steps=base.steps | steps).with_script(script)
    for id, table in bad.tables.items():
        if id not in bad.steps and id not in good.steps and good.tables.get(id, table) != table:
            yield (good.tables[id], table), replace(base, tables=base.tables | {id: table})


def _verdict(
    client: Client, found: Blame, plans: FaultPlans, guilty: list[Change], cleared: list[Change]
) -> Blame:
    if len(guilty) != 1:
        shown = f"each of these brings it alone: {_listed(guilty)}" if guilty else ""
        shown = shown or f"none of these brings it alone: {_listed(cleared)}"
        return replace(found, reason=f"{found.reason} When the scripts are run again, {shown}.")
    old, new = guilty[0]
    item, tags = client.call(lookup, new.name).id, client.call(version, new.version or "").tags
    if isinstance(new, TableVersion) and item in plans.bad.not_rebuilt:
        shown = f"Running the scripts shows that it came through {new.name}."
        return replace(found, reason=f"{found.reason} {shown}")
    is_script = isinstance(new, ScriptVersion)
    tried = "new code on the old data" if is_script else "old code on the new data"
    reason = (
        f"The cause is {_listed(guilty)}, in version {new.version}. With that change alone, the "
        f"{tried} brings the fault to {plans.bad.tables[plans.bad.target].name}."
    )
    if cleared:
        reason += f" These do not: {_listed(cleared)}."
    return Blame(
        verdict="transform" if is_script else "source",
        origin=Place(item, new.name, version=new.version),
        path=(),
        reason=reason,
        how="observed",
        line=_first_edited_line(old, new),
        diff=client.call(diff, item, old.version, new.version).text if is_script else None,
        commit=tags.get(COMMIT),
        author=tags.get(AUTHOR),
    )


def _first_edited_line(old: object, new: object) -> int | None:
    if not (isinstance(old, ScriptVersion) and isinstance(new, ScriptVersion)):
        return None
    lines = zip_longest(old.text.splitlines(), new.text.splitlines())
    return next((number for number, (was, now) in enumerate(lines, 1) if was != now), None)


def _listed(changes: list[Change]) -> str:
    return ", ".join(
        f"the {'edit to' if isinstance(new, ScriptVersion) else 'new data in'} {new.name}"
        for _, new in changes
    )
