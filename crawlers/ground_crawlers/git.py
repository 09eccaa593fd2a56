"""The history of the git repositories that hold a crawl's scripts."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, cast

from more_itertools import chunked

from ground.catalog.ingest.projects import ProjectListing
from ground.model.code_diff import code_diff
from ground.model.errors import GroundError
from ground.model.names import FILE, language_of, within
from ground.model.observation import Code, Failure
from ground.model.projects import Authorship, GitCommit, History, LineEdit, ScriptChange, text_key

if TYPE_CHECKING:
    from dulwich.diff_tree import TreeChange
    from dulwich.objects import Commit, ObjectID, TreeEntry
    from dulwich.repo import Repo

MAX_COMMITS = 10_000  # in one crawl; older commits are left out
COMMITS_AT_ONCE = 50
MAX_MESSAGE = 2_000
LINK_OR_SUBMODULE = 0o020000  # this bit is in the mode of both, and not in a plain file's


def histories(listing: ProjectListing) -> Iterator[History | Failure]:
    """The commits that are new to the catalog, up to each repository's checked-out one."""
    if not listing.crawler.uri.startswith(FILE):
        return
    scripts = (Path(o.uri.removeprefix(FILE)) for o in listing.listed if language_of(o.uri))
    folders = {script.parent for script in scripts}
    for root in sorted(set(filter(None, map(_repository_of, folders)))):
        from dulwich.repo import Repo

        try:
            with Repo(root) as repository:
                yield from _HistoryReader(repository, FILE + root.as_posix(), listing).histories()
        except Exception as error:  # dulwich has no root error, and a damaged store raises any
            cause = f"Cannot read its git history: {type(error).__name__}: {error}"
            yield Failure(listing.crawler.uri, cause)


def _repository_of(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


class _HistoryReader:
    def __init__(self, repository: "Repo", uri: str, listing: ProjectListing) -> None:
        self.repository, self.uri, self.listing = repository, uri, listing
        self.scope = uri if within(uri, listing.crawler.uri) else listing.crawler.uri
        self.on_disk = {found.uri: found.modified for found in listing.listed}
        self.followed = listing.followed(self.scope)

    def histories(self) -> Iterator[History]:
        try:
            head = self.repository.head()
        except KeyError:  # nothing is committed yet
            return
        if head.decode() == self.followed or not self._tracks_scope(head):
            return
        commits = self._new_commits(head)
        reached = {commit.id for commit in commits}
        changes = [list(self._changes(commit, reached)) for commit in commits]
        by_file = defaultdict(list)
        for uri, change in chain.from_iterable(changes):
            by_file[uri].append(change)
        seeds = {uri: self._seed_edit(uri, by_file[uri]) for uri in filter(self._is_seed, by_file)}
        last = {uri: some[-1] for uri, some in by_file.items()} | seeds
        for batch in chunked(zip(commits, changes, strict=True), COMMITS_AT_ONCE):
            read = (self._commit(commit, some, last) for commit, some in batch)
            yield History(self.uri, self.scope, tuple(read))
        absent = [uri for uri in last if uri not in self.on_disk and not self._belongs_to_dbt(uri)]
        yield History(self.uri, self.scope, (), head.decode(), tuple(sorted(absent)))

    def _belongs_to_dbt(self, uri: str) -> bool:
        return uri in self.listing.watched or self.listing.hides(uri)

    def _is_seed(self, uri: str) -> bool:
        return self._belongs_to_dbt(uri) and not (language_of(uri) or uri.endswith(".yml"))

    def _seed_edit(self, uri: str, changes: list["TreeChange"]) -> "TreeChange | None":
        """The change that explains a seed's new data, or None if that is not certain.

        Of several changes, those that only append rows are ignored.
        """
        if not self._saved(uri, self._content(changes[-1].new)):
            return None
        if not self.followed or len(changes) == 1:
            return changes[-1]
        edits = [c for c in changes if not self._content(c.new).startswith(self._content(c.old))]
        return edits[0] if len(edits) == 1 else None

    def _content(self, entry: "TreeEntry | None") -> bytes:
        return self.repository.object_store[entry.sha].as_raw_string() if entry else b""

    def _tracks_scope(self, head: "ObjectID") -> bool:
        """Whether git tracks the crawled folder. A lake may lie untracked in a checkout."""
        from dulwich.object_store import tree_lookup_path

        path = self.scope.removeprefix(self.uri).strip("/").encode()
        tree = self._tree(head)
        try:
            tree_lookup_path(self.repository.__getitem__, tree, path)
        except KeyError:
            return False
        return True

    def _tree(self, commit: "ObjectID") -> "ObjectID":
        tree: ObjectID = cast("Commit", self.repository[commit]).tree
        return tree

    def _new_commits(self, head: "ObjectID") -> list["Commit"]:
        followed = cast("ObjectID", (self.followed or "").encode())
        known = [followed] if followed and followed in self.repository else []
        walker = self.repository.get_walker(
            [head], exclude=known, order="topo", reverse=True, max_entries=MAX_COMMITS
        )
        return [entry.commit for entry in walker]

    def _changes(
        self, commit: "Commit", reached: set["ObjectID"]
    ) -> Iterator[tuple[str, "TreeChange"]]:
        """The scripts that differ from the commit's first parent, each with its URI.

        A commit whose parent is past the limit, or out of a shallow clone, brings all its scripts.
        """
        from dulwich.diff_tree import RenameDetector, tree_changes

        store = self.repository.object_store
        parents = self.repository.get_parents(commit.id, commit)
        has_base = parents and (self.followed or parents[0] in reached)
        base = self._tree(parents[0]) if has_base else None
        changes = [c for c in tree_changes(store, base, commit.tree) if self._uri_of(c)]
        if {"add", "delete"} <= {change.type for change in changes}:
            changes = RenameDetector(store).changes_with_renames(base, commit.tree)
        return ((uri, change) for change in changes if (uri := self._uri_of(change)))

    def _uri_of(self, change: "TreeChange") -> str | None:
        """The URI of what changed, if it is a script that the crawl would list."""
        entry = change.new or change.old
        if entry is None or entry.mode & LINK_OR_SUBMODULE:
            return None
        uri = f"{self.uri}/{entry.path.decode(errors='replace')}"
        is_followed = language_of(uri) or uri in self.listing.watched
        if not (is_followed and within(uri, self.scope) and uri.isprintable()):
            return None
        is_hidden = any(part.startswith(".") for part in uri.removeprefix(self.scope).split("/"))
        return uri if not is_hidden and self.listing.crawler.covers(uri) else None

    def _commit(
        self,
        commit: "Commit",
        changes: list[tuple[str, "TreeChange"]],
        last: dict[str, "TreeChange | None"],
    ) -> GitCommit:
        name, _, email = _line(commit.author, commit).partition("<")
        by = Authorship(
            commit.id.decode(),
            (name.strip() or email.strip(">")).partition("@")[0] or "unknown",  # never an address
            datetime.fromtimestamp(commit.commit_time, UTC),
        )
        scripts = (self._script(uri, c, by, last[uri] is c) for uri, c in changes)
        return GitCommit(
            by,
            email.rstrip("> "),
            _text(commit.message, commit).strip()[:MAX_MESSAGE],
            tuple(parent.decode() for parent in commit.parents),
            tuple(filter(None, scripts)),
        )

    def _script(
        self, uri: str, change: "TreeChange", by: Authorship, is_last: bool
    ) -> ScriptChange | None:
        template, time = self._belongs_to_dbt(uri), by.time.timestamp()
        if change.new is None:
            return ScriptChange(uri, None, time, template=template)
        if self._is_seed(uri):
            saved = self.on_disk[uri] if is_last else None
            return ScriptChange(uri, None, time, template=True, saved=saved)
        content = self._content(change.new)
        if (code := _code(uri, content)) is None:
            return None
        if is_last and (saved := self._saved(uri, content)):
            # A file's own time says when a change took effect, unless a clone has just reset it.
            time = saved if self.followed else min(saved, time + 1)
        old = change.old if change.type == "rename" else None
        was = f"{self.uri}/{old.path.decode(errors='replace')}" if old else None
        return ScriptChange(uri, code, time, was, template, edit=self._edit(uri, change, code, by))

    def _edit(self, uri: str, change: "TreeChange", code: Code, by: Authorship) -> LineEdit | None:
        """None for commits from before the first crawl, since no run is compared across them."""
        if not (self.followed and change.old):
            return None
        if (old := _code(uri, self._content(change.old))) is None:
            return None
        kept = code_diff(old.text, code.text, uri.endswith(".sql")).kept
        origins = (kept.get(line, 0) for line in range(1, max(kept, default=0) + 1))
        return LineEdit(by, text_key(old.text), tuple(origins))

    def _saved(self, uri: str, content: bytes) -> float | None:
        """When the working tree's file was saved, if it holds just this content."""
        if uri not in self.on_disk:
            return None
        same = Path(uri.removeprefix(FILE)).read_bytes().splitlines() == content.splitlines()
        return self.on_disk[uri] if same else None


def _code(uri: str, content: bytes) -> Code | None:
    """A blob as a crawl would read its file; None if it could not, as for a damaged notebook."""
    from ground.tables.files import File
    from ground_crawlers.files.opening import script_code

    file = File(uri.rpartition("/")[2], len(content), lambda: BytesIO(content))
    try:
        return script_code(file, language_of(uri) or "sql")
    except GroundError:
        return None


def _text(raw: bytes, commit: "Commit") -> str:
    return raw.decode((commit.encoding or b"utf-8").decode(), "replace").replace("\0", "")


def _line(raw: bytes, commit: "Commit") -> str:
    return "".join(filter(str.isprintable, _text(raw, commit)))[:500]
