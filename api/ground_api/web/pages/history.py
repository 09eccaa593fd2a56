"""An item's versions, the difference between any two, and its metrics over time."""

from flask import Blueprint, render_template

from ground.catalog.datasets.series import Metric
from ground.model.changes import summarise_change
from ground.model.graph import Version
from ground_api.web import charts
from ground_api.web.pages.items import subject_of
from ground_api.web.request_context import as_of, catalog, param, shows_past

VERSIONS = 30
POINTS = 100
CHARTED: tuple[Metric, ...] = (
    "null_share", "distinct_count", "min", "p50", "avg", "max",
    "std_dev", "kurtosis", "avg_col_len",
)  # fmt: skip

pages = Blueprint("history", __name__)


@pages.get("/history/<path:name>")
@shows_past
def history(name: str) -> str:
    subject = subject_of(name)
    versions = catalog().history(subject.id, as_of(), VERSIONS, param("cursor"))
    after = param("after") or next((version.id for version in versions), None)
    known = {version.id: version for version in versions}
    return render_template(
        "history.html",
        subject=subject,
        versions=versions,
        summaries=[_summary(version, known) for version in versions],
        diff=after and catalog().diff(subject.id, param("before"), after, subject.item.kind),
        lines=_lines(subject.id, param("column")) if subject.type == "dataset" else {},
    )


def _lines(id: str, column: str | None) -> dict[Metric, charts.Line]:
    metrics: tuple[Metric, ...] = CHARTED if column else ("rows",)
    lines = {m: charts.line(catalog().series(id, m, column, as_of(), POINTS)) for m in metrics}
    return {metric: line for metric, line in lines.items() if line}


def _summary(version: Version, known: dict[str, Version]) -> str:
    parents = (known.get(id) or catalog().version(id) for id in version.parents)
    summary = summarise_change(version, next(parents, None))
    return summary[:1].upper() + summary[1:]
