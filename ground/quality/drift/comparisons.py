"""What each column's new values are compared with: earlier new values, and the table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ground.model.profile import ColumnProfile
from ground.model.row_changes import NewRows
from ground.quality.drift.baseline import has_risen, is_new_kind_of_day
from ground.quality.drift.versions import ColumnSample, Drift, Observed

ShareOf = Callable[[ColumnSample], tuple[int, int]]


@dataclass(frozen=True, slots=True)
class Comparison:
    """A column `now`, its baseline (`past`, oldest first), and the last good version of it.

    The samples are of the rows `which` are "new" or "changed", and there may be none in the past.
    With None, they are whole tables.
    """

    name: str
    version: Observed
    now: ColumnSample
    past: Sequence[ColumnSample]
    table: ColumnSample
    profile: ColumnProfile
    which: str | None

    @property
    def is_whole(self) -> bool:
        return self.which is None

    @property
    def is_new_kind_of_day(self) -> bool:
        return is_new_kind_of_day(self.now.day, (one.day for one in self.past))

    def has_risen(self, share_of: ShareOf, jump: float) -> bool:
        now = share_of(self.now)
        if not now[0]:
            return False
        table = (0, 0) if self.is_whole else share_of(self.table)
        return has_risen(now, list(map(share_of, self.past)), table, jump)

    def drift(
        self, cause: str, reason: str, confidence: float, rows: int, value: str | None = None
    ) -> Drift:
        """A drift that affects `rows` of the sample."""
        if self.is_whole:
            return Drift(self.name, cause, reason, confidence, value)
        total = self.now.total
        where = f"In the {self.which} row" if total == 1 else f"In the {total:,} {self.which} rows"
        reason = f"{where}, {reason[:1].lower()}{reason[1:]}"
        return Drift(self.name, cause, reason, confidence, value, rows * total / self.now.rows)


def comparisons(past: Sequence[Observed], now: Observed, name: str) -> Iterator[Comparison]:
    """The rows to judge a column in: those added, and those changed or else the whole table."""
    change, delivery = now.change, now.analysis.delivery
    if not now.keeps_rows:
        yield from of_whole_table(past, now, name)
    if change and delivery and (now.keeps_rows or change.changed > change.removed):
        yield from _of_new_rows(past, now, name, "new", lambda one: one.analysis.delivery)
    if change and now.keeps_rows and name in (change.columns or now.columns):
        yield from _of_new_rows(past, now, name, "changed", lambda one: one.analysis.edited)


def of_whole_table(past: Sequence[Observed], now: Observed, name: str) -> Iterator[Comparison]:
    if good := _good(past, name):
        samples = [one.sample(name, None) for one in good]
        profile = good[-1].columns[name]
        yield Comparison(name, now, now.sample(name, None), samples, samples[-1], profile, None)


def _of_new_rows(
    past: Sequence[Observed],
    now: Observed,
    name: str,
    which: str,
    rows_of: Callable[[Observed], NewRows | None],
) -> Iterator[Comparison]:
    good, new = _good(past, name), rows_of(now)
    if not (good and new):
        return
    earlier = ((one, rows_of(one)) for one in past if not one.brought_drift(name))
    samples = [one.sample(name, rows) for one, rows in earlier if rows and name in rows.columns]
    table, profile = good[-1].sample(name, None), good[-1].columns[name]
    yield Comparison(name, now, now.sample(name, new), samples, table, profile, which)


def _good(past: Sequence[Observed], name: str) -> list[Observed]:
    return [one for one in past if name in one.columns and one.total and not one.has_drift(name)]
