"""Comparing two tables in one database, which sends only the rows that differ."""

from collections.abc import Sequence
from dataclasses import dataclass

from ground_crawlers.databases.pushdown.queries import (
    NULL_HASH,
    PRIME,
    PushdownQueries,
    rendered,
    weighted_sum,
)

# Two sums with unrelated weights make a hash of 62 bits. With one, changed rows would cancel out.
BASES = (48_271, 69_621)


@dataclass(frozen=True, slots=True)
class DifferenceQueries:
    """Queries of two tables whose columns are in the same order."""

    before: PushdownQueries
    after: PushdownQueries

    def differing_rows(self, table: str) -> str:
        """The rows of "before" or "after" that the two do not hold equally often."""
        numbers = range(len(self.before.columns))
        hashed, values = _hash(numbers), ", ".join(f"v{n}" for n in numbers)
        both = (
            f"SELECT {hashed} AS r, 1 AS n FROM t_before UNION ALL SELECT {hashed}, -1 FROM t_after"
        )
        uneven = f"SELECT r FROM ({both}) AS b GROUP BY r HAVING SUM(n) <> 0"
        return self._render(f"SELECT {values} FROM t_{table} WHERE {hashed} IN ({uneven})")

    def count_distinct(self, table: str, numbers: Sequence[int]) -> str:
        is_integer = [self.before.columns[n].data_type for n in numbers] == ["integer"]
        counted = f"c{numbers[0]}" if is_integer else _hash(numbers)
        return self._render(f"SELECT COUNT(DISTINCT {counted}) FROM t_{table}")

    def _render(self, query: str) -> str:
        return rendered(query, {"t_before": self.before, "t_after": self.after})


def _hash(numbers: Sequence[int]) -> str:
    cells = [f"COALESCE(CAST(h{n} % {PRIME} AS BIGINT), {NULL_HASH})" for n in numbers]
    high, low = (weighted_sum(cells, base) for base in BASES)
    return f"({high} * {2 * PRIME} + {low})"
