"""Everything that is learnt from a table's rows, in one pass over them."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_128_hexdigest

from ground.model.codec import encode
from ground.model.observation import Analysis, Content
from ground.model.settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa

    from ground.tables import Table

REVISION = 1  # raise it when the same table would be analysed differently
SECTION = "analysis"


def with_analysis_settings(own: Settings, analysis: dict[str, Any]) -> Settings:
    """A caller's settings, with the catalog's for analysis."""
    return replace(own, values={**own.values, SECTION: analysis})


def revision(settings: Settings) -> str:
    """Names the analyser and its settings. A crawl redoes an analysis made under any other."""
    return xxh3_128_hexdigest(encode([REVISION, settings.values.get(SECTION, {})]))[:8]


def content_digest(schema: "pa.Schema", cells_digest: str) -> str:
    """What tells one version of a table from another."""
    fields = [(field.name, str(field.type)) for field in schema]
    return xxh3_128_hexdigest(encode([fields, cells_digest]))


def analyse(table: "Table", settings: Settings) -> Content:
    """Profile, audit and sketch a table."""
    from ground.profiling import cached, count_table, summarise
    from ground.quality import examine
    from ground.related import sketch_table
    from ground.structure.settings import declared_domains
    from ground.tables.threads import thread_pool

    table = cached(table)  # placing what is flagged then costs no second parse
    with thread_pool(), count_table(table) as counts:
        profile, findings = summarise(counts), examine(table, counts, declared_domains(settings))
        return Content(
            "dataset",
            digest=content_digest(table.schema, counts.digest),
            columns=tuple(column.name for column in profile.columns),
            data_types=tuple(column.data_type for column in profile.columns),
            analysis=Analysis(profile, findings),
            sketch=sketch_table(counts, findings),
        )
