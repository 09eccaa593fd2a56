"""Analysing a table: its profile, discrepancies and sketch, from one pass over its rows."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_128_hexdigest

from ground.model.codec import encode
from ground.model.deliveries import all_rows, limited_to
from ground.model.observation import Analysis, Content
from ground.model.row_changes import RowHistory
from ground.model.settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa

    from ground.tables import Table

REVISION = 3  # raise it when the same table would be analysed differently
SECTION = "analysis"


def with_analysis_settings(own: Settings, analysis: dict[str, Any]) -> Settings:
    """The caller's settings, with their `analysis` section replaced by the catalog's."""
    return replace(own, values={**own.values, SECTION: analysis})


def revision(settings: Settings) -> str:
    """A hash of the analyser's revision and settings. A crawl redoes an analysis if it changes."""
    return xxh3_128_hexdigest(encode([REVISION, settings.values.get(SECTION, {})]))[:8]


def content_digest(schema: "pa.Schema", cells_digest: str) -> str:
    """A hash of a table's schema and cells. A different digest means a new version."""
    fields = [(field.name, str(field.type)) for field in schema]
    return xxh3_128_hexdigest(encode([fields, cells_digest]))


def table_digest(table: "Table") -> str:
    """The digest that a table's analysis would give it."""
    from ground.profiling.digest import TableDigest

    digest = TableDigest(len(table.schema))
    for batch in table.batches():
        digest.add(batch)
    return content_digest(table.schema, digest.hex())


def analyse(table: "Table", settings: Settings, history: RowHistory | None = None) -> Content:
    """Profile, audit and sketch a table. Given its `history`, index and compare its rows too."""
    from ground.profiling import cached, count_table, summarise
    from ground.profiling.counting import return_freed_memory
    from ground.profiling.value_samples import value_samples
    from ground.quality import audit_summary
    from ground.quality.row_changes import RowTracker
    from ground.related import sketch_table
    from ground.structure.settings import declared_domains
    from ground.tables.threads import thread_pool

    table = cached(table)  # so that locating discrepancies needs no second parse
    tracker = RowTracker(table, history) if history else None
    with thread_pool(), count_table(table, tracker.add if tracker else None) as counts:
        profile, duplicates = summarise(counts), tracker.duplicates() if tracker else None
        summary = audit_summary(table, counts, declared_domains(settings), duplicates)
        content = Content(
            "dataset",
            digest=content_digest(table.schema, counts.digest),
            columns=tuple(column.name for column in profile.columns),
            data_types=tuple(column.data_type for column in profile.columns),
            analysis=Analysis(profile, summary),
            sketch=sketch_table(counts, summary),
            value_samples=value_samples(counts),
        )
    return_freed_memory(table)
    if tracker is None:
        return content
    rows = tracker.finish(lambda: all_rows(profile, summary))
    delivery, edited = (limited_to(some, profile, summary) for some in (rows.delivery, rows.edited))
    analysis = Analysis(profile, summary, rows.change, delivery, edited)
    return replace(content, analysis=analysis, row_index=rows.index, compared_with=rows.since)
