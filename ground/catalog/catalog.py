"""The catalog as a program sees it. Each operation here is also a REST route."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from ground.catalog.admin import export_import
from ground.catalog.admin import verify as verifying
from ground.catalog.auth import tokens as _tokens
from ground.catalog.blame import blame as blaming
from ground.catalog.blame import impact as _impact
from ground.catalog.blame import why as _why
from ground.catalog.core.operation import Operation, Upload
from ground.catalog.datasets import reads as _datasets
from ground.catalog.datasets import recent as browsing
from ground.catalog.datasets import series as _series
from ground.catalog.governance_methods import Governance
from ground.catalog.ingest import notebooks
from ground.catalog.ingest.registering import Registering
from ground.catalog.integrations.openlineage import receiving
from ground.catalog.integrations.openlineage import runs as _runs
from ground.catalog.lineage import traversal as _lineage
from ground.catalog.lineage import workflows
from ground.catalog.metamodel import diff as comparing
from ground.catalog.metamodel import items, traversal, writing
from ground.catalog.quality import discrepancies as _discrepancies
from ground.catalog.quality import rules as _rules
from ground.catalog.recipes import rows as _rows
from ground.catalog.recipes.running import Recipes
from ground.catalog.related.search import Relations
from ground.catalog.search import facets, indexing, ranking
from ground.catalog.stewardship import aliases as aliasing


class Catalog(Registering, Relations, Recipes, Governance):
    """What `ground.connect` returns. It may be shared between threads.

    Each base adds an area in which some work is done on the caller's machine, such as reading
    a file. All other operations are listed here.
    """

    search = ranking.search
    faceted_search = facets.faceted_search
    datasets = _datasets.datasets
    rows = _rows.rows
    annotate = _datasets.annotate
    recent = browsing.recent
    last_crawl_runs = browsing.last_crawl_runs

    history = _datasets.history
    series = _series.series
    diff = comparing.diff
    diff_catalog = comparing.diff_catalog
    changes = comparing.changes

    discrepancies = _discrepancies.discrepancies
    discrepancy = _discrepancies.discrepancy
    attention = _discrepancies.attention
    rules = _rules.rules
    accept = _rules.accept
    reopen = _rules.reopen
    pin = _rules.pin
    unpin = _rules.unpin

    lineage = _lineage.lineage
    blame = blaming.blame
    causes = blaming.causes
    why = _why.why
    impact = _impact.impact
    workflow = workflows.workflow
    record_cell = notebooks.record_cell

    record_event = receiving.record_event
    record_events = receiving.record_events
    runs = _runs.runs
    alias = aliasing.alias
    unalias = aliasing.unalias
    aliases = aliasing.aliases
    unresolved = aliasing.unresolved

    create_item = writing.create_item
    add_version = writing.add_version
    remove_item = writing.remove_item
    revert = writing.revert
    batch = writing.batch
    item = items.item
    heads = items.heads
    versions = items.versions
    version = items.version
    items = items.items
    neighbours = traversal.neighbours
    closure = traversal.closure

    create_token = _tokens.create_token
    revoke_token = _tokens.revoke_token
    tokens = _tokens.tokens
    verify = verifying.verify
    reindex = indexing.reindex
    export_lines = export_import.export_lines
    import_lines = export_import.import_lines

    def once(self, key: str) -> Self:
        """This catalog, under an idempotency key: a write that is repeated adds nothing.

        As in `catalog.once("nightly-2026-03-01").add_version("model", {"accuracy": 0.9})`.
        """
        return type(self)(self.connection, key)

    def export(self, file: str | os.PathLike[str]) -> None:
        """Write the whole catalog to a file, which appears only once it is complete.

        Raises Conflict if the file holds anything but an earlier export.
        """
        export_import.save(self.export_lines(), Path(file))

    def import_(self, file: str | os.PathLike[str]) -> export_import.Imported:
        """Fill this catalog, which must be empty, from an export."""
        return self.import_lines(Upload(os.fspath(file)))

    def close(self) -> None:
        """Let go of the connection. Leaving a `with` block does this."""
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def operations() -> Iterator[Operation[..., Any]]:
    """Every operation that a catalog has."""
    members = (getattr(Catalog, name) for name in dir(Catalog))
    return (member for member in members if isinstance(member, Operation))
