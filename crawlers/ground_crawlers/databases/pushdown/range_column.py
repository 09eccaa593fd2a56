"""Choosing the column by whose ranges a table is summarised: the likeliest only to rise."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from ground_crawlers.databases.pushdown.queries import EPOCH, PushdownQueries
from ground_crawlers.databases.pushdown.ranges import FIRST_RANGES, Ranges

MAX_POSITION = 2**62
MIN_KEY_WIDTH = 64  # so that the ranges, which are stored, give away no key
MAX_KEY_GAP = 100  # on average. A sparser key may be a hash or a random number.
UNIQUE_SHARE = 0.9  # a key stays one if a delivery was loaded twice
KEY_NAME = re.compile(r"(id|key|no|number|seq)$", re.I)
ARRIVAL_NAME = re.compile(r"creat|insert|load|ingest|partition", re.I)

Query = Callable[[str], Sequence[Sequence[Any]]]


def choose_ranges(query: Query, queries: PushdownQueries, key: Sequence[str], rows: int) -> Ranges:
    """Ranges of a serial key, else of a time, else of any other key, else of any integer."""
    columns, candidates = queries.columns, queries.positioned()
    names = tuple(column.name for column in columns)
    found = query(queries.ends(candidates))[0] if candidates else ()
    ends = {
        n: (int(low), int(high))
        for n, low, high in zip(candidates, found[::2], found[1::2], strict=True)
        if low is not None and max(-int(low), int(high)) < MAX_POSITION
    }
    spans = {n: high - low + 1 for n, (low, high) in ends.items()}
    integers = [n for n in ends if columns[n].data_type == "integer"]
    tomorrow = (datetime.now(UTC).date() - EPOCH).days + 1

    def is_unique(n: int) -> bool:
        if spans[n] < rows * UNIQUE_SHARE or not KEY_NAME.search(names[n]):
            return False
        ((some, distinct),) = query(queries.distinct_in_share(n))
        return bool(distinct >= some * UNIQUE_SHARE)

    def rank_of_time(n: int) -> tuple[bool, bool, int]:
        """The time of a row's arrival is recent, and is never in the future."""
        return ends[n][1] > tomorrow, not ARRIVAL_NAME.search(names[n]), -ends[n][1]

    declared = next((n for n in integers if (names[n],) == tuple(key)), None)
    unique = next(filter(is_unique, integers), None) if declared is None else declared
    keys = [] if unique is None else [unique]
    serial = [n for n in keys if spans[n] <= rows * MAX_KEY_GAP]
    times = sorted(ends.keys() - integers, key=lambda n: (rank_of_time(n), n))
    others = sorted(integers, key=lambda n: (not KEY_NAME.search(names[n]), -spans[n]))
    by = next(iter([*serial, *times, *keys, *others]), None)
    if by is None:
        return Ranges(names, None, False, 1)
    width = 1 << ((spans[by] - 1) // FIRST_RANGES).bit_length()
    return Ranges(names, by, by in keys, max(width, MIN_KEY_WIDTH) if by in keys else width)
