"""Searching the sketches for related tables, and for the columns that hold a value."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.lineage.joins import joins_of
from ground.catalog.metamodel.items import locate
from ground.catalog.privacy.pii_detection import is_sensitive
from ground.catalog.related.links import lineage_relatives
from ground.catalog.search.indexing import catch_up
from ground.model.errors import Invalid
from ground.model.match import Holder, KnownJoin, Match, Task
from ground.model.page import Page
from ground.model.sketch import TableSketch
from ground.storage.ports import GraphStore

if TYPE_CHECKING:
    from ground.related.sketch_view import TableView

MAX_MATCHES = 1000
MAX_JOINS_OF_PARENTS = 300  # a calendar may be joined by every table in a warehouse
MatchLimit = Annotated[int, Meta(ge=1, le=MAX_MATCHES)]

UNCATALOGED = "query"  # the name of a query that has no other


@operation("POST /related/sketch", body="sketch")
def related_to_sketch(
    ctx: Context,
    sketch: TableSketch,
    task: str = "join",
    column: str | None = None,
    limit: MatchLimit = 10,
    uri: str | None = None,
) -> Page[Match]:
    """The related tables of one that the caller has sketched. `uri` is only quoted in the code."""
    from ground.catalog.related.sketch_index import readable_location
    from ground.related.sketch_view import TableView

    query = TableView(
        "", uri.rpartition("/")[2] if uri else UNCATALOGED, sketch, location=readable_location(uri)
    )
    return search_lake(ctx, query, task, column, limit)


@operation("GET /values")
def holding(ctx: Context, value: str, limit: MatchLimit = 20) -> Page[Holder]:
    """The columns that hold a value, in any type, case or padding, and then those that may."""
    from ground.catalog.related.sketch_index import CatalogSketchIndex
    from ground.related.value_search import find_holders

    if is_sensitive(value):  # it is masked even where its column is not
        return Page([])
    catch_up(ctx.store, ctx.index)
    return Page(find_holders(value, CatalogSketchIndex(ctx), limit))


def cataloged_table(ctx: Context, name: str) -> "TableView":
    """A dataset as a query. Raises Invalid if it has no sketch."""
    from ground.catalog.related.sketch_index import CatalogSketchIndex

    named = resolve(ctx.store, name, "dataset")
    if found := CatalogSketchIndex(ctx, with_provenance=True).tables([named.id]):
        return found[0]
    why = "was removed" if named.state == "removed" else "has not been read"
    raise Invalid(f"{named.name} {why}, so it has no values to compare. Crawl its data first.")


def search_lake(
    ctx: Context, query: "TableView", name: str, column: str | None, limit: int
) -> Page[Match]:
    """The answers to the task called `name`, from sketches and known joins alone."""
    from ground.catalog.related.sketch_index import CatalogSketchIndex
    from ground.related.search import find_related
    from ground.related.tasks import TASKS

    tasks = TASKS | ctx.settings.section("tasks", dict[str, Task])
    if name not in tasks:
        raise Invalid(f'There is no task "{name}". Use: {", ".join(tasks)}.')
    catch_up(ctx.store, ctx.index)
    task = tasks[name]
    known = _known_joins(ctx.store, query.id) if query.id and task.finds != "tables" else []
    summaries: set[str] = set()
    if query.id and task.finds == "keys":
        # A table that is made from the query may hold its ids, but is not their key.
        summaries = lineage_relatives(ctx.store, locate(ctx.store, query.id), "downstream")
        summaries -= {join.target for join in known if join.declared}
    with_provenance = bool(query.provenance) and "provenance" in task.weights
    # An upload can hold any guess at a masked column's values.
    hides_masked = not query.id and ctx.caller.role != "admin"
    index = CatalogSketchIndex(ctx, with_provenance, hides_masked, without=summaries)
    return Page(find_related(query, index, task, column, limit, known))


def _known_joins(store: GraphStore, id: str) -> list[KnownJoin]:
    """A dataset's joins, and those of the tables that it may refer to, which give its siblings."""
    own = joins_of(store, [id])
    parents = {join.target for join in own} | {join.source for join in own if not join.declared}
    further = sorted(joins_of(store, parents - {id}), key=lambda j: (not j.declared, -j.uses))
    return list(dict.fromkeys(own + further[:MAX_JOINS_OF_PARENTS]))
