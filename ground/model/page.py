"""Pagination of long results."""

from collections.abc import Callable, Iterable
from typing import Annotated, TypeVar

from msgspec import Meta

from ground.model.errors import Invalid

T = TypeVar("T")

MAX_LIMIT = 100_000
Limit = Annotated[int, Meta(ge=1, le=MAX_LIMIT)]
SmallLimit = Annotated[int, Meta(ge=1, le=100)]
Depth = Annotated[int, Meta(ge=1, le=MAX_LIMIT)]


class Page(list[T]):
    """A list of results. Where there are more, pass `next` as `cursor` to get them."""

    def __init__(self, results: Iterable[T] = (), next: str | None = None) -> None:
        super().__init__(results)
        self.next = next


def paged(
    fetch: Callable[[int | None], list[T]], limit: int | None, cursor: Callable[[T], str]
) -> Page[T]:
    """Fetch one result past `limit`, to learn whether another page follows."""
    results = fetch(limit and limit + 1)
    if limit is None or len(results) <= limit:
        return Page(results)
    return Page(results[:limit], cursor(results[limit - 1]))


def page_of(results: list[T], limit: int | None, cursor: str | None) -> Page[T]:
    """A page of a list that is already in memory. Its cursor is an offset."""
    start = cursor_offset(cursor)
    end = len(results) if limit is None else start + limit
    return Page(results[start:end], str(end) if end < len(results) else None)


def cursor_offset(cursor: str | None) -> int:
    """The offset that a cursor from `page_of` stands for. Raises Invalid."""
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise Invalid("cursor is not one that this catalog gave.")
    return int(cursor or 0)
