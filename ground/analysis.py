"""Analysing a table: its profile, discrepancies and sketch, from one pass over its rows."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_128_hexdigest

from ground.model.codec import encode
from ground.model.observation import Analysis, Content
from ground.model.settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa

    from ground.tables import Table

REVISION = 2  # raise it when the same table would be analysed differently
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


def analyse(table: "Table", settings: Settings) -> Content:
    """Profile, audit and sketch a table."""
    from ground.profiling import cached, count_table, summarise
    from ground.quality import audit_summary
    from ground.related import sketch_table
    from ground.structure.settings import declared_domains
    from ground.tables.threads import thread_pool

    table = cached(table)  # so that locating discrepancies needs no second parse
    with thread_pool(), count_table(table) as counts:
        profile, summary = (
            summarise(counts),
            audit_summary(table, counts, declared_domains(settings)),
        )
        return Content(
            "dataset",
            digest=content_digest(table.schema, counts.digest),
            columns=tuple(column.name for column in profile.columns),
            data_types=tuple(column.data_type for column in profile.columns),
            analysis=Analysis(profile, summary),
            sketch=sketch_table(counts, summary),
        )
