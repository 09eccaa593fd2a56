"""What indexing and searching both need to know of a hit."""

from ground.catalog.core.entries import TYPES
from ground.model.names import PART, stem
from ground.model.search import Hit

SOURCE = "ground.source"  # a tag that only the index has


def popularity(uses: int) -> int:
    """A log scale, so that a dataset needs reindexing only when its uses double."""
    return uses.bit_length()


def source_of(hit: Hit) -> str | None:
    """The first part of a dataset's or a script's name, if it has several."""
    source, slash, _ = hit.name.partition("/")
    return source if slash and hit.kind in TYPES else None


def folder_of(hit: Hit) -> str:
    """The folder, schema or workbook that an item is in."""
    if PART in hit.name:
        return stem(hit.name).rpartition(PART)[0]
    return hit.name.rpartition("/")[0]
