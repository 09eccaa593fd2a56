"""A crawl, from the side of whoever can reach the data. It is the same against a URL."""

import os
import time
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from ground.analysis import revision, with_analysis_settings
from ground.catalog.ingest.crawl_runs import configured_sources, crawl_run, start_crawl
from ground.catalog.ingest.crawler import Crawler, crawler_for
from ground.catalog.ingest.projects import Followed, Projects
from ground.catalog.ingest.reading import Reader
from ground.catalog.ingest.row_checks import Inspecting
from ground.catalog.ingest.sources import add_source, begin_crawl, last_crawl, remove, sources
from ground.catalog.ingest.workers.dispatch import Dispatching, Progress
from ground.model.errors import GroundError, Invalid, Unavailable
from ground.model.labels import QuarantineKey
from ground.model.names import language_of, within
from ground.model.observation import CrawlJob, Failure, Observation, Outcome, ReadTask, Report, Seen
from ground.model.sources import named_sources
from ground.model.tags import Tags

MAX_MOVE_CANDIDATES = 20
MAX_PASSES = 3  # a source that never rests, and is always being crawled, must not hold one for ever
POLL_SECONDS = 0.25


class Crawling(Dispatching, Inspecting, Projects):
    sources = sources
    remove = remove
    begin_crawl = begin_crawl
    last_crawl = last_crawl
    add_source = add_source
    configured_sources = configured_sources
    start_crawl = start_crawl
    crawl_run = crawl_run

    def crawl(
        self,
        source: str | os.PathLike[str],
        name: str | None = None,
        *,
        progress: Progress | None = None,
        wait: bool = True,
    ) -> Report:
        """Catalog a file, a folder, a URL or a named source, and return once it is searchable.

        What looks unchanged is not read. What cannot be read is reported, and the rest goes on.
        Without `wait`, a crawl on a cluster returns once the workers have the job.
        Raises a GroundError, and removes nothing, if the source itself cannot be listed.
        """
        if not isinstance(source, str | os.PathLike) or not str(source).strip():
            raise Invalid('Give a source to crawl: a path, such as ".", a URL or a name.')
        location = os.fspath(source)
        if isinstance(source, str):
            if named := named_sources(self.connection.settings).get(source):
                return self._crawl(named.uri, name or source, progress=progress, wait=wait)
            is_bare_name = "://" not in source and not os.path.lexists(source)
            if is_bare_name and any(each.name == source for each in self.configured_sources()):
                return self._follow(source, progress)
        return self._crawl(location, name, progress=progress, wait=wait)

    def crawl_all(self, *, progress: Progress | None = None, wait: bool = True) -> list[Report]:
        """Crawl each named source. One that is down is a failure in its own report.

        Raises Invalid if the settings name none.
        """
        own = named_sources(self.connection.settings)
        names = sorted(own) or [source.name for source in self.configured_sources()]
        if not names:
            raise Invalid("Give a source to crawl, or name some under [sources] in the settings.")
        reports = []
        for name in names:
            try:
                reports.append(
                    self.crawl(name, progress=progress, wait=wait)
                    if own
                    else self._follow(name, progress)
                )
            except GroundError as error:
                reports.append(_report(name, [], [Outcome(name, "failed", str(error))]))
        return reports

    def _follow(self, name: str, progress: Progress | None) -> Report:
        """Have a server crawl a source that only its own settings name, and wait for it."""
        run = self.start_crawl(name)
        while run.state == "running":
            time.sleep(POLL_SECONDS)
            run = self.crawl_run(run.id)
            if progress:
                progress(run.done, run.total)
        if run.report is None:
            raise Unavailable(run.error)
        return run.report

    def _crawl(
        self,
        location: str,
        name: str | None,
        *,
        progress: Progress | None = None,
        written: Tags | None = None,
        inherited: dict[str, str] | None = None,
        wait: bool = True,
    ) -> Report:
        """If it changed anything that a crawl begun meanwhile knew nothing of, it looks again."""
        crawler = crawler_for(location, self.connection.settings)
        changes: list[Outcome] = []
        for _ in range(MAX_PASSES):
            crawl = self.begin_crawl(crawler.uri, name)
            settings = with_analysis_settings(self.connection.settings, crawl.analysis)
            followed = self._follow_projects(crawl, crawler)
            self.add_source(crawler.uri, crawl.source.name)  # only now: it may have been mistyped
            plan = _Plan(followed, crawler, revision(settings), written, inherited)

            key = plan.seal.key if plan.seal else None
            job = CrawlJob(crawl.source, crawl.number, plan.tasks, plan.missing, key, wait)
            done = plan.outcomes + self._carry_out(job, Reader(crawler, settings), progress)
            so_far = replace(followed, outcomes=changes + followed.outcomes)
            skipped, outcomes = so_far.merged(plan.unchanged, done)
            changes = _changes(outcomes)
            if not (wait and _changes(done)) or self.last_crawl(crawl.source.name) == crawl.number:
                break
        return self._inspected(crawler, _report(crawl.source.name, skipped, outcomes))


class _Plan:
    """A listing, set against what the catalog knew."""

    def __init__(
        self,
        followed: Followed,
        crawler: Crawler,
        revision: str,
        written: Tags | None,
        inherited: dict[str, str] | None,
    ) -> None:
        crawl = followed.crawl
        source, unlisted = crawl.source, dict(crawl.known)
        stale: list[Observation] = []
        failures: list[Failure] = []
        self.unchanged: list[str] = []
        for found in followed.listed:
            if isinstance(found, Failure):
                failures.append(found)
                continue
            seen = unlisted.pop(found.uri, None)
            if seen and written is None and _same(seen, found, source.name, revision):
                for part in seen.parts:
                    self.unchanged.append(source.name_of(found.uri, part))
            else:
                since = seen.stamp if seen and seen.revision == revision else ""
                stale.append(replace(found, since=since) if since else found)

        self.outcomes = [Outcome(source.name_of(f.name), "failed", f.cause) for f in failures]
        self.missing = {
            uri: seen.crawl
            for uri, seen in unlisted.items()
            if crawler.covers(uri) and not any(within(uri, failure.name) for failure in failures)
        }
        gone = defaultdict(list)
        for uri in self.missing:
            gone[unlisted[uri].size].append(uri)
        self.seal = _seal(followed, stale)
        self.tasks = [
            ReadTask(
                source,
                crawl.number,
                found,
                revision,
                _likeliest(found, gone[found.size], unlisted),
                written,
                known.crawl if (known := crawl.known.get(found.uri)) else 0,
                self.seal,
                inherited,
            )
            for found in stale
        ]


def _seal(followed: Followed, stale: Iterable[Observation]) -> QuarantineKey | None:
    """None without lineage. With it, even a first label may come from the last table to be read."""
    scripted = any(outcome.state != "unchanged" for outcome in followed.outcomes)
    scripted = scripted or any(language_of(found.uri) for found in stale)
    if scripted or followed.crawl.has_lineage:
        return QuarantineKey.new(rewires=scripted and followed.crawl.has_labels)
    return None


def _same(seen: Seen, found: Observation, source: str, revision: str) -> bool:
    return seen.stamp == found.stamp != "" and seen.revision == revision and seen.source == source


def _likeliest(
    found: Observation, same_size: Iterable[str], unlisted: Container[str]
) -> tuple[str, ...]:
    """The vanished files that `found` may be: its own partitions, then those of its file name."""
    ending = "/" + found.uri.rpartition("/")[2]
    folded_in = [uri for uri in found.locator if uri in unlisted]
    moved = sorted(same_size, key=lambda uri: not uri.endswith(ending))
    return tuple((folded_in + moved)[:MAX_MOVE_CANDIDATES])


def _changes(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.state in ("added", "changed", "removed")]


def _report(source: str, skipped: list[str], outcomes: Sequence[Outcome]) -> Report:
    outcomes = sorted(outcomes, key=lambda outcome: outcome.name)

    def named(state: str) -> list[str]:
        return [outcome.name for outcome in outcomes if outcome.state == state]

    return Report(
        source,
        added=named("added"),
        changed=named("changed"),
        unchanged=sorted(skipped + named("unchanged")),
        removed=named("removed"),
        failed=[Failure(o.name, o.cause or "") for o in outcomes if o.state == "failed"],
        flagged={outcome.name: outcome.flagged for outcome in outcomes if outcome.flagged},
        queued=named("queued"),
        unchecked=[outcome.name for outcome in outcomes if outcome.sampled],
    )
