"""Reporting the failure of a job's last run, and of its assertions, as failed checks."""

from ground.catalog.core.records.runs import LAST_OUTCOMES, LastOutcome, RunRecord
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.same_as import members
from ground.catalog.quality.checks import report_check
from ground.model.causes import Assertion

_ASSERTIONS: tuple[Assertion, ...] = ("unique", "not_null")


def report_run(tx: Transaction, run: RunRecord) -> bool:
    """Returns whether any check changed. A run that is older than the last to end is ignored."""
    if run.state not in ("complete", "failed"):
        return False
    last = tx.get(LAST_OUTCOMES, run.job) or LastOutcome()
    if run.order < last.order:
        return False
    failed: tuple[str, ...] = ()
    if run.state == "failed":
        failed = tuple({*last.failed, *(members(tx, id)[0] for id in run.outputs)}) or (run.job,)
    tx.put(LAST_OUTCOMES, run.job, LastOutcome(run.order, failed))
    error = (run.error or "").strip().partition("\n")[0]
    reason = f"The run failed: {error}" if error else "The run failed."
    changes = [
        report_check(tx, id, "failed_run", run.job, reason if failed else None, by=run.job)
        for id in failed or last.failed
    ]
    return any([*changes, *_report_assertions(tx, run)])


def _report_assertions(tx: Transaction, run: RunRecord) -> list[bool]:
    return [
        report_check(
            tx,
            members(tx, id)[0],
            "failed_test",
            " of ".join(filter(None, (test.assertion, test.column))),
            None if test.success else f"Fails the test {test.assertion}.",
            column=test.column,
            asserts=next((one for one in _ASSERTIONS if one in test.assertion), None),
        )
        for id, tests in run.assertions.items()
        for test in tests
    ]
