"""Merging the analysis of new partitions into that of the old ones, which are not read again."""

from dataclasses import replace

from ground.catalog.datasets.appending.findings import merge_findings
from ground.catalog.datasets.appending.profiles import merge_profiles
from ground.catalog.datasets.appending.sketches import merge_sketches
from ground.model.observation import APPENDED_PREFIX, Analysis, Content, sum_of_digests
from ground.model.sketch import TableSketch


def append_content(digest: str, analysis: Analysis, sketch: TableSketch, added: Content) -> Content:
    """A dataset's content after appending `added`, given its stored digest, analysis and sketch."""
    assert added.analysis and added.sketch
    merged = merge_sketches(sketch, added.sketch)
    distinct = {column.name: column.distinct + column.variants for column in merged.columns}
    profile = merge_profiles(analysis.profile, added.analysis.profile, distinct)
    findings = merge_findings(analysis, added.analysis, profile)
    return replace(
        added,
        digest=sum_of_digests([digest, added.digest.removeprefix(APPENDED_PREFIX)]),
        columns=tuple(column.name for column in profile.columns),
        data_types=tuple(column.data_type for column in profile.columns),
        analysis=replace(added.analysis, profile=profile, findings=findings),
        sketch=merged,
        row_index=added.row_index if added.compared_with == digest else None,
        compared_with=digest,
    )
