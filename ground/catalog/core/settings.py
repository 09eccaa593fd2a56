"""The settings that a catalog shares with its clients."""

from typing import Any

from ground.analysis import SECTION, with_analysis_settings
from ground.catalog.core.context import Context
from ground.catalog.core.operation import Client, operation
from ground.model.settings import Settings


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
