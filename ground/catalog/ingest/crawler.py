"""What a crawler must do. Crawlers are found through the `ground.crawlers` entry points."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from ground.model.dataset import Declared
from ground.model.errors import Invalid, Unreadable
from ground.model.observation import Code, Failure, LastSeen, Observation, PushedDown
from ground.model.scans import TableScan
from ground.model.settings import Settings
from ground.model.tags import NO_TAGS

if TYPE_CHECKING:
    from ground.tables import Table


@dataclass(frozen=True, slots=True)
class Found:
    """A table, a script, or the columns of a table whose rows are not read."""

    content: "Table | Code | Sequence[Declared]"
    part: str | None = None
    """Its name within what was observed, if that holds several."""
    description: str | None = None
    """The description that the source gives it."""
    tags: Mapping[str, Any] = NO_TAGS
    """What else the source says of it, under the keys of `ground.model.dataset`."""
    rows: int | None = None
    """The true number of rows, if the table is only a sample of them."""
    snapshot: str | None = None
    """The source's own id for this state of the data, which then decides what is a version.

    If it starts with `APPENDED_PREFIX`, the table has only the rows of new partitions, and the
    rest of the id is their `sum_of_digests`.
    """
    modified: float | None = None
    """When this state was written, if that is not the observation's time."""
    name_rows: Callable[[Set[int]], Mapping[int, str]] | None = None
    """Maps row numbers, from 1, to keys that find those rows in a source with no row order."""
    checksum: str | None = None
    """A checksum of a database table that ignores row order. Empty if the order is fixed."""
    reformatted: tuple[str, ...] = ()
    """The columns of a database table whose values the first release wrote differently."""
    pushed_down: PushedDown | None = None
    queried: bool = False
    """Whether opening it queries a database, so that it must not be opened more than once."""

    @property
    def table(self) -> "Table":
        """The content, where it is known to be a table."""
        assert not isinstance(self.content, Code | Sequence)
        return self.content


class RowsNotRead(Unreadable):
    """A table's rows cannot be read. Its `schema` is cataloged, unless its rows once were."""

    def __init__(self, cause: str, schema: Found | None = None) -> None:
        super().__init__(cause)
        self.schema = schema


class Crawler(Protocol):
    """Lists and opens one location. It is pickled for workers, so it connects only when used."""

    uri: str
    """The location in canonical form, without credentials."""

    def __init__(self, location: str, settings: Settings) -> None:
        """`location` is as the user gave it, and may hold credentials. Nothing stores it."""

    @staticmethod
    def accepts(location: str) -> bool:
        """Whether this crawler is for such a location."""

    def observe(self) -> Iterator[Observation | Failure]:
        """List all that is there, reading none of it. A failure is named by its URI.

        Raises a GroundError if the location itself cannot be listed.
        """

    def covers(self, uri: str) -> bool:
        """Whether `observe` would list this if it were there. Only then is it marked removed."""

    def open(self, observation: Observation) -> Iterator[Found | Failure]:
        """Yield what an observation holds. Each table is read before the next is asked for.

        Several of one part are its versions, oldest first. A failure is named by its part.
        Raises a GroundError that gives the cause, at the end too if the thing changed meanwhile.
        """


@runtime_checkable
class BudgetedCrawler(Crawler, Protocol):
    """A crawler that decides for itself which tables are worth reading."""

    def plan(self, stale: Sequence[Observation], known: Mapping[str, LastSeen]) -> list[TableScan]:
        """Choose among those whose fingerprints differ from `since`. Each is named by its URI.

        `open` then raises RowsNotRead for any that is left out.
        """


def crawler_for(location: str, settings: Settings) -> Crawler:
    """The first crawler that accepts a location. The crawler for files is tried last."""
    crawlers: list[type[Crawler]] = load_entry_points("ground.crawlers", last="files")
    for crawler in crawlers:
        if crawler.accepts(location):
            return crawler(location, settings)
    raise Invalid(f"No crawler reads URLs that begin {location.partition('://')[0]}://.")


@cache
def load_entry_points(group: str, last: str) -> list[Any]:
    """The plugins of a group in order of name, with the one named `last` at the end."""
    from importlib.metadata import entry_points

    points = sorted(entry_points(group=group), key=lambda point: (point.name == last, point.name))
    return [point.load() for point in points]
