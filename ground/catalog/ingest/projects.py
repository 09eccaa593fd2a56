"""A crawl's first step: the git history and the dbt projects among the files that it listed.

Their readers are found through the `ground.projects` entry points.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from ground.catalog.core.operation import Client
from ground.catalog.ingest.crawler import Crawler
from ground.catalog.integrations.dbt import record_manifest
from ground.catalog.integrations.git import followed_commit, record_history
from ground.model.errors import Conflict, Invalid, LimitExceeded
from ground.model.names import FILE
from ground.model.observation import CrawlState, Failure, Observation, Outcome
from ground.model.projects import History, Manifest


@dataclass
class ProjectListing:
    """What a reader of projects is given. `followed` gives the commit last recorded for a URI."""

    crawler: Crawler
    listed: Sequence[Observation]
    followed: Callable[[str], str | None]
    hidden: set[str] = field(default_factory=set)

    def hides(self, uri: str) -> bool:
        """Whether a file, or a folder above it, belongs to a project that was found earlier."""
        while self.hidden and "/" in uri:
            if uri in self.hidden:
                return True
            uri = uri.rpartition("/")[0]
        return False


ProjectReader = Callable[[ProjectListing], Iterator[History | Manifest | Failure]]


@dataclass(frozen=True, slots=True)
class Followed:
    """What is left for the crawl to do, and what became of the projects' scripts."""

    crawl: CrawlState
    listed: list[Observation | Failure]
    outcomes: list[Outcome]

    def merged(self, skipped: list[str], later: list[Outcome]) -> tuple[list[str], list[Outcome]]:
        """The crawl's skipped names and outcomes with the projects', and one outcome for a name."""
        told: dict[str, list[Outcome]] = {}
        for outcome in self.outcomes:
            if outcome.state != "failed":
                told.setdefault(outcome.name, []).append(outcome)
        outcomes = [outcome for outcome in self.outcomes if outcome.state == "failed"]
        for outcome in later:
            earlier = told.pop(outcome.name, []) if outcome.state != "failed" else []
            outcomes += _net(outcome, earlier)
        for *earlier, last in told.values():
            outcomes += _net(last, earlier)
        return [name for name in skipped if name not in told], outcomes


def _net(last: Outcome, earlier: list[Outcome]) -> list[Outcome]:
    """What several outcomes of one name come to."""
    if earlier and earlier[0].state == "added":
        return [] if last.state == "removed" else [replace(last, state="added")]
    changed = last.state in ("unchanged", "added") and any(o.state != "unchanged" for o in earlier)
    return [replace(last, state="changed") if changed else last]


def record_projects(client: Client, crawl: CrawlState, crawler: Crawler) -> Followed:
    listed = list(crawler.observe())
    if not crawler.uri.startswith(FILE):
        return Followed(crawl, listed, [])
    files = [found for found in listed if isinstance(found, Observation)]
    survey = ProjectListing(crawler, files, lambda uri: client.call(followed_commit, uri) or None)
    source, outcomes, manifests, known = crawl.source, [], [], dict(crawl.known)
    for found in (found for read in _installed() for found in read(survey)):
        if isinstance(found, Failure):
            outcomes.append(Outcome(source.name_of(found.name), "failed", found.cause))
        elif isinstance(found, Manifest):
            survey.hidden.update(found.own)
            manifests.append(found)
        else:
            outcomes += client.call(record_history, source, found)
            # The working tree has the last word, so what a commit touched is read again.
            for uri in {c.uri for commit in found.commits for c in commit.changes} & {*known}:
                known[uri] = replace(known[uri], stamp="")
    for manifest in manifests:  # after the history, which tells who wrote each model
        try:
            outcomes += client.call(record_manifest, source, manifest)
        except (Conflict, Invalid, LimitExceeded) as error:
            outcomes.append(Outcome(source.name_of(manifest.uri), "failed", str(error)))
    rest = [f for f in listed if isinstance(f, Failure) or not survey.hides(f.uri)]
    return Followed(replace(crawl, known=known), rest, outcomes)


@cache
def _installed() -> list[ProjectReader]:
    from importlib.metadata import entry_points

    points = sorted(entry_points(group="ground.projects"), key=lambda p: (p.name == "git", p.name))
    return [point.load() for point in points]
