"""Checks that are made outside an audit, such as a read, a run or a dbt test."""

from dataclasses import replace
from datetime import UTC, datetime

from xxhash import xxh3_64_hexdigest

from ground.catalog.core.entries import is_read
from ground.catalog.core.records.causes import FAILED_CHECKS
from ground.catalog.core.records.names import NAMES
from ground.catalog.core.review_queue import queue_for_review
from ground.catalog.core.transaction import Transaction
from ground.model.causes import Assertion, FailedCheck
from ground.model.codec import encode
from ground.model.credentials import without_secrets
from ground.model.dataset import DatasetDiscrepancy, content_version
from ground.model.discrepancy import Kind
from ground.model.discrepancy_groups import GroupKey
from ground.storage.ports import GraphStore

MAX_REASON_LENGTH = 500


def report_check(
    tx: Transaction,
    subject: str,
    kind: Kind,
    check: str,
    failure: str | None,
    *,
    column: str | None = None,
    count: int = 1,
    asserts: Assertion | None = None,
    by: str | None = None,
    name: str | None = None,
    parent: tuple[str, str] | None = None,
) -> bool:
    """Record that a check of a dataset has failed or, if `failure` is None, that it now passes.

    A failure is an effect of a cause until the same `subject`, `kind` and `check` pass. The cause
    is opened, blamed, alerted and resolved when the crawl ends, or when causes are next read.
    Returns whether the report changed anything, which a repeat does not.

    `subject` is the id of a dataset, with or without data, or of a job. For what has no id, pass
    `subject_for(name)` and the `name`. `kind` is "failed_test", "failed_run", "failed_read",
    "missed_crawl", or "late" for freshness. `check` is a lasting name, such as a dbt test's id.
    `failure` is a sentence for people. It must not quote the data, since labels do not mask it.

    A test is traced upstream from its `column` by what it `asserts`, so it shares a cause with any
    discrepancy of the same origin. Failed runs share a cause if they are `by` the same script or
    job, so give the failed model's id for the models that were skipped after it.

        report_check(tx, id, "failed_test", "unique_id", "3 ids repeat.", column="id",
                     count=3, asserts="unique")
        report_check(tx, id, "failed_test", "unique_id", None)
    """
    known, key = tx.get(FAILED_CHECKS, subject) or {}, check_key((None, kind, check))
    old = known.get(key)
    if failure is None:
        if old:
            _store(tx, subject, {other: one for other, one in known.items() if other != key})
        return old is not None
    named = tx.get(NAMES, subject)
    head = tx.latest(subject) if named else None
    new = FailedCheck(
        name=named.name if named else name or subject,
        kind=kind,
        check=check,
        reason=without_secrets(failure)[:MAX_REASON_LENGTH],
        time=old.time if old else datetime.now(UTC),
        column=column,
        count=count,
        version=old.version if old else content_version(head) if head and is_read(head) else "",
        asserts=asserts,
        by=by,
        parent=parent,
        accepted=bool(old and old.accepted and count <= old.count),
    )
    if new != old:
        _store(tx, subject, known | {key: new})
    return new != old


def drop_checks(tx: Transaction, subject: str) -> None:
    """Forget the failed checks of something that was removed."""
    if tx.get(FAILED_CHECKS, subject):
        _store(tx, subject, {})


def accept_check(tx: Transaction, subject: str, key: str, accepted: bool = True) -> None:
    """Accept a failure, until the check passes or fails on more rows."""
    if key in (known := tx.get(FAILED_CHECKS, subject) or {}):
        _store(tx, subject, known | {key: replace(known[key], accepted=accepted)})


def subject_for(name: str) -> str:
    """The subject of checks on a source, or on a file that has never been read."""
    return xxh3_64_hexdigest(name.encode(errors="replace"))


def check_key(group: GroupKey) -> str:
    return xxh3_64_hexdigest(encode(group))


def find_failure(store: GraphStore, id: str) -> tuple[str, FailedCheck] | None:
    """The subject and the failed check that an effect's id stands for, if it still fails."""
    subject, _, key = id.partition("-")
    failure = (FAILED_CHECKS.get(store, subject) or {}).get(key)
    return (subject, failure) if failure else None


def as_discrepancy(subject: str, failure: FailedCheck) -> DatasetDiscrepancy:
    """A failed check, in the form that all the effects of a cause have."""
    return DatasetDiscrepancy(
        id=f"{subject}-{check_key((None, failure.kind, failure.check))}",
        dataset=failure.name,
        version=failure.version,
        since=failure.version,
        row=None,
        column=failure.column,
        value=None,
        kind=failure.kind,
        cause=failure.check,
        reason=failure.reason,
        confidence=1.0,
        count=failure.count,
        new=True,
    )


def _store(tx: Transaction, subject: str, failures: dict[str, FailedCheck]) -> None:
    if failures:
        tx.put(FAILED_CHECKS, subject, failures)
    else:
        tx.delete(FAILED_CHECKS, subject)
    queue_for_review(tx, subject)
