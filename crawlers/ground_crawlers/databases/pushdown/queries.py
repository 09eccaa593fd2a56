"""The SQL of push-down. It is written once, in DuckDB's dialect, and rendered by sqlglot.

Each query selects from `t`, where column N is `cN`, its hash is `hN`, and its value as it is read
is `vN`. Only the hash is particular to an engine.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import sqlglot
from sqlglot import exp

from ground_crawlers.databases.values import SelectedColumn

PRIME = 2_147_483_647  # two numbers below it multiply within 64 bits
NULL_HASH = 1_234_567_891
WEIGHTS = 65_521
SAMPLE_SCALE = 1_000_003
SHARE_OF_KEYS = 251  # one in so many
EPOCH = date(1970, 1, 1)
NUMBERS, TIMES = ("integer", "float", "decimal"), ("date", "timestamp")

Span = tuple[int, int]  # of positions, without its end


@dataclass(frozen=True, slots=True)
class PushdownQueries:
    """Queries of the table `name`. `hashes` is as in Engine.

    A row's position is its value in the column numbered `by`: an integer, or days since 1970.
    """

    name: str
    columns: Sequence[SelectedColumn]
    dialect: str
    hashes: dict[str, str]
    by: int | None = None

    def positioned(self) -> list[int]:
        """The columns that can give each row a position."""
        return [n for n in self._numbers if self.columns[n].data_type in ("integer", *TIMES)]

    def ends(self, candidates: Sequence[int]) -> str:
        """The least and greatest position by each of these columns."""
        positions = (
            f"c{n}" if self.columns[n].data_type == "integer" else self._position_by(n)
            for n in candidates
        )
        return self._render(f"SELECT {', '.join(f'MIN({p}), MAX({p})' for p in positions)} FROM t")

    def distinct_in_share(self, number: int) -> str:
        """The rows and the distinct values, in a small share of an integer column's values."""
        c = f"c{number}"
        some = f"({c} % {SHARE_OF_KEYS} + {SHARE_OF_KEYS}) % {SHARE_OF_KEYS} = 1"
        return self._render(f"SELECT COUNT({c}), COUNT(DISTINCT {c}) FROM t WHERE {some}")

    def nth_value(self, span: Span, number: int) -> str:
        first = f"SELECT c{self.by} FROM t WHERE {self._within(span)} ORDER BY c{self.by}"
        return self._render(f"SELECT MAX(c{self.by}) FROM ({first} LIMIT {number}) AS f")

    def summary(self, width: int, newest: object) -> str:
        """The query for each range's row count, checksums and column aggregates.

        Rows past `newest` are summed separately from the others in their range.
        """
        position = self._position_by(self.by)
        weight = f"(COALESCE({position}, 0) % {WEIGHTS} + {WEIGHTS})"
        inner = [
            f"{position} - ({position} % {width} + {width}) % {width} AS range_start",
            f"CASE WHEN {self._after(newest)} THEN 1 ELSE 0 END AS is_new",
            f"{self._row_hash()} AS r",
            *(f"c{n}, {self._hash(n)} * {weight} % {PRIME} AS w{n}" for n in self._numbers),
        ]
        outer = ["range_start", "is_new", "COUNT(*)", f"SUM(r * r % {PRIME})"]
        outer += (f"SUM(w{n})" for n in self._numbers)
        outer += (each for n in self._numbers for each in self.aggregates(n).values())
        rows = f"SELECT {', '.join(inner)} FROM t"
        return self._render(
            f"SELECT {', '.join(outer)} FROM ({rows}) AS s GROUP BY range_start, is_new"
        )

    def aggregates(self, number: int) -> dict[str, str]:
        """The aggregates of one column, by name. The order of text differs between engines."""
        column, c = self.columns[number], f"c{number}"
        found = {"count": f"COUNT({c})"}
        if column.data_type in NUMBERS + TIMES:
            found |= {"min": f"MIN({c})", "max": f"MAX({c})"}
        if column.data_type in NUMBERS:
            real = f"CAST({c} AS DOUBLE)"
            found |= {"avg": f"AVG({real})", "variance": f"VAR_POP({real})"}
        if column.form == "text":
            found |= {"min_col_len": f"MIN(LENGTH({c}))", "max_col_len": f"MAX(LENGTH({c}))"}
        return found

    def rows(
        self,
        share: float,
        spans: Sequence[Span],
        newest: object,
        grown: Sequence[Span],
        is_key: bool,
    ) -> str:
        """A random `share` of the rows and all in the spans, each with: is it sampled, is it new?

        A row is sampled by its hash, so an unchanged table always gives the same sample. It counts
        as new if it is past `newest`, or in a span that has `grown`.
        """
        hashed = f"CAST(h{self.by} AS BIGINT)" if is_key else self._row_hash()
        sampled = f"ABS({hashed}) % {SAMPLE_SCALE} < {max(1, round(share * SAMPLE_SCALE))}"
        is_new = " OR ".join([self._after(newest), *map(self._within, grown)])
        marks = (f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in (sampled, is_new))
        selected = ", ".join([*(f"v{n}" for n in self._numbers), *marks])
        wanted = " OR ".join([sampled, *map(self._within, spans)])
        order = self._row_hash() if self.by is None else f"c{self.by}, {self._row_hash()}"
        return self._render(f"SELECT {selected} FROM t WHERE {wanted} ORDER BY {order}")

    @property
    def _numbers(self) -> range:
        return range(len(self.columns))

    def _position_by(self, number: int | None) -> str:
        if number is None:
            return "0"
        if self.columns[number].data_type == "integer":
            return f"CAST(c{number} AS BIGINT)"
        return f"DATE_DIFF('day', CAST('{EPOCH}' AS DATE), CAST(c{number} AS DATE))"

    def _hash(self, number: int) -> str:
        """An integer is its own hash, which is much quicker."""
        own = "c" if self.columns[number].data_type == "integer" else "h"
        return f"COALESCE(CAST({own}{number} % {PRIME} AS BIGINT), {NULL_HASH})"

    def _row_hash(self) -> str:
        return weighted_sum([*map(self._hash, self._numbers)], 48_271)

    def _within(self, span: Span) -> str:
        """Compares the column itself, so that an index or partitions can serve it."""
        is_integer = self.by is not None and self.columns[self.by].data_type == "integer"
        low, high = (_literal(end if is_integer else EPOCH + timedelta(end)) for end in span)
        return f"(c{self.by} >= {low} AND c{self.by} < {high})"

    def _after(self, value: object) -> str:
        return "1 = 0" if value is None else f"c{self.by} > {_literal(value)}"

    def _render(self, query: str) -> str:
        return rendered(query, {"t": self})


def rendered(query: str, tables: Mapping[str, PushdownQueries]) -> str:
    """A query in its tables' dialect, with each of their short names written out."""

    def written_out(found: re.Match[str]) -> str:
        table, selected = tables[found[1]], []
        for n, column in enumerate(table.columns):
            template = table.hashes.get(column.form or column.data_type, table.hashes[""])
            hashed = template.format(column.quoted)
            selected.append(f"{column.quoted} AS c{n}, {hashed} AS h{n}, {column.sql} AS v{n}")
        return f" FROM (SELECT {', '.join(selected)} FROM {table.name}) {found[1]}"

    dialect = next(iter(tables.values())).dialect
    tree = sqlglot.parse_one(query, dialect="duckdb")
    text = tree.transform(_corrected, dialect, copy=False).sql(dialect)
    return re.sub(rf" FROM ({'|'.join(tables)})\b", written_out, text)


def weighted_sum(hashes: Sequence[str], base: int) -> str:
    """One hash below PRIME from several, each weighted by another power of `base`."""
    terms = [f"{each} * {pow(base, n, PRIME)} % {PRIME}" for n, each in enumerate(hashes, 2)]
    return f"(({_balanced_sum(terms)}) % {PRIME})"


def _corrected(node: exp.Expr, dialect: str) -> exp.Expr:
    """In place of what sqlglot would render in a form that the engine lacks."""
    if dialect == "tsql" and isinstance(node, exp.VariancePop):
        return exp.Anonymous(this="VARP", expressions=[node.this])
    if dialect == "oracle" and isinstance(node, exp.DateDiff):
        day = exp.Anonymous(this="TRUNC", expressions=[node.this])
        return exp.Paren(this=exp.Sub(this=day, expression=node.expression))
    if dialect in ("databricks", "redshift") and isinstance(node, exp.DataType):
        node.set("expressions", None)  # their timestamps have no precision
    return node


def _balanced_sum(terms: Sequence[str]) -> str:
    """A wide table's terms would otherwise nest deeper than a parser allows."""
    half = len(terms) // 2
    return f"({_balanced_sum(terms[:half])} + {_balanced_sum(terms[half:])})" if half else terms[0]


def _literal(value: object) -> str:
    if isinstance(value, datetime):
        return f"CAST('{value}' AS {'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'}(6))"
    return f"CAST('{value}' AS DATE)" if isinstance(value, date) else str(int(str(value)))
