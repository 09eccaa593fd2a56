"""Versions of one table, judged as a catalog would judge them."""

from dataclasses import dataclass, replace
from functools import reduce

from ground.analysis import analyse
from ground.catalog.quality.drift import with_drift
from ground.catalog.quality.new_or_standing import is_new
from ground.model.row_changes import RowChange, RowHistory
from ground.model.settings import Settings
from ground.tables import open_table


@dataclass(frozen=True)
class History:
    contents: tuple = ()

    @staticmethod
    def of(tables):
        return reduce(History.then, tables, History())

    def first(self, count):
        return History(self.contents[:count])

    def then(self, rows):
        last = self.contents[-1] if self.contents else None
        index = last and replace(last.row_index, digest=last.digest)
        content = analyse(open_table(rows), Settings(), RowHistory(index))
        analysis = content.analysis
        if last:
            counted = RowChange.of_counts(last.analysis.profile.rows, analysis.profile.rows)
            analysis = replace(analysis, change=analysis.change or counted)
            past = {str(at): one.analysis for at, one in enumerate(self.contents)}
            analysis = with_drift(past, dict.fromkeys(past), analysis, None, None)
        return History((*self.contents, replace(content, analysis=analysis)))

    @property
    def analysis(self):
        return self.contents[-1].analysis

    @property
    def drift(self):
        return [(g.column, g.cause) for g in self.analysis.findings.groups if g.kind == "drift"]

    @property
    def new(self):
        findings = self.analysis.findings
        new = (group for group in findings.groups if is_new(findings, group))
        return [(group.column, group.cause) for group in new if group.kind == "drift"]
