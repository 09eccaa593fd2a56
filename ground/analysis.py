"""Analysing a table: its profile, discrepancies and sketch, from one pass over its rows."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from xxhash import xxh3_128_hexdigest

from ground.model.codec import encode
from ground.model.deliveries import all_rows, limited_to
from ground.model.observation import Analysis, Content
from ground.model.profile import ColumnProfile
from ground.model.row_changes import RowHistory
from ground.model.settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa

    from ground.profiling import TableCounts
    from ground.quality.column_audit import ColumnAudit
    from ground.related.sketch_building import Candidates
    from ground.tables import Table

REVISION = 3  # raise it when the same table would be analysed differently
SECTION = "analysis"


@dataclass(frozen=True, slots=True)
class ColumnAnalysis:
    """All that is learned from one column's values."""

    profile: ColumnProfile
    audit: "ColumnAudit"
    candidates: Callable[[], "Candidates"]


class Share(Protocol):
    """One process's part of a table whose columns are divided among several."""

    @property
    def columns(self) -> Collection[str]: ...

    def exchange(self, counts: "TableCounts") -> "TableCounts":
        """The counts of its own columns, together with the totals of all the others."""

    def send_columns(self, columns: Mapping[str, ColumnAnalysis]) -> None:
        """Hand its own columns to the process that merges them."""

    def other_columns(self) -> Mapping[str, ColumnAnalysis]:
        """What the other processes have sent."""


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


def analyse(
    table: "Table",
    settings: Settings,
    history: RowHistory | None = None,
    share: Share | None = None,
) -> Content:
    """Profile, audit and sketch a table. Given its `history`, index and compare its rows too."""
    from ground.profiling import cached, count_table
    from ground.profiling.counting import return_freed_memory
    from ground.profiling.summary import profile_of
    from ground.profiling.value_samples import value_samples
    from ground.quality import Audit
    from ground.quality.row_changes import RowTracker
    from ground.related import sketch_table
    from ground.tables.threads import thread_pool

    table = cached(table)  # so that locating discrepancies needs no second parse
    tracker = RowTracker(table, history) if history else None
    watch, only = tracker.add if tracker else None, share.columns if share else None
    with thread_pool(), count_table(table, watch, only) as own:
        duplicates = tracker.duplicates() if tracker else None
        counts = share.exchange(own) if share else own
        by_name = _analyse_columns(counts, settings, only)
        by_name.update(share.other_columns() if share else {})
        return_freed_memory(table)
        columns = [by_name[name] for name in table.schema.names]
        profiles = [column.profile for column in columns]
        profile = profile_of(counts.rows, counts.columns, counts.notes, profiles)
        summary = Audit(table, counts, [column.audit for column in columns], duplicates).findings()
        content = Content(
            "dataset",
            digest=content_digest(table.schema, counts.digest),
            columns=tuple(column.name for column in profile.columns),
            data_types=tuple(column.data_type for column in profile.columns),
            analysis=Analysis(profile, summary),
            sketch=sketch_table(counts, summary, [column.candidates for column in columns]),
            value_samples=value_samples(counts),
        )
    return_freed_memory(table)
    if tracker is None:
        return content
    rows = tracker.finish(lambda: all_rows(profile, summary))
    delivery, edited = (limited_to(some, profile, summary) for some in (rows.delivery, rows.edited))
    analysis = Analysis(profile, summary, rows.change, delivery, edited)
    return replace(content, analysis=analysis, row_index=rows.index, compared_with=rows.since)


def analyse_share(table: "Table", settings: Settings, share: Share) -> None:
    """Analyse some of a table's columns, for another process to merge."""
    from ground.profiling import count_table
    from ground.tables.threads import thread_pool

    with thread_pool(), count_table(table, only=share.columns) as own:
        share.send_columns(_analyse_columns(share.exchange(own), settings, share.columns))


def _analyse_columns(
    counts: "TableCounts", settings: Settings, only: Collection[str] | None
) -> dict[str, ColumnAnalysis]:
    from ground.profiling.summary import column_profile
    from ground.quality.column_audit import audit_column
    from ground.related.sketch_building import sketch_candidates
    from ground.structure.domains import installed_domains
    from ground.structure.settings import declared_domains
    from ground.tables.threads import in_parallel

    domains = (*declared_domains(settings), *installed_domains())

    def analysed(index: int) -> tuple[str, ColumnAnalysis]:
        column, audit = counts.columns[index], audit_column(counts, index, domains)
        candidates = partial(sketch_candidates, column, counts)
        return column.name, ColumnAnalysis(column_profile(column), audit, candidates)

    chosen = [at for at, c in enumerate(counts.columns) if only is None or c.name in only]
    return dict(in_parallel(analysed, chosen, rows=counts.rows))
