"""Data that is too large for a version's tags, or has values that may have to be purged."""

from dataclasses import replace
from datetime import datetime

from ground.catalog.core.space import EVERYONE, ReadersOf, Space, Viewer
from ground.model.discrepancy import AuditSummary
from ground.model.discrepancy_groups import replace_groups
from ground.model.observation import Analysis, Code
from ground.model.quality_rules import referenced_dataset
from ground.model.row_changes import RowIndex
from ground.model.sketch import TableSketch


def _without_hidden_keys(analysis: Analysis, viewer: Viewer) -> Analysis:
    """Drop foreign key violations that refer to a hidden dataset: they reveal what it lacks."""
    keys = {referenced_dataset(group.kind, group.cause) for group in analysis.findings.groups}
    if not (hidden := viewer.hidden(filter(None, keys))):
        return analysis
    shown = replace_groups(
        analysis.findings,
        lambda group: referenced_dataset(group.kind, group.cause) in hidden,
        AuditSummary(),
    )
    return replace(analysis, findings=shown)


# By the version in which the data arrived.
ANALYSES = Space("analyses", Analysis, visible_to=ReadersOf(key=(0,), redact=_without_hidden_keys))
# By the version in which the text arrived.
CODE = Space("code", Code, visible_to=ReadersOf(key=(0,)))
# By the version in which the data arrived: when the same data was last written again.
REWRITTEN = Space("rewritten", datetime, visible_to=ReadersOf(key=(0,)))
# By database table: its newest digest, and a checksum of those rows in any order.
CHECKSUMS = Space("checksums", tuple[str, str], visible_to=ReadersOf(key=(0,)))
# By dataset, since only the newest data keeps a sketch.
SKETCHES = Space("sketches", TableSketch, visible_to=ReadersOf(key=(0,)))
# By dataset: the hashes of its newest data's rows.
ROW_INDEXES = Space("row_indexes", RowIndex, visible_to=ReadersOf(key=(0,)))

# One record: the last commit whose tables have been linked.
LINKS_CURSOR = Space("linked_up_to", int, visible_to=EVERYONE)
