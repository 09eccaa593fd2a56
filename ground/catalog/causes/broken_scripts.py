"""Noticing that a script can no longer write its tables, where nothing reports its runs.

Code is only read, so this may be mistaken. A table that is written again always passes.
"""

from collections.abc import Collection
from functools import partial

from ground.catalog.blame.failed_runs import SCRIPT_CHECK, is_broken_script, removed_inputs
from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.catalog.core.context import Context
from ground.catalog.core.records.causes import FAILED_CHECKS
from ground.catalog.core.records.lineage import LINK_STATES, SCRIPT_LINKS
from ground.catalog.core.records.names import NAMES
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.name_resolution import References
from ground.catalog.quality.checks import report_check
from ground.model.dataset import DIALECT
from ground.model.errors import GroundError
from ground.model.graph import Version
from ground.model.lineage import VIA
from ground.model.projects import BUILT_BY, IS_TEMPLATE
from ground.storage.ports import GraphStore


def check_scripts(ctx: Context, arrived: Collection[str]) -> None:
    """Check the scripts that were edited, that read something removed, or that were broken."""
    store = ctx.store
    failing = {
        failure.by
        for _, failures in FAILED_CHECKS.scan(store)
        for failure in failures.values()
        if failure.by and is_broken_script(failure)
    }
    if scripts := failing | _suspects(store, arrived):
        ctx.transact(partial(_check_all, sorted(scripts)))


def _suspects(store: GraphStore, arrived: Collection[str]) -> set[str]:
    names = NAMES.many(store, arrived).values()
    removed = [named.id for named in names if named.state == "removed"]
    edges = store.edges("lineage_edge", "source", removed) if removed else ()
    scripts = store.latest([named.id for named in names if named.type == "script"])
    edited = {id for id, head in scripts.items() if head.parents}
    return edited | {edge.tags[VIA] for _, edge in edges if VIA in edge.tags}


def _check_all(scripts: list[str], tx: Transaction) -> None:
    history, states = HistoryLoader(tx.store), LINK_STATES.many(tx.store, scripts)
    outputs = tx.store.latest({id for state in states.values() for id in state.paired})
    heads = tx.store.latest(scripts)
    history.expect([*outputs.values(), *heads.values()])
    tx.load_records(FAILED_CHECKS, outputs)
    for script, state in states.items():
        for id in state.paired:
            is_retired = heads[script].removed or outputs[id].removed
            has_own_results = BUILT_BY in outputs[id].tags  # dbt says whether it built
            reason = None if is_retired or has_own_results else _failure(tx, history, script, id)
            report_check(tx, id, "failed_run", SCRIPT_CHECK + script, reason, by=script)


def _failure(tx: Transaction, history: HistoryLoader, script: str, id: str) -> str | None:
    """Why a script cannot write a table that it used to. It names no other table."""
    now, output = history.newest(script), history.newest(id)
    run = [one for one in history.inputs(output) if one.script == script]
    links = SCRIPT_LINKS.get(tx.store, now.id) if now else None
    if not (now and output and run and links):
        return None
    gone = removed_inputs(history, output, run)
    if id in links.outputs and any(head.item in links.inputs for head in gone):
        return "Its script reads a table that no longer exists."
    ran = history.versions.get(run[0].script_version)
    if ran is None or ran.id == now.id or history.rebuilt_since(output.id, now):
        return None
    (was_unparsed, was_missing), (unparsed, missing) = (_faults(tx, history, v) for v in (ran, now))
    problem = None
    if len(unparsed) > len(was_unparsed):
        problem = f"line {min(unparsed - was_unparsed)} cannot be parsed"
    elif id in links.outputs and not any(_awaits_edit(history, one) for one in run):
        for name in sorted(missing.keys() - was_missing.keys())[:1]:
            problem = f'line {missing[name]} reads "{name}", which none of its tables has'
    return problem and f"It has not been written since its script was edited, and {problem}."


def _faults(
    tx: Transaction, history: HistoryLoader, script: Version
) -> tuple[set[int], dict[str, int]]:
    """The lines that cannot be parsed, and the columns that today's tables lack."""
    from ground.lineage import collect_lineage

    code, tables = history.code.get(script.id), References(tx, script)
    if code is None or IS_TEMPLATE in script.tags:
        return set(), {}
    dialect = script.tags.get(DIALECT, code.dialect)
    try:
        found = collect_lineage(
            code.text, code.language, dialect, tables, beside=tables.beside, parts=True
        )
    except GroundError:
        return set(), {}
    return found.unparsed_lines, found.missing_columns


def _awaits_edit(history: HistoryLoader, read: RunInput) -> bool:
    """Whether an input's own script has an edit that has yet to run, and may add a column."""
    made = history.newest(read.dataset)
    scripts = ((one, history.newest(one.script)) for one in history.inputs(made) if one.script)
    return any(
        now and now.id != one.script_version and not history.rebuilt_since(one.output_version, now)
        for one, now in scripts
    )
