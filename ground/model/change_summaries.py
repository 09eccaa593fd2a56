"""What a version did to its item, in a few words."""

from ground.model import dataset as tag
from ground.model.graph import Version

_EDITS = {tag.NAME: "renamed", tag.DESCRIPTION: "description edited", tag.OWNER: "owner changed"}


def what_it_did(version: Version, parent: Version | None) -> str:
    """The most important change from its parent. If the parent is not given, just "changed"."""
    if version.removed:
        return "removed"
    if len(version.parents) != 1:
        return "merged" if version.parents else "first version"
    if parent is None:
        return "changed"
    if parent.removed:
        return "restored"
    old, new = parent.tags, version.tags
    changed = {key for key in {*old, *new} if old.get(key) != new.get(key)}
    if changed & {tag.COLUMNS, tag.DATA_TYPES}:
        return "schema changed"
    if tag.DIGEST in changed:
        return "new data" if tag.COLUMNS in new else "code edited"
    if any(key.startswith(tag.ON_COLUMNS) for key in changed):
        return "column described"
    return next((words for key, words in _EDITS.items() if key in changed), "tags changed")
