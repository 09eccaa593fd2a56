"""The `context` operation: all that is needed to write the SQL for a question."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated

from msgspec import Meta

from ground.catalog.core.context import Context
from ground.catalog.core.names import candidates
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.datasets.reads import dataset
from ground.catalog.joins.search import related_to_dataset
from ground.catalog.questions.input_issues import input_issues
from ground.catalog.questions.metrics import tables_and_metrics
from ground.catalog.search.ranking import search
from ground.catalog.stewardship.usage import usage
from ground.model.dataset import Column, Dataset, content_version
from ground.model.errors import Invalid
from ground.model.foreign_keys import parse_foreign_keys
from ground.model.labels import MaskedValue
from ground.model.review import ColumnContext, JoinContext, QuestionContext, TableContext
from ground.model.search import Hit
from ground.model.search_terms import query_words

DETAILED_COLUMNS = 12  # of one table, unless more of them match or join
EXAMPLES, MAX_EXAMPLE_LENGTH = 3, 60
ALL_VALUES = 8  # a column with no more than this shows every value, since filters need them
QUERIES = 2
MAX_CONSUMERS = 10  # metrics and charts that may rank among the tables
MIN_JOIN_SCORE, MIN_MATCH_RATE = 0.5, 0.5
JOIN_CANDIDATES = 30


@operation("GET /context", wire_names={"question": "q"})
def context(
    ctx: Context, question: str, limit: Annotated[int, Meta(ge=1, le=20)] = 5
) -> QuestionContext:
    """What is needed to answer a question in SQL.

    That is the likeliest tables, their columns with formats and example values, the joins that
    their values confirm, their commonest queries, any open fault, and the metrics that it names.
    """
    if not question.strip():
        raise Invalid("question is empty.")
    found = search(ctx, question, limit + MAX_CONSUMERS, kind="dataset")
    hits, metrics = tables_and_metrics(ctx, found, limit)
    tables = [dataset(ctx, hit.id) for hit in hits]
    joins = _joins(ctx, tables)
    described = (_table(ctx, *each, joins, question) for each in zip(hits, tables, strict=True))
    return QuestionContext(tuple(described), joins, tuple(metrics))


def _table(
    ctx: Context, hit: Hit, table: Dataset, joins: Sequence[JoinContext], question: str
) -> TableContext:
    key = table.primary_key or next(iter(table.keys), ())
    wanted = {*hit.columns, *key}
    wanted.update(left for join in joins if join.left == table.name for left, _ in join.on)
    wanted.update(right for join in joins if join.right == table.name for _, right in join.on)
    others = [column.name for column in table.columns if column.name not in wanted]
    undetailed = others[max(0, DETAILED_COLUMNS - len(wanted)) :]
    head = ctx.store.latest([table.id])[table.id]
    analysis = ANALYSES.get(ctx.store, content_version(head))
    categories = analysis.findings.categories if analysis else {}
    return TableContext(
        table.name,
        table.description,
        hit.reasons,
        table.rows,
        key,
        tuple(
            _column(column, list(categories.get(column.name, ())), question)
            for column in table.columns
            if column.name not in undetailed
        ),
        tuple(undetailed),
        tuple(query.name for query in usage(ctx, table.id, QUERIES).queries),
        tuple(input_issues(ctx, table, [column.name for column in table.columns])[0]),
    )


def _column(column: Column, categories: list[str], question: str) -> ColumnContext:
    """The examples start with any value that the question names, as the column writes it."""
    asked = set(query_words(question))
    # Where no value repeats, the extremes are the only ones that a profile has.
    extremes = [str(each) for each in (column.min, column.max) if each is not None]
    values = dict.fromkeys([*(each.value for each in column.frequent), *categories] or extremes)
    shown = [v for v in values if len(v) <= MAX_EXAMPLE_LENGTH and not MaskedValue.parse(v)]
    shown.sort(key=lambda value: not (query_words(value) and asked.issuperset(query_words(value))))
    is_text, has_few = column.data_type == "string", column.distinct_count <= ALL_VALUES
    structure = column.structure if is_text and not has_few else None
    meanings = [f"{term.name}: {term.definition}" for term in column.terms]
    return ColumnContext(
        column.name,
        column.data_type,
        " ".join(filter(None, [column.description or column.comment, *meanings])) or None,
        structure.domain or structure.pattern if structure else None,
        () if column.label else tuple(shown[: ALL_VALUES if has_few else EXAMPLES]),
        () if is_text or has_few or column.min is None else (str(column.min), str(column.max)),
        round(column.null_count / column.total, 4) if column.null_count else None,
        column.label,
    )


def _joins(ctx: Context, tables: Sequence[Dataset]) -> tuple[JoinContext, ...]:
    """Each join once, from the side that refers to the other. Those that were measured win."""
    names = {table.name for table in tables}
    found: dict[object, JoinContext] = {}
    for ways in (_measured, _declared):
        for join in (join for table in tables for join in ways(ctx, table)):
            ends = (((join.left, left), (join.right, right)) for left, right in join.on)
            if join.right in names:
                found.setdefault(frozenset(map(frozenset, ends)), join)
    return tuple(found.values())


def _measured(ctx: Context, table: Dataset) -> Iterator[JoinContext]:
    with suppress(Invalid):  # its data has not been read
        for match in related_to_dataset(ctx, table.id, "keys", limit=JOIN_CANDIDATES):
            join = match.join
            if join and match.score >= MIN_JOIN_SCORE and join.match_rate >= MIN_MATCH_RATE:
                on = tuple((pair.query, pair.other) for pair in join.on)
                rate = (join.match_rate, None) if join.exact else (None, join.match_range)
                yield JoinContext(table.name, match.name, on, join.cardinality, *rate)


def _declared(ctx: Context, table: Dataset) -> Iterator[JoinContext]:
    """The joins that a table's foreign keys declare. The parent is in the same source."""
    source, folder = table.name.partition("/")[0], table.name.rpartition("/")[0]
    for name, on in parse_foreign_keys(table.foreign_keys):
        found = (candidates(ctx.store, f"{at}/{name}", "dataset") for at in (folder, source))
        for named in next(filter(None, found), [])[:1]:
            yield JoinContext(table.name, named.name, on)
