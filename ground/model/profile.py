"""What a profile says about a table and each of its columns."""

from dataclasses import dataclass

# A value of a column. Dates and times are ISO 8601 text, and so that no digit is lost, a number
# that fits neither a 64-bit integer nor a float is text too.
Value = bool | int | float | str


@dataclass(frozen=True, slots=True)
class FrequentValue:
    """A value as it is written, and the number of rows that hold it."""

    value: str
    count: int


@dataclass(frozen=True, slots=True)
class Histogram:
    """Rows in bins of equal width from `low` to `high`. Only the last bin holds its upper bound."""

    low: float
    high: float
    counts: tuple[int, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class ColumnProfile:
    """The statistics of one column. One that does not apply, or is undefined, is None.

    `variance` and `std_dev` are the sample's (n - 1), and `kurtosis` is the population's excess.
    NaN and the infinities count as values, but are left out of the extremes and the statistics.
    `empty_count` counts empty text. A text file has no other way to write null, so there it is
    part of `null_count`. In a source with types it is a value.
    Lengths are in Unicode code points. `quantiles` is keyed "p1", "p5", "p25", "p50" and so on.

    `min`, `max`, `quantiles`, `histogram` and `frequent` show values of the data.

    If a database computed some statistics over all its rows, `estimated` names the others, which
    are of a random sample.
    """

    name: str
    data_type: str
    total: int
    null_count: int
    distinct_count: int
    empty_count: int = 0
    non_finite_count: int = 0
    min: Value | None = None
    max: Value | None = None
    avg: float | None = None
    variance: float | None = None
    std_dev: float | None = None
    kurtosis: float | None = None
    min_col_len: int | None = None
    max_col_len: int | None = None
    avg_col_len: float | None = None
    quantiles: dict[str, float] | None = None
    histogram: Histogram | None = None
    frequent: tuple[FrequentValue, ...] = ()
    estimated: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    """A table's statistics, from `rows_seen` of its `rows`.

    Each of `keys` is a minimal set of columns that has no nulls and is unique in the rows seen.
    """

    rows: int
    rows_seen: int
    columns: tuple[ColumnProfile, ...]
    keys: tuple[tuple[str, ...], ...] = ()
    notes: tuple[str, ...] = ()
