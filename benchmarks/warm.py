"""Importing this pays for all that a process would load on first use. It starts no thread."""

import gc
import pkgutil
from importlib import import_module

import ground
from ground.catalog.ingest.crawler import crawler_for
from ground.model.settings import Settings

for module in pkgutil.walk_packages(ground.__path__, "ground."):
    if module.name != "ground.notebook":
        import_module(module.name)
for name in ("ground_crawlers.dbt", "ground_crawlers.git", "ground_crawlers.files.opening"):
    import_module(name)
crawler_for(".", Settings())
ground.sql_lineage("COPY (FROM 'a.csv') TO 'b.csv'")
gc.freeze()  # or each fork's collector would copy every page
