"""The `review` operation."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ground.catalog.core.context import Context
from ground.catalog.core.names import SHOWN_CANDIDATES, candidates
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import ANALYSES, SKETCHES
from ground.catalog.datasets.reads import dataset
from ground.catalog.questions.input_issues import input_issues
from ground.catalog.search.ranking import search
from ground.model.dataset import CONSUMER, content_version
from ground.model.graph import Version
from ground.model.names import NamedItem
from ground.model.review import Issue, Review

if TYPE_CHECKING:
    from ground.review.report import KnownTable

DEFAULT_SCHEMAS = ("main", "public", "dbo", "default")
MAX_SUGGESTED_NAME = 200


@operation("POST /reviews")
def review(ctx: Context, sql: str, dialect: str | None = None, schema: str | None = None) -> Review:
    """Check a SQL query without running it.

    It finds unknown tables and columns, joins that repeat rows under a sum, filters on values that
    a column never holds, and deprecated, stale or faulty inputs. `schema`, such as "shop/public",
    is where to look first for a table.
    """
    from ground.review.checking import check_query

    tables = _Tables(ctx, schema)
    report = check_query(sql, dialect, tables.find)
    for name, columns in report.used.items():
        issues, notes = input_issues(ctx, tables.by_name[name].dataset, columns)
        report.issues |= dict.fromkeys(issues)
        report.notes |= dict.fromkeys(notes)
    return Review(
        not (report.issues or report.unchecked),
        tuple(report.issues),
        tuple(report.unchecked),
        tuple(report.notes),
        tuple(sorted(report.used)),
    )


@dataclass
class _Tables:
    """The tables that one query names. Each is read from the store once."""

    ctx: Context
    schema: str | None
    by_name: dict[str, "KnownTable"] = field(default_factory=dict)

    def find(self, parts: tuple[str, ...]) -> "KnownTable | Issue | str":
        written, found = ".".join(parts), self._candidates(parts)
        if len(found) > 1:
            names = ", ".join(named.name for named in found[:SHOWN_CANDIDATES])
            return f'"{written}" could be any of {names}. Give the schema.'
        if not found:
            return self._unknown(written, parts[-1])
        [named] = found
        if named.state == "removed":
            return Issue("unknown_table", f"{named.name} has been removed.", named.name)
        if named.name not in self.by_name:
            head = self.ctx.store.latest([named.id]).get(named.id)
            if head and CONSUMER in head.tags:
                message = f"{named.name} is not a table, so a query cannot read it."
                return Issue("unknown_table", message, named.name)
            self.by_name[named.name] = self._read(named.id, head)
        return self.by_name[named.name]

    def _candidates(self, parts: tuple[str, ...]) -> list[NamedItem]:
        """A cataloged name may lack the database and a default schema, but no other part."""
        readings = [(self.schema, *parts)] if self.schema else []
        readings += [parts, parts[-2:]]
        if parts[1:] and parts[-2].casefold() in DEFAULT_SCHEMAS:
            readings.append(parts[-1:])
        each = (candidates(self.ctx.store, ".".join(name), "dataset") for name in readings)
        return next(filter(None, each), [])

    def _unknown(self, written: str, own: str) -> Issue:
        from ground.review.report import did_you_mean

        hits = search(self.ctx, own[:MAX_SUGGESTED_NAME].replace(" ", "_"), 1, kind="dataset")
        meant = hits[0].name if hits else None
        message = f'The catalog has no table "{written}".{did_you_mean(meant)}'
        return Issue("unknown_table", message, suggestion=meant)

    def _read(self, id: str, head: Version | None) -> "KnownTable":
        from ground.review.report import KnownTable

        store = self.ctx.store
        analysis = ANALYSES.get(store, content_version(head)) if head else None
        categories = analysis.findings.categories if analysis else {}
        return KnownTable(dataset(self.ctx, id), SKETCHES.get(store, id), categories)
