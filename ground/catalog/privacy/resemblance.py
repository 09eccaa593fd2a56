"""Whether two tables, or two columns, hold the same data, judged by names and by sketches."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from ground.model.column_names import is_link
from ground.model.names import stem
from ground.model.search_terms import single_term, words
from ground.model.sketch import HASH_BYTES, ColumnSketch, TableSketch
from ground.model.words import header_words

MOSTLY = 0.7  # the share of a column's values that a copy has, after some rows have changed
COLUMNS_PER_CHANGE = 5  # one column in this many may have been rewritten in a copy

_DATE = re.compile(
    r"(?:\d\d[-_.]){0,2}\d{4,}(?:[-_./tT: ]?\d\d)*Z?|(?<![a-z])(?:q[1-4]|jan(?:uary)?|feb(?:ruary)?"
    r"|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?"
    r"|(?:nov|dec)(?:ember)?)(?![a-z])",
    re.IGNORECASE,
)
_REVISION = re.compile(r"\(\d+\)|(?<![a-z])v\d+|\.\d+$", re.IGNORECASE)
_BACKUP_WORDS = frozenset(
    words("old new bak backup backups copy of orig prev previous latest final tmp archive")
)


def original_name(name: str) -> tuple[str, ...]:
    """The words of a dataset's name, without those that mark a backup or a revision.

    >>> original_name("lake/backup/pay_old (2).csv")
    ('lake', 'pay')
    """
    return tuple(word for word in words(_REVISION.sub("", stem(name))) if word not in _BACKUP_WORDS)


def undated_name(name: str) -> tuple[str, ...]:
    """The same without dates too, so that all the files of a series have one name."""
    source, slash, path = name.partition("/")
    return original_name(source + slash + _DATE.sub("", path))


@lru_cache(maxsize=1 << 14)
def column_key(name: str) -> str:
    """A column's name without case or separators, so that `Pay Rate` is `pay_rate`."""
    return single_term(name) or name


def column_keys(names: Iterable[str]) -> frozenset[str]:
    """The keys of the columns that hold data, and do not just tie a nested table to its parent."""
    return frozenset(column_key(name) for name in names if not is_link(name))


def have_similar_columns(one: Collection[str], other: Collection[str]) -> bool:
    """Whether most of the columns of each table are in the other."""
    ours, theirs = column_keys(one), column_keys(other)
    return 2 * len(ours & theirs) > max(len(ours), len(theirs))


def lacks_header(columns: Iterable[str]) -> bool:
    """Whether columns are named only by their position."""
    return not any(map(header_words, columns))


def hashes_of(column: ColumnSketch) -> list[int]:
    return memoryview(column.hashes).cast("Q").tolist()


def shared_values(one: ColumnSketch, other: ColumnSketch) -> tuple[int, int]:
    """How many values two columns share, and how many the smaller has, among those sketched."""
    hashes = hashes_of(one), hashes_of(other)
    cut_off = [
        some[-1] for some, c in zip(hashes, (one, other), strict=True) if some and not c.complete
    ]
    limit = min(cut_off, default=1 << 64)
    ours, theirs = ({each for each in some if each <= limit} for some in hashes)
    return len(ours & theirs), min(len(ours), len(theirs))


def have_same_values(one: ColumnSketch, other: ColumnSketch) -> bool:
    shared, compared = shared_values(one, other)
    return shared > 0 and shared >= MOSTLY * compared


def have_same_rows(one: TableSketch, other: TableSketch) -> bool:
    """Whether one table is the other, give or take some rows."""
    if one.rows and one.prints[:HASH_BYTES] == other.prints[:HASH_BYTES] != b"":
        return True
    ours, theirs = (
        {c.name: c for c in sketch.columns if not is_link(c.name)} for sketch in (one, other)
    )
    pairs = paired_columns(list(ours), list(theirs))
    counts = [shared_values(ours[a], theirs[b]) for a, b in pairs.items()]
    differing = sum(shared < MOSTLY * compared for shared, compared in counts)
    return any(shared for shared, _ in counts) and differing <= len(counts) // COLUMNS_PER_CHANGE


def paired_columns(names: Sequence[str], others: Sequence[str]) -> dict[str, str]:
    """The counterpart of each column in a similar table: by name, or else by position."""
    by_key = {column_key(name): name for name in others}
    pairs = {name: by_key[key] for name in names if (key := column_key(name)) in by_key}
    if len(names) == len(others):
        taken = set(pairs.values())
        pairs = {a: b for a, b in zip(names, others, strict=True) if b not in taken} | pairs
    return pairs
