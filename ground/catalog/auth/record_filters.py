"""Taking what is hidden out of the versions and records of what is not."""

from collections.abc import Callable
from dataclasses import replace

from ground.catalog.auth.visibility import Visibility
from ground.catalog.core.entries import ANALYSES, CODE, SKETCHES
from ground.catalog.ingest.crawl_runs import CRAWL_RUNS
from ground.catalog.ingest.sources import SOURCES
from ground.catalog.integrations.openlineage.runs import RUN_RECORDS
from ground.catalog.privacy.quarantine import QUARANTINED
from ground.model.codec import decode, encode
from ground.model.dataset import FOREIGN_KEYS, INPUTS, OUTPUTS
from ground.model.discrepancy import AuditSummary
from ground.model.discrepancy_groups import amended
from ground.model.graph import Version
from ground.model.tags import Tags

Records = list[tuple[str, bytes]]

# These are large, and only about what their key names.
_OWN_DATA = (ANALYSES.name, CODE.name, SKETCHES.name, QUARANTINED.name)


def trimmed_version(visibility: Visibility, version: Version) -> Version:
    """Without hidden members, and without hidden names among its inputs and foreign keys."""
    if hidden := visibility.hidden(version.members):
        version = replace(version, members=tuple(m for m in version.members if m not in hidden))
    for key in {INPUTS, OUTPUTS, FOREIGN_KEYS}.intersection(version.tags):
        given = version.tags[key]
        listed = given if isinstance(given, list) else [given]
        shown = [one for one in listed if not visibility.hides_name(_named_in(key, str(one)))]
        if shown != listed:
            version = replace(version, tags=Tags({**version.tags, key: shown}))
    return version


def trimmed_records(visibility: Visibility, space: str, records: Records) -> Records:
    """Those that mention nothing hidden by id, less any part that does so by name."""
    texts = [key if space in _OWN_DATA else f"{key} {value.decode()}" for key, value in records]
    kept = (one for one, hid in zip(records, visibility.mentions(texts), strict=True) if not hid)
    trim = _TRIMS.get(space)
    return [(key, trim(visibility, value)) for key, value in kept] if trim else list(kept)


def _named_in(key: str, text: str) -> str:
    """A foreign key reads "(buyer) -> shop/public/customers(id)"."""
    return text.rpartition(" -> ")[2].rpartition("(")[0] if key == FOREIGN_KEYS else text


def _analysis(visibility: Visibility, value: bytes) -> bytes:
    """A value that is missing from a hidden dataset's key tells of that dataset."""
    if b'"kind":"reference"' not in value:
        return value
    analysis = decode(value, ANALYSES.type)
    findings = amended(
        analysis.findings, lambda g: visibility.mentions([g.cause])[0], AuditSummary()
    )
    same = findings == analysis.findings
    return value if same else encode(replace(analysis, findings=findings))


def _sources(visibility: Visibility, value: bytes) -> bytes:
    known = decode(value, SOURCES.type)
    return encode({name: one for name, one in known.items() if not visibility.hides_source(name)})


def _crawl_run(visibility: Visibility, value: bytes) -> bytes:
    run = decode(value, CRAWL_RUNS.type)
    if (report := run.report) is None:
        return value

    def shown(names: list[str]) -> list[str]:
        return [name for name in names if not visibility.hides_name(name)]

    trimmed = replace(
        report,
        added=shown(report.added),
        changed=shown(report.changed),
        unchanged=shown(report.unchanged),
        unchecked=shown(report.unchecked),
        removed=shown(report.removed),
        queued=shown(report.queued),
        failed=[failure for failure in report.failed if shown([failure.name])],
        flagged={name: report.flagged[name] for name in shown(list(report.flagged))},
    )
    return encode(replace(run, report=trimmed))


def _job_run(visibility: Visibility, value: bytes) -> bytes:
    """A run names the job that started it."""
    account = decode(value, RUN_RECORDS.type)
    if account.parent and account.parent.job and visibility.hides_name(account.parent.job):
        return encode(replace(account, parent=None))
    return value


_TRIMS: dict[str, Callable[[Visibility, bytes], bytes]] = {
    ANALYSES.name: _analysis,
    SOURCES.name: _sources,
    CRAWL_RUNS.name: _crawl_run,
    RUN_RECORDS.name: _job_run,
}
