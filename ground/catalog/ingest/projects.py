"""A crawl's first step: the git history and the dbt projects among the files that it listed.

Their readers are found through the `ground.projects` entry points.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ground.catalog.core.operation import Client
from ground.catalog.ingest.crawler import Crawler, load_entry_points
from ground.catalog.integrations.dbt import record_manifest
from ground.catalog.integrations.dbt_results import record_dbt_results
from ground.catalog.integrations.git import followed_commit, record_history
from ground.model.errors import Conflict, Invalid, LimitExceeded, Unavailable
from ground.model.observation import CrawlState, Failure, Observation, Outcome
from ground.model.projects import History, Manifest


@dataclass
class ProjectListing:
    """The input of a project reader. `followed` returns the last commit recorded for a URI."""

    crawler: Crawler
    listed: Sequence[Observation]
    followed: Callable[[str], str | None]
    hidden: set[str] = field(default_factory=set)
    watched: set[str] = field(default_factory=set)  # not scripts, but their authors matter

    def hides(self, uri: str) -> bool:
        """Whether a file, or a folder above it, belongs to a project that was found earlier."""
        while self.hidden and "/" in uri:
            if uri in self.hidden:
                return True
            uri = uri.rpartition("/")[0]
        return False


ProjectReader = Callable[[ProjectListing], Iterator[History | Manifest | Failure]]


@dataclass(frozen=True, slots=True)
class RecordedProjects:
    """The files that are left for the crawl, and the outcomes of recording the projects."""

    crawl: CrawlState
    listed: list[Observation | Failure]
    outcomes: list[Outcome]
    manifests: Sequence[Manifest] = ()

    def record_results(self, client: Client) -> None:
        """Call this once the data is read, so that a failed test points at the data that failed."""
        for one in self.manifests:
            client.call(record_dbt_results, one.uri, list(one.results), list(one.tests))

    def merge_outcomes(
        self, skipped: list[str], later: list[Outcome]
    ) -> tuple[list[str], list[Outcome]]:
        """Merge the crawl's skipped names and outcomes with the projects', one for each name."""
        by_name: dict[str, list[Outcome]] = {}
        for outcome in self.outcomes:
            if outcome.state != "failed":
                by_name.setdefault(outcome.name, []).append(outcome)
        outcomes = [outcome for outcome in self.outcomes if outcome.state == "failed"]
        for outcome in later:
            earlier = by_name.pop(outcome.name, []) if outcome.state != "failed" else []
            outcomes += _net_outcome(outcome, earlier)
        for *earlier, last in by_name.values():
            outcomes += _net_outcome(last, earlier)
        return [name for name in skipped if name not in by_name], outcomes


def _net_outcome(last: Outcome, earlier: list[Outcome]) -> list[Outcome]:
    """The net effect of several outcomes for one name. Added and then removed is none."""
    if earlier and earlier[0].state == "added":
        return [] if last.state == "removed" else [replace(last, state="added")]
    changed = last.state in ("unchanged", "added") and any(o.state != "unchanged" for o in earlier)
    return [replace(last, state="changed") if changed else last]


def record_projects(client: Client, crawl: CrawlState, crawler: Crawler) -> RecordedProjects:
    """List a source, and record the git history and the dbt manifests in it.

    Raises Unavailable if it is suddenly empty, as a share is when it is not mounted.
    """
    listed = list(crawler.observe())
    if not listed and crawler.uri == crawl.source.uri and any(map(crawler.covers, crawl.known)):
        raise Unavailable(
            f"{crawler.uri} is suddenly empty, so nothing was removed. "
            f"If it is meant to be, run `ground remove {crawl.source.name}`."
        )
    files = [found for found in listed if isinstance(found, Observation)]
    listing = ProjectListing(crawler, files, lambda uri: client.call(followed_commit, uri) or None)
    source, outcomes, manifests, known = crawl.source, [], [], dict(crawl.known)
    readers: list[ProjectReader] = load_entry_points("ground.projects", last="git")
    for found in (found for read in readers for found in read(listing)):
        if isinstance(found, Failure):
            outcomes.append(Outcome(source.name_of(found.name), "failed", found.cause))
        elif isinstance(found, Manifest):
            listing.hidden.update(found.own)
            manifests.append(found)
        else:
            outcomes += client.call(record_history, source, found)
            # The working tree overrides history, so a file that a commit touched is read again.
            for uri in {c.uri for commit in found.commits for c in commit.changes} & {*known}:
                known[uri] = replace(known[uri], stamp="")
    for manifest in manifests:  # after the history, which records who wrote each model
        try:
            outcomes += client.call(
                record_manifest, source, replace(manifest, results=(), tests=())
            )
        except (Conflict, Invalid, LimitExceeded) as error:
            outcomes.append(Outcome(source.name_of(manifest.uri), "failed", str(error)))
    rest = [f for f in listed if isinstance(f, Failure) or not listing.hides(f.uri)]
    return RecordedProjects(replace(crawl, known=known), rest, outcomes, manifests)
