"""The version of the stored format, and the check that this release can read it."""

from ground.model.errors import Conflict

# Of everything stored: the graph, its records, and exports. Format 2 only adds to format 1, so a
# store raises its number with its next write. The first release then refuses the catalog, since it
# would ignore the access rules that copies inherit.
FORMAT_VERSION = 2


def check_format(found: int, holder: object) -> None:
    """Raises Conflict unless this release can read the format that `holder` is in."""
    if not 1 <= found <= FORMAT_VERSION:
        advice = "upgrade Ground" if found > FORMAT_VERSION else "no release of Ground made it"
        raise Conflict(
            f"{holder} has format {found}, and this release reads up to {FORMAT_VERSION}. "
            f"It was left untouched: {advice}."
        )
