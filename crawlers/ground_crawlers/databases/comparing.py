"""The rows in which two tables of one database differ, found by the database itself."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache

from ground.model.settings import Settings
from ground.model.uris import connected_uri
from ground.quality.data_diff import DifferingRows, shared_columns
from ground_crawlers.databases.crawler import relation_of
from ground_crawlers.databases.database import DatabaseRelation
from ground_crawlers.databases.opening import find_table
from ground_crawlers.databases.pushdown.differences import DifferenceQueries
from ground_crawlers.databases.pushdown.queries import PushdownQueries
from ground_crawlers.databases.sqlalchemy_driver import SqlAlchemyConnection
from ground_crawlers.databases.values import as_table, schema_of

TableAt = tuple[str, str | None]  # as `find_table` takes it: a URL, and perhaps a table's URI


@contextmanager
def differing_rows_in_database(
    before: TableAt, after: TableAt, settings: Settings
) -> Iterator[DifferingRows | None]:
    """None if the tables are in two databases, or in one that has no push-down."""
    (crawler, old), (other, new) = (find_table(url, settings, uri) for url, uri in (before, after))
    if connected_uri(crawler.uri) != connected_uri(other.uri):
        yield None
        return
    relations = [relation_of(old), relation_of(new)]
    with crawler.connected() as database, ExitStack() as spools:
        assert isinstance(database, SqlAlchemyConnection)
        yield _differing_rows(database, relations, spools)


def _differing_rows(
    database: SqlAlchemyConnection, relations: Sequence[DatabaseRelation], spools: ExitStack
) -> DifferingRows | None:
    before, after = map(database.pushdown_queries, relations)
    if not (before and after):
        return None
    (old, rows), (new, _) = before, after
    all_columns = [column.name for column in old.columns], [column.name for column in new.columns]
    shared = shared_columns(*all_columns)
    queries = DifferenceQueries(_only(old, [*shared]), _only(new, [*shared.values()]))
    tables = []
    for name, side in (("before", queries.before), ("after", queries.after)):
        # Said to be few, they come through this connection, and so from one snapshot.
        batches = database.batches(queries.differing_rows(name), schema_of(side.columns), 0)
        tables.append(spools.enter_context(as_table(side.columns, batches)))

    @cache
    def count(*names: str) -> int:
        numbers = [*map([*shared].index, names)]
        query = queries.count_distinct("before" if rows else "after", numbers)
        return int(database.query(query)[0][0])

    key = tuple(database.declarations(relations[0]).primary_key)
    key = key if set(key) <= set(shared) else ()
    return DifferingRows(tables[0], tables[1], all_columns, rows, lambda names: count(*names), key)


def _only(table: PushdownQueries, names: Sequence[str]) -> PushdownQueries:
    columns = {column.name: column for column in table.columns}
    return replace(table, columns=[columns[name] for name in names])
