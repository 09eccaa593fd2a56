"""Who wrote a version of a script, according to git."""

from datetime import timedelta

from ground.catalog.core.entries import modified
from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.records.integrations import GIT_AUTHORS
from ground.model.dataset import URI, content_version
from ground.model.graph import Draft
from ground.model.projects import (
    AUTHOR,
    COMMIT,
    EDIT_AUTHOR,
    EDIT_COMMIT,
    WRITTEN_AS,
    Authorship,
    text_key,
)
from ground.storage.ports import GraphStore

GIT_CLOCK = timedelta(seconds=1)  # git drops the fraction


def authorship(store: GraphStore, version: Draft) -> Authorship | None:
    """The commit that gave a script its code, or a dbt seed its data, even if made after the crawl.

    A later commit that only changed comments or layout does not count.
    """
    tags, written = version.tags, modified(version)
    if written is None or URI not in tags or tags.get(EDIT_COMMIT) == "":
        return None
    if (code := CODE.get(store, content_version(version))) is None:
        return GIT_AUTHORS.get(store, f"{tags[URI]}\nsaved {written.isoformat()}")
    for commit, author in ((EDIT_COMMIT, EDIT_AUTHOR), (COMMIT, AUTHOR)):
        if commit in tags:
            return Authorship(tags[commit], tags[author], written)
    by = GIT_AUTHORS.get(store, f"{tags[URI]}\n{tags.get(WRITTEN_AS) or text_key(code.text)}")
    return by if by and by.time + GIT_CLOCK >= written else None
