"""A source's include and exclude patterns, which are written as in .gitignore."""

from collections.abc import Callable
from functools import cache

from ground.model.sources import SourceSettings


def is_selected(path: str, source: SourceSettings) -> bool:
    """Whether the thing at this path within a source is to be crawled."""
    included = not source.include or matches(path, *source.include)
    return included and not matches(path, *source.exclude)


def matches(path: str, *patterns: str) -> bool:
    """
    >>> matches("raw/2026/orders.csv", "raw/"), matches("raw/orders.csv", "/*.csv")
    (True, False)
    """
    return bool(patterns) and _matcher(patterns)(path)


@cache
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file
