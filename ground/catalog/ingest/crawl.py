"""One crawl. It runs where the data is reachable, against a local or a remote catalog."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ground.analysis import revision, with_analysis_settings
from ground.catalog.core.operation import Client
from ground.catalog.ingest.contract_checks import check_contracts
from ground.catalog.ingest.crawl_outcomes import report_crawl
from ground.catalog.ingest.crawler import Crawler, crawler_for
from ground.catalog.ingest.moves import MissingFiles, move_source
from ground.catalog.ingest.projects import RecordedProjects, record_projects
from ground.catalog.ingest.query_history import recording_query_history
from ground.catalog.ingest.reading import Reader
from ground.catalog.ingest.row_checks import check_rows
from ground.catalog.ingest.scan_plans import planned_scans
from ground.catalog.ingest.sources import add_source, begin_crawl, last_crawl, sources
from ground.catalog.ingest.workers.dispatch import Progress, run_job
from ground.model.errors import Conflict, Forbidden, GroundError, Unauthenticated
from ground.model.labels import QuarantineKey
from ground.model.names import FILE, language_of, within
from ground.model.observation import (
    CrawlEnd,
    CrawlJob,
    CrawlReport,
    Failure,
    LastSeen,
    Observation,
    Outcome,
    ReadTask,
)
from ground.model.sources import named_sources, source_uri
from ground.model.tags import Tags

MAX_PASSES = 3  # bounds a crawl of a source that keeps changing while others crawl it too


@dataclass(frozen=True, slots=True)
class Crawl:
    """A crawl of one location, as the source `name`.

    `written` has the user's tags for all that it finds, and `inherited` has labels by column.
    A `full` crawl also reads what looks unchanged.
    """

    client: Client
    location: str
    name: str | None = None
    progress: Progress | None = None
    wait: bool = True
    written: Tags | None = None
    inherited: dict[str, str] | None = None
    full: bool = False

    def run(self) -> CrawlReport:
        """Crawl, and tell the catalog how it ended. Raises a GroundError if it fails as a whole."""
        began, uri = time.monotonic(), source_uri(self.location)
        try:
            crawler = crawler_for(self.location, self.client.connection.settings)
            uri = crawler.uri
            report = self._crawl(crawler)
        except (Conflict, Forbidden, Unauthenticated):
            raise  # the request was at fault, and not the source
        except GroundError as error:
            with suppress(GroundError):
                end = CrawlEnd(uri, time.monotonic() - began, error=str(error))
                self.client.call(report_crawl, end)
            raise
        end = CrawlEnd(uri, time.monotonic() - began, tuple(report.failed), tuple(report.queued))
        self.client.call(report_crawl, end)
        return report

    def _crawl(self, crawler: Crawler) -> CrawlReport:
        """List, read what has changed, record it, and check rows against pins and keys.

        If another crawl of the source began meanwhile, it did not see this one's changes, so this
        one runs again.
        """
        client, own_settings = self.client, self.client.connection.settings
        self._follow_move(crawler.uri)
        changes: list[Outcome] = []
        for _ in range(MAX_PASSES):
            state = client.call(begin_crawl, crawler.uri, self.name)
            if self.full:
                known = {uri: replace(seen, stamp="") for uri, seen in state.known.items()}
                state = replace(state, known=known)
            source, settings = state.source, with_analysis_settings(own_settings, state.analysis)
            projects = record_projects(client, state, crawler)
            client.call(add_source, crawler.uri, source.name)  # after listing, in case of a typo
            with recording_query_history(client, crawler, source, projects.listed) as logged:
                plan = _CrawlPlan(
                    projects, crawler, revision(settings), self.written, self.inherited, logged
                )
                key = plan.quarantine.key if plan.quarantine else None
                job = CrawlJob(
                    source, state.number, plan.tasks, plan.missing, key, self.wait, plan.left_out
                )
                done = plan.outcomes + run_job(
                    client, job, Reader(crawler, settings), self.progress
                )
            so_far = replace(projects, outcomes=changes + projects.outcomes)
            skipped, outcomes = so_far.merge_outcomes(plan.unchanged, done)
            changes = _changes(outcomes)
            if not (self.wait and _changes(done)):
                break
            if client.call(last_crawl, source.name) == state.number:
                break
        projects.record_results(client)
        report = report_of(source.name, skipped, outcomes)
        check_contracts(client, self.location, source.name)
        flagged = report.flagged | check_rows(client, crawler, source.name)
        return replace(report, flagged={name: n for name, n in sorted(flagged.items()) if n})

    def _follow_move(self, uri: str) -> None:
        """A source has moved if the settings give it a new URI, or its folder is gone."""
        known = self.client.call(sources) if self.name else ()
        old = next((source for source in known if source.name == self.name), None)
        if old is None or within(uri, old.uri) or within(old.uri, uri):
            return
        named = named_sources(self.client.connection.settings).get(old.name)
        is_gone = old.uri.startswith(FILE) and not Path(old.uri.removeprefix(FILE)).exists()
        if named.uri == self.location if named else is_gone:
            self.client.call(move_source, old.name, uri)


class _CrawlPlan:
    """A listing compared with the last crawl: what to read, what is unchanged, what is missing."""

    def __init__(
        self,
        projects: RecordedProjects,
        crawler: Crawler,
        revision: str,
        written: Tags | None,
        inherited: dict[str, str] | None,
        has_logged_scripts: bool,
    ) -> None:
        crawl = projects.crawl
        source, unlisted = crawl.source, dict(crawl.known)
        stale: list[Observation] = []
        failures: list[Failure] = []
        self.unchanged: list[str] = []
        for found in projects.listed:
            if isinstance(found, Failure):
                failures.append(found)
                continue
            seen = unlisted.pop(found.uri, None)
            if seen and written is None and _is_unchanged(seen, found, source.name, revision):
                for part in seen.parts:
                    self.unchanged.append(source.name_of(found.uri, part))
            else:
                since = seen.stamp if seen and seen.revision == revision else ""
                found = replace(found, cursor=seen.cursor) if seen and seen.cursor else found
                stale.append(replace(found, since=since) if since else found)

        scans = planned_scans(crawler, stale, crawl.known)
        same = {uri for uri, scan in scans.items() if scan.action == "unchanged" and not written}
        same = {uri for uri in same if crawl.known[uri].source == source.name}
        self.unchanged += map(source.name_of, same)
        self.left_out = frozenset(uri for uri, scan in scans.items() if scan.action == "left out")
        stale = [found for found in stale if found.uri not in same]

        self.outcomes = [Outcome(source.name_of(f.name), "failed", f.cause) for f in failures]
        self.missing = {
            uri: seen.crawl
            for uri, seen in unlisted.items()
            if crawler.covers(uri) and not any(within(uri, failure.name) for failure in failures)
        }
        missing = MissingFiles(
            {uri: unlisted[uri].size for uri in self.missing},
            {found.size for found in stale if found.uri not in crawl.known},
        )
        others_changed = bool(self.missing) or any(found.uri in crawl.known for found in stale)
        self.quarantine = _quarantine(projects, stale, has_logged_scripts)
        self.tasks = [
            ReadTask(
                source,
                crawl.number,
                found,
                revision,
                missing.candidates(found),
                written,
                known.crawl if (known := crawl.known.get(found.uri)) else 0,
                self.quarantine,
                inherited,
                others_changed=others_changed,
            )
            for found in stale
        ]


def _quarantine(
    projects: RecordedProjects, stale: Iterable[Observation], has_logged_scripts: bool
) -> QuarantineKey | None:
    """A key to quarantine new values under, or None if there is no lineage to carry labels.

    It is needed even if nothing has a label yet: the last table to be read may bring the first.
    """
    scripts_changed = (
        has_logged_scripts
        or any(outcome.state != "unchanged" for outcome in projects.outcomes)
        or any(language_of(found.uri) for found in stale)
    )
    if scripts_changed or projects.crawl.has_lineage:
        return QuarantineKey.new(rewires=scripts_changed and projects.crawl.has_labels)
    return None


def _is_unchanged(seen: LastSeen, found: Observation, source: str, revision: str) -> bool:
    return seen.stamp == found.stamp != "" and seen.revision == revision and seen.source == source


def _changes(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.state in ("added", "changed", "removed")]


def report_of(source: str, skipped: list[str], outcomes: Sequence[Outcome]) -> CrawlReport:
    outcomes = sorted(outcomes, key=lambda outcome: outcome.name)

    def named(state: str) -> list[str]:
        return [outcome.name for outcome in outcomes if outcome.state == state]

    return CrawlReport(
        source,
        added=named("added"),
        changed=named("changed"),
        unchanged=sorted(skipped + named("unchanged")),
        removed=named("removed"),
        failed=[Failure(o.name, o.cause or "") for o in outcomes if o.state == "failed"],
        flagged={outcome.name: outcome.flagged for outcome in outcomes if outcome.flagged},
        queued=named("queued"),
        unchecked=[outcome.name for outcome in outcomes if outcome.unchecked],
        sampled=[outcome.name for outcome in outcomes if outcome.sampled],
        skipped_rows={each.name: each.skipped_rows for each in outcomes if each.skipped_rows},
    )
