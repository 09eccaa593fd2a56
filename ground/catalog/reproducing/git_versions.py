"""The versions of a file or a folder that a git repository holds."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import IO, Any

MAX_COMMITS = 10_000

Blobs = dict[str, Callable[[], IO[bytes]]]  # by what follows the path: "" for a file's own


def committed_versions(path: Path, near: float | None) -> Iterator[tuple[str, Blobs]]:
    """Each different content on any branch, with its first commit, nearest in time first."""
    from dulwich.errors import NotGitRepository, NotTreeError
    from dulwich.object_store import iter_tree_contents, tree_lookup_path
    from dulwich.objects import Commit
    from dulwich.repo import Repo

    try:
        repository = Repo.discover(next(above for above in path.parents if above.is_dir()))
    except NotGitRepository:
        return

    def read(id: Any) -> IO[bytes]:
        return BytesIO(repository[id].as_raw_string())

    with repository:
        inside = path.relative_to(Path(repository.path).resolve()).as_posix().encode()
        tips = {id for id in repository.get_refs().values() if isinstance(repository[id], Commit)}
        commits = {}
        for entry in repository.get_walker(sorted(tips), max_entries=MAX_COMMITS) if tips else ():
            with suppress(KeyError, NotTreeError):
                found = tree_lookup_path(repository.__getitem__, entry.commit.tree, inside)
                commits[found] = entry.commit
        ranked = sorted(commits.items(), key=lambda one: abs(one[1].commit_time - (near or 0)))
        for (mode, id), commit in ranked:
            blobs: Blobs = {"": partial(read, id)}
            if S_ISDIR(mode):
                files = iter_tree_contents(repository.object_store, id)
                blobs = {
                    f"/{file.path.decode()}": partial(read, file.sha)
                    for file in files
                    if S_ISREG(file.mode) and b".." not in file.path.split(b"/")
                }
            yield commit.id.decode(), blobs
