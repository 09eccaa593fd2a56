"""Which dataset a dbt relation is: the one that a crawl of its warehouse gives."""

from itertools import islice

from ground.catalog.core.entries import is_read
from ground.catalog.core.names import MAX_CANDIDATES
from ground.catalog.core.records.names import SUFFIXES
from ground.catalog.core.transaction import Transaction
from ground.model.dataset import URI
from ground.model.names import FILE, segments, within
from ground.model.observation import Source
from ground.model.projects import DbtRelation
from ground.model.settings import Settings
from ground.model.sources import named_sources, source_uri
from ground.model.uris import table_uri


class RelationLocator:
    """`doubts` gathers a sentence for each database that could be any of several."""

    def __init__(
        self, tx: Transaction, settings: Settings, source: Source, target: str | None
    ) -> None:
        self._tx, self._source, self._target = tx, source, target
        self._warehouses = named_sources(settings)
        # A source that lists its targets, and not this one, is another copy of the database.
        self._assigned = [source_uri(w.uri) for w in self._warehouses.values() if w.dbt_targets]
        self.doubts: dict[str | None, str] = {}

    def locate(self, relation: DbtRelation) -> tuple[str, str | None]:
        """A relation's name, as a crawl of its database gives it, and its URI if that is known."""
        path, targets = [relation.schema, relation.name], {self._target, self._source.name}
        for name, warehouse in self._warehouses.items():
            if targets.intersection(warehouse.dbt_targets):
                crawled = source_uri(warehouse.uri)
                uri = table_uri(_database_uri(crawled, relation), *path)
                return _dataset_name(Source(name, crawled), uri, relation), uri
        if relation.file:
            uri = table_uri(relation.file, *path)
            return _dataset_name(self._source, uri, relation), uri
        name = plain_name(relation)
        crawled_as = {} if relation.possible_files else self._crawled(relation)
        if name in crawled_as or len(crawled_as) == 1:
            return (name, crawled_as[name]) if name in crawled_as else crawled_as.popitem()
        if places := relation.possible_files or [u.rsplit("/", 2)[0] for u in crawled_as.values()]:
            self.doubts[relation.database] = (
                f'dbt\'s database "{relation.database or relation.schema}" could be any of '
                f"{', '.join(sorted(places)[:5])}, so its tables are listed apart. In ground.toml, "
                f'set dbt_targets = ["{self._target or self._source.name}"] on the right source.'
            )
        same_name = self._warehouses.get(name.partition("/")[0])
        return f"{self._source.name}/{name}" if same_name and same_name.dbt_targets else name, None

    def _crawled(self, relation: DbtRelation) -> dict[str, str]:
        """The URIs, by name, of the crawled tables with this database, schema and name."""
        prefix = "".join(f"{word}/" for word in segments(f"{relation.schema}/{relation.name}"))
        found = {}
        for _, named in islice(SUFFIXES.scan(self._tx.store, prefix), MAX_CANDIDATES):
            is_table = named.type == "dataset" and named.state == "present"
            if is_table and (head := self._tx.latest(named.id)) and is_read(head):
                uri = head.tags.get(URI, "")
                if _is_at(relation, uri) and not any(within(uri, u) for u in self._assigned):
                    found[named.name] = uri
        return found


def _is_at(relation: DbtRelation, uri: str) -> bool:
    """Whether a URI ends in a relation's database, or a file of that name, its schema and name."""
    place = uri.casefold()
    above = place.removesuffix(f"/{relation.schema}/{relation.name}".casefold())
    names = (last := above.rpartition("/")[2]), last.rpartition(".")[0]
    return above != place and (not relation.database or relation.database.casefold() in names)


def plain_name(relation: DbtRelation) -> str:
    """The name of a relation whose warehouse is not known."""
    return relation.dotted.replace(".", "/")


def _database_uri(source: str, relation: DbtRelation) -> str:
    """The URI of the database that holds a relation: a source's file, or one on its server."""
    if source.startswith(FILE):
        return source
    return table_uri("/".join(source.split("/")[:3]), *filter(None, [relation.database]))


def _dataset_name(source: Source, uri: str, relation: DbtRelation) -> str:
    return source.name_of(uri) if within(uri, source.uri) else plain_name(relation)
