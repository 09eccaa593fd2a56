"""Who wrote a version of a script, according to git."""

from datetime import timedelta

from ground.catalog.core.entries import modified
from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.records.integrations import GIT_AUTHORS
from ground.model.dataset import URI, content_version
from ground.model.graph import Draft
from ground.model.projects import AUTHOR, COMMIT, WRITTEN_AS, Authorship, text_key
from ground.storage.ports import GraphStore

GIT_CLOCK = timedelta(seconds=1)  # git drops the fraction


def authorship(store: GraphStore, version: Draft) -> Authorship | None:
    """The commit that gave a script's version its text, even if it was made after the crawl."""
    written, code = modified(version), CODE.get(store, content_version(version))
    if code is None or written is None or URI not in version.tags:
        return None
    if COMMIT in version.tags:
        return Authorship(version.tags[COMMIT], version.tags[AUTHOR], written)
    key = version.tags.get(WRITTEN_AS) or text_key(code.text)
    by = GIT_AUTHORS.get(store, f"{version.tags[URI]}\n{key}")
    return by if by and by.time + GIT_CLOCK >= written else None
