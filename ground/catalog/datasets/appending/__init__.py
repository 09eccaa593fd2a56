"""Adding the analysis of new partitions to that of the old, which are then not read again."""

from dataclasses import replace

from ground.catalog.datasets.appending.findings import joined_findings
from ground.catalog.datasets.appending.profiles import joined_profile
from ground.catalog.datasets.appending.sketches import joined_sketch
from ground.model.observation import ADDITION, Analysis, Content, sum_of_digests
from ground.model.sketch import TableSketch


def appended(digest: str, analysis: Analysis, sketch: TableSketch, added: Content) -> Content:
    """The content of a dataset of this digest, analysis and sketch, after the rows of `added`."""
    assert added.analysis and added.sketch
    whole_sketch = joined_sketch(sketch, added.sketch)
    distinct = {column.name: column.distinct + column.variants for column in whole_sketch.columns}
    profile = joined_profile(analysis.profile, added.analysis.profile, distinct)
    findings = joined_findings(analysis, added.analysis, profile)
    return replace(
        added,
        digest=sum_of_digests([digest, added.digest.removeprefix(ADDITION)]),
        columns=tuple(column.name for column in profile.columns),
        data_types=tuple(column.data_type for column in profile.columns),
        analysis=replace(added.analysis, profile=profile, findings=findings),
        sketch=whole_sketch,
    )
