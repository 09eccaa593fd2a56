"""What a catalog reads from its settings: those of analysis, and the names of its sources."""

from typing import Any

from ground.analysis import SECTION, with_analysis_settings
from ground.catalog.core.context import Context
from ground.catalog.core.operation import Client, operation
from ground.catalog.core.records.ingest import ALL_SOURCES, SOURCES
from ground.model.settings import Settings
from ground.model.sources import named_sources, source_uri


@operation("GET /settings/analysis")
def analysis_settings(ctx: Context) -> dict[str, Any]:
    """The settings under which this catalog's tables are analysed, wherever they are read."""
    section = dict(ctx.settings.values.get(SECTION, {}))
    if section:
        from ground.structure.settings import declared_domains

        declared_domains(ctx.settings)  # a bad setting then fails the crawl once, not every file
    return section


def effective_settings(client: Client) -> Settings:
    """The settings with which a client analyses a table for its catalog."""
    return with_analysis_settings(client.connection.settings, client.call(analysis_settings))


def crawled_names(ctx: Context) -> dict[str, str]:
    """The name in the catalog of each source in the settings. An earlier crawl may have set it."""
    known = {one.uri: one.name for one in (SOURCES.get(ctx.store, ALL_SOURCES) or {}).values()}
    named = named_sources(ctx.settings).items()
    return {setting: known.get(source_uri(one.uri), setting) for setting, one in named}
