"""The settings that a catalog shares with its clients."""

from typing import TYPE_CHECKING, Any

from ground.analysis import SECTION
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation

if TYPE_CHECKING:
    pass


@operation("GET /settings/analysis")
def analysis_settings(ctx: Context) -> dict[str, Any]:
    """The settings under which this catalog's tables are analysed, wherever they are read."""
    section = dict(ctx.settings.values.get(SECTION, {}))
    if section:
        from ground.structure.settings import declared_domains

        declared_domains(ctx.settings)  # so that a fault stops the crawl, and not each file in turn
    return section
