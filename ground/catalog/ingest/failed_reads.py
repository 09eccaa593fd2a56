"""Keeping what a crawl could not read as failed checks, until a later crawl reads it."""

from collections.abc import Collection

from ground.catalog.core.records.ingest import FAILED_READS, SEEN
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.checks import report_check, subject_for
from ground.model.names import PART, within
from ground.model.observation import Failure, Source


def record_failed_read(tx: Transaction, source: Source, failure: Failure) -> None:
    """It fails each dataset that the file held, or else just its name."""
    uri = source.uri.rstrip("/") + failure.name.removeprefix(source.name)
    file, _, part = uri.rpartition(PART)
    if seen := tx.get(SEEN, uri):
        ids = list(seen.parts.values())
    else:
        seen = tx.get(SEEN, file) if file else None
        ids = [seen.parts[part]] if seen and part in seen.parts else []
    subjects = tuple(ids or [subject_for(failure.name)])
    tx.put(
        FAILED_READS, failure.name, tuple({*subjects, *(tx.get(FAILED_READS, failure.name) or ())})
    )
    by = ids[0] if len(ids) > 1 else None  # so that the sheets of a workbook share a cause
    for subject in subjects:
        report_check(tx, subject, "failed_read", "read", failure.cause, by=by, name=failure.name)


def clear_failed_reads(tx: Transaction, scope: str, still_failing: Collection[str] = ()) -> None:
    """Pass what failed under the name `scope`, unless it is in something that is still failing."""
    for name, subjects in FAILED_READS.scan(tx.store, scope):
        file = name.rpartition(PART)[0] or name
        if not (within(name, scope) or file == scope):
            continue
        if not any(within(name, other) or file == other for other in still_failing):
            tx.delete(FAILED_READS, name)
            for subject in subjects:
                report_check(tx, subject, "failed_read", "read", None)
