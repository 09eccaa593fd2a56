"""dbt's test results, model failures and source freshness, as runs and as checks."""

from collections import defaultdict
from collections.abc import Sequence

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records.causes import FAILED_CHECKS
from ground.catalog.core.records.integrations import DBT_NODES, DbtNodes
from ground.catalog.core.records.runs import RUN_RECORDS, RUN_TIMELINES, RunRecord
from ground.catalog.core.transaction import Transaction
from ground.catalog.integrations.openlineage.runs import timeline_keys
from ground.catalog.lineage.same_as import members
from ground.catalog.quality.checks import report_check
from ground.model.causes import Assertion as Asserts
from ground.model.credentials import without_secrets
from ground.model.names import checked_name
from ground.model.openlineage import Assertion
from ground.model.projects import DbtResult
from ground.model.run import RunState
from ground.model.times import in_utc

RUN_CHECK, FRESHNESS_CHECK = "dbt run", "dbt source freshness"
ASSERTS: dict[str, Asserts] = {
    "unique": "unique",
    "unique_combination_of_columns": "unique",
    "not_null": "not_null",
    "accepted_values": "values",
    "equal_rowcount": "rows",
}
STATES: dict[str, RunState] = {"passed": "complete", "skipped": "aborted"}


@operation("POST /dbt/results", "writer")
def record_dbt_results(
    ctx: Context, manifest: str, results: list[DbtResult], tests: list[str]
) -> int:
    """Record what dbt found, for the manifest at a URI. Returns the number of results that fail.

    A failed test that is no longer among the project's `tests` is dropped. A repeat adds nothing.
    """

    def plan(tx: Transaction) -> None:
        nodes = tx.get(DBT_NODES, checked_name(manifest, "manifest")) or DbtNodes()
        tx.load_records(FAILED_CHECKS, nodes.datasets.values())
        by_run = defaultdict(list)
        for result in results:
            if result.subject in nodes.datasets:
                by_run[result.subject, checked_name(result.invocation)].append(result)
        for (subject, _), found in by_run.items():
            dataset = members(tx, nodes.datasets[subject])[0]
            _record_run(tx, nodes.scripts.get(subject, dataset), dataset, found)
            for result in found:
                _report(tx, dataset, result, nodes)
        _drop_deleted_tests(tx, nodes, set(tests))

    ctx.transact(plan)
    return sum(result.status in ("failed", "error") for result in results)


def _record_run(tx: Transaction, job: str, dataset: str, results: Sequence[DbtResult]) -> None:
    """One run for all that an invocation did to a table. Its lineage comes from the model."""
    invocation = results[0].invocation
    if tx.get(RUN_RECORDS, key := f"{job}\n{invocation}"):
        return
    started, ended = min(in_utc(r.started) for r in results), max(in_utc(r.ended) for r in results)
    run = RunRecord(job, invocation, started, ended, state="complete")
    for built in (result for result in results if result.kind == "run"):
        run.outputs[dataset], run.state = built.name, STATES.get(built.status, "failed")
        run.error = without_secrets(built.message) or None
    run.completed = run.state == "complete"
    checks = (result for result in results if result.kind != "run" and result.status != "skipped")
    if made := tuple(Assertion(r.name, r.status == "passed", r.column) for r in checks):
        run.assertions[dataset] = made
    tx.put(RUN_RECORDS, key, run)
    for at in timeline_keys(key, run):
        tx.put(RUN_TIMELINES, at, key)


def _report(tx: Transaction, dataset: str, result: DbtResult, nodes: DbtNodes) -> None:
    """What was skipped keeps its last verdict, unless a failed model is the reason."""
    fails = result.status != "passed"
    if result.status == "skipped":
        if result.kind == "run" and (by := nodes.scripts.get(result.blocked_by or "")):
            skipped = "dbt skipped it, because a model upstream failed."
            report_check(tx, dataset, "failed_run", RUN_CHECK, skipped, by=by)
    elif result.kind == "run":
        failure, by = f"dbt could not build it. {result.message}", nodes.scripts.get(result.node)
        report_check(tx, dataset, "failed_run", RUN_CHECK, failure if fails else None, by=by)
    elif result.kind == "freshness":
        failure = f"It fails dbt's freshness check. {result.message}"
        report_check(tx, dataset, "late", FRESHNESS_CHECK, failure if fails else None)
    else:
        count, (key, column) = max(result.failures, 1), result.parent or ("", "")
        failure = f"dbt's test {result.name} fails, with {count:,} result{'s' * (count > 1)}."
        if result.status == "error":
            failure = f"dbt could not run the test {result.name}. {result.message}"
        report_check(
            tx,
            dataset,
            "failed_test",
            result.node,
            failure if fails else None,
            column=result.column,
            count=count,
            asserts=ASSERTS.get(result.name.partition("(")[0]),
            parent=(members(tx, nodes.datasets[key])[0], column) if key in nodes.datasets else None,
        )


def _drop_deleted_tests(tx: Transaction, nodes: DbtNodes, tests: set[str]) -> None:
    own = tuple({f"test.{key.partition('.')[2].partition('.')[0]}." for key in nodes.scripts})
    for dataset in nodes.datasets.values():
        for failure in (tx.get(FAILED_CHECKS, dataset) or {}).values():
            if failure.check.startswith(own) and failure.check not in tests:
                report_check(tx, dataset, failure.kind, failure.check, None)
