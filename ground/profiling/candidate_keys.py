"""Candidate keys: the smallest sets of columns that tell every row apart."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
import pyarrow as pa

from ground.model.errors import LimitExceeded
from ground.profiling.cell_hashes import cell_words, row_hashes
from ground.profiling.counting import MEMORY_BUDGET
from ground.profiling.counts import ColumnCounts
from ground.profiling.integer_counter import IntegerCounter, sorted_run
from ground.profiling.spill import Spill
from ground.tables import Table, infer_format
from ground.tables.buffers import Hashes

Key = tuple[str, ...]

MAX_COMBINATIONS = 20_000  # every pair of 200 columns, or every triple of 50


def single_keys(columns: Sequence[ColumnCounts]) -> tuple[Key, ...]:
    """The columns that are a key alone, which their counts show."""
    return tuple((c.name,) for c in columns if _may_be_in_key(c) and c.distinct_count == c.total)


def composite_keys(table: Table, columns: Sequence[ColumnCounts], widest: int) -> tuple[Key, ...]:
    """The keys of 2 to `widest` columns. Each width reads the table once more.

    Raises LimitExceeded if there are too many sets of columns to try.
    """
    usable = [c for c in columns if _may_be_in_key(c) and c.distinct_count < c.total]
    keys: list[Key] = []
    for width in range(2, min(widest, len(usable)) + 1):
        if math.comb(len(usable), width) > MAX_COMBINATIONS:
            raise LimitExceeded(
                f"{len(usable)} columns make more than {MAX_COMBINATIONS:,} sets of {width} to try "
                "as keys. Name fewer columns, or ask for narrower keys."
            )
        candidates = [
            names
            for chosen in combinations(usable, width)
            if math.prod(column.distinct_count for column in chosen) >= chosen[0].total
            and not any(map(set(names := tuple(c.name for c in chosen)).issuperset, keys))
        ]
        if candidates:
            keys += _unique(table, usable, candidates)
    return tuple(keys)


def _may_be_in_key(column: ColumnCounts) -> bool:
    """A key has no nulls, and no floats, which are measurements that differ by chance."""
    return column.distinct_count > 1 and not column.null_count and column.data_type != "float"


def _unique(table: Table, columns: Sequence[ColumnCounts], candidates: list[Key]) -> list[Key]:
    """The candidates for which every row has a different hash. Most fail in the first batch."""
    hashers = {column.name: _hasher(table, column) for column in columns}
    with Spill() as spill:
        counters = {candidate: IntegerCounter(spill) for candidate in candidates}
        for batch in table.batches(list(hashers)):
            hashes = {name: hashers[name](batch[name]) for name in set().union(*counters)}
            for candidate, counter in list(counters.items()):
                rows = row_hashes((hashes[name] for name in candidate), len(batch))
                run = sorted_run(rows.view(np.int64))
                if len(run.keys) < batch.num_rows:
                    del counters[candidate]
                else:
                    counter.add(run, MEMORY_BUDGET // len(counters))
            if not counters:
                break
        return [key for key in counters if counters[key].finish().distinct == columns[0].total]


def _hasher(table: Table, column: ColumnCounts) -> Callable[[pa.Array], Hashes]:
    """Hashes cells by value, so that one date written in two formats counts as one."""
    if column.name not in table.untyped or column.data_type == "string":
        return cell_words
    text_format = infer_format(lambda: (part.text for part in column.parts()), table.layout)
    return lambda cells: cell_words(text_format.convert(cells))
